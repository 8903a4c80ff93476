/* The steps before and after each change that the pool makes to a file itself. */
#ifndef LIB_STORE_TARGET_H
#define LIB_STORE_TARGET_H

#include "lib/base/session.h"
#include "lib/os/fd_cache.h"
#include "lib/os/inode.h"

struct target {
	uint32_t file;
	bool data; /* The change writes bytes. */
	struct cached_fd *cached_fd;
	int fd;
	uint64_t length; /* The file's, before the change. */
};

/*
 * Gets an fd, checks that the file is still the one that the pool's pages belong to, and notes the
 * change in the thread's slot. The caller has set `file` and `data`, and is about to touch the file
 * up to `end`. Errors come without a message.
 */
int target_begin(struct session *session, struct target *target, bool direct, uint64_t end);
/*
 * Returns a new fd, for deferred_close_fd(), whose syncs tell of later writes alone; or an error.
 */
int target_open_witness(struct session *session, const struct target *target);
/*
 * Records the file's times, and also its length if the caller holds the length lock. It follows a
 * successful target_begin(), whether or not the change succeeded.
 */
void target_end(struct session *session, const struct target *target);

/* Returns whether the file has lost its last name other than through the pool. */
bool file_has_vanished(const struct file_entry *entry, const struct inode_state *state);
/* Returns -ESTALE if an outsider has removed the file or cut it short. */
int file_check_intact(const struct file_entry *entry, int fd);

#endif
