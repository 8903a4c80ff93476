/*
 * The list of untagged buffers. The tags are the truth, so whoever takes a buffer checks its tag.
 */
#ifndef SHM_TABLE_FREELIST_H
#define SHM_TABLE_FREELIST_H

#include "shm/base/slot.h"

/* This ends the list, since a free_next of 0 means that the buffer is not listed. */
#define FREELIST_END UINT32_MAX

/*
 * Makes the caller the writer of an untagged buffer, and returns it. Returns 0 if none can be had
 * now, or the negative errno of freelist_lock().
 */
int freelist_take(struct thread *thread, uint32_t hold);
/* Lists the untagged buffer whose writer is the caller, and ends the hold. */
void freelist_give(struct thread *thread, uint32_t hold);

/*
 * These set the pool's size. The caller holds resize_lock; they hold free_lock only for moments.
 * Meanwhile free_resizer names the caller's slot, so that after a death repair has the missing
 * buffers listed again.
 */
void freelist_grow(struct thread *thread, uint32_t buffers);
void freelist_shrink(struct thread *thread, uint32_t buffers);

/* Takes the list's lock, and mends the list if need be. Returns 0 or an error of wait_for(). */
int freelist_lock(struct thread *thread);
/* Lists all buffers of a pool that nobody else can see yet. */
void freelist_format(struct segment *seg);

/* Whether an untagged buffer may be missing from the list, other than through a resize. */
static inline bool freelist_is_incomplete(const struct header *header)
{
	return atomic_load(&header->free_stale) || atomic_load(&header->free_sweep);
}

#endif
