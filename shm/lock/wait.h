/* Waiting for another thread, which may turn out to be dead. */
#ifndef SHM_LOCK_WAIT_H
#define SHM_LOCK_WAIT_H

#include "shm/base/clock.h"
#include "shm/base/slot.h"

#define SPINS 100 /* How often a waiter spins before it sleeps. */

struct wait {
	/*
	 * The slot publishes the kind for the deadlock search, which stops at WAIT_SLOT. A thread
	 * with short_waits publishes WAIT_SLOT instead: it soon gives up by itself, so nobody
	 * should get -EDEADLK because of it.
	 */
	enum wait_kind kind;
	/* This is the lock's offset for WAIT_LOCK, unused for WAIT_SLOT, and otherwise a buffer. */
	uint32_t target;
	/* A wait for a buffer ends when the buffer no longer has this page. */
	uint64_t tag;
	/* The slot whose liveness to test; 0 for a pause that waits for nobody. */
	uint32_t blocker;
	const void *futex; /* Sleep only while this holds `expected`. */
	uint32_t expected;
	/* Set for a spinlock. Its owner waits for nothing, so even a nowait call waits a little. */
	bool brief;
};

/* Records the thread's stall, which `err` has ended, or 0. */
void wait_end(struct thread *thread, int err);

struct wait_block {
	struct thread *thread;
	bool inner; /* A loop around this block is in the middle of a wait. */
};

/* Such a loop takes locks between its naps. One that waits for a lock takes no other meanwhile. */
static inline struct wait_block wait_block_begin(struct thread *thread)
{
	return (struct wait_block){thread, thread && unlikely(thread->stall.duration_ns) &&
						   !thread->stall.lock};
}

static inline void wait_block_end(const struct wait_block *block)
{
	struct thread *thread = block->thread;

	if (thread && unlikely(thread->stall.duration_ns) && (!block->inner || thread->stall.lock))
		wait_end(thread, 0);
}

/* Each loop around wait_for() has this, so that its naps count as one wait when the block ends. */
#define ONE_WAIT(of)                                                                               \
	const struct wait_block one_wait __attribute__((cleanup(wait_block_end), unused)) =        \
		wait_block_begin(of)

/* Starts a call, whose waits together may take `timeout_ns`. */
static inline void wait_begin(struct thread *thread, int64_t timeout_ns, bool nowait)
{
	thread->timeout_ns = timeout_ns;
	thread->nowait = nowait;
	thread->blocker = 0;
	thread->waited_ns = 0;
	thread->probe_at_ns = MILLISECOND_NS;
}

/*
 * Sleeps in naps of some milliseconds, since whoever should wake us may die first. Returns 0 if
 * the caller should look again, or -EAGAIN, -ETIMEDOUT, -EDEADLK, or why repair was impossible.
 */
int wait_for(struct thread *thread, const struct wait *wait);
/* Waits until the slot's `note`, a field of it, no longer holds `value`. */
int wait_for_note(struct thread *thread, uint32_t slot, _Atomic uint32_t *note, uint32_t value);

/* Does the work of bp_interruptible(). */
int wait_set_interruptible(int how);
/* Does the work of bp_interruptible(2). */
int wait_note_signal(void);
/* Whether a long series of I/Os is to end here, like an interrupted wait. */
bool wait_pauses_io(void);
/* The same for a series that would have to start again, and so ends only for a signal. */
bool wait_ends_io(void);
/* Whether `err` is of a wait that ended only so that the caller may look for signals. */
bool wait_was_interrupted(int err);
/* No signal ends a wait from the step that a call could not repeat to the end of that call. */
void wait_set_unrepeatable(bool on);

#endif
