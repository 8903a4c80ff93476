/* Making what was put durable. */
#ifndef LIB_FILE_SYNC_H
#define LIB_FILE_SYNC_H

#include "lib/base/session.h"

/*
 * Finishes a rename or a cut that a dead thread left. Returns 1 if the file's pages are to be
 * written, 0 if it is deleted, or an error.
 */
int sync_prepare(struct session *session, uint32_t file);
/*
 * Calls fsync_file() for every file, and frees deleted files' buffers and needless fds. One file's
 * error does not stop the others; the last is returned.
 */
int sync_all_stored(struct session *session);

#endif
