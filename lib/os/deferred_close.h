/*
 * Deferring the close of an fd that would drop the program's POSIX locks.
 *
 * Closing any fd of a file drops the process's POSIX locks on it. So while the program has an fd of
 * its own for the file, which may carry such locks, ours stay open here.
 */
#ifndef LIB_OS_DEFERRED_CLOSE_H
#define LIB_OS_DEFERRED_CLOSE_H

#include "shm/base/layout.h"

struct deferred_fd {
	int fd;
	uint32_t cookie;
	/* deferred_take() matches on the next three fields. */
	uint64_t pool_id;
	struct file_identity identity;
	int access;
};

/*
 * Takes over an fd that has its cookie. It is closed at once if its file has no lock. With
 * `locks_likely`, another thread may take one at any moment, so that test is not trusted.
 */
void deferred_close(const struct deferred_fd *deferred_fd, bool locks_likely);
/* Closes every deferred fd that is now safe to close. */
void deferred_sweep(void);
/*
 * Takes back a deferred fd with the wanted pool_id, identity and access, and fills in the other
 * fields. Returns false if there is none. Takes process_lock().
 */
bool deferred_take(struct deferred_fd *wanted);

/* Works as deferred_close() for an fd without a cookie that nobody will take back. */
void deferred_close_fd(int fd);

#endif
