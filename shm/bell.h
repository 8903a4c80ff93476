/* How workers wake the background writer. */
#ifndef SHM_BELL_H
#define SHM_BELL_H

#include "wait.h"

static inline void bell_ring(struct header *header)
{
	atomic_fetch_add(&header->writer_bell, 1);
	futex_wake_all(&header->writer_bell);
}

/* Rings once if the writer has asked for it. After a death in between, its timer wakes it. */
static inline void bell_tell(struct header *header)
{
	if (PEEK(header->writer_listens) && atomic_exchange(&header->writer_listens, 0))
		bell_ring(header);
}

#endif
