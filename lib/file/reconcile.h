/*
 * Bringing an entry's name into line with where its file now is.
 *
 * An unlink or a rename puts a name intent in each entry concerned before the system call, and
 * reconciles the entry after it by looking for the file. After a death, the entry's next user does
 * that.
 */
#ifndef LIB_FILE_RECONCILE_H
#define LIB_FILE_RECONCILE_H

#include "lib/base/session.h"

/* Resolves the entry's name intent, if it has one. The caller holds its name_lock. */
int names_reconcile(struct session *session, uint32_t file);
/* Takes the entry's name_lock and calls names_reconcile(), if the entry has a name intent. */
int names_settle(struct session *session, uint32_t file);
/*
 * Syncs the folder of `path` at once. A failed fsync becomes the sync_error of `file`, and is
 * returned only if `file` is 0.
 */
int names_sync_folder(struct session *session, uint32_t file, const char *path);
/*
 * Frees the buffers of a deleted file that has no handle. It gives up if the file's lock is
 * taken, since eviction frees them too in time.
 */
void names_purge(struct session *session, uint32_t file);
/* As flush_file(), but a file that is deleted meanwhile may be out of reach, and needs no storing.
 */
int names_flush(struct session *session, uint32_t file, enum counter why);

#endif
