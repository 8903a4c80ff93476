/* Hearing of a failed write-back without a sync, and keeping readers from what it has left. */
#ifndef LIB_STORE_LOST_WRITE_H
#define LIB_STORE_LOST_WRITE_H

#include "lib/base/session.h"
#include "lib/os/fd_cache.h"

#define LOST_WRITE_CURE "mend the disk, then run `bufctl clear-error`"

/*
 * Records any failed write-back that the fd has heard of, without a flush. It fails only if the
 * wait for ask_lock does, and then with a message.
 */
int lost_write_ask(struct session *session, struct cached_fd *cached_fd, int fd);
/* Whether a read that has just ended has to ask. Misses in quick succession share an answer. */
bool lost_write_ask_is_due(const struct file_entry *entry, const struct cached_fd *cached_fd);
/* Waits until whoever has taken an error from an fd by now has recorded it. Fails likewise. */
int lost_write_await_askers(struct session *session, uint32_t file);
/* Ends every fd's standing as a witness, since a dead thread may have taken an error from one. */
void lost_write_distrust_fds(struct file_entry *entry);

/* Returns -EIO, with a message, if the file itself may have older bytes than were written to it. */
int lost_write_check(const struct segment *seg, uint32_t file);
/* Returns -EIO, with a message, for a read after a syncfs that has met that positive errno. */
int lost_write_fail_suspected(const struct segment *seg, uint32_t file, int err);
/* As lost_write_check(), after a read. `errors_cleared` is the entry's from before that read. */
int lost_write_check_read(const struct segment *seg, uint32_t file, uint32_t errors_cleared);
/*
 * Has the kernel write the file's pages now, without its metadata or a flush of the drive. Returns
 * the positive errno of a failure, which the caller records under its fsync_lock.
 */
int lost_write_provoke(int fd);

#endif
