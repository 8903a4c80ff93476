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
/*
 * Rebuilds the list from the tags. The caller holds free_lock, unless nobody else can see the pool
 * yet.
 */
void freelist_rebuild(struct segment *seg);

#endif
