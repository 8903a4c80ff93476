/*
 * Unlinking and renaming. Each entry concerned is put in doubt before the system call, and
 * reconciled after it by looking where the file now is. After a death, its next user does that.
 */
#ifndef LIB_FILE_RECONCILE_H
#define LIB_FILE_RECONCILE_H

#include "lib/base/session.h"

/* Under the table's lock. */
int names_reconcile(struct session *session, uint32_t file);
/* Takes that lock if there is anything to reconcile. */
int names_settle(struct session *session, uint32_t file);
/* Syncs the folder of `path` at once. A failed fsync counts as the file's, if that is not 0. */
int names_sync_folder(struct session *session, uint32_t file, const char *path);
/* Frees the buffers of a deleted file that nobody has open. Eviction would, too, in time. */
void names_purge(struct session *session, uint32_t file);

#endif
