/* One process's view of a segment: where each part lies, and the memory behind it. */
#ifndef SHM_BASE_SEGMENT_H
#define SHM_BASE_SEGMENT_H

#include "shm/base/layout.h"
#include "shm/base/primitives.h"

#include <errno.h>
#include <limits.h>
#include <sys/types.h>

/* What replacement works on. */
struct policy {
	struct policy_state *state;
	struct buffer *buffers;
	struct buffer_links *links;
	_Atomic uint64_t *ghosts;
	_Atomic uint32_t *filled; /* The buffers of the latest misses. */
	const struct file_entry *files;
	const _Atomic uint64_t *preference;
	uint32_t learn_every; /* The fewest misses between two lessons of the model. */
};

/* Private, and computed from a geometry that was validated once. */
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

	/* For life.c, which has to reach the object again. */
	int fd;
	uint32_t fd_cookie;
	dev_t device;
	ino_t inode;
	char path[NAME_MAX + 16];
};

uint64_t hash_buckets_for(uint32_t buffers);

bool geometry_is_valid(const struct geometry *geometry);
/* The length of the sparse object, and how much of it a pool of `buffers` allocates. */
uint64_t segment_length(const struct geometry *geometry);
uint64_t segment_footprint(const struct geometry *geometry, uint32_t buffers);

int segment_map(struct segment *seg, int fd, const struct preamble *preamble);
void segment_unmap(struct segment *seg);

/* The segment's descriptor, opened again if it was lost. */
int segment_fd(struct segment *seg);
/* The same for a caller that holds fork_lock(). */
int segment_fd_locked(struct segment *seg);

/* Memory is reserved before it is touched, since touching a hole may raise SIGBUS. */
int segment_reserve(struct segment *seg, const void *start, uint64_t bytes);
void segment_give_back(void *start, uint64_t bytes);
/* The data of the buffers above `from`, up to `to`. */
int segment_reserve_pages(struct segment *seg, uint32_t from, uint32_t to);
/* All else that so many buffers need. It is never given back: a stopped reader may look at it. */
int segment_reserve_tables(struct segment *seg, uint32_t buffers);
void segment_give_back_pages(struct segment *seg, uint32_t keep);

static inline char *buffer_data(const struct segment *seg, uint32_t buffer)
{
	return seg->pages + ((size_t)buffer << seg->page_shift);
}

/* Where sweeps and bounds end: a shrink may have left pages above the size. */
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
