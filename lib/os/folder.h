/* Operations on the folder that holds a path. */
#ifndef LIB_OS_FOLDER_H
#define LIB_OS_FOLDER_H

#include "lib/base/handle.h"

/*
 * Writes the absolute path to `resolved`, of PATH_MAX bytes. Follows all links but the last part.
 */
int folder_resolve(bp_pool *pool, const char *path, char *resolved);

/* Whether two absolute paths name the same folder, letter for letter. */
bool same_folder(const char *a, const char *b);
/* Returns the last part of a path. */
const char *path_name(const char *path);
/* Writes to `result`, of PATH_MAX bytes, the path of `name` in the folder that holds `path`. */
int path_beside(const char *path, const char *name, char *result);

/* Opens the folder that holds `path`. */
int folder_open(bp_pool *pool, const char *path, int flags);
/* Identifies the folder that holds `path`. The identity is unknown if that cannot be reached. */
struct folder_identity folder_identify(bp_pool *pool, const char *path);
/* As folder_identify(), but a failure such as a lack of fds is an error, not an unknown folder. */
int folder_find(bp_pool *pool, const char *path, struct folder_identity *identity);
/*
 * Opens and identifies the nearest readable folder above `path`. Returns -ESTALE unless it lies on
 * `device`, as when this process lacks the mount.
 */
int folder_open_on(bp_pool *pool, const char *path, uint64_t device, struct folder_identity *found);
/* Returns whether folder_open_on() would succeed. */
bool folder_check_on(bp_pool *pool, const char *path, uint64_t device);

#endif
