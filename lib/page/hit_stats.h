/*
 * Counting a get: in the thread's slot, for its file and buffer, and in a trace. A file's and a
 * buffer's counts are shared, so only a sample of a busy thread's hits go there.
 */
#ifndef LIB_PAGE_HIT_STATS_H
#define LIB_PAGE_HIT_STATS_H

#include "lib/base/session.h"

/* Steps of the golden ratio fall evenly on any pattern of gets that repeats. */
static inline uint64_t ticket_next(struct session *session)
{
	return session->tickets += UINT64_C(0x9e3779b97f4a7c15);
}

/* Whether hit_stats_hit() has more to do for this ticket than to count. */
static inline bool hit_stats_are_due(const struct session *session, const struct header *header,
				     uint64_t ticket)
{
	return ticket <= (session->share_below | PEEK(header->policy.tracing));
}

/* That further work, for the session's latest ticket. */
void hit_stats_share(struct session *session, uint32_t id, bool write);

/* The caller holds the buffer. */
static inline void hit_stats_hit(struct session *session, uint32_t id, bool write)
{
	count(&session->thread, COUNT_hits, 1);
	if (hit_stats_are_due(session, session->thread.seg->header, ticket_next(session)))
		hit_stats_share(session, id, write);
}

void hit_stats_miss(struct session *session, uint64_t tag, bool write);
/* For a get that is neither. */
void hit_stats_trace(struct session *session, uint64_t tag, bool write);

#endif
