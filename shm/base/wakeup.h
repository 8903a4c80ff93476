/* How workers wake the background writer. */
#ifndef SHM_BASE_WAKEUP_H
#define SHM_BASE_WAKEUP_H

#include "shm/base/futex.h"
#include "shm/base/layout.h"

/* What the writer may ask to be told of. */
#define WAKE_ON_DEMAND 1U   /* A buffer was given to a page. */
#define WAKE_ON_DIRTY 2U    /* A page became dirty. */
#define WAKE_ON_SHORTAGE 4U /* A worker had to write a page itself. */
#define WAKE_ON_SAMPLE 8U   /* There is traffic for advice. */
#define WAKE_ON_BACKLOG 16U /* A lot of it. */
#define WAKE_BITS 5 /* Above them it puts the bell's value, to tell one sleep from the next. */

static inline void wakeup_now(struct header *header)
{
	atomic_fetch_add(&header->bgwriter_wakeups, 1);
	futex_wake_all(&header->bgwriter_wakeups);
}

/* Rings if the writer has asked for it. The request goes last, so that a death leaves it. */
static inline void wakeup_if_wanted(struct header *header, uint32_t news)
{
	uint32_t request = atomic_load(&header->bgwriter_wants);

	if (request & news) {
		wakeup_now(header);
		atomic_compare_exchange_strong(&header->bgwriter_wants, &request, 0);
	}
}

#endif
