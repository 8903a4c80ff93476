/*
 * An attachment's descriptors of data files. Its handles of one file share theirs, and none is
 * closed while a handle remains, since closing any drops the process's POSIX locks on the file.
 * Descriptors borrowed for others' pages stay in a small cache.
 */
#ifndef LIB_OS_FD_CACHE_H
#define LIB_OS_FD_CACHE_H

#include "lib/base/handle.h"

struct cached_fd {
	_Atomic int fd;
	uint32_t cookie;
	uint32_t file;
	uint64_t generation;
	struct file_identity identity;
	int access;		  /* O_RDONLY or O_RDWR, with or without O_DIRECT. */
	_Atomic uint32_t handles; /* With the rest, changed under process_lock(). */
	uint32_t users;
	bool retired;
	bool spare_locks; /* Of a write-through file: it is parked rather than closed. */
	uint64_t forks;	  /* process_forks() when it was opened. */
	bp_pool *pool;
	void *pool_lock; /* The mark that keeps other pools from the file. */
	struct cached_fd *next;
};

/* One of at least that access. -ESTALE if it has to be opened and the file is not at its path. */
int fd_cache_get(bp_pool *pool, uint32_t file, int access, struct cached_fd **result);
void fd_cache_put(struct cached_fd *cached_fd);
/* The number, made sure of: a daemon may have closed it. */
int fd_cache_number(bp_pool *pool, struct cached_fd *cached_fd);

/* For a handle. `path_fd` leads to the file. -EBUSY if another pool has it open. */
int fd_cache_attach(bp_pool *pool, uint32_t file, int path_fd, int access, bool spare_locks,
		    struct cached_fd **result);
void fd_cache_detach(bp_pool *pool, struct cached_fd *cached_fd);

/* -EBUSY if another pool has opened the file since its users here died. */
int fd_cache_check_pool_lock(bp_pool *pool, uint32_t file, int fd);

/* Closes the borrowed ones whose files have nothing to write or sync. */
void fd_cache_trim(bp_pool *pool);
void fd_cache_close_all(bp_pool *pool);

#endif
