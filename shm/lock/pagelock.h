/* The page lock: readers announce, writers look. pagelock.c argues for it. */
#ifndef SHM_LOCK_PAGELOCK_H
#define SHM_LOCK_PAGELOCK_H

#include "shm/base/slot.h"

/*
 * Each of these takes a hold that is empty, or has the same buffer noted or pinned. On failure it
 * is as it was.
 */
int page_lock_read(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		   enum hold_kind kind);
/* Also succeeds on an empty buffer. Under nowait, the hold may be a read, which is kept. */
int page_lock_write(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag);
/* For a reader that found PAGE_EMPTY, and must not wait for the readers of whoever is quicker. */
int page_lock_empty(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag);
/* Becomes the writer once nobody reads or pins it. */
int page_claim(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag);

#endif
