/* Making up for what a file system may have lost at an unmount. */
#ifndef LIB_FILE_REMOUNT_H
#define LIB_FILE_REMOUNT_H

#include "lib/base/session.h"
#include "lib/os/fd_cache.h"

/* Follows an open for writing. The caller holds the file's lock. */
void remount_mark(struct file_entry *entry, const struct cached_fd *cached_fd);
/*
 * Comes before a closed file is opened or synced, or its journal forgets anything of it. The caller
 * holds the file's lock.
 */
int remount_check_locked(struct session *session, uint32_t file);
/* The same, but for bp_keep(): a member that has changed is taken for what a crash has left. */
int remount_keep(struct session *session, uint32_t file);
/* Takes that lock if there is anything to do. */
int remount_check(struct session *session, uint32_t file);

#endif
