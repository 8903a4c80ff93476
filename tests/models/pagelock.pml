/*
 * The page lock of shm/lock/pagelock.c, with pins, second reads under a waiting writer, relocks, and
 * the eviction of lib/store/evict.c. Inlines are named after the functions that they stand for.
 *
 * Two users and an evictor work on one buffer for ever. Checked: a writer is alone, a granted
 * hold is on the page asked for and has its group bit set, and no held buffer is emptied.
 *
 * Memory is sequentially consistent, as the announcements, swaps and looks are in C. A loop
 * around a compare-and-swap is one atomic step. A wait is a new look or a failure, at any time;
 * wake.pml has the sleeping, and repair.pml the deaths.
 */
#define WRITER 3
#define VALID 4
#define REPINNED 8
#define GROUPS 48
#define GROUP(slot) (16 << ((slot) % 2)) /* Slots 1 and 3 share one. */

#define NOTE 1
#define PIN 2
#define READ 3
#define WRITE 4 /* This kind occurs only in granted[]. */

#define SLOTS 3
#define AT(slot, index) (((slot) - 1) * 2 + (index))
#define HOLDS(slot) ((slot) == 1 && two_holds -> 2 : 1)
#define MINE AT(me, hold)
#define MY_OTHER AT(me, 1 - hold)

bool two_holds;
byte word = VALID;
bit tag;	       /* Users want page 0. */
byte holds[SLOTS * 2]; /* Each element is the kind of one hold. */
byte rereads;	       /* A slot's bit says that its count moved since the writer's load. */

/*
 * This records what callers were told that they hold. Only the checks and the callers' choices read
 * it.
 */
byte granted[SLOTS * 2];
#define COUNT(kind) ((granted[0] == kind) + (granted[1] == kind) + (granted[2] == kind))
#define GROUP_BIT_SET(at) (granted[at] < PIN || granted[at] == WRITE || (word & GROUP(at / 2 + 1)))

inline grant(kind)
{
	d_step {
		granted[MINE] = kind;
		assert(tag == 0 && (word & VALID) && GROUP_BIT_SET(MINE));
		assert(COUNT(WRITE) == 0 || COUNT(WRITE) + COUNT(READ) == 1)
	}
}

/* Sets `found`. */
inline slot_find_hold(least)
{
	do
	:: d_step { rereads = rereads & ~(1 << other); found = false }
	   found = holds[AT(other, 0)] >= least;
	   if
	   :: !found && HOLDS(other) == 2 -> found = holds[AT(other, 1)] >= least
	   :: else
	   fi;
	   if
#ifndef BREAK_NO_SECOND_LOOK
	   :: !found && (rereads & (1 << other))
#endif
	   :: else -> break
	   fi
	od
}

inline word_release(add)
{
	d_step {
#ifndef BREAK_CLEAR_REPINNED_GROUP
		quiet = ((word & REPINNED) -> 0 : quiet);
#endif
		word = (word & ~(WRITER | REPINNED | quiet)) | add;
		quiet = 0;
		assert(GROUP_BIT_SET(0) && GROUP_BIT_SET(1) && GROUP_BIT_SET(2))
	}
}

inline page_unlock_write(then)
{
	granted[MINE] = 0;
	if
	:: then != 0 -> holds[MINE] = then; word_release(GROUP(me))
	:: else -> word_release(0); holds[MINE] = 0
	fi
}

/*
 * This includes join_readers(). The fast path, page_announce(), is the case in which the word stays
 * unchanged, and it gives up if the group bit is clear.
 */
inline page_try_read(kind)
{
#ifndef BREAK_LOOK_BEFORE_ANNOUNCE
	atomic { before = holds[MINE]; holds[MINE] = kind }
#endif
	do
	:: atomic {
		if
		:: !(word & VALID) -> ok = false; break
		:: (word & VALID) && !(word & WRITER) && !(word & GROUP(me)) -> ok = false; break
		:: (word & VALID) && !(word & WRITER) -> word = word | GROUP(me); ok = true; break
		:: (word & VALID) && (word & WRITER) && kind == PIN ->
			word = word | GROUP(me) | REPINNED; ok = true; break
		:: (word & VALID) && (word & WRITER) && kind == READ && holds[MY_OTHER] == READ ->
			seen = word
		:: else -> ok = false; break
		fi
	   }
	   rereads = rereads | (1 << me);
	   atomic {
		if
		:: word == seen -> word = word | GROUP(me) | REPINNED; seen = 0; ok = true; break
		:: else -> seen = 0
		fi
	   }
	od;
#ifdef BREAK_LOOK_BEFORE_ANNOUNCE
	atomic { before = holds[MINE]; holds[MINE] = kind }
#endif
	ok = ok && tag == 0;
	atomic {
		if
		:: ok -> grant(kind)
		:: else -> holds[MINE] = before
		fi;
		before = 0; ok = false
	}
}

/* This includes drain_slot(). It clears `ok` if it gives up. */
inline drain()
{
	do
	:: atomic { ok && other < SLOTS -> other++ }
	   if
	   :: seen & GROUP(other) ->
		slot_find_hold(PIN);
		if
		:: atomic { found -> quiet = quiet & ~GROUP(other) }
		   if
		   :: atomic { other == me -> ok = holds[MY_OTHER] != READ }
		   :: else ->
			do
			:: slot_find_hold(READ);
			   if
			   :: !found -> break
			   :: found
			   :: atomic { found -> ok = false; break }
			   fi
			od
		   fi
		:: else
		fi
	   :: else
	   fi
	:: else -> break
	od;
	atomic { other = 0; found = false; seen = 0 }
}

/* Sets `ok`. The fast path, page_lock_uncontended(), gives up unless there is no group to drain. */
inline page_lock_write(wanted)
{
	d_step { before = holds[MINE]; holds[MINE] = (before -> before : NOTE) }
	atomic {
		if
		:: !(word & WRITER) -> ok = true; seen = word & GROUPS; quiet = seen; word = word | me
		:: word != VALID -> ok = false
		fi
	}
	if
	:: ok ->
		ok = wanted;
		drain();
		if
		:: atomic { !ok -> quiet = 0; word_release(0) }
		:: else
		fi
	:: else
	fi;
	atomic { holds[MINE] = (!ok -> before : (before == READ -> PIN : holds[MINE])); before = 0 }
}

inline fill()
{
	word = word | VALID
}

proctype user(byte me)
{
	byte before, seen, other, quiet;
	bit hold;
	bool ok, found;

	do
	:: atomic { HOLDS(me) == 2 && granted[MINE] != WRITE -> hold = 1 - hold }
	:: granted[MINE] == 0 || granted[MINE] == PIN -> page_try_read(READ)
	:: granted[MINE] == 0 -> page_try_read(PIN)
	:: atomic { granted[MINE] == READ -> granted[MINE] = PIN; holds[MINE] = PIN }
	:: atomic { granted[MINE] == READ || granted[MINE] == PIN ->
		    granted[MINE] = 0; holds[MINE] = 0 }
	/* A user locks to write with no hold, from a pin, or without waiting from a read. */
	:: granted[MINE] != WRITE ->
		page_lock_write(tag == 0);
		if
		:: atomic { ok -> ok = false; fill(); grant(WRITE) }
		   if
		   :: page_unlock_write(0)
		   :: page_unlock_write(PIN); grant(PIN)
		   :: page_unlock_write(READ); grant(READ)
		   fi
		:: else
		fi
	od
}

/* Sets `found`. */
inline page_find_holder()
{
	do
	:: atomic { !found && other < SLOTS -> other++ }
	   if
	   :: seen & GROUP(other) ->
		slot_find_hold(PIN)
	   :: else
	   fi
	:: atomic { else -> other = 0; seen = 0; break }
	od
}

inline page_try_empty()
{
	d_step {
#ifndef BREAK_EMPTY_REPINNED
		ok = !(word & REPINNED);
#endif
		if
		:: ok -> word = word & ~VALID; assert(COUNT(0) == 3)
		:: else
		fi
	}
}

proctype evictor(byte me)
{
	byte before, seen, other, quiet;
	bit hold;
	bool ok, found;

	do
	:: if
	   :: /* page_try_claim(), for try_evict() */
		holds[MINE] = NOTE;
		atomic { !(word & WRITER) -> seen = word & GROUPS; word = word | me; quiet = seen }
		page_find_holder();
		atomic { ok = true; quiet = (found -> 0 : quiet) }
	   :: /* page_claim(), for drop_page() */
		page_lock_write(true);
		if
		:: atomic { ok -> seen = word & GROUPS }
		   page_find_holder()
		:: else
		fi
	   fi;
	   if
	   :: ok ->
		if
		:: atomic { found -> found = false }
		:: else ->
			page_try_empty();
			if
			:: ok -> tag = 1 - tag; if :: fill() :: skip /* The read fails. */ fi
			:: else
			fi
		fi;
		ok = false;
		page_unlock_write(0)
	   :: else
	   fi
	od
}

/*
 * Either all three threads run with one hold each, or a user with two holds runs beside one of the
 * others.
 */
init
{
	atomic {
		if
		:: run user(1); run user(2); run evictor(3)
		:: two_holds = true; run user(1); run user(2)
		:: two_holds = true; run user(1); run evictor(3)
		fi
	}
}
