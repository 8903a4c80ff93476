/* The untagged buffers. The tags are the truth: what is taken from here is looked at again. */
#ifndef SHM_TABLE_FREELIST_H
#define SHM_TABLE_FREELIST_H

#include "shm/base/slot.h"

#define FREELIST_END UINT32_MAX

/* Makes the caller the writer of an untagged buffer, and returns it; 0 if there is none. */
int freelist_take(struct thread *thread, uint32_t hold);
/* Lists the untagged buffer whose writer is the caller, and ends the hold. */
void freelist_give(struct thread *thread, uint32_t hold);

/* For the resizer: these change the size, and hold the lock only for moments. */
void freelist_grow(struct thread *thread, uint32_t buffers);
void freelist_shrink(struct thread *thread, uint32_t buffers);

/* Takes the list's lock, and mends the list if need be. */
int freelist_lock(struct thread *thread);
/* Under the lock. */
void freelist_rebuild(struct segment *seg);

#endif
