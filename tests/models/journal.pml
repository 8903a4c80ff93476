/*
 * A model of a journal: appending (lib/page/record.c, shm/lock/journal_ring.c), draining
 * (lib/journal/drain.c) and syncing (lib/journal/journal_sync.c).
 *
 * Two threads each commit a page, through a ring with room for one record or two. The first then
 * drains, and the second syncs. A third syncs once each of them has finished or died. There are two
 * deaths, at any step, among those two and their repairer. One fdatasync may fail, which leaves its
 * frames clean but not stored.
 *
 * Spin checks that a frame has only committed records, that a sync returns only when a recovery
 * would find every commit that could be seen before it, and that no survivor hangs.
 *
 * A record is its thread's bit, and takes one position. Memory is sequentially consistent. The stream
 * has one epoch. repair.pml models how repairers exclude each other.
 */
#define THREADS 3
#define EVERYBODY 14
#define DEATHS 2

#define me (_pid + 1)
#define bit(slot) (1 << (slot))

/* A frame is its first position, the position after it, and its records. */
#define frame(from, to, records) ((from) << 6 | (to) << 4 | (records))
#define from_of(f) ((f) >> 6)
#define to_of(f) ((f) >> 4 & 3)
/* These are the records that a recovery finds if all that is not synced is lost. */
#define recovered \
	((stored[0] | (from_of(stored[1]) == to_of(stored[0]) -> stored[1] : 0)) & EVERYBODY)

byte append_lock, drain_lock, sync_lock;
byte ring[2], ring_size;
byte head, drained, synced;
byte cursor_offset, cursor_position, synced_offset;
bool doubtful, sync_error;
byte undo_live = EVERYBODY; /* A slot's bit is set while a death would undo its change. */
byte note[THREADS + 1]; /* The position after a slot's staged record, or 0. */

byte cached[2], stored[2]; /* The frames in the kernel's cache, and on the disk. */
byte dirty;
bool has_failed;

byte committed; /* The rest is for the checks. */
byte visible;	/* These commits' pages are free to others. */
byte dead, repaired, finished, deaths_left;
bool started;

inline acquire(lock)
{
	atomic { !lock -> lock = me }
}

/* This is drain_locked(). */
inline drain()
{
	end = head;
	if
	:: end > cursor_position ->
#ifdef BREAK_ROOM_BEFORE_COPY
		drained = end;
#endif
		d_step {
			copy = frame(cursor_position, end, ring[cursor_position % ring_size] |
				     ring[(end - 1) % ring_size]);
			at = cursor_offset
		}
#ifdef BREAK_CURSOR_BEFORE_WRITE
		d_step { cursor_offset = at + 1; cursor_position = end }
#endif
		d_step {
			assert(!(copy & EVERYBODY & ~committed));
			cached[at] = copy; dirty = dirty | bit(at); copy = 0
		}
		d_step { cursor_offset = at + 1; cursor_position = end; at = 0 }
	:: else
	fi;
	d_step { drained = end; end = 0 }
}

inline commit()
{
	do
	:: acquire(append_lock);
	   if
	   :: head < drained + ring_size -> break
	   :: else -> append_lock = 0; acquire(drain_lock); drain(); drain_lock = 0
	   fi
	od;
	atomic { ring[head % ring_size] = bit(me); note[me] = head + 1 }
#ifdef BREAK_PUBLISH_BEFORE_COMMIT
	head = note[me];
#endif
	d_step { undo_live = undo_live & ~bit(me); committed = committed | bit(me) }
	head = note[me];
	note[me] = 0;
	d_step { append_lock = 0; visible = visible | bit(me) }
}

/* An fdatasync covers only the writes before its start, so it is one step here. */
inline fdatasync()
{
	if
	:: d_step {
		stored[0] = (dirty & 1 -> cached[0] : stored[0]);
		stored[1] = (dirty & 2 -> cached[1] : stored[1]);
		dirty = 0
	   }
	:: d_step { !has_failed -> has_failed = true; dirty = 0 }
	   sync_error = true
	fi
}

inline drain_and_sync()
{
	acquire(drain_lock);
#ifndef BREAK_NO_REWRITE
	d_step { dirty = dirty | (doubtful -> bit(cursor_offset) - bit(synced_offset) : 0) }
#endif
	drain();
	d_step { at = cursor_offset; end = cursor_position; drain_lock = 0 }
	doubtful = true;
	fdatasync();
#ifdef BREAK_CURSOR_READ_AFTER_SYNC
	d_step { at = cursor_offset; end = cursor_position }
#endif
	if
	:: atomic { !sync_error -> doubtful = false }
	   synced_offset = at;
	   d_step { synced = end; at = 0; end = 0 }
	:: atomic { sync_error -> at = 0; end = 0 }
	fi
}

/* This is journal_sync(). */
inline sync()
{
	d_step { seen = visible; wanted = head }
	do
	:: atomic { synced >= wanted -> assert(!(seen & ~recovered)); break }
	:: atomic { synced < wanted && sync_error -> break }
	:: atomic { synced < wanted && !sync_lock -> sync_lock = me }
	   if
	   :: synced < wanted && !sync_error -> drain_and_sync()
	   :: else
	   fi;
	   sync_lock = 0
	od
}

active [THREADS] proctype thread()
{
	byte end, at, copy, seen, wanted;

	started;
	{
		if
		:: me < 3 -> commit()
		:: me == 3 && ((finished | dead) & 6) == 6
		fi;
		if
		:: me > 1 -> sync()
		:: me == 1 -> acquire(drain_lock); drain(); drain_lock = 0
		fi;
		atomic { finished = finished | bit(me); seen = 0; wanted = 0 }
	} unless {
		/* Forgetting where it died keeps the search small. */
		atomic { dead & bit(me) -> end = 0; at = 0; copy = 0; seen = 0; wanted = 0 }
	};
	false
}

inline lock_repair()
{
	d_step {
		append_lock = (append_lock == slot -> 0 : append_lock);
		drain_lock = (drain_lock == slot -> 0 : drain_lock);
		sync_lock = (sync_lock == slot -> 0 : sync_lock)
	}
}

/* When a repairer dies, the next one starts again. */
#define may_die if :: atomic { deaths_left -> deaths_left--; slot = 0; goto again } :: skip fi

/* This is repair_slot(). */
active proctype repairer()
{
	byte slot;

again:
	atomic {
		if
		:: dead & ~repaired & bit(1) -> slot = 1
		:: dead & ~repaired & bit(2) -> slot = 2
		fi
	}
#ifdef BREAK_UNLOCK_BEFORE_RING_REPAIR
	lock_repair();
#endif
#ifndef BREAK_NO_RING_REPAIR
	atomic { head = (note[slot] > head && !(undo_live & bit(slot)) -> note[slot] : head); may_die }
#endif
#ifndef BREAK_ROLLBACK_KEEPS_NOTE
	atomic { note[slot] = 0; may_die }
#endif
	atomic { undo_live = undo_live & ~bit(slot); may_die }
	atomic { lock_repair(); may_die }
	atomic {
		visible = visible | committed & bit(slot);
		repaired = repaired | bit(slot);
		slot = 0;
		goto again
	}
}

#define may_kill(slot) \
	atomic { deaths_left && !((dead | finished) & bit(slot)) -> \
		 deaths_left--; dead = dead | bit(slot) }

/* With fewer deaths to begin with, no kill hides a hang. */
active proctype killer()
{
	atomic { select (deaths_left : 0 .. DEATHS); select (ring_size : 1 .. 2); started = true }
	do
	:: may_kill(1)
	:: may_kill(2)
	:: timeout -> assert((finished | repaired) == EVERYBODY); break
	od
}
