/* Opening a file by its path. */
#ifndef LIB_FILE_OPEN_H
#define LIB_FILE_OPEN_H

#include "lib/base/handle.h"

/*
 * Opens a file to read it for its real users. `flags`, of BP_DIRECT, BP_CHECKSUM and
 * BP_WRITE_THROUGH, are a guess at theirs: it neither is refused for them nor has anybody refused.
 */
int open_as_guest(bp_pool *pool, const char *path, unsigned flags, bp_file **file);

#endif
