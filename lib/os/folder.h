/* The folder that a path lies in. */
#ifndef LIB_OS_FOLDER_H
#define LIB_OS_FOLDER_H

#include "lib/base/handle.h"

/* Makes the path absolute, in PATH_MAX bytes, and resolves all links but its last part. */
int folder_resolve(bp_pool *pool, const char *path, char *resolved);

/* Both return 0, why they could not try as a negative errno, or the fsync's errno, positive. */
int folder_sync(bp_pool *pool, const char *path);
/* For a file that cannot, or must not, be opened. */
int folder_sync_filesystem(bp_pool *pool, const char *path);

#endif
