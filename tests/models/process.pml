/*
 * Process records: shm/base/liveness.c, shm/pool/occupy.c, repair_process_if_dead() in
 * shm/lock/repair.c, and the fork handlers in lib/admin/host.c.
 *
 * Three processes share two records and one slot, and process 1 forks process 3. Each takes a
 * record, notes a file under it and occupies the slot if it can. Then it detaches, or stays. Each
 * tests a record, and repairs it if it is dead. Any two may die at any step. Checked: nothing that
 * a living process has is freed; a reused record comes with nothing; and in the end the dead have
 * nothing.
 *
 * The slot's user may also have I/O in flight, which goes on after its death, under the I/O lock of
 * lib/base/uring.c. Checked: the I/O lands only while the slot, which stands for its buffers, is
 * still the submitter's.
 */
#define PROCESSES 3
#define RECORDS 2
#define DEATHS 2
#define PARENT 1
#define CHILD 3
#define ATTACHED 1
#define SERIAL 2
#define me (_pid + 1)

byte state[RECORDS + 1];
byte locked[RECORDS + 1]; /* This has a bit for each process that maps the liveness lock. */
byte repairer[RECORDS + 1];
bool has_file[RECORDS + 1];
byte slot_owner;
byte bequest; /* This is the record that the child starts with. */
bool forked;
byte io_note; /* This is the process whose I/O lock the slot names. */
byte io_locks; /* This has a bit for each process whose ring the kernel has not ended. */
byte flying;  /* This is the process whose I/O is in flight. */

/* Only the checks read these: the processes that rely on each record, and on the slot. */
byte users[RECORDS + 1];
byte slot_user;
byte dead, deaths;

#define BIT(n) (1 << (n))
#define OTHERS_LIVE(bits) ((bits) & ~dead & ~BIT(me))
#ifdef BREAK_NO_IO_LOCK
#define IO_MAY_BE_IN_FLIGHT false
#else
#define IO_MAY_BE_IN_FLIGHT (io_note && io_locks & BIT(io_note))
#endif

inline free_record(r)
{
	d_step { assert(!OTHERS_LIVE(users[r])); users[r] = 0; state[r] = seen & ~ATTACHED; seen = 0 }
}

inline repair_process(r)
{
	seen = state[r];
#ifdef BREAK_FREE_RECORD_FIRST
	free_record(r);
#endif
	if
	:: slot_owner == r && IO_MAY_BE_IN_FLIGHT ->
#ifdef BREAK_FREE_RECORD_IN_FLIGHT
		has_file[r] = false;
		free_record(r);
#endif
		seen = 0
	:: else ->
		if
		:: slot_owner == r ->
			io_note = 0;
			d_step { assert(!OTHERS_LIVE(slot_user)); slot_user = 0; slot_owner = 0 }
		:: else
		fi;
		d_step { assert(!OTHERS_LIVE(users[r])); has_file[r] = false }
#ifndef BREAK_FREE_RECORD_FIRST
		free_record(r)
#endif
	fi
}

inline repair_process_if_dead()
{
	seen = state[other];
	if
	:: seen & ATTACHED && !locked[other] ->
		if
#ifdef BREAK_TWO_REPAIRERS
		:: true ->
#else
		:: atomic { !repairer[other] -> repairer[other] = me }
#endif
		   if
#ifdef BREAK_NO_SERIAL
		   :: state[other] & ATTACHED -> repair_process(other)
#else
		   :: state[other] == seen -> repair_process(other)
#endif
		   :: else
		   fi;
		   repairer[other] = 0
		:: repairer[other]
		fi
	:: else
	fi;
	d_step { seen = 0; other = 0 }
}

inline test_a_record()
{
	atomic { if :: other = 1 :: other = 2 fi }
	repair_process_if_dead()
}

/* Leaves 0 in `r` if the record that it tried was not to be had. */
inline liveness_take(r)
{
	atomic { if :: !(state[1] & ATTACHED) -> r = 1 :: else -> r = (state[2] & ATTACHED -> 0 : 2) fi }
	atomic { if :: r && !locked[r] -> locked[r] = BIT(me) :: else -> r = 0 fi }
	if
#ifndef BREAK_TAKE_WITHOUT_LOOK
	:: r && state[r] & ATTACHED -> d_step { locked[r] = 0; r = 0 }
#endif
	:: !r
	:: else ->
		d_step {
			assert(!has_file[r] && slot_owner != r);
			state[r] = (state[r] & ~ATTACHED) + SERIAL + ATTACHED;
			users[r] = BIT(me)
		}
		has_file[r] = true
	fi
}

inline fork()
{
	liveness_take(other);
	if
	:: d_step {
#ifdef BREAK_CHILD_KEEPS_LOCK
		locked[own] = locked[own] | BIT(CHILD);
#endif
		locked[other] = (other -> locked[other] | BIT(CHILD) : 0);
		users[other] = (other -> BIT(CHILD) : 0);
		bequest = other;
		forked = true
	   }
	:: users[other] = 0 /* The fork fails. */
	fi;
	d_step { locked[other] = locked[other] & ~BIT(me); other = 0 }
}

inline run_batch()
{
#ifdef BREAK_SUBMIT_BEFORE_NOTE
	d_step { io_locks = io_locks | BIT(me); flying = me }
	io_note = me;
#else
	d_step { io_locks = io_locks | BIT(me); io_note = me }
	flying = me;
#endif
	!flying;
	/* The ring of a process that lives on guards nothing, so the model ends it here. */
	d_step { io_note = 0; io_locks = io_locks & ~BIT(me) }
}

inline work()
{
	atomic { if :: !slot_owner -> slot_owner = own; slot_user = BIT(me) :: else fi }
	if
	:: me == PARENT -> fork()
	:: me == CHILD -> test_a_record()
	:: else -> if :: slot_user == BIT(me) -> run_batch() :: else fi
	fi;
	if
	:: skip /* It stays attached. */
	::
#ifdef BREAK_UNLOCK_BEFORE_FREE
	   locked[own] = locked[own] & ~BIT(me);
#endif
	   repair_process(own);
	   locked[own] = locked[own] & ~BIT(me)
	fi
}

active [PROCESSES] proctype process() provided (!(dead & BIT(me)))
{
	byte own, other, seen;

	if
	:: me == CHILD -> atomic { forked -> own = bequest }
	:: me == PARENT
	:: else -> test_a_record()
	fi;
	if
	:: !own -> liveness_take(own)
	:: else
	fi;
	if
	:: own -> work()
	:: else
	fi;
	own = 0
}

/* An exec is a death too, since the locks end with the address space. */
inline kill(victim)
{
	dead = dead | BIT(victim);
	deaths++;
	locked[1] = locked[1] & ~BIT(victim);
	locked[2] = locked[2] & ~BIT(victim);
	repairer[1] = (repairer[1] == victim -> 0 : repairer[1]);
	repairer[2] = (repairer[2] == victim -> 0 : repairer[2])
}

active proctype killer()
{
	do
	:: atomic { deaths < DEATHS && !(dead & BIT(1)) -> kill(1) }
	:: atomic { deaths < DEATHS && !(dead & BIT(2)) -> kill(2) }
	:: atomic { deaths < DEATHS && !(dead & BIT(3)) && forked -> kill(3) }
	:: break
	od
}

/* The kernel ends a dead process's ring some time after its last request. */
active proctype kernel()
{
	do
	:: d_step { flying -> assert(slot_user == BIT(flying)); flying = 0 }
	:: d_step { io_locks & dead && !flying -> io_locks = io_locks & ~dead }
	od
}

#define IS_SETTLED(r) (state[r] & ATTACHED -> users[r] & ~dead : !has_file[r] && slot_owner != r)

/* The checker stands for repair_all(), and runs once nothing else can. */
active proctype checker()
{
	byte other, seen;

	timeout;
	atomic {
		other = 1;
		repair_process_if_dead();
		other = 2;
		repair_process_if_dead();
		assert(IS_SETTLED(1) && IS_SETTLED(2))
	}
}
