/* The tracer's side of a trace. ROLE_TRACER allows one tracer at a time. */
#include "lib/admin/listing.h"
#include "lib/base/process.h"
#include "lib/base/uses.h"
#include "shm/base/cancel.h"
#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/lock/role.h"
#include "shm/watch/tracequeue.h"

#include <stdlib.h>
#include <unistd.h>

#define ROLE_TRIES 50

struct bp_trace {
	bp_pool *pool;
	uint64_t generation; /* A forked child has neither the role nor the trace. */
	struct known_files known;
};

/*
 * Takes the tracer's role. It retries, because a worker has that role for a moment when
 * it clears up after a dead tracer.
 */
static int become_tracer(struct segment *seg)
{
	for (int tries = 0;; tries++) {
		int err = role_take(seg, ROLE_TRACER);

		if (err != -EAGAIN || tries == ROLE_TRIES)
			return err;
		sleep_ns(MILLISECOND_NS);
	}
}

int bp_trace_open(bp_pool *pool, bp_trace **trace)
{
	NO_CANCEL();
	if (!pool || !trace)
		return fail_null();
	int err = pool_need_record(pool);

	if (err < 0)
		return err;
	bp_trace *opened = calloc(1, sizeof(*opened));

	err = opened ? become_tracer(&pool->seg) : -ENOMEM;
	if (err == 0 && (err = trace_start(&pool->seg)) < 0)
		role_drop(&pool->seg, ROLE_TRACER);
	if (err < 0) {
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
	NO_CANCEL();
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
	NO_CANCEL();
	if (trace && trace->generation == process_generation()) {
		trace_stop(&trace->pool->seg);
		role_drop(&trace->pool->seg, ROLE_TRACER);
	}
	free(trace);
}
