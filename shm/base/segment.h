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

/* The private side of a process's record; see liveness.h. */
struct liveness {
	_Atomic uint32_t process; /* The record's number, or 0. */
	void *mapping;		  /* This keeps its lock; NULL if that is a POSIX lock. */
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
	char *journal_rings;
	_Atomic uint32_t *processes;   /* Their state words. */
	_Atomic uint32_t *slot_owners; /* The process that occupies each slot, or 0. */
	_Atomic uint32_t *file_keys;   /* A hash of each entry's inode number; 0 if it is free. */
	_Atomic uint64_t *file_users;
	struct geometry geometry;
	uint32_t page_shift;
	uint64_t pool_id;

	/* The parts before the tier, the tier and those after it are mapped apart. */
	char *after_tier;
	char *_Atomic tier;
	/* How much of the tier, and whether the trace's queue, is accessible in this process. */
	_Atomic uint64_t tier_exposed;
	_Atomic bool trace_exposed;
	_Atomic uint64_t rings_exposed; /* A bit for each journal's ring. */
	struct liveness liveness;	/* This attachment's. It changes under fork_lock(). */
	struct segment *next_posix_locked;

	/* Liveness locks and reserving memory need to reach the object. fork_lock() guards fd. */
	int fd;
	uint32_t fd_cookie;
	dev_t device;
	ino_t inode;
	char path[NAME_MAX + 16];
};

/* Maps the object. After success the segment owns the fd, which segment_unmap() closes. */
int segment_map(struct segment *seg, int fd, const struct preamble *preamble);
void segment_unmap(struct segment *seg);

/*
 * Returns the segment's fd, opened again if the program closed it. -EIDRM if the pool is then gone.
 */
int segment_fd(struct segment *seg);

/* Opens the object as a new description, if this process still has a way and the right to. */
int segment_reopen(struct segment *seg);
/* Closes a passing fd of any segment, once no repair in this process needs its POSIX lock. */
void segment_close_fd(int fd);
/*
 * A process that cannot reopen a segment rests on a POSIX lock, which any close of that segment
 * would drop. segment_close_fd() leaves such an fd open. The caller of these holds fork_lock().
 */
void segment_note_posix_lock(struct segment *seg, bool held);
/* Returns an fd of the segment with that inode if the process rests on such a lock there, or -1. */
int segment_posix_fd(uint64_t inode);
/* A forked child inherits none of these locks. */
void segment_forget_posix_locks(void);

/* Makes memory that is reserved on demand accessible in this process. */
int segment_expose(const void *start, uint64_t bytes);
/* Maps the tier if need be, and makes so many of its bytes accessible. */
int segment_expose_tier(struct segment *seg, uint64_t bytes);
/* Returns the bytes of address space that attaching to such a pool takes. */
uint64_t segment_address_space(const struct geometry *geometry);

/* Memory is reserved before it is touched, since touching a hole may raise SIGBUS. */
int segment_reserve(struct segment *seg, const void *start, uint64_t bytes);
void segment_give_back(struct segment *seg, const void *start, uint64_t bytes);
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
