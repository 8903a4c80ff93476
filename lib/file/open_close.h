/*
 * Counting a handle among the users of its file's entry.
 *
 * The segment records which processes have the file open, and so who opens first and who closes
 * last. The first checks the cached pages against the file, and the last writes them back.
 */
#ifndef LIB_FILE_OPEN_CLOSE_H
#define LIB_FILE_OPEN_CLOSE_H

#include "lib/base/session.h"

/* All of a file's writers must agree on these flags. */
#define AGREED_FLAGS (BP_CHECKSUM | BP_WRITE_THROUGH | BP_DURABLE)
#define GUEST 0x80000000U /* A private open flag; see open_as_guest(). */

/*
 * Gives the handle its fds, and counts it as open. `path_fd` leads to the file. The handle may have
 * fds even after a failure.
 */
int handle_open(struct session *session, bp_file *file, int path_fd);
/* Counts a handle that a fork has passed on as open in this process. */
int handle_adopt(struct session *session, bp_file *file);
/*
 * Counts an open handle out, even if it fails, and writes the file back if it was the last. The
 * handle keeps its fds. Sets *result if it gets that far. If a `resumable` close is interrupted, it
 * returns 1 instead, and the handle still counts.
 */
int handle_close(bp_file *file, bool resumable, struct session **result);
/* Does a close's work for an exiting process's handles of a file, but waits for no holder. */
void handle_close_at_exit(struct session *session, uint32_t id);

/* Starts a library call on a handle. */
static inline int handle_enter(bp_file *file, struct session **session)
{
	int err = session_enter(file->pool, session);

	return err < 0 || likely(handle_is_open(file)) ? err : handle_adopt(*session, file);
}

#endif
