/*
 * Liveness locks: kernel locks that last exactly as long as an address space.
 *
 * A liveness lock is an open-file-description lock on one byte, whose description is kept alive by
 * a mapping rather than by an fd. It survives closefrom() and SIGSTOP, and ends at exec, at exit,
 * or when it is dropped. Process ids play no part.
 */
#ifndef SHM_BASE_LIVENESS_H
#define SHM_BASE_LIVENESS_H

#include "shm/base/segment.h"

/* The bytes of the segment's object that carry liveness locks. */
enum {
	LIVENESS_ATTACHED, /* Shared by attachments; exclusive while the pool is removed. */
	LIVENESS_BGWRITER,
	LIVENESS_TRACER,
	LIVENESS_SLOTS, /* A slot's byte is this plus its number. */
	/* Each file has two bytes from here on; see file_liveness_byte(). */
	LIVENESS_FILES = LIVENESS_SLOTS + MAX_SLOTS + 1,
};

#define LIVENESS_EXCLUSIVE 1U
#define LIVENESS_INHERITED 2U /* A forked child holds the lock too. */

/*
 * Locks `bytes` bytes of the segment's object, and sets *liveness to what liveness_drop() takes.
 * Never waits: returns -EAGAIN if another liveness lock is in the way.
 */
int liveness_take(struct segment *seg, uint64_t byte, unsigned bytes, unsigned flags,
		  void **liveness);
void liveness_drop(void *liveness);
/* Returns 1 if anybody, this process included, has locked the byte, else 0 or a negative errno. */
int liveness_test(struct segment *seg, uint64_t byte);
/* Returns 1 if a description other than the fd's locks any of the bytes, else 0 or an error. */
int liveness_test_fd(int fd, uint64_t byte, uint64_t bytes);

#endif
