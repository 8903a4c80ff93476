/* What a chaos worker does between transactions: fork, exec, exit, and cancel a thread. */
#ifndef BUFBENCH_BANK_ANTICS_H
#define BUFBENCH_BANK_ANTICS_H

#include "worker.h"

enum antic {
	ANTIC_FORK,
	ANTIC_EXEC,
	ANTIC_EXIT,
	ANTIC_CANCEL,
	ANTIC_COUNT
};

/* All the processes of a run share this. */
struct antics {
	_Atomic uint64_t counts[ANTIC_COUNT];
	_Atomic bool busy[MAX_WORKERS]; /* The worker may do an antic before its next commit. */
	_Atomic bool failed;		/* A worker's child has reported an error. */
};

/*
 * As worker_run() without an end, but now and then does an antic, which may end the process with
 * status 0.
 */
int antics_run(struct antics *antics, struct bank *bank, const struct worker_plan *plan);

#endif
