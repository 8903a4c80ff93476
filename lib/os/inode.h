/*
 * Identifying data files as the kernel sees them. Every path is opened with the rights of the
 * pool's owner. Errors are negative errnos, without a message unless one is mentioned.
 */
#ifndef LIB_OS_INODE_H
#define LIB_OS_INODE_H

#include "lib/base/handle.h"

struct inode_state {
	struct file_identity identity;
	uint64_t size;
	uint64_t mtime_ns;
	uint64_t ctime_ns;
	uint64_t atime_ns;
	uint32_t links;
	mode_t mode;
	bool on_overlay; /* Only inode_identify() sets this. */
};

/* Fills in `state`, but of the identity only the device and the inode. */
int inode_stat(int fd, struct inode_state *state);
/* Works like inode_stat(), but leaves out the times, which is cheaper for the write path. */
int inode_stat_size(int fd, struct inode_state *state);
/* Works like inode_stat_size(), but does not ask a file server, which may be unreachable. */
int inode_stat_cached(int fd, struct inode_state *state);
/* Fills in `state`, with as much of the identity as the file system gives. */
int inode_identify(int fd, struct inode_state *state);
/*
 * Identifies what is at `path`, and returns an O_PATH fd for it. Closing such an fd keeps the
 * process's POSIX locks, and no FIFO blocks its open. `flags` is 0 or O_NOFOLLOW.
 */
int inode_look(bp_pool *pool, const char *path, int flags, struct inode_state *state);
/* Returns an O_PATH fd for the file with that identity, or -ESTALE if `path` does not name it. */
int inode_find(bp_pool *pool, const char *path, const struct file_identity *identity);

/*
 * Returns an O_PATH fd for the file with that identity if it is among the unlinked files that a
 * process has open, or else -ESTALE. `pid` is only a hint.
 */
int inode_find_unlinked(bp_pool *pool, pid_t pid, const struct file_identity *identity);

/* Whether the fd, whose file has that device number, lies on an overlay. */
bool inode_is_on_overlay(int fd, uint64_t device);
/* Returns what the offsets of direct I/O must be a multiple of, or 0 if the kernel does not say. */
uint32_t inode_direct_alignment(int fd);

/* Writes the absolute path of the fd's file, without links, to `path`, of PATH_MAX bytes. */
int inode_path(int fd, char *path);

/* Returns 0 for a regular file, and otherwise an error with a message that says what it is. */
int inode_check_regular(const char *path, const struct inode_state *state);
/* Calls inode_look(), but accepts only a regular file and sets a message. It needs no lock. */
int inode_look_regular(bp_pool *pool, const char *path, struct inode_state *state);

#endif
