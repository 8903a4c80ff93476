/*
 * The ring of buffers that a scan recycles.
 *
 * The ring is a private queue of the buffers that the scan filled. It holds none of them: a buffer
 * that was evicted, or that somebody else has used, is passed over when its turn comes.
 */
#ifndef LIB_PAGE_RING_H
#define LIB_PAGE_RING_H

#include "lib/base/session.h"
#include "shm/table/dirty.h"

struct ring {
	struct dirty_page *pages; /* Oldest first, from `head`, wrapping at `capacity`. */
	uint32_t capacity;	  /* The most that `size` may grow to. */
	uint32_t size;		  /* The ring recycles once it has this many buffers. */
	uint32_t head;
	uint32_t count;
	uint32_t log_syncs; /* Log syncs that its writes have forced since it last grew. */
};

/* A size of 0 means no ring. The caller frees ring->pages. Returns 0 or -ENOMEM. */
int ring_init(struct ring *ring, uint32_t size, uint32_t capacity);
/* Grows the ring by up to `by` buffers. Returns false if it is at its capacity already. */
bool ring_grow(struct thread *thread, struct ring *ring, uint32_t by);
/* Returns the tag that the ring recycles next, or 0 if `within` more pages would still fit. */
uint64_t ring_next_victim(const struct ring *ring, uint32_t within);
/* Tells the policy that the pages left are of no more use. */
void ring_abandon(struct segment *seg, const struct ring *ring);

/*
 * Makes the caller the writer of an untagged buffer for the session's ring. Returns the buffer, an
 * error, or 0 if the caller must get one from evict_for_buffer().
 */
int ring_recycle(struct session *session, uint32_t hold);
/* Appends a buffer that the scan has just tagged to the session's ring. */
void ring_add(struct session *session, uint32_t id, uint64_t tag);

#endif
