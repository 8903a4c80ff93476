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

/* Whether the fd is older than every write that is not known to be good. */
bool fsync_is_witness(const struct file_entry *entry, const struct cached_fd *cached_fd);
/* Returns whether it got fsync_lock, without a wait. It repairs an owner that has died. */
bool fsync_try_lock(struct thread *thread, struct file_entry *entry);
/*
 * Waits for the kernel to write the file's pages, and records a failure. That counts as no sync.
 * It fails only if it cannot find out. The caller holds fsync_lock.
 */
int fsync_write_out(struct session *session, uint32_t file);
/* Fails with `err`, the file's sync_error, and tells the cure. */
int fsync_fail(const struct segment *seg, uint32_t file, int err);

#endif
