/* What bgwriter does, in a thread with an attachment of its own. Functions return an exit status.
 */
#ifndef BUFBENCH_BGWRITER_THREAD_H
#define BUFBENCH_BGWRITER_THREAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "scratch.h"

#define MAX_PREDICTED_SIZES 32

struct bgwriter_thread {
	bp_pool *pool;
	bp_writer *writer;
	pthread_t thread;
	bool started;
	_Atomic bool stopping;
	_Atomic int failed;
	_Atomic uint64_t rounds;
};

/* A pool's advice. It is empty if the pool has seen too little. */
struct prediction {
	struct bp_advice sizes[MAX_PREDICTED_SIZES];
	size_t count;
};

/*
 * It makes no checkpoint, and its advice forgets nothing until the counters are reset. Follow it
 * with bgwriter_thread_stop(), whatever the result; that is harmless on a zeroed struct.
 */
int bgwriter_thread_start(struct bgwriter_thread *bgwriter, const struct scratch_pool *scratch);
int bgwriter_thread_stop(struct bgwriter_thread *bgwriter);

/* It covers all that happened before the call, however long the writer takes. */
int prediction_take(struct prediction *prediction, struct bgwriter_thread *bgwriter);
/* NULL if it says nothing of that size. */
const struct bp_advice *prediction_for(const struct prediction *prediction, uint64_t size_bytes);

#endif
