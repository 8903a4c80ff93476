/* Times a group of worker processes, in the scratch folder that tests/bench/run makes. */
#ifndef TESTS_BENCH_ROUND_H
#define TESTS_BENCH_ROUND_H

#include "bin/common/cli.h"
#include "bin/common/clock.h"
#include "bin/common/table.h"
#include "control.h"

#include <bufpool-admin.h>
#include <stdlib.h>

#define MAX_ROUNDS 99

struct round {
	uint32_t workers;
	/*
	 * Each worker process runs this: it warms up, awaits the start, and reports until the end.
	 */
	void (*work)(struct control *control, uint32_t worker);
	bool wants_pss;
	bool may_fail; /* If this is set, a worker's failure gives NAN and does not end the run. */
	/* round_run() sets these to each worker's operations a second. */
	double rates[MAX_WORKERS];
	uint64_t pss_bytes; /* This is the memory of all workers together, if wanted. */
};

/* Returns ROUNDS from the environment. */
uint32_t round_count(void);
/* Times the workers for ROUND_MS, and returns the sum of their rates. */
double round_run(struct round *round);
/* Returns the median of the values that are not NAN. */
double median(const double *values, uint32_t rounds);
/* Returns the environment variable's value, from 1 to `most`. */
uint32_t setting_or(const char *variable, uint32_t otherwise, uint32_t most);

CLI_PRINTF(1) _Noreturn void die(const char *format, ...);
/* Forks a child that does not outlive this process. */
pid_t spawn(void);

static inline void must(int64_t result)
{
	if (result < 0)
		die("%s", bp_errmsg());
}

/* Creates the pool $BUFPOOL_NAME with every default, and starts its bgwriter. */
void pool_start(uint64_t bytes);
void pool_stop(void);

#endif
