/* What bgwriter does, in a thread with an attachment of its own. Functions return an exit status.
 */
#ifndef BUFBENCH_CLEANER_H
#define BUFBENCH_CLEANER_H

#include <pthread.h>
#include <stdatomic.h>

#include "scratch.h"

#define MAX_PREDICTIONS 32

struct cleaner {
	bp_pool *pool;
	bp_writer *writer;
	pthread_t thread;
	bool started;
	_Atomic bool stopping;
	_Atomic int failed;
	_Atomic uint64_t rounds;
};

/* A pool's advice. It is empty if the pool has seen too little. */
struct forecast {
	struct bp_advice sizes[MAX_PREDICTIONS];
	size_t count;
};

/*
 * It makes no checkpoint, and its advice forgets nothing until the counters are reset. Follow it
 * with cleaner_stop(), whatever the result; that is harmless on a zeroed struct.
 */
int cleaner_start(struct cleaner *cleaner, const struct scratch_pool *scratch);
int cleaner_stop(struct cleaner *cleaner);

/* It covers all that happened before the call, however long the writer takes. */
int forecast_take(struct forecast *forecast, struct cleaner *cleaner);
/* NULL if it says nothing of that size. */
const struct bp_advice *forecast_for(const struct forecast *forecast, uint64_t size_bytes);

#endif
