/* Opening a file by its path. */
#ifndef LIB_FILE_OPEN_H
#define LIB_FILE_OPEN_H

#include "lib/base/handle.h"

/*
 * Opens a file as a guest, which reads it on behalf of its real users. `flags` is a guess at
 * theirs, from BP_DIRECT, BP_CHECKSUM and BP_WRITE_THROUGH. A wrong guess makes neither this open
 * nor anybody else's fail.
 */
int open_as_guest(bp_pool *pool, const char *path, unsigned flags, bp_file **file);
/* As bp_close(), but an interrupted one frees the handle too. */
int close_for_good(bp_file *file);

#endif
