/* Writing dirty pages back. Readers go on meanwhile; a failed write leaves the page dirty. */
#ifndef LIB_STORE_FLUSH_H
#define LIB_STORE_FLUSH_H

#include "lib/base/session.h"
#include "shm/table/dirty.h"

void flush_sort(struct dirty_page *pages, uint32_t count);
/*
 * Writes those of one file's sorted pages that are still dirty, counts them under `why`, and
 * returns their number. Unless told to wait, it passes over pages that are being changed.
 */
int flush_pages(struct session *session, const struct dirty_page *pages, uint32_t count,
		enum counter why, bool wait);
/* Calls flush_pages() for each file's pages. One file's error does not stop the others. */
int flush_mixed(struct session *session, const struct dirty_page *pages, uint32_t count,
		enum counter why, bool wait);
/*
 * Writes a buffer that the caller has claimed, if it is dirty. Returns -EAGAIN if its log is busy.
 */
int flush_claimed(struct session *session, uint32_t id);
/* Writes all that was put before the call, the length included. Returns the number of pages. */
int flush_file(struct session *session, uint32_t file, enum counter why);
/* As flush_file(), but passes over the pages that are being changed. */
int flush_file_unheld(struct session *session, uint32_t file);
/*
 * Writes a file that has no name, or is losing it, if half of the pool is dirty. Other processes
 * may have no way to reach such a file, and so to free its buffers.
 */
void flush_if_crowding(struct session *session, uint32_t file);

/* Returns whether the file is deleted and has no handle, so that nobody can see its pages again. */
bool file_is_abandoned(struct segment *seg, uint32_t file);

/*
 * The log rule. A file's whole syncs are numbered in the order in which they begin. A page bound
 * to a log remembers the first to begin after its commit, and is not written until one at least
 * that late has succeeded.
 */

/* Binds the page to a log. The caller is the buffer's writer, and has not committed yet. */
int log_bind(struct session *session, uint32_t id, uint32_t log);
/*
 * Writes the log's dirty pages and fsyncs it, under a new sync number. Without `wait`, it returns
 * -EAGAIN if a dirty page of the log is being changed.
 */
int log_sync(struct session *session, uint32_t log, bool wait);

#endif
