/*
 * Closing any descriptor of a file drops the process's POSIX locks on it. So while the program has
 * a descriptor of its own, which may carry some, ours are parked here and not closed.
 */
#ifndef LIB_OS_DEFERRED_CLOSE_H
#define LIB_OS_DEFERRED_CLOSE_H

#include "shm/base/layout.h"

struct parked {
	int fd;
	uint32_t tag;
	uint64_t forks;
	/* Who may take it. */
	uint64_t pool_id;
	struct file_identity identity;
	int access;
};

/* Under process_lock(). Takes a tagged descriptor, and closes all that are safe to close by now. */
void parking_close(const struct parked *descriptor);
/* Fills in the first three fields from one that matches the rest, if there is one. */
bool parking_take(struct parked *wanted);

#endif
