/*
 * The two streams of frames in a journal's file.
 *
 * An epoch is the time between the starts of two checkpoints, and writes to the stream of its
 * parity. The streams' blocks alternate, so either can grow while a checkpoint of the other is
 * delayed.
 */
#ifndef LIB_JOURNAL_STREAM_H
#define LIB_JOURNAL_STREAM_H

#include "lib/journal/format.h"

/* Returns 0 or a negative errno. Without `from`, zeros are written. */
int stream_write(int fd, uint64_t epoch, uint64_t offset, const char *from, size_t length);
/*
 * Reads the frame at `offset`, head first, into `capacity` bytes. Returns 1 if it is whole and of
 * this journal and epoch, else 0 or an error.
 */
int stream_read_frame(int fd, uint64_t salt, uint64_t epoch, uint64_t offset, char *to,
		      size_t capacity, struct frame *frame);

/* Returns JOURNAL_BLOCK zeros. */
const char *journal_zeros(void);

#endif
