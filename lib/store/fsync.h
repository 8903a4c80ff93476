/* Putting on stable storage what has been written to a file. */
#ifndef LIB_STORE_FSYNC_H
#define LIB_STORE_FSYNC_H

#include "lib/base/session.h"

/* Returns -ESTALE if an outsider has removed the file or cut it short. */
int file_check_intact(const struct file_entry *entry, int fd);
/*
 * Makes durable every write, change of length and change of name that the entry recorded before the
 * call. It writes no dirty pages. Takes fsync_lock. `by_worker` affects only the counters.
 */
int fsync_file(struct session *session, uint32_t file, bool by_worker);

#endif
