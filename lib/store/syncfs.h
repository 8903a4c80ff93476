/* Syncing a whole file system, for the files and names that no witness can vouch for. */
#ifndef LIB_STORE_SYNCFS_H
#define LIB_STORE_SYNCFS_H

#include "lib/base/session.h"

/*
 * Syncs the file system of `fd`, which has that device number, and records the result in the entry
 * of each file there. `file` is the one that it is done for, or 0. Returns 0, the positive errno of
 * the syncfs, or the error of a wait, with a message.
 */
int syncfs_record(struct session *session, uint32_t file, int fd, uint64_t device);
/*
 * Opens a folder on the file's own file system. On an overlay, folders have another device number.
 */
int syncfs_open(bp_pool *pool, uint32_t file);

#endif
