/* Data files as the kernel sees them. Every path is used with the rights of the pool's owner. */
#ifndef LIB_OS_INODE_H
#define LIB_OS_INODE_H

#include "lib/base/handle.h"

struct inode_state {
	struct file_identity identity;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t ctime_ns;
	uint32_t links;
	mode_t mode;
};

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

/* Describes why something that is not a regular file cannot be used. 0 for a regular file. */
int inode_check_regular(const char *path, const struct inode_state *state);
/* As inode_look(), for a regular file only, and with a message. Needs no lock. */
int inode_look_regular(bp_pool *pool, const char *path, struct inode_state *state);

#endif
