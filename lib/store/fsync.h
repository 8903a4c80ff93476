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
 * Asks a handle's fd for an error that others' syncs cannot have seen, and returns the file's.
 * Unless it may `wait`, it leaves that to the next call while a sync is under way.
 */
int fsync_ask(struct session *session, bp_file *file, bool wait);

enum leaver {
	LEAVER_HANDLE, /* The attachment keeps its fd. */
	LEAVER_ATTACHMENT,
	LEAVER_LAST, /* Nobody else has the file open. */
};

/*
 * Asks a closing handle's fd, and returns an error that is news. If the file is to lose a witness
 * or its last fd, this first waits for the kernel to write it out. The caller holds no lock.
 */
int fsync_at_close(struct session *session, bp_file *file, enum leaver leaver);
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
