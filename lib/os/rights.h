/* System calls on paths, made with the rights of the pool's owner. */
#ifndef LIB_OS_RIGHTS_H
#define LIB_OS_RIGHTS_H

#include "lib/base/handle.h"

/* These return an fd, 0, or a negative errno, and leave the message to the caller. */
int rights_open(bp_pool *pool, const char *path, int flags);
int rights_create(bp_pool *pool, const char *path, int flags, mode_t mode);
int rights_reopen(bp_pool *pool, int fd, int flags);
int rights_link(bp_pool *pool, int fd, const char *path);
int rights_unlink(bp_pool *pool, const char *path);
int rights_rename(bp_pool *pool, const char *from, const char *to);

/* Names a file that was made with O_TMPFILE, with the caller's own rights. */
int fd_link(int fd, const char *path);
/* Returns whether this error from open() means that O_TMPFILE is not supported. */
static inline bool lacks_tmpfile(int err)
{
	return err == -EOPNOTSUPP || err == -EISDIR;
}

/* Returns the process's RLIMIT_FSIZE. A write past it raises SIGXFSZ. */
uint64_t file_size_limit(void);

#endif
