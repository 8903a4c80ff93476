/* Each file's list of dirty buffers. A buffer joins before its first change is committed. */
#ifndef SHM_DIRTY_H
#define SHM_DIRTY_H

#include "shm/base/slot.h"

struct dirty_page {
	uint64_t tag;
	uint32_t buffer;
};

static inline bool buffer_is_dirty(const struct segment *seg, uint32_t id)
{
	return atomic_load(&seg->links[id].dirty_file) != 0;
}

/* The log that has to be synced before the page may be written, or 0. */
static inline uint32_t log_owed(const struct buffer_links *links, const struct file_entry *files)
{
	uint32_t log = atomic_load(&links->log_file);

	return log && atomic_load(&links->log_round) > atomic_load(&files[log].rounds_done) ? log
											    : 0;
}

/* Once the page's commit is over, the next sync of its log to begin will cover it. */
static inline void log_note_round(struct segment *seg, uint32_t id)
{
	struct buffer_links *links = &seg->links[id];
	uint32_t log = PEEK(links->log_file);
	uint64_t unknown = ROUND_UNKNOWN;

	/* Two readers may be at it, and the round must not move once one of them relies on it. */
	if (log && PEEK(links->log_round) == unknown)
		atomic_compare_exchange_strong(&links->log_round, &unknown,
					       atomic_load(&seg->files[log].rounds_begun) + 1);
}

/* The caller is the buffer's writer. */
int dirty_add(struct actor *actor, uint32_t id);
/* The caller reads or writes these buffers, which are all one file's. */
int dirty_remove(struct actor *actor, const uint32_t *ids, uint32_t count);
/* Lists the file's dirty pages, if they fit, and returns how many there are. */
int dirty_collect(struct actor *actor, uint32_t file, struct dirty_page *pages, uint32_t room);

/*
 * Lists the pages that have been dirty for `age_ms`, as many as fit. Lowers *next_ms to the time
 * until one more will have been.
 */
int dirty_collect_aged(struct actor *actor, uint32_t file, uint32_t age_ms,
		       struct dirty_page *pages, uint32_t room, uint32_t *next_ms);

/* Takes the list's lock, and mends the list if need be. */
int dirty_lock(struct actor *actor, uint32_t file);
/* A sum of hints. */
uint64_t dirty_total(const struct segment *seg);

#endif
