/* How workers wake the background writer. */
#ifndef SHM_BELL_H
#define SHM_BELL_H

#include "wait.h"

/* What the writer may ask to be told of. */
#define NEWS_DEMAND 1U	 /* A buffer was given to a page. */
#define NEWS_DIRT 2U	 /* A page became dirty. */
#define NEWS_SHORTAGE 4U /* A worker had to write a page itself. */
#define NEWS_SAMPLE 8U	 /* There is traffic for advice. */
#define NEWS_BACKLOG 16U /* A lot of it. */

static inline void bell_ring(struct header *header)
{
	atomic_fetch_add(&header->writer_bell, 1);
	futex_wake_all(&header->writer_bell);
}

/* Rings once if the writer has asked for it. After a death in between, its timer wakes it. */
static inline void bell_tell(struct header *header, uint32_t news)
{
	if (atomic_load(&header->writer_listens) & news &&
	    atomic_exchange(&header->writer_listens, 0))
		bell_ring(header);
}

#endif
