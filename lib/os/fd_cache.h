/*
 * An attachment's descriptors of data files. Its handles of one file share theirs, and none is
 * closed while a handle remains, since closing any drops the process's POSIX locks on the file.
 * Descriptors borrowed for others' pages stay in a small cache.
 */
#ifndef LIB_OS_FD_CACHE_H
#define LIB_OS_FD_CACHE_H

#include "lib/base/handle.h"

struct descriptor {
	_Atomic int fd;
	uint32_t tag;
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
	void *claim; /* The mark that keeps other pools from the file. */
	struct descriptor *next;
};

/* One of at least that access. -ESTALE if it has to be opened and the file is not at its path. */
int descriptor_get(bp_pool *pool, uint32_t file, int access, struct descriptor **result);
void descriptor_put(struct descriptor *descriptor);
/* The number, made sure of: a daemon may have closed it. */
int descriptor_fd(bp_pool *pool, struct descriptor *descriptor);

/* For a handle. `path_fd` leads to the file. -EBUSY if another pool has it open. */
int descriptor_attach(bp_pool *pool, uint32_t file, int path_fd, int access, bool spare_locks,
		      struct descriptor **result);
void descriptor_detach(bp_pool *pool, struct descriptor *descriptor);

/* -EBUSY if another pool has opened the file since its users here died. */
int descriptor_check_ours(bp_pool *pool, uint32_t file, int fd);

/* Closes the borrowed ones whose files have nothing to write or sync. */
void descriptors_trim(bp_pool *pool);
void descriptors_close_all(bp_pool *pool);

#endif
