/* Keeps a histogram of times in logarithmic buckets. */
#include "latency.h"

#include <math.h>
#include <string.h>

#define STEPS (UINT64_C(1) << LATENCY_STEP_BITS)

static size_t bucket_of(uint64_t ns)
{
	if (ns >> LATENCY_TOP_BITS)
		return LATENCY_BUCKETS - 1;
	if (ns < STEPS)
		return ns;

	uint64_t shift = (uint64_t)(63 - LATENCY_STEP_BITS - __builtin_clzll(ns));

	return shift * STEPS + (ns >> shift);
}

static uint64_t middle_of(size_t bucket)
{
	if (bucket < STEPS)
		return bucket;

	uint64_t width = UINT64_C(1) << (bucket / STEPS - 1);

	return (STEPS + bucket % STEPS) * width + width / 2;
}

static uint64_t load(const _Atomic uint64_t *value)
{
	return atomic_load_explicit(value, memory_order_relaxed);
}

/* Only one process adds to a histogram, so no locked instruction is needed. */
static void increase(_Atomic uint64_t *value, uint64_t amount)
{
	atomic_store_explicit(value, load(value) + amount, memory_order_relaxed);
}

void latency_add(struct latency *latency, uint64_t ns)
{
	if (ns > load(&latency->max_ns))
		atomic_store_explicit(&latency->max_ns, ns, memory_order_relaxed);
	increase(&latency->total_ns, ns);
	increase(&latency->buckets[bucket_of(ns)], 1);
}

void latency_collect(struct latency_sum *sum, const struct latency *each, size_t count)
{
	memset(sum, 0, sizeof(*sum));
	for (size_t i = 0; i < count; i++) {
		for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
			uint64_t hits = load(&each[i].buckets[bucket]);

			sum->buckets[bucket] += hits;
			sum->count += hits;
		}
		sum->total_ns += load(&each[i].total_ns);
		if (load(&each[i].max_ns) > sum->max_ns)
			sum->max_ns = load(&each[i].max_ns);
	}
}

void latency_subtract(struct latency_sum *sum, const struct latency_sum *earlier)
{
	sum->count -= earlier->count;
	sum->total_ns -= earlier->total_ns;
	for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++)
		sum->buckets[bucket] -= earlier->buckets[bucket];
}

uint64_t latency_mean(const struct latency_sum *sum)
{
	return sum->count ? sum->total_ns / sum->count : 0;
}

uint64_t latency_percentile(const struct latency_sum *sum, double percent)
{
	uint64_t rank = (uint64_t)ceil((double)sum->count * percent / 100);
	uint64_t seen = 0;

	for (size_t bucket = 0; bucket < LATENCY_BUCKETS; bucket++) {
		seen += sum->buckets[bucket];
		if (seen >= rank && middle_of(bucket) < sum->max_ns)
			return middle_of(bucket);
	}
	return sum->max_ns;
}
