/* Sleeping until another thread lets go, runs out our time limit, or turns out to be dead. */
#ifndef SHM_WAIT_H
#define SHM_WAIT_H

#include "shm/base/slot.h"

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)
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
static inline void wait_begin(struct actor *actor, int64_t patience_ns, bool nowait)
{
	actor->patience_ns = patience_ns;
	actor->nowait = nowait;
	actor->blocker = 0;
	actor->waited_ns = 0;
	actor->probe_at_ns = MILLISECOND_NS;
}

/*
 * Sleeps in naps of some milliseconds, since whoever should wake us may die first. Returns 0 if
 * the caller should look again, or -EAGAIN, -ETIMEDOUT, -EDEADLK, or why repair was impossible.
 */
int wait_for(struct actor *actor, const struct wait *wait);
/* Waits until the slot's `note`, a field of it, no longer holds `value`. */
int wait_for_note(struct actor *actor, uint32_t slot, _Atomic uint32_t *note, uint32_t value);

/* A negative timeout is none. Returns false if the time ran out. */
bool futex_sleep(const void *futex, uint32_t expected, int64_t timeout_ns);
void futex_wake_all(const void *futex);
/* False if nobody was asleep. */
bool futex_wake_one(const void *futex);
/* Unlike nanosleep(), it is no cancellation point. A signal may cut it short. */
void sleep_ns(uint64_t length_ns);
uint64_t monotonic_ns(void);
uint64_t realtime_ns(void);
/* Cheap, good to some milliseconds, and wraps: compare two by their difference. */
uint32_t coarse_ms(void);

/* Compilers use this instruction only if told the model, though every x86-64 accepts it. */
static inline void prefetch_to_write(const void *address)
{
#ifdef __x86_64__
	__asm__ volatile("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch(address, 1);
#endif
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
	__builtin_ia32_pause();
#elif defined(__aarch64__)
	__asm__ volatile("yield");
#endif
}

#endif
