/*
 * Marks: kernel locks that last exactly as long as an address space.
 *
 * A mark is an open-file-description lock on one byte, whose description is kept alive by a
 * mapping rather than by a descriptor. It survives closefrom() and SIGSTOP, and ends at exec, at
 * exit, or when it is dropped. Process ids play no part.
 */
#ifndef SHM_BASE_LIVENESS_H
#define SHM_BASE_LIVENESS_H

#include "shm/base/segment.h"

/* Bytes of the segment's object that are marked. */
enum {
	LIVENESS_ATTACHED, /* Shared by attachments; exclusive while the pool is removed. */
	LIVENESS_BGWRITER,
	LIVENESS_TRACER,
	LIVENESS_SLOTS, /* Plus the slot. */
	LIVENESS_FILES =
		LIVENESS_SLOTS + MAX_SLOTS + 1, /* Plus twice the file; see file_liveness_byte(). */
};

#define LIVENESS_EXCLUSIVE 1U
#define LIVENESS_INHERITED 2U /* A forked child has it too. */

/* -EAGAIN if somebody else's mark is in the way. */
int liveness_take(struct segment *seg, uint64_t byte, unsigned bytes, unsigned flags,
		  void **liveness);
/* Marks a byte of any file, shared and inherited. The descriptor keeps the mark alive too. */
int liveness_take_fd(int fd, uint64_t byte, void **liveness);
void liveness_drop(void *liveness);
/* For every process that shares the descriptor. */
void liveness_drop_fd(int fd, uint64_t byte);
/* 1 if anybody, this process included, has marked the byte. */
int liveness_test(struct segment *seg, uint64_t byte);
int liveness_test_fd(int fd, uint64_t byte, uint64_t bytes);

#endif
