/* Sleeping until another thread lets go, runs out our time limit, or turns out to be dead. */
#ifndef SHM_LOCK_WAIT_H
#define SHM_LOCK_WAIT_H

#include "shm/base/clock.h"
#include "shm/base/slot.h"

#define SPINS 100 /* Before a sleep. */

struct wait {
	enum wait_kind kind;
	uint32_t target;
	uint64_t tag;
	uint32_t blocker;  /* The slot whose life to test; 0 for a pause that blames nobody. */
	const void *futex; /* Sleep only while this holds `expected`. */
	uint32_t expected;
	bool brief; /* Its owner does not wait under it, so even the impatient wait a little. */
};

/* Starts a call: its waits together may take that long. */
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

#endif
