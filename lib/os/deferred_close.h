/*
 * Closing any descriptor of a file drops the process's POSIX locks on it. So while the program has
 * a descriptor of its own, which may carry some, ours are parked here and not closed.
 */
#ifndef LIB_OS_DEFERRED_CLOSE_H
#define LIB_OS_DEFERRED_CLOSE_H

#include "shm/base/layout.h"

struct deferred_fd {
	int fd;
	uint32_t cookie;
	uint64_t forks;
	/* Who may take it. */
	uint64_t pool_id;
	struct file_identity identity;
	int access;
};

/* Under process_lock(). Takes a tagged descriptor, and closes all that are safe to close by now. */
void deferred_close(const struct deferred_fd *cached_fd);
/* Fills in the first three fields from one that matches the rest, if there is one. */
bool deferred_take(struct deferred_fd *wanted);

#endif
