/*
 * Counting a handle among the users of its file's entry.
 *
 * Each handle keeps a liveness lock on the entry, so the kernel tells who opens first and who
 * closes last. The first checks the cached pages against the file, and the last writes them back.
 */
#ifndef LIB_FILE_OPEN_CLOSE_H
#define LIB_FILE_OPEN_CLOSE_H

#include "lib/base/session.h"

/* All of a file's writers must agree on these flags. */
#define AGREED_FLAGS (BP_CHECKSUM | BP_WRITE_THROUGH)
#define GUEST 0x80000000U /* A private open flag; see open_as_guest(). */

/*
 * Gives the handle its fds and its liveness lock. The caller holds the table's lock and the file's.
 * `path_fd` leads to the file. The handle may have fds even after a failure.
 */
int handle_open(struct session *session, bp_file *file, int path_fd);
/*
 * Drops the handle's liveness lock and, if it was the last handle, writes the file back. Takes the
 * file's lock. The handle keeps its fds.
 */
int handle_close(struct session *session, bp_file *file);

#endif
