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
	MARK_ATTACHED, /* Shared by attachments; exclusive while the pool is removed. */
	MARK_WRITER,
	MARK_TRACER,
	MARK_SLOTS,				 /* Plus the slot. */
	MARK_FILES = MARK_SLOTS + MAX_SLOTS + 1, /* Plus twice the file; see file_mark(). */
};

#define MARK_EXCLUSIVE 1U
#define MARK_INHERITED 2U /* A forked child has it too. */

/* -EAGAIN if somebody else's mark is in the way. */
int mark_take(struct segment *seg, uint64_t byte, unsigned bytes, unsigned flags, void **mark);
/* Marks a byte of any file, shared and inherited. The descriptor keeps the mark alive too. */
int mark_take_fd(int fd, uint64_t byte, void **mark);
void mark_drop(void *mark);
/* For every process that shares the descriptor. */
void mark_drop_fd(int fd, uint64_t byte);
/* 1 if anybody, this process included, has marked the byte. */
int mark_test(struct segment *seg, uint64_t byte);
int mark_test_fd(int fd, uint64_t byte, uint64_t bytes);

#endif
