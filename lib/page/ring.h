/*
 * A scan's private queue of the buffers that it filled. It holds none of them: one that has been
 * taken, or that somebody else has used, is simply passed over when its turn comes.
 */
#ifndef LIB_PAGE_RING_H
#define LIB_PAGE_RING_H

#include "lib/base/session.h"
#include "shm/table/dirty.h"

struct ring {
	struct dirty_page *pages; /* Oldest first, from `head`, wrapping at `room`. */
	uint32_t room;		  /* The most that it may grow to. */
	uint32_t size;		  /* It recycles once it has this many. */
	uint32_t head;
	uint32_t count;
	uint32_t log_syncs; /* Forced since it last grew. */
};

int ring_init(struct ring *ring, uint32_t size, uint32_t room);
/* False if it is as large as it may be. */
bool ring_grow(struct thread *thread, struct ring *ring, uint32_t by);
/* The tag that it would recycle next, or 0 if that is not within so many pages. */
uint64_t ring_due(const struct ring *ring, uint32_t within);
/* Tells the policy that the pages left are of no more use. */
void ring_abandon(struct segment *seg, const struct ring *ring);

/* On the session's ring. As evict_for_buffer(), or 0 if it has none to give. */
int ring_recycle(struct session *session, uint32_t hold);
void ring_add(struct session *session, uint32_t id, uint64_t tag);

#endif
