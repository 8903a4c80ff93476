/* How workers wake the background writer. */
#ifndef SHM_BASE_WAKEUP_H
#define SHM_BASE_WAKEUP_H

#include "shm/base/futex.h"
#include "shm/base/layout.h"

/* What the writer may ask to be told of. */
#define NEWS_DEMAND 1U	 /* A buffer was given to a page. */
#define NEWS_DIRT 2U	 /* A page became dirty. */
#define NEWS_SHORTAGE 4U /* A worker had to write a page itself. */
#define NEWS_SAMPLE 8U	 /* There is traffic for advice. */
#define NEWS_BACKLOG 16U /* A lot of it. */
#define NEWS_BITS 5	 /* Above them it puts the bell's value, to tell one sleep from the next. */

static inline void bell_ring(struct header *header)
{
	atomic_fetch_add(&header->writer_bell, 1);
	futex_wake_all(&header->writer_bell);
}

/* Rings if the writer has asked for it. The request goes last, so that a death leaves it. */
static inline void bell_tell(struct header *header, uint32_t news)
{
	uint32_t request = atomic_load(&header->writer_listens);

	if (request & news) {
		bell_ring(header);
		atomic_compare_exchange_strong(&header->writer_listens, &request, 0);
	}
}

#endif
