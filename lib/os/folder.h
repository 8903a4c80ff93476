/* Operations on the folder that holds a path. */
#ifndef LIB_OS_FOLDER_H
#define LIB_OS_FOLDER_H

#include "lib/base/handle.h"

/*
 * Writes the absolute path to `resolved`, of PATH_MAX bytes. Follows all links but the last part.
 */
int folder_resolve(bp_pool *pool, const char *path, char *resolved);

/*
 * Syncs the folder that holds `path`, or failing that its file system. Returns 0, a negative errno
 * if it could not try, or the positive errno of a sync that failed.
 */
int folder_sync(bp_pool *pool, const char *path);
/*
 * Syncs the whole file system of `path`, for a file that cannot or must not be opened. Its results
 * are those of folder_sync().
 */
int folder_sync_filesystem(bp_pool *pool, const char *path);

#endif
