/*
 * A handle joins its file's entry, and leaves it. Each marks the entry, so the kernel tells who is
 * first, and must check the cached pages against the file, and who is last, and must write them.
 */
#ifndef LIB_FILE_OPEN_CLOSE_H
#define LIB_FILE_OPEN_CLOSE_H

#include "lib/base/session.h"

#define AGREED_FLAGS (BP_CHECKSUM | BP_WRITE_THROUGH) /* All of a file's writers have the same. */
#define GUEST 0x80000000U /* Beside the open flags; see open_as_guest(). */

/*
 * Under the table's lock and the file's. `path_fd` leads to the file. The handle may have
 * descriptors even after a failure.
 */
int handle_open(struct session *session, bp_file *file, int path_fd);
/* Takes the file's lock. The handle keeps its descriptors. */
int handle_close(struct session *session, bp_file *file);

#endif
