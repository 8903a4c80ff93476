/* Putting a change of name on stable storage. */
#ifndef LIB_STORE_FOLDER_SYNC_H
#define LIB_STORE_FOLDER_SYNC_H

#include "lib/base/session.h"

/*
 * These return 0, the positive errno of a sync that failed, or a negative errno with a message if
 * they could not try.
 */

/* Syncs the folder in which this process has just changed the name `path`. */
int folder_sync_path(struct session *session, const char *path);
/*
 * Syncs the folder that the entry remembers, which `path` lay in. If that is out of reach it syncs
 * its file system, through another folder or through `file_fd`, unless that is -1.
 */
int folder_sync_entry(struct session *session, uint32_t file, const char *path, int file_fd);
/* Makes the entry remember the folder of `path`. */
void folder_remember(bp_pool *pool, uint32_t file, const char *path);

/* Returns -ESTALE, with a message, if the entry's folder is not mounted above `path` here. */
int folder_check_mounted(bp_pool *pool, uint32_t file, const char *path);

#endif
