/* Making an empty pool in a new segment. */
#ifndef SHM_POOL_FORMAT_H
#define SHM_POOL_FORMAT_H

#include "shm/base/segment.h"

/* Makes an empty pool in a mapped object that nobody else can see yet. */
int segment_format(struct segment *seg, const struct preamble *preamble, uint32_t buffers,
		   uint32_t policy);

#endif
