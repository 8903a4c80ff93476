/* The tracer's side of a trace. The liveness lock LIVENESS_TRACER allows one tracer at a time. */
#include "lib/admin/listing.h"
#include "lib/base/handle.h"
#include "lib/base/process.h"
#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/base/liveness.h"
#include "shm/watch/tracequeue.h"

#include <stdlib.h>
#include <unistd.h>

#define LIVENESS_TRIES 50

struct bp_trace {
	bp_pool *pool;
	void *liveness;
	uint64_t generation; /* A forked child has neither the liveness lock nor the trace. */
	struct known_files known;
};

/*
 * Takes the tracer's liveness lock. It retries, because a worker holds that lock for a moment when
 * it clears up after a dead tracer.
 */
static int become_tracer(struct segment *seg, void **liveness)
{
	for (int tries = 0;; tries++) {
		int err = liveness_take(seg, LIVENESS_TRACER, 1, LIVENESS_EXCLUSIVE, liveness);

		if (err != -EAGAIN || tries == LIVENESS_TRIES)
			return err;
		sleep_ns(MILLISECOND_NS);
	}
}

int bp_trace_open(bp_pool *pool, bp_trace **trace)
{
	if (!pool || !trace)
		return fail_null();
	bp_trace *opened = calloc(1, sizeof(*opened));
	int err = opened ? become_tracer(&pool->seg, &opened->liveness) : -ENOMEM;

	if (err == 0)
		err = trace_start(&pool->seg);
	if (err < 0) {
		if (opened)
			liveness_drop(opened->liveness);
		free(opened);
		if (err == -EAGAIN)
			return fail(-EBUSY, "pool %s is being traced already", pool->name);
		return fail_errno(err, "cannot start a trace of pool %s", pool->name);
	}
	opened->pool = pool;
	opened->generation = process_generation();
	*trace = opened;
	return 0;
}

int bp_trace_read(bp_trace *trace, int (*visit)(const struct bp_access *access, void *arg),
		  void *arg)
{
	if (!trace || !visit)
		return fail_null();
	if (trace->generation != process_generation())
		return fail(-EINVAL, "the trace is the parent process's");
	struct segment *seg = &trace->pool->seg;
	struct trace_state *state = &seg->header->trace;
	/* Workers may add events faster than the visitor takes them, so fix the end now. */
	uint64_t end = atomic_load(&state->head);
	int result = 0;

	for (uint64_t event; result == 0 && PEEK(state->tail) < end && (event = trace_take(seg));) {
		const struct known_file *file = known_file(&trace->known, seg, tag_file(event));

		result = visit(&(struct bp_access){file->path, file->id,
						   tag_page(event & ~TRACE_WRITE),
						   (event & TRACE_WRITE) != 0},
			       arg);
	}
	return result;
}

uint64_t bp_trace_dropped(const bp_trace *trace)
{
	return trace ? PEEK(trace->pool->seg.header->trace.dropped) : 0;
}

void bp_trace_close(bp_trace *trace)
{
	if (trace && trace->generation == process_generation()) {
		trace_stop(&trace->pool->seg);
		liveness_drop(trace->liveness);
	}
	free(trace);
}
