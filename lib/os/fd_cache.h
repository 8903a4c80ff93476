/*
 * An attachment's fds of data files.
 *
 * Its handles of one file share their fds. None is closed while a handle remains, since closing any
 * drops the process's POSIX locks on the file. An fd that was opened without a handle, to write
 * others' pages, is "borrowed" and stays in a small cache.
 */
#ifndef LIB_OS_FD_CACHE_H
#define LIB_OS_FD_CACHE_H

#include "lib/base/handle.h"

#include <fcntl.h>

struct cached_fd {
	_Atomic int fd;
	uint32_t cookie;
	uint32_t file;
	uint64_t generation;
	struct file_identity identity;
	int access; /* O_RDONLY or O_RDWR, with or without O_DIRECT. */
	bool on_overlay;
	/* The fd is a witness once the entry's `checked` reaches this; see store/fsync.c. */
	_Atomic uint64_t witness_from;
	/* The entry's counts of the same names when this fd was last asked for errors. */
	_Atomic uint32_t unwitnessed_syncs;
	_Atomic uint32_t errors_cleared;
	_Atomic uint64_t asked_ns;     /* When it was last asked without a sync. */
	_Atomic uint64_t heard_until;  /* The entry's changes that a miss has synced through it. */
	_Atomic uint32_t trusted_user; /* One more than the user whom mincore() tells the truth. */
	_Atomic bool older_than_error; /* Its syncfs would repeat an error that was cleared. */
	_Atomic bool locked; /* It is a journal's, and holds the lock that keeps recovery away. */
	/* A journal's frames up to here may have been written before this fd was opened. */
	_Atomic uint64_t journal_position;
	_Atomic uint32_t handles; /* This and the later fields change under process_lock(). */
	uint32_t users;
	bool retired;
	bool defer_close; /* The file is write-through, so the program likely locks it. */
	bp_pool *pool;
	struct cached_fd *next;
};

/* On an overlay, a read-only fd may lead to the lower file until its fsync finds the upper. */
static inline bool fd_may_predate_copy_up(const struct cached_fd *cached_fd)
{
	return !(cached_fd->access & O_RDWR) && cached_fd->on_overlay;
}

/*
 * Gets the oldest fd with at least that access, to be given back with fd_cache_put(). Returns
 * -ESTALE if the file has to be opened and cannot be found.
 */
int fd_cache_get(bp_pool *pool, uint32_t file, int access, struct cached_fd **result);
/* As fd_cache_get(), but returns NULL rather than open the file. */
struct cached_fd *fd_cache_find(bp_pool *pool, uint32_t file, int access);
void fd_cache_put(struct cached_fd *cached_fd);
/*
 * Returns the fd's number or a negative errno. Opens the file again if the program has closed the
 * fd, as a daemon may.
 */
int fd_cache_number(bp_pool *pool, struct cached_fd *cached_fd);

/* Gets an fd for a handle. `path_fd` leads to the file, or is -1 to have it looked for. */
int fd_cache_attach(bp_pool *pool, uint32_t file, int path_fd, int access, bool defer_close,
		    struct cached_fd **result);
/* Gives back a handle's fd. The attachment's last handle of a file retires all its fds. */
void fd_cache_detach(bp_pool *pool, struct cached_fd *cached_fd);

/* Closes the borrowed fds whose files are deleted or have nothing to write or sync. */
void fd_cache_trim(bp_pool *pool);
bool fd_cache_has_borrowed(bp_pool *pool);
void fd_cache_close_all(bp_pool *pool);

#endif
