/* One client of the bank, which may be killed and replaced at any moment. */
#ifndef BUFBENCH_BANK_WORKER_H
#define BUFBENCH_BANK_WORKER_H

#include "bank.h"
#include "latency.h"

struct worker_plan {
	uint32_t number;
	uint64_t seed;
	uint64_t last_sequence;	 /* The worker ends after this transaction, or NEVER. */
	uint64_t end_ns;	 /* It also ends at this time, or NEVER. */
	double gap_ns;		 /* The mean time between starts; 0 for no pause. */
	struct latency *latency; /* Or NULL. */
	void (*on_commit)(uint32_t number, uint64_t now, void *arg); /* Or NULL. */
	void *arg;
};

/* Runs until the plan is done or stop_signal is set. Returns 0, or reports and returns 1. */
int worker_run(struct bank *bank, const struct worker_plan *plan);

#endif
