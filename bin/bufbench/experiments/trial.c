/* Takes the measurements of one trial. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

struct trial *trial_add(struct harness *harness, bool direct)
{
	if (harness->trial_count == MAX_TRIALS)
		abort();

	struct trial *trial = &harness->trials[harness->trial_count++];

	*trial = (struct trial){0};
	for (size_t i = 0; i < FIGURE_COUNT; i++)
		trial->figures.number[i] = NAN;
	FIGURE(trial, direct) = direct;
	return trial;
}

unsigned trial_io(const struct trial *trial)
{
	return FIGURE(trial, direct) > 0 ? BP_DIRECT : 0;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec used;

	clock_gettime(clock, &used);
	return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

uint64_t cpu_ns(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

uint64_t thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

int trial_begin(struct trial *trial, bp_pool *pool)
{
	if (bp_stats_reset(pool) < 0)
		return pool_error();
	trial->start_cpu_ns = cpu_ns();
	trial->start_ns = now_ns();
	return 0;
}

int trial_end(struct trial *trial, bp_pool *pool)
{
	FIGURE(trial, seconds) = (double)(now_ns() - trial->start_ns) / (double)NS_PER_S;
	FIGURE(trial, cpu_seconds) = (double)(cpu_ns() - trial->start_cpu_ns) / (double)NS_PER_S;
	for (size_t i = 0; i < COUNTED_FIGURE_COUNT; i++) {
		uint64_t value;

		if (bp_stat(pool, figure_columns[i].name, &value) < 0)
			return pool_error();
		trial->figures.number[i] = (double)value;
	}
	FIGURE(trial, hit_percent) =
		100 * FIGURE(trial, hits) / (FIGURE(trial, hits) + FIGURE(trial, misses));
	FIGURE(trial, mib_per_second) =
		FIGURE(trial, pages) * (double)PAGE_BYTES / (double)MIB / FIGURE(trial, seconds);
	return stop_signal != 0;
}
