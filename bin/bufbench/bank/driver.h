/* A measured run of many workers on one bank. */
#ifndef BUFBENCH_BANK_DRIVER_H
#define BUFBENCH_BANK_DRIVER_H

#include "bank.h"
#include "bin/common/table.h"
#include "latency.h"

/* In every field but `workers` and `seed`, 0 means no limit, or never. */
struct driver_plan {
	uint64_t workers;
	uint64_t seed;
	uint64_t transactions; /* For each worker. */
	uint64_t rate;	       /* Transactions a second, of all together. */
	uint64_t duration_ns;
	uint64_t progress_ns;
	uint64_t kill_every_ns;
	uint64_t kills; /* For chaos_run(). */
};

#define DRIVER_COUNTERS 3

struct driver_result {
	uint64_t transactions;
	uint64_t elapsed_ns;
	uint64_t kills;
	uint64_t counters[DRIVER_COUNTERS]; /* How much the pool's counters grew. */
	struct latency_sum latency;
};

/* The bank is open for ALL_WORKERS. Returns 0; or 1, after a report or with stop_signal set. */
int driver_run(struct driver_result *result, bp_pool *pool, struct bank *bank,
	       const struct driver_plan *plan);
/* Makes this process one worker, with the whole of the plan's rate. */
int driver_run_one(struct bank *bank, uint32_t number, const struct driver_plan *plan);
void driver_describe(const struct driver_result *result, struct table *record);

#endif
