/*
 * Reaching the file of a live journal.
 *
 * Every fd through which a pool uses its journal has a shared lock on it. Recovery takes that lock
 * exclusively, and so knows that nobody is still writing.
 */
#ifndef LIB_JOURNAL_JOURNAL_FD_H
#define LIB_JOURNAL_JOURNAL_FD_H

#include "lib/base/session.h"
#include "lib/os/fd_cache.h"

/* Returns the fd's number, to be given back with fd_cache_put(), or an error with a message. */
int journal_fd_get(struct session *session, uint32_t journal, struct cached_fd **result);
/*
 * Returns -ESTALE, with a message, if the journal has lost its name, as after another's recovery.
 */
int journal_check_linked(struct session *session, uint32_t journal);
/*
 * Locks the journal's file, waiting while a recovery has it. With `exclusive`, it returns -EAGAIN
 * if a pool has a shared lock. `session` may be NULL.
 */
int journal_lock_fd(struct session *session, int fd, bool exclusive);
/* Returns the error of a failed sync that nobody has cleared, with a message, or 0. */
int journal_check_error(const struct segment *seg, uint32_t journal);

#endif
