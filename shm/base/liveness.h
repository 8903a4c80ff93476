/*
 * Marks: kernel locks that last exactly as long as an address space.
 *
 * A mark is an open-file-description lock on one byte, whose description is kept alive by a
 * mapping rather than by a descriptor. It survives closefrom() and SIGSTOP, and ends at exec, at
 * exit, or when it is dropped. Process ids play no part.
 */
#ifndef SHM_LIFE_H
#define SHM_LIFE_H

#include "shm/base/segment.h"

#include <pthread.h>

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

/* A mutex whose owner cannot be cancelled, as it would be in open() or close(). */
struct guard {
	pthread_mutex_t mutex;
	int cancel_state;
};
void guard_lock(struct guard *guard);
void guard_unlock(struct guard *guard);

/* No fork may happen while a mark is being taken. */
void life_lock(void);
void life_unlock(void);

/*
 * A daemon may close our descriptors and get their numbers again. We never use a descriptor's
 * position, so it holds a tag by which we know our own.
 */
int tagged_adopt(int fd, uint32_t *tag);
bool tagged_is_ours(int fd, uint32_t tag);
void tagged_close(int fd, uint32_t tag);

/* Opens the file behind a descriptor afresh. */
int fd_reopen(int fd, int flags);

int life_adopt_fd(struct segment *seg, int fd);
/* The segment's descriptor, opened again if it was lost. */
int life_fd(struct segment *seg);

uint64_t random_word(void);

#endif
