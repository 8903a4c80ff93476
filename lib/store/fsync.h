/* Putting on stable storage what has been written to a file. */
#ifndef LIB_STORE_FSYNC_H
#define LIB_STORE_FSYNC_H

#include "lib/base/session.h"
#include "lib/os/fd_cache.h"

/*
 * Makes durable every write, change of length and change of name that the entry recorded before the
 * call. It writes no dirty pages. Takes fsync_lock. `by_worker` affects only the counters.
 */
int fsync_file(struct session *session, uint32_t file, bool by_worker);
/* Works as fsync_file(), but need cover the entry's count of changes only up to `changes`. */
int fsync_changes(struct session *session, uint32_t file, uint64_t changes, bool by_worker);
/*
 * Asks a handle's fd for an error that others' syncs cannot have seen, without a flush, and returns
 * one that is news. With `closing`, it also asks for unsynced writes, and waits only briefly.
 */
int fsync_ask(struct session *session, bp_file *file, bool closing);
/*
 * Waits for the kernel to write the file out, if it is to lose a witness or its last fd. The
 * attachment is closing its last handle of the file, which may be the `last` of all. Returns an
 * error that is news.
 */
int fsync_before_close(struct session *session, uint32_t file, bool last);
/* Forgives the file's write-back errors so far. Returns the one that it had recorded, or 0. */
int fsync_clear_error(struct session *session, uint32_t file);
/* Rids the fd of a cleared error, so that it is a witness of the writes that follow. */
void fsync_prepare(struct session *session, struct cached_fd *cached_fd);
/* Whether lost_write_ask() of this fd would learn of every failed write-back that is not known. */
bool fsync_fd_hears_all(struct session *session, const struct cached_fd *cached_fd);
/*
 * Finds out by a sync whether any write so far has failed, and records that. Returns the positive
 * errno of one that may have been another file's, which a witness can still tell.
 */
int fsync_check_writes(struct session *session, struct cached_fd *cached_fd, int fd);
/* Counts those changes as synced, if the syncfs that has stored them has met no error. */
void fsync_count_syncfs(struct session *session, uint32_t file, uint64_t changes,
			uint64_t name_changes);

#endif
