/*
 * The list of untagged buffers. The tags are the truth, so whoever takes a buffer checks its tag.
 */
#ifndef SHM_TABLE_FREELIST_H
#define SHM_TABLE_FREELIST_H

#include "shm/base/slot.h"

#define FREELIST_END UINT32_MAX

/* Makes the caller the writer of an untagged buffer, and returns it; 0 if there is none. */
int freelist_take(struct thread *thread, uint32_t hold);
/* Lists the untagged buffer whose writer is the caller, and ends the hold. */
void freelist_give(struct thread *thread, uint32_t hold);

/* These set the pool's size. The caller holds resize_lock; they hold free_lock only for moments. */
void freelist_grow(struct thread *thread, uint32_t buffers);
void freelist_shrink(struct thread *thread, uint32_t buffers);

/* Takes the list's lock, and mends the list if need be. */
int freelist_lock(struct thread *thread);
/* Lists all buffers of a pool that nobody else can see yet. */
void freelist_format(struct segment *seg);

/* Whether an untagged buffer may be missing from the list, other than through a resize. */
static inline bool freelist_is_incomplete(const struct header *header)
{
	return atomic_load(&header->free_stale) || atomic_load(&header->free_sweep);
}

#endif
