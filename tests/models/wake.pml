/*
 * A model of sleeping and waking: on a page's word and on a reader's hold (shm/lock/pagelock.c), on a
 * lock (shm/lock/lock.c), and with the timed waits and liveness tests of shm/lock/wait.c.
 *
 * Three threads each read or write one page, or all take one lock. One may die at any step. Here a
 * wait times out only when nothing else can happen, so a lost wakeup shows. Spin checks that no
 * wait times out unless a thread has died or a writer is standing back, and that a few timeouts let
 * every survivor finish in any case.
 *
 * Memory is sequentially consistent. hold_change() has no fence, so on real hardware its wakeup can
 * be lost, which costs one timeout.
 */
#define THREADS 3
#define EVERYBODY 14
#define MOST_TIMEOUTS 4

#define OWNER 3
#define SLEEPERS 4
#define DRAINING 8
#define READER_TURN 16
#define WRITER_TURN 32
#define TURNS 48
#define READERS_SLEEP 64

/* These are futexes. The futexes 1 to THREADS are the slots' holds. */
#define WORD 4
#define LOCK 5
#define word memory[WORD]
#define lock memory[LOCK]
#define me (_pid + 1)

byte memory[6];
byte asleep[THREADS + 1]; /* Each element is the futex on which that thread sleeps. */
byte timed_out;		  /* A slot's bit is set if its timed wait ran out. */
byte standing_back;	  /* A slot's bit is set while its writer stands back. */
byte finished;		  /* A slot's bit is set once its thread has finished. */
byte dead;		  /* This is the slot of the dead thread, or 0. */
bool repaired;
bool use_lock;
bool started;

inline futex_wake_all(futex)
{
	d_step {
		asleep[1] = (asleep[1] == futex -> 0 : asleep[1]);
		asleep[2] = (asleep[2] == futex -> 0 : asleep[2]);
		asleep[3] = (asleep[3] == futex -> 0 : asleep[3])
	}
}

/* The part of word_swap() that is in its swap: `seen` becomes the flags of those to be woken. */
inline swap_in(next)
{
	seen = ((word & SLEEPERS) -> (word & (SLEEPERS | READERS_SLEEP)) : 0);
	word = next & ~seen
}

/* This is the rest of word_swap(). Of writers alone, it wakes any one. */
inline wake_sleepers()
{
	if
	:: atomic { seen & READERS_SLEEP -> futex_wake_all(WORD); seen = 0 }
	:: atomic { seen == SLEEPERS && asleep[1] == WORD -> asleep[1] = 0; seen = 0 }
	:: atomic { seen == SLEEPERS && asleep[2] == WORD -> asleep[2] = 0; seen = 0 }
	:: atomic { seen == SLEEPERS && asleep[3] == WORD -> asleep[3] = 0; seen = 0 }
	:: atomic { seen == SLEEPERS && asleep[1] != WORD && asleep[2] != WORD && asleep[3] != WORD ->
		    seen = 0 }
	:: !seen
	fi
}

inline word_release()
{
	d_step { swap_in(word & (TURNS | READERS_SLEEP)) }
	wake_sleepers()
}

inline set_free()
{
	d_step { seen = lock & SLEEPERS; lock = 0 }
	atomic {
		if
		:: seen -> futex_wake_all(LOCK); seen = 0
		:: else
		fi
	}
}

/* repair.pml models the steps of this repair. */
inline repair_if_dead()
{
	if
	:: atomic { blocker && blocker == dead && !repaired -> repaired = true }
	   if
	   :: (lock & OWNER) == dead -> set_free()
	   :: (word & OWNER) == dead -> word_release()
	   :: else
	   fi;
	   memory[dead] = 0;
	   futex_wake_all(dead)
	:: else
	fi
}

/* Sleeps if the futex still holds `seen`. */
inline wait_for(futex)
{
	d_step { asleep[me] = (memory[futex] == seen -> futex : 0); seen = 0 }
	if
	:: atomic { !asleep[me] && !(timed_out & (1 << me)) -> blocker = 0 }
	:: atomic { !asleep[me] && (timed_out & (1 << me)) -> timed_out = timed_out & ~(1 << me) }
#ifndef BREAK_NO_PROBE
	   repair_if_dead();
#endif
	   blocker = 0
	fi
}

/* Announces a sleeper on a futex that held `seen`, and sleeps. This also stands for lock_wait(). */
inline await(futex, flags)
{
	if
#ifdef BREAK_FLAG_WITHOUT_COMPARE
	:: atomic { blocker = seen & OWNER; memory[futex] = memory[futex] | flags;
		    seen = memory[futex] }
#else
	:: atomic { memory[futex] == seen -> blocker = seen & OWNER; seen = seen | flags;
		    memory[futex] = seen }
#endif
	   wait_for(futex);
#ifndef BREAK_FORGET_OTHER_SLEEPERS
	   sleepers = (futex == WORD -> SLEEPERS : 0)
#endif
	:: atomic { memory[futex] != seen -> seen = 0 }
	fi
}

/* Writers' turns are rationed, so a starving writer may claim none. */
inline await_word(turn)
{
	if
	:: await(WORD, (SLEEPERS | (starving -> turn : 0) | (turn == READER_TURN -> READERS_SLEEP : 0)))
	:: starving && turn == WRITER_TURN -> await(WORD, SLEEPERS)
	fi
}

inline withdraw()
{
	memory[me] = 0;
	if
	:: word & DRAINING -> futex_wake_all(me)
	:: else
	fi
}

inline read_page()
{
	/* page_announce() leaves the turn as it is, and may fail with no writer in the way. */
	if
	:: memory[me] = 1;
	   if
	   :: !(word & OWNER) -> goto reading
	   :: withdraw()
	   fi
	:: skip
	fi;
	do
	:: memory[me] = 1;
	   atomic {
		if
		:: !(word & OWNER) ->
			if
			:: word & READER_TURN -> swap_in(word & ~READER_TURN)
			:: else -> seen = 0
			fi;
			break
		:: else
		fi
	   }
#ifdef BREAK_SILENT_WITHDRAWAL
	   memory[me] = 0;
#else
	   withdraw();
#endif
	   atomic { seen = word; seen = ((seen & OWNER) -> seen : 0) }
	   if
	   :: seen -> await_word(READER_TURN)
	   :: else
	   fi
	od;
	wake_sleepers();
reading:
	withdraw()
}

inline become_writer()
{
	do
	:: atomic {
		if
		:: !(word & OWNER) && (stood_back || !(word & (starving -> READER_TURN : TURNS))) ->
			word = (word & ~TURNS) | me | sleepers;
			sleepers = 0; stood_back = false; break
		:: else ->
			seen = word; stood_back = !(word & OWNER);
			standing_back = standing_back | (stood_back << me)
		fi
	   }
	   await_word(WRITER_TURN);
	   standing_back = standing_back & ~(1 << me)
	od
}

/* This includes await_hold(). */
inline drain()
{
	other = 1;
	do
	:: atomic { other <= THREADS && !memory[other] -> other++ }
	:: other <= THREADS && memory[other] ->
		word = word | DRAINING;
		d_step { seen = 1; blocker = other }
		wait_for(other)
	:: atomic { other > THREADS -> other = 0; break }
	od
}

inline take_lock()
{
	do
	:: atomic { !(lock & OWNER) -> lock = me; break }
	:: atomic { lock & OWNER -> seen = lock }
	   await(LOCK, SLEEPERS)
	od
}

active [THREADS] proctype thread() provided (started && dead != me)
{
	byte seen, blocker, other, sleepers;
	bool starving, stood_back;

	if
	:: use_lock -> take_lock(); set_free()
	:: else ->
		/* Thread 2 writes. The others do either, so that two writers may sleep behind a third. */
		atomic { if :: starving = true :: skip fi }
		if
		:: me != 2 -> read_page()
		:: true -> become_writer(); drain(); word_release()
		fi
	fi;
	d_step { finished = finished | (1 << me); starving = false; sleepers = 0 }
}

/* The killer's choice to kill nobody is a step, so that it does not hold up the clock. */
active proctype killer()
{
	atomic { if :: use_lock = true :: skip fi; started = true }
	if
	:: atomic {
		if :: dead = 1 :: dead = 2 :: dead = 3 fi;
		asleep[dead] = 0;
		finished = finished | (1 << dead)
	   }
	:: skip
	fi
}

active proctype clock()
{
	byte timeouts;

	do
	:: atomic {
		timeout && finished != EVERYBODY ->
		timeouts++;
		assert((dead || standing_back) && timeouts <= MOST_TIMEOUTS);
		timed_out = (asleep[1] > 0) << 1 | (asleep[2] > 0) << 2 | (asleep[3] > 0) << 3;
		asleep[1] = 0; asleep[2] = 0; asleep[3] = 0
	   }
	od
}
