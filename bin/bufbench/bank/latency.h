/* A histogram of times, good to 2%, that one process adds to while others read it. */
#ifndef BUFBENCH_BANK_LATENCY_H
#define BUFBENCH_BANK_LATENCY_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define LATENCY_STEP_BITS 5 /* Each doubling is cut into 32 buckets. */
#define LATENCY_TOP_BITS 42 /* Over an hour, in nanoseconds. */
#define LATENCY_BUCKETS ((LATENCY_TOP_BITS - LATENCY_STEP_BITS + 1) << LATENCY_STEP_BITS)

struct latency {
	_Atomic uint64_t total_ns;
	_Atomic uint64_t max_ns;
	_Atomic uint64_t buckets[LATENCY_BUCKETS];
};

struct latency_sum {
	uint64_t count;
	uint64_t total_ns;
	uint64_t max_ns;
	uint64_t buckets[LATENCY_BUCKETS];
};

void latency_add(struct latency *latency, uint64_t ns);
void latency_collect(struct latency_sum *sum, const struct latency *each, size_t count);
/* Leaves in `sum` what was added since `earlier`; max_ns stays the maximum of all time. */
void latency_subtract(struct latency_sum *sum, const struct latency_sum *earlier);
uint64_t latency_mean(const struct latency_sum *sum);
uint64_t latency_percentile(const struct latency_sum *sum, double percent);

#endif
