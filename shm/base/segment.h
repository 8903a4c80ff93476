/* One process's mapping of a segment. */
#ifndef SHM_BASE_SEGMENT_H
#define SHM_BASE_SEGMENT_H

#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#include <errno.h>
#include <limits.h>
#include <sys/types.h>

/* The memory that a replacement policy works on. */
struct policy {
	struct policy_state *state;
	struct buffer *buffers;
	struct buffer_links *links;
	_Atomic uint64_t *ghosts;
	_Atomic uint32_t *filled; /* The buffers of the latest misses. */
	const struct file_entry *files;
	const _Atomic uint64_t *preference;
	uint32_t learn_every; /* The fewest misses between two calls of density_learn(). */
};

/*
 * Where each part lies. It is private to a process, and computed from a geometry that was validated
 * once.
 */
struct segment {
	struct header *header;
	struct buffer *buffers;
	_Atomic uint32_t *buckets;
	char *pages; /* Where buffer 0 would be. */
	struct policy policy;
	struct buffer_links *links;
	struct slot *slots;
	struct file_entry *files;
	_Atomic char *path_heads;
	_Atomic char *path_tails;
	char *undo;
	_Atomic uint64_t *trace;
	char *tier;
	struct geometry geometry;
	uint32_t page_shift;
	uint64_t pool_id;
	uint64_t bytes;

	/* Liveness locks and reserving memory need to reach the object. fork_lock() guards fd. */
	int fd;
	uint32_t fd_cookie;
	dev_t device;
	ino_t inode;
	char path[NAME_MAX + 16];
};

uint64_t hash_buckets_for(uint32_t buffers);

/*
 * The parts, in the order in which they lie. Those with locks come first, so that a lock's offset
 * fits 32 bits.
 */
enum part {
	PART_HEADER,
	PART_FILES,
	PART_SLOTS,
	PART_PATH_HEADS,
	PART_PATH_TAILS,
	PART_UNDO,
	PART_TRACE,
	PART_TIER, /* As large as the pages may become. */
	PART_FILLED,
	PART_BUCKETS,
	PART_GHOSTS,
	PART_LINKS,
	PART_BUFFERS,
	PART_PAGES,
	PART_COUNT
};

/* Returns where in the object a part begins. */
uint64_t segment_offset(const struct geometry *geometry, enum part part);

bool geometry_is_valid(const struct geometry *geometry);
/* Returns the length of the sparse object. */
uint64_t segment_length(const struct geometry *geometry);
/* Returns how many bytes a pool of `buffers` allocates, without the parts reserved on demand. */
uint64_t segment_footprint(const struct geometry *geometry, uint32_t buffers);

/* Maps the object. After success the segment owns the fd, which segment_unmap() closes. */
int segment_map(struct segment *seg, int fd, const struct preamble *preamble);
void segment_unmap(struct segment *seg);

/*
 * Returns the segment's fd, opened again if the program closed it. -EIDRM if the pool is then gone.
 */
int segment_fd(struct segment *seg);
/* Acts as segment_fd(), for a caller that holds fork_lock(). */
int segment_fd_locked(struct segment *seg);

/* Memory is reserved before it is touched, since touching a hole may raise SIGBUS. */
int segment_reserve(struct segment *seg, const void *start, uint64_t bytes);
void segment_give_back(void *start, uint64_t bytes);
/* Reserves the pages of the buffers above `from`, up to and including `to`. */
int segment_reserve_pages(struct segment *seg, uint32_t from, uint32_t to);
/*
 * Reserves what so many buffers need besides their pages and the parts reserved on demand. This
 * memory is never given back, since a stopped reader may look at it.
 */
int segment_reserve_tables(struct segment *seg, uint32_t buffers);
/* Gives back the pages of the buffers above `keep`. */
void segment_give_back_pages(struct segment *seg, uint32_t keep);

static inline char *buffer_data(const struct segment *seg, uint32_t buffer)
{
	return seg->pages + ((size_t)buffer << seg->page_shift);
}

/* Returns the last buffer that sweeps must cover: a shrink may have left pages above the size. */
static inline uint32_t buffer_top(const struct segment *seg)
{
	return atomic_load(&seg->header->buffer_top);
}

static inline uint32_t buffer_count(const struct segment *seg)
{
	return atomic_load(&seg->header->buffer_count);
}

static inline uint64_t pages_in(const struct segment *seg, uint64_t bytes)
{
	return (bytes + seg->geometry.page_size - 1) >> seg->page_shift;
}

static inline uint64_t setting(const struct segment *seg, enum setting which)
{
	return PEEK(seg->header->settings[which]);
}

#endif
