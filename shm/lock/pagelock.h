/* Taking a page lock by waiting for those in the way. pageword.c explains the protocol. */
#ifndef SHM_LOCK_PAGELOCK_H
#define SHM_LOCK_PAGELOCK_H

#include "shm/base/slot.h"

/*
 * Each function here takes a hold that is empty, or has the same buffer noted or pinned. It returns
 * 0, a PAGE_ result of pageword.h or an error of wait_for(). On failure the hold is as it was.
 */
int page_lock_read(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		   enum hold_kind kind);
/*
 * Becomes the writer, even of an empty buffer. Under nowait the hold may be a read, which a failure
 * keeps and success turns into a pin.
 */
int page_lock_write(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag);
/*
 * Becomes the writer for a reader that found PAGE_EMPTY. If another thread filled the buffer first,
 * it returns PAGE_FILLED rather than wait for the page's readers.
 */
int page_lock_empty(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag);
/* Becomes the writer once nobody reads or pins the buffer. */
int page_claim(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag);

#endif
