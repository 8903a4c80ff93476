/* How workers wake bgwriter. */
#ifndef SHM_BASE_WAKEUP_H
#define SHM_BASE_WAKEUP_H

#include "shm/base/futex.h"
#include "shm/base/layout.h"

/* The events for which bgwriter may ask to be woken, in bgwriter_wants. */
#define WAKE_ON_DEMAND 1U   /* A buffer was given to a page. */
#define WAKE_ON_DIRTY 2U    /* A page became dirty. */
#define WAKE_ON_SHORTAGE 4U /* A worker had to write a page itself. */
#define WAKE_ON_SAMPLE 8U   /* There is traffic for advice. */
#define WAKE_ON_BACKLOG 16U /* Much traffic for advice is queued. */
/* Above these bits bgwriter puts its count of wakeups, to tell one sleep from the next. */
#define WAKE_BITS 5

static inline void wakeup_now(struct header *header)
{
	atomic_fetch_add(&header->bgwriter_wakeups, 1);
	futex_wake_all(&header->bgwriter_wakeups);
}

/*
 * Wakes bgwriter if it asked for one of the events. The request is cleared last, so that a death
 * leaves it standing.
 */
static inline void wakeup_if_wanted(struct header *header, uint32_t events)
{
	uint32_t request = atomic_load(&header->bgwriter_wants);

	if (request & events) {
		wakeup_now(header);
		atomic_compare_exchange_strong(&header->bgwriter_wants, &request, 0);
	}
}

#endif
