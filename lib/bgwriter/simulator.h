/*
 * A scaled-down pool without pages, run by the real policy on a sample of the real traffic
 * (Waldspurger et al., FAST 2015 and ATC 2017).
 */
#ifndef LIB_BGWRITER_SIMULATOR_H
#define LIB_BGWRITER_SIMULATOR_H

#include "shm/base/segment.h"

struct simulator {
	struct policy policy;
	uint32_t *buckets;
	uint32_t mask;
	uint32_t size;
	uint32_t used;
	uint64_t misses;
	uint64_t writes; /* Evictions of dirty pages. */
};

/* Returns 0 or -ENOMEM. Call simulator_free() in either case. */
int simulator_init(struct simulator *sim, uint32_t size, uint32_t policy);
void simulator_free(struct simulator *sim);
/* Replays events from sample_drain(), and adds to `misses` and `writes`. */
void simulator_run(struct simulator *sim, const uint64_t *events, uint32_t count);

#endif
