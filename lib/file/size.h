/*
 * A file's size, which everybody in the pool sees at once.
 *
 * The entry's size word is the truth. A put raises it as part of its commit, with the new pages
 * held. Any other change is made under the file's lock, and shows in the word's state while it
 * lasts.
 */
#ifndef LIB_FILE_SIZE_H
#define LIB_FILE_SIZE_H

#include "lib/base/session.h"

/* Waits for, or ends, the work that the size word's state shows. Takes the file's lock to do so. */
int size_settle(struct session *session, uint32_t file);
/*
 * As size_settle(), for a caller that may hold pages. It may return early, so the caller looks
 * again.
 */
int size_await(struct session *session, uint32_t file);

/* Ends the work that an earlier holder of the file's lock has left. The caller holds that lock. */
int size_settle_locked(struct session *session, uint32_t file);
/* Returns the size, after ending a dead thread's work on it if that takes no long wait. */
uint64_t size_current(struct session *session, bp_file *file);
/*
 * Raises the size to the file's own length, which is `bytes`. The caller holds the file's lock, and
 * no cut is under way.
 */
void size_adopt(struct file_entry *entry, uint64_t bytes);

#endif
