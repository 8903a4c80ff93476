/* Data files as the kernel sees them. Every path is used with the rights of the pool's owner. */
#ifndef LIB_INODE_H
#define LIB_INODE_H

#include "lib/base/handle.h"

struct inode_state {
	struct file_identity identity;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t ctime_ns;
	uint32_t links;
	mode_t mode;
};

/* These return a descriptor, 0, or a negative errno, and leave the message to the caller. */
int inode_open(bp_pool *pool, const char *path, int flags);
int inode_reopen(bp_pool *pool, int fd, int flags);
int inode_link(bp_pool *pool, int fd, const char *path);
int inode_unlink(bp_pool *pool, const char *path);
int inode_rename(bp_pool *pool, const char *from, const char *to);

/* Of the identity, only the device and the inode. */
int inode_stat(int fd, struct inode_state *state);
/* Cheaper, for the write path: no times. */
int inode_stat_size(int fd, struct inode_state *state);
/* The same without asking a file server, which may be unreachable. */
int inode_stat_cached(int fd, struct inode_state *state);
int inode_identify(int fd, struct inode_state *state);
/*
 * Opens with O_PATH, whose closing keeps the process's POSIX locks and which no FIFO blocks, and
 * identifies what is there. `flags` may be O_NOFOLLOW.
 */
int inode_look(bp_pool *pool, const char *path, int flags, struct inode_state *state);
/* The same, or -ESTALE if the path does not lead to that file. */
int inode_find(bp_pool *pool, const char *path, const struct file_identity *identity);

/* The same among the unlinked files that a process has open. Its id is only a hint. */
int inode_find_unlinked(bp_pool *pool, pid_t pid, const struct file_identity *identity);

/* Absolute paths without links, in PATH_MAX bytes. The second leaves the last part as it is. */
int inode_path(int fd, char *path);
int inode_resolve_parent(bp_pool *pool, const char *path, char *resolved);

/* Both return 0, why they could not try as a negative errno, or the fsync's errno, positive. */
int inode_sync_parent(bp_pool *pool, const char *path);
/* For a file that cannot, or must not, be opened. */
int inode_sync_filesystem(bp_pool *pool, const char *path);

/* Names a file that was made with O_TMPFILE, with the caller's own rights. */
int fd_link(int fd, const char *path);
static inline bool lacks_tmpfile(int err)
{
	return err == -EOPNOTSUPP || err == -EISDIR;
}

/* A write past this raises SIGXFSZ. */
uint64_t file_size_limit(void);

#endif
