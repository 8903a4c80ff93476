/* Reading the ops in a journal's file. Errors come with a message. */
#ifndef LIB_JOURNAL_READER_H
#define LIB_JOURNAL_READER_H

#include "lib/journal/format.h"

struct reader {
	int fd;
	const char *path; /* For messages. */
	struct journal_header header;
	uint64_t end; /* Reading stops at this position. */
};

/* Reads the header. Returns 1 for a journal that a power cut or a death left before it had one. */
int reader_open(struct reader *reader, int fd, const char *path);
/*
 * Visits the ops of each frame in order, up to the first that is missing or torn, and lowers `end`
 * to there. A result other than 0 from `visit` ends it.
 */
int reader_visit(struct reader *reader, int (*visit)(const struct op *op, void *arg), void *arg);
/* Follows reader_visit(). Fails if a later frame shows that the one at `end` had been synced. */
int reader_check_end(const struct reader *reader);
/* Returns -ETIMEDOUT if bp_interruptible() has been told of a signal. */
int reader_check_signal(const struct reader *reader);

#endif
