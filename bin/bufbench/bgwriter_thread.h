/* Runs a pool's background writer in a thread. Functions return an exit status. */
#ifndef BUFBENCH_BGWRITER_THREAD_H
#define BUFBENCH_BGWRITER_THREAD_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "scratch_pool.h"

struct bgwriter_thread {
	bp_pool *pool;
	bp_writer *writer;
	pthread_t thread;
	bool started;
	_Atomic bool stopping;
	_Atomic int failed;
	_Atomic uint64_t rounds;
};

/*
 * Starts the thread, with an attachment of its own. The thread makes no checkpoint, and the pool's
 * advice forgets nothing until the counters are reset. The caller follows with
 * bgwriter_thread_stop() whatever the result; that is harmless on a zeroed struct.
 */
int bgwriter_thread_start(struct bgwriter_thread *bgwriter, const struct scratch_pool *scratch);
int bgwriter_thread_stop(struct bgwriter_thread *bgwriter);

#endif
