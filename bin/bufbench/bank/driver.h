/* A measured run of many workers on one bank. */
#ifndef BUFBENCH_LOAD_H
#define BUFBENCH_LOAD_H

#include "bank.h"
#include "bin/common/table.h"
#include "latency.h"

/* In each of these but the first two, 0 means no limit, or never. */
struct load_plan {
	uint64_t workers;
	uint64_t seed;
	uint64_t transactions; /* For each worker. */
	uint64_t rate;	       /* Transactions a second, of all together. */
	uint64_t duration_ns;
	uint64_t progress_ns;
	uint64_t kill_every_ns;
	uint64_t kills; /* For chaos_run(). */
};

#define LOAD_COUNTERS 3

struct load_result {
	uint64_t transactions;
	uint64_t elapsed_ns;
	uint64_t kills;
	uint64_t counters[LOAD_COUNTERS]; /* What the pool's own grew by. */
	struct latency_sum latency;
};

/* The bank is open for ALL_WORKERS. Returns 0; or 1, after a report or with stop_signal set. */
int load_run(struct load_result *result, bp_pool *pool, struct bank *bank,
	     const struct load_plan *plan);
/* Makes this process one worker, with the whole of the plan's rate. */
int load_run_one(struct bank *bank, uint32_t number, const struct load_plan *plan);
void load_describe(const struct load_result *result, struct table *record);

#endif
