/*
 * Counting a get.
 *
 * A get counts in the thread's slot, for its file and buffer, and in any trace. A file's and a
 * buffer's counts are shared, so only a fraction of a busy thread's hits are added to them.
 */
#ifndef LIB_PAGE_HIT_STATS_H
#define LIB_PAGE_HIT_STATS_H

#include "lib/base/session.h"

/*
 * Draws the session's next ticket. Tickets also pick the hits for the shared counts, so they step
 * by the golden ratio, which falls evenly on any repeating pattern of gets.
 */
static inline uint64_t ticket_next(struct session *session)
{
	return session->tickets += UINT64_C(0x9e3779b97f4a7c15);
}

/* Whether the hit with this ticket must go to the shared counts or to a trace. */
static inline bool hit_stats_are_due(const struct session *session, const struct header *header,
				     uint64_t ticket)
{
	return ticket <= (session->publish_below | PEEK(header->policy.tracing));
}

/* Adds a hit to the shared counts if the session's latest ticket is picked, and to any trace. */
void hit_stats_publish(struct session *session, uint32_t id, bool write);

/* Counts a hit on a buffer that the caller holds. */
static inline void hit_stats_hit(struct session *session, uint32_t id, bool write)
{
	count(&session->thread, COUNT_hits, 1);
	if (hit_stats_are_due(session, session->thread.seg->header, ticket_next(session)))
		hit_stats_publish(session, id, write);
}

void hit_stats_miss(struct session *session, uint64_t tag, bool write);
/* Reports a get to any trace without counting it. An append is neither a hit nor a miss. */
void hit_stats_trace(struct session *session, uint64_t tag, bool write);

#endif
