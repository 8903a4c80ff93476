/* Operations on the folder that holds a path. */
#ifndef LIB_OS_FOLDER_H
#define LIB_OS_FOLDER_H

#include "lib/base/handle.h"

/*
 * Writes the absolute path to `resolved`, of PATH_MAX bytes. Follows all links but the last part.
 */
int folder_resolve(bp_pool *pool, const char *path, char *resolved);

/* Opens the folder that holds `path`. */
int folder_open(bp_pool *pool, const char *path, int flags);
/* Identifies the folder that holds `path`. The identity is unknown if that cannot be reached. */
struct folder_identity folder_identify(bp_pool *pool, const char *path);
/*
 * Opens and identifies the nearest readable folder above `path`. Returns -ESTALE unless it lies on
 * `device`, as when this process lacks the mount.
 */
int folder_open_on(bp_pool *pool, const char *path, uint64_t device, struct folder_identity *found);

#endif
