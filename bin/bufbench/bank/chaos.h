/* Runs the bank while its processes are killed or stopped at random. */
#ifndef BUFBENCH_BANK_CHAOS_H
#define BUFBENCH_BANK_CHAOS_H

#include "driver.h"

/*
 * Runs for the plan's duration or kills, and adds its figures to `record`. The pool is private,
 * and the bank is open for ALL_WORKERS. Returns 0; or 1, after a report or with stop_signal set.
 */
int chaos_run(bp_pool *pool, struct bank *bank, const struct driver_plan *plan,
	      struct table *record);
/* Runs bp_check(), reports its problems and adds their number to `record`. Returns 1 if any. */
int chaos_check(bp_pool *pool, struct table *record);

#endif
