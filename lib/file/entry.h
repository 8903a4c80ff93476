/* Getting a file's entry in the shared file table. */
#ifndef LIB_FILE_ENTRY_H
#define LIB_FILE_ENTRY_H

#include "lib/base/session.h"
#include "lib/os/inode.h"

#define ENTRY_NAME_GONE 1

/*
 * Finds the entry of the file that `fd` leads to, or makes one, and takes its name_lock. A new
 * entry has no recorded times and no pages. Returns 0, an error, or ENTRY_NAME_GONE, after which
 * the caller looks its path up again. `gone` starts as zeros, and is kept between such tries.
 */
int entry_lock(struct session *session, int fd, const struct inode_state *state,
	       struct file_identity *gone, uint32_t *file);

/*
 * Lets the entry of a file that an overlay has copied up follow it to its new identity, so that
 * those who are reading it go on sharing its pages.
 */
int entry_follow_copy_up(struct session *session, int fd, const struct file_identity *before,
			 const struct file_identity *after);
/*
 * Takes the file at the entry's path for its own, if only their devices differ. The caller holds
 * both its locks.
 */
int entry_follow_device(struct session *session, uint32_t file);

#endif
