/* Where each part of a segment lies in its shared-memory object, and how large it is. */
#ifndef SHM_BASE_PARTS_H
#define SHM_BASE_PARTS_H

#include "shm/base/layout.h"

#define HUGE_PAGE (UINT64_C(2) << 20)

/*
 * The parts, in the order in which they lie. Those with locks come first, so that a lock's offset
 * fits 32 bits. The order also keeps mlockall() from filling the holes; see segment.c.
 */
enum part {
	PART_HEADER,
	PART_PROCESSES,
	PART_SLOT_OWNERS,
	PART_FILE_KEYS,
	PART_FILES,
	PART_SLOTS,
	PART_PATH_TAILS,
	PART_UNDO,
	PART_TRACE,
	PART_JOURNAL_RINGS,
	PART_TIER, /* As large as the pages may become. */
	PART_GUARD,
	PART_PATH_HEADS,
	PART_FILE_USERS,
	PART_FILLED,
	PART_BUCKETS,
	PART_GHOSTS,
	PART_LINKS,
	PART_BUFFERS,
	PART_PAGES,
	PART_COUNT
};

static inline uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

static inline uint32_t max_processes(const struct geometry *geometry)
{
	return geometry->max_slots + SPARE_PROCESSES;
}

/* The number of 64-bit words in one of a file's sets of processes. */
static inline uint32_t process_set_words(const struct geometry *geometry)
{
	return max_processes(geometry) / 64 + 1;
}

static inline uint64_t journal_ring_bytes(const struct geometry *geometry)
{
	return (uint64_t)JOURNAL_RING_PAGES * geometry->page_size;
}

uint64_t hash_buckets_for(uint32_t buffers);
bool geometry_is_valid(const struct geometry *geometry);
/* Returns the size of a part in a pool of so many buffers. */
uint64_t part_bytes(const struct geometry *geometry, enum part part, uint32_t buffers);
/* Whether a part gets its memory only when it is used. */
bool part_is_on_demand(enum part part);
/* Returns where in the object a part begins. */
uint64_t segment_offset(const struct geometry *geometry, enum part part);
/* Returns the length of the sparse object, which ends with the last of so many buffers. */
uint64_t segment_length(const struct geometry *geometry, uint32_t buffers);
/* Returns how many bytes a pool of `buffers` allocates, without the parts reserved on demand. */
uint64_t segment_footprint(const struct geometry *geometry, uint32_t buffers);

#endif
