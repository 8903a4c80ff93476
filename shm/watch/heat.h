/* A buffer's recent hits, for display: a count that halves every HEAT_PERIOD_MS. A hint. */
#ifndef SHM_WATCH_HEAT_H
#define SHM_WATCH_HEAT_H

#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#define HEAT_PERIOD_MS 16384U
#define HEAT_PERIODS (UINT32_MAX / HEAT_PERIOD_MS + 1) /* Until coarse_ms() wraps. */

/*
 * Returns the count at that time. `heat` has the last hit's period in its low bits, and the count
 * above.
 */
static inline uint64_t heat_at(const struct buffer_links *links, uint32_t now_ms)
{
	uint64_t heat = PEEK(links->heat);
	uint32_t age = (now_ms / HEAT_PERIOD_MS - (uint32_t)heat) % HEAT_PERIODS;

	/* Another thread has recorded a later time than the caller's. */
	if (age == HEAT_PERIODS - 1)
		age = 0;
	return age < 64 ? heat / HEAT_PERIODS >> age : 0;
}

static inline void heat_add(struct buffer_links *links, uint32_t now_ms, uint64_t hits)
{
	POKE(links->heat, (heat_at(links, now_ms) + hits) * HEAT_PERIODS + now_ms / HEAT_PERIOD_MS);
}

#endif
