/* The state that a round's workers share with its timekeeper, in a file that a server can map. */
#ifndef TESTS_BENCH_CONTROL_H
#define TESTS_BENCH_CONTROL_H

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CONTROL_FILE "control"
#define MAX_WORKERS 512

enum phase {
	PHASE_WARM,
	PHASE_RUN,
	PHASE_STOP
};

struct control {
	_Atomic uint32_t phase;
	_Atomic uint32_t ready;
	struct {
		_Alignas(128) _Atomic uint64_t done;
	} workers[MAX_WORKERS];
};

/* A worker calls this once it has warmed up, and sleeps until all have. */
static inline void control_await_start(struct control *control)
{
	control->ready++;
	while (control->phase == PHASE_WARM)
		syscall(SYS_futex, &control->phase, FUTEX_WAIT, PHASE_WARM, NULL, NULL, 0);
}

/* Returns false when the round is over. */
static inline bool control_report(struct control *control, uint32_t worker, uint64_t done)
{
	atomic_store_explicit(&control->workers[worker].done, done, memory_order_relaxed);
	return atomic_load_explicit(&control->phase, memory_order_relaxed) == PHASE_RUN;
}

/* Spreads the workers over the allowed CPUs. Otherwise they may all share one for a whole round. */
static inline void pin_worker(uint32_t worker)
{
	cpu_set_t allowed;
	cpu_set_t one;

	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return;
	CPU_ZERO(&one);
	for (int cpu = 0, skip = (int)worker % CPU_COUNT(&allowed); !CPU_COUNT(&one); cpu++)
		if (CPU_ISSET(cpu, &allowed) && skip-- == 0)
			CPU_SET(cpu, &one);
	sched_setaffinity(0, sizeof(one), &one);
}

static inline uint64_t first_random(uint32_t worker)
{
	return (worker + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Only the high bits of the result are random enough to use. */
static inline uint64_t next_random(uint64_t *state)
{
	return *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
}

static inline uint32_t scale_random(uint64_t random, uint32_t limit)
{
	return (uint32_t)((random >> 32) * limit >> 32);
}

#endif
