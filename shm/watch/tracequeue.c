/*
 * The queue that carries every get from the workers to a tracer.
 *
 * It has no lock. An empty cell holds the number of the lap on which it is next to be filled. One
 * swap fills it, and anybody then moves the head past it, so a worker that stops or dies leaves no
 * gap.
 */
#include "shm/watch/tracequeue.h"

#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/lock/repair.h"
#include "shm/lock/role.h"

#define QUEUE_BYTES (TRACE_QUEUE * sizeof(uint64_t))
#define DROPS_PER_PROBE 65536
#define STRAGGLER_NAPS 100

/*
 * Ends the trace and gives back the queue's memory. While a worker may be in the queue it keeps the
 * memory and returns false, since touching a hole could raise SIGBUS.
 */
static bool try_stop(struct segment *seg)
{
	atomic_store(&seg->header->policy.tracing, 0);
	for (uint32_t id = slot_top(seg); id > 0; id--)
		if (atomic_load(&seg->slots[id].in_trace) && repair_if_dead(seg, id) <= 0)
			return false;
	segment_give_back(seg, (void *)seg->trace, QUEUE_BYTES);
	atomic_store(&seg->header->trace.reserved, 0);
	return true;
}

void trace_stop_if_abandoned(struct segment *seg)
{
	if (!atomic_load(&seg->header->trace.reserved) || role_take(seg, ROLE_TRACER) < 0)
		return;
	(void)try_stop(seg);
	role_drop(seg, ROLE_TRACER);
}

static int expose_queue(struct segment *seg)
{
	int err = PEEK(seg->trace_exposed) ? 0 : segment_expose((void *)seg->trace, QUEUE_BYTES);

	POKE(seg->trace_exposed, err == 0);
	return err;
}

static bool push(struct segment *seg, uint64_t event)
{
	struct trace_state *trace = &seg->header->trace;

	for (;;) {
		uint64_t head = atomic_load(&trace->head);
		uint64_t empty = head / TRACE_QUEUE;

		if (head >= atomic_load(&trace->tail) + TRACE_QUEUE)
			return false;
		bool mine = atomic_compare_exchange_strong(&seg->trace[head % TRACE_QUEUE], &empty,
							   event);

		atomic_compare_exchange_strong(&trace->head, &head, head + 1);
		if (mine)
			return true;
	}
}

void trace_report(struct thread *thread, uint64_t tag, bool write)
{
	struct segment *seg = thread->seg;

	/* Pairs with try_stop(): either it sees the note, or we see the trace end. */
	atomic_store(&thread->slot->in_trace, 1);

	bool dropped = atomic_load(&seg->header->policy.tracing) &&
		       (tag & TRACE_WRITE || expose_queue(seg) < 0 ||
			!push(seg, write ? tag | TRACE_WRITE : tag));

	PUBLISH(thread->slot->in_trace, 0);
	if (dropped && atomic_fetch_add(&seg->header->trace.dropped, 1) % DROPS_PER_PROBE == 0)
		trace_stop_if_abandoned(seg);
}

int trace_start(struct segment *seg)
{
	struct trace_state *trace = &seg->header->trace;

	atomic_store(&seg->header->policy.tracing, 0);
	atomic_store(&trace->reserved, 1);

	int err = segment_reserve(seg, (void *)seg->trace, QUEUE_BYTES);

	if (err == 0)
		err = expose_queue(seg);
	if (err < 0) {
		trace_stop(seg);
		return err;
	}
	/* No position is used twice, since a worker may have stopped at one in an earlier trace. */
	uint64_t lap = atomic_load(&trace->head) / TRACE_QUEUE + 2;

	for (uint32_t i = 0; i < TRACE_QUEUE; i++)
		POKE(seg->trace[i], lap);
	atomic_store(&trace->tail, lap * TRACE_QUEUE);
	atomic_store(&trace->head, lap * TRACE_QUEUE);
	atomic_store(&trace->dropped, 0);
	atomic_store(&seg->header->policy.tracing, UINT64_MAX);
	return 0;
}

void trace_stop(struct segment *seg)
{
	for (int naps = 0; !try_stop(seg) && naps < STRAGGLER_NAPS; naps++)
		sleep_ns(MILLISECOND_NS);
}

uint64_t trace_take(struct segment *seg)
{
	struct trace_state *trace = &seg->header->trace;
	uint64_t tail = PEEK(trace->tail);
	uint64_t event = atomic_load(&seg->trace[tail % TRACE_QUEUE]);

	if (!tag_file(event))
		return 0;
	POKE(seg->trace[tail % TRACE_QUEUE], tail / TRACE_QUEUE + 1);
	PUBLISH(trace->tail, tail + 1);
	return event;
}
