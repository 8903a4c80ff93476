/* Numbers the distinct pages of a trace from 0, in order of first use. Start from a zeroed map. */
#ifndef BUFBENCH_REPLAY_PAGEMAP_H
#define BUFBENCH_REPLAY_PAGEMAP_H

#include <stddef.h>
#include <stdint.h>

struct pagemap {
	struct pagemap_entry *entries;
	size_t capacity; /* A power of two. */
	uint64_t count;
};

/* Returns 0, or reports and returns 1. */
int pagemap_number(struct pagemap *map, uint64_t file, uint64_t page, uint64_t *number);
void pagemap_free(struct pagemap *map);

#endif
