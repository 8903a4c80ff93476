/* Counting a get in the shared statistics. The counts are hints, and no lock guards them. */
#include "lib/page/hit_stats.h"

#include "shm/watch/heat.h"
#include "shm/watch/tracequeue.h"

/*
 * A thread adds each of its first hits to the shared counts. After every HITS_PER_RATE additions it
 * halves the share of hits that it adds, and doubles their weight, at most RAREST_SHIFT times.
 */
#define HITS_PER_RATE 1024
#define RAREST_SHIFT 10

void hit_stats_trace(struct session *session, uint64_t tag, bool write)
{
	if (PEEK(session->thread.seg->header->policy.tracing))
		trace_report(&session->thread, tag, write);
}

void hit_stats_publish(struct session *session, uint32_t id, bool write)
{
	struct segment *seg = session->thread.seg;
	uint64_t tag = PEEK(seg->buffers[id].tag);

	if (session->tickets <= session->publish_below) {
		int shift = __builtin_clzll(session->publish_below);

		atomic_fetch_add(&seg->files[tag_file(tag)].hits, UINT64_C(1) << shift);
		heat_add(&seg->links[id], coarse_ms(), UINT64_C(1) << shift);
		if (shift < RAREST_SHIFT && ++session->hits_published % HITS_PER_RATE == 0)
			session->publish_below /= 2;
	}
	hit_stats_trace(session, tag, write);
}

void hit_stats_miss(struct session *session, uint64_t tag, bool write)
{
	count(&session->thread, COUNT_misses, 1);
	atomic_fetch_add(&session->thread.seg->files[tag_file(tag)].misses, 1);
	hit_stats_trace(session, tag, write);
}
