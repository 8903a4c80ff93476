/* Reading the histograms of durations. */
#include "lib/admin/histograms.h"

#include "lib/base/error.h"
#include "shm/base/cancel.h"

#include <stdio.h>

static const struct {
	const char *name;
	const char *help;
} timings[TIMINGS] = {
	[TIMING_LOCK_WAIT] = {"lock_wait", "waits for a page or a lock"},
	[TIMING_READ] = {"read", "reads of files"},
	[TIMING_WRITE] = {"write", "writes to files and journals"},
	[TIMING_SYNC] = {"sync", "syncs of files and journals"},
};

struct totals {
	uint64_t counts[HISTOGRAM_BUCKETS];
	uint64_t count;
	uint64_t sum_ns;
};

static struct totals add_shards(const struct segment *seg, enum timing timing)
{
	struct totals totals = {0};

	for (uint32_t shard = 0; shard < HISTOGRAM_SHARDS; shard++) {
		const struct histogram *histogram = &seg->header->histograms[shard][timing];

		totals.sum_ns += PEEK(histogram->sum_ns);
		for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
			uint64_t count = PEEK(histogram->counts[i]);

			totals.counts[i] += count;
			totals.count += count;
		}
	}
	return totals;
}

/* Within a bucket, durations are taken to lie evenly. */
static uint64_t percentile_us(const struct totals *totals, uint32_t percent)
{
	double rank = (double)totals->count * percent / 100;

	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS && totals->count; i++) {
		uint64_t high = UINT64_C(1) << i;
		uint64_t low = high / 2;

		if (rank <= (double)totals->counts[i])
			return high - (uint64_t)((double)(high - low) *
						 (1 - rank / (double)totals->counts[i]));
		rank -= (double)totals->counts[i];
	}
	return 0;
}

int histograms_visit_percentiles(const struct segment *seg,
				 int (*visit)(const struct bp_stat_info *stat, void *arg),
				 void *arg)
{
	static const uint32_t percents[] = {50, 99};
	int result = 0;

	for (enum timing timing = 0; timing < TIMINGS; timing++) {
		struct totals totals = add_shards(seg, timing);

		for (size_t i = 0; i < sizeof(percents) / sizeof(*percents) && result == 0; i++) {
			char name[32];
			char help[96];

			(void)snprintf(name, sizeof(name), "%s_p%u_us", timings[timing].name,
				       percents[i]);
			(void)snprintf(help, sizeof(help), "Time within which %u%% of the %s ended",
				       percents[i], timings[timing].help);
			result = visit(&(struct bp_stat_info){name, help, NULL,
							      percentile_us(&totals, percents[i]),
							      BP_UNIT_MICROSECONDS, 0},
				       arg);
		}
	}
	return result;
}

void histograms_reset(struct segment *seg)
{
	for (uint32_t shard = 0; shard < HISTOGRAM_SHARDS; shard++)
		for (enum timing timing = 0; timing < TIMINGS; timing++) {
			struct histogram *histogram = &seg->header->histograms[shard][timing];

			POKE(histogram->sum_ns, 0);
			for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
				POKE(histogram->counts[i], 0);
		}
}

int bp_histograms(bp_pool *pool, int (*visit)(const struct bp_histogram_info *histogram, void *arg),
		  void *arg)
{
	NO_CANCEL();
	uint64_t bounds[HISTOGRAM_BUCKETS];
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	for (uint32_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		bounds[i] = i < HISTOGRAM_BUCKETS - 1 ? UINT64_C(1) << i : UINT64_MAX;
	for (enum timing timing = 0; timing < TIMINGS && result == 0; timing++) {
		struct totals totals = add_shards(&pool->seg, timing);

		result = visit(&(struct bp_histogram_info){timings[timing].name,
							   timings[timing].help, bounds,
							   totals.counts, totals.sum_ns / 1000,
							   HISTOGRAM_BUCKETS},
			       arg);
	}
	return result;
}
