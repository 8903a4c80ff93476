#include "lib/page/hit_stats.h"

#include "shm/watch/heat.h"
#include "shm/watch/tracequeue.h"

/* A thread's first hits all count. After each so many more, half as many do, for twice as much. */
#define SAMPLES_PER_RATE 1024
#define RAREST_SHIFT 10

void tally_trace(struct session *session, uint64_t tag, bool write)
{
	if (PEEK(session->actor.seg->header->policy.tracing))
		trace_report(&session->actor, tag, write);
}

void tally_share(struct session *session, uint32_t id, bool write)
{
	struct segment *seg = session->actor.seg;
	uint64_t tag = PEEK(seg->buffers[id].tag);

	if (session->tickets <= session->tally_below) {
		int shift = __builtin_clzll(session->tally_below);

		atomic_fetch_add(&seg->files[tag_file(tag)].hits, UINT64_C(1) << shift);
		heat_add(&seg->links[id], coarse_ms(), UINT64_C(1) << shift);
		if (shift < RAREST_SHIFT && ++session->tallied % SAMPLES_PER_RATE == 0)
			session->tally_below /= 2;
	}
	tally_trace(session, tag, write);
}

void tally_miss(struct session *session, uint64_t tag, bool write)
{
	count(&session->actor, COUNT_misses, 1);
	atomic_fetch_add(&session->actor.seg->files[tag_file(tag)].misses, 1);
	tally_trace(session, tag, write);
}
