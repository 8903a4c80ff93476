/* Each file's list of dirty buffers. A buffer joins before its first change is committed. */
#ifndef SHM_TABLE_DIRTY_H
#define SHM_TABLE_DIRTY_H

#include "shm/base/slot.h"

struct dirty_page {
	uint64_t tag;
	uint32_t buffer;
};

static inline bool buffer_is_dirty(const struct segment *seg, uint32_t id)
{
	return atomic_load(&seg->links[id].dirty_file) != 0;
}

/* Puts a clean buffer on its file's list. The caller is the buffer's writer. */
int dirty_add(struct thread *thread, uint32_t id);
/* Takes buffers of one file off its list. The caller is a reader or the writer of each. */
int dirty_remove(struct thread *thread, const uint32_t *ids, uint32_t count);
/* Lists the file's dirty pages, if they fit, and returns how many there are. */
int dirty_collect(struct thread *thread, uint32_t file, struct dirty_page *pages,
		  uint32_t capacity);

/*
 * Lists the pages that have been dirty for `age_ms`, as many as fit. Lowers *next_ms to the time
 * until one more will have been.
 */
int dirty_collect_aged(struct thread *thread, uint32_t file, uint32_t age_ms,
		       struct dirty_page *pages, uint32_t capacity, uint32_t *next_ms);

/* Takes the list's lock, and mends the list if need be. */
int dirty_lock(struct thread *thread, uint32_t file);
/* Lets those who wait for the list have it, and takes its lock again. */
int dirty_give_turn(struct thread *thread, uint32_t file);
/* Returns the number of dirty pages of all files. It takes no lock, so the sum is a hint. */
uint64_t dirty_total(const struct segment *seg);

#endif
