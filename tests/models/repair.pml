/*
 * Repair with dying repairers: shm/pool/occupy.c, shm/lock/repair.c and undo.c, and the repair of
 * the page lock and of a spinlock.
 *
 * Three threads share two slots. Each is a process with a record of its own; process.pml has the
 * reuse of records. Each changes two pages and commits both at once, or undoes. Page 0 has two
 * chunks; page 1 starts empty, so its first record is fresh. Any two threads may die at any step,
 * a claim and a repair included. Checked: whoever gets a page finds what was last committed; a
 * spinlock's half-done work is flagged; survivors finish; and in the end nothing is held.
 *
 * Memory is sequentially consistent: a repairer runs after the kernel has seen the owner die.
 */
#define THREADS 3
#define EVERYBODY 14
#define SLOTS 2
#define DEATHS 2
#define DAMAGED 4
#define me (_pid + 1)

typedef slot_type {
	byte owner; /* This is the process that occupies the slot. */
	bool lock_noted;
	byte noted; /* noted, live and fresh have one bit for each page. */
	byte live;
	byte fresh;
	byte saved; /* This has one bit for each chunk. */
	byte area[3]
}

slot_type slots[SLOTS + 1];
byte repairer[THREADS + 1]; /* This is who has the repair lock of each process. */
byte writer[2];
byte valid = 1;
byte chunks[3]; /* Chunks 0 and 1 belong to page 0. */
byte lock;
bool list_torn;

byte committed; /* The checks read here which thread committed last. */
byte arrived = 1, dead, finished; /* These have one bit for each thread. */

#define CHUNKS(page) ((page) -> 4 : 3)
#define SET(bits, n) bits = bits | (1 << (n))
#define CLEAR(bits, n) bits = bits & ~(1 << (n))
#define HAS(bits, n) ((bits >> (n)) & 1)
#define IS_DEAD(s) (HAS(dead, slots[s].owner) && !repairer[slots[s].owner])

inline finish_commit(s, page)
{
	if
	:: HAS(slots[s].fresh, page) -> SET(valid, page); CLEAR(slots[s].fresh, page)
	:: else
	fi
}

inline restore(s, page, chunk)
{
	d_step {
		if
		:: HAS((slots[s].saved & CHUNKS(page)), chunk) -> chunks[chunk] = slots[s].area[chunk]
		:: else
		fi
	}
}

inline undo_rollback(s, page)
{
	CLEAR(slots[s].fresh, page);
#ifdef BREAK_RETIRE_BEFORE_RESTORE
	CLEAR(slots[s].live, page);
#endif
	restore(s, page, 0);
	restore(s, page, 1);
	restore(s, page, 2);
	CLEAR(slots[s].live, page)
}

inline undo_repair(s, page)
{
	if
	:: HAS(slots[s].live, page) -> undo_rollback(s, page)
	:: else -> finish_commit(s, page)
	fi
}

inline page_repair(s, page)
{
	if
	:: HAS(slots[s].noted, page) ->
#ifdef BREAK_FORGET_BEFORE_UNLOCK
		CLEAR(slots[s].noted, page);
#endif
		if
		:: writer[page] == s -> writer[page] = 0
		:: else
		fi;
		CLEAR(slots[s].noted, page)
	:: else
	fi
}

inline lock_repair(s)
{
	if
	:: slots[s].lock_noted && lock == s -> lock = DAMAGED
	:: else
	fi;
	slots[s].lock_noted = false
}

inline repair_slot(s)
{
	lock_repair(s);
#ifdef BREAK_UNLOCK_BEFORE_UNDO
	page_repair(s, 0);
#endif
	undo_repair(s, 0);
	undo_repair(s, 1);
	/* The undo area is punched out, and reads as zeros. */
	d_step { slots[s].area[0] = 0; slots[s].area[1] = 0; slots[s].area[2] = 0 }
	page_repair(s, 0);
	page_repair(s, 1);
	slots[s].owner = 0
}

/* The caller saw slot `other` in use, some time ago. */
inline repair_if_dead()
{
	if
	:: atomic {
		IS_DEAD(other) ->
		process = slots[other].owner;
#ifndef BREAK_REPAIR_WITHOUT_LOCK
		repairer[process] = me
#endif
	   }
	   repair_slot(other);
	   d_step { repairer[process] = 0; process = 0 }
	:: else
	fi;
	other = 0
}

/* Takes a word whose owner is a slot, testing the owner's liveness while it waits. */
inline take(word)
{
	do
	:: atomic { !(word & 3) ->
		    /* A torn list must be either locked or flagged as damaged. */
		    assert(!list_torn || lock);
		    word = id; break }
	:: atomic { (word & 3) && IS_DEAD(word & 3) -> other = word & 3 }
	   repair_if_dead()
	od
}

inline change(page, chunk)
{
	if
	:: !HAS(slots[id].fresh, page) ->
		slots[id].area[chunk] = chunks[chunk];
		SET(slots[id].saved, chunk)
	:: else
	fi;
	chunks[chunk] = me
}

inline undo_begin(page)
{
	slots[id].saved = slots[id].saved & ~CHUNKS(page);
	SET(slots[id].live, page);
	if
	:: !HAS(valid, page) -> SET(slots[id].fresh, page)
	:: else
	fi
}

/* This is the fast path, on page 0: its first chunk is saved before the record is live. */
inline undo_begin_with()
{
	slots[id].area[0] = chunks[0];
#ifdef BREAK_LIVE_BEFORE_SAVED
	SET(slots[id].live, 0);
#endif
	slots[id].saved = (slots[id].saved & ~CHUNKS(0)) | 1;
	SET(slots[id].live, 0)
}

#define PAGE_0_IS_RIGHT (chunks[0] == committed && chunks[1] == committed)
#define PAGE_1_IS_RIGHT (committed -> HAS(valid, 1) && chunks[2] == committed : !HAS(valid, 1))
#define LIST_IS_RIGHT (!list_torn || lock == DAMAGED)

inline slot_occupy()
{
	do
	:: atomic {
		!slots[1].owner || !slots[2].owner ->
		id = (slots[1].owner -> 2 : 1);
		slots[id].owner = me;
		SET(arrived, me);
		break
	   }
	:: atomic { if :: IS_DEAD(1) -> other = 1 :: IS_DEAD(2) -> other = 2 fi }
	   repair_if_dead()
	od
}

inline transact()
{
	SET(slots[id].noted, 0);
	take(writer[0]);
	assert(PAGE_0_IS_RIGHT);
	/* dirty_add() */
	slots[id].lock_noted = true;
	take(lock);
	list_torn = true;
	list_torn = false;
	lock = 0;
	if
	:: undo_begin(0); change(0, 0)
	:: undo_begin_with(); chunks[0] = me
	fi;
	change(0, 1);
	SET(slots[id].noted, 1);
	take(writer[1]);
	assert(PAGE_1_IS_RIGHT);
	undo_begin(1);
	change(1, 2);
	if
	:: d_step { slots[id].live = 0; committed = me }
	   finish_commit(id, 1)
	:: undo_rollback(id, 0);
	   undo_rollback(id, 1)
	fi;
	writer[0] = 0;
	CLEAR(slots[id].noted, 0);
	writer[1] = 0;
	CLEAR(slots[id].noted, 1)
}

active [THREADS] proctype thread()
{
	byte id, other, process;

	{
		/* The threads are alike, so they may as well arrive in order. */
		HAS(arrived, _pid);
		slot_occupy();
		transact();
		atomic { repair_slot(id) } /* slot_release(), with nothing held. */
		d_step { SET(finished, me); id = 0 }
	} unless { atomic { HAS(dead, me) -> id = 0; other = 0; process = 0; SET(arrived, me) } }
}

inline kill(victim)
{
	HAS(arrived, victim - 1) && !HAS(finished, victim) ->
	SET(dead, victim);
	SET(finished, victim);
	repairer[1] = (repairer[1] == victim -> 0 : repairer[1]);
	repairer[2] = (repairer[2] == victim -> 0 : repairer[2]);
	repairer[3] = (repairer[3] == victim -> 0 : repairer[3])
}

/* One killer takes thread 1 or 2, the other 2 or 3, so any two may die. */
active [DEATHS] proctype killer()
{
	if
	:: atomic { kill(_pid - THREADS + 1) }
	:: atomic { kill(_pid - THREADS + 2) }
	:: skip
	fi
}

/* The checker stands for bp_check(), and runs once nothing else can. */
active proctype checker()
{
	byte other, process;

	timeout;
	atomic {
		assert(finished == EVERYBODY);
		other = 1;
		repair_if_dead();
		other = 2;
		repair_if_dead();
		assert(!writer[0] && !writer[1] && !(lock & 3));
		assert(PAGE_0_IS_RIGHT && PAGE_1_IS_RIGHT && LIST_IS_RIGHT);
		assert(!(slots[1].noted | slots[1].live | slots[1].fresh | slots[1].owner));
		assert(!(slots[2].noted | slots[2].live | slots[2].fresh | slots[2].owner))
	}
}
