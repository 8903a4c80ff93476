/* The pool's table of journals, one for each folder that has durable files. */
#ifndef LIB_FILE_JOURNAL_TABLE_H
#define LIB_FILE_JOURNAL_TABLE_H

#include "lib/base/session.h"

/* Returns the journal of `path`'s folder, 0, or an error. Without members_lock it is a hint. */
int journal_of_path(bp_pool *pool, const char *path);
/*
 * Takes the members_lock of that journal, and returns the journal, 0 if there is none, or an error.
 * With `claim`, a folder without one gets a place in the table, which is -EMFILE if that is full.
 */
int journal_lock_path(struct session *session, const char *path, bool claim);
/* Takes members_lock, and finishes a change of name that a dead holder has left. */
int members_lock(struct session *session, uint32_t journal);
void members_unlock(struct session *session, uint32_t journal);

/* Returns the journal's first member above `after`, or 0. */
uint32_t member_next(const struct segment *seg, uint32_t journal, uint32_t after);
bool journal_has_open_member(struct segment *seg, uint32_t journal);

/* The functions below need members_lock. */

/* Records the outcome of a change of name in the folder, and stores both. */
int members_settle_names(struct session *session, uint32_t journal);
/* Removes a journal that has no members, unless a checkpoint or a backup is at it. */
void journal_remove_if_empty(struct session *session, uint32_t journal);
/*
 * Frees the place of a journal whose file is gone, or was never made. Its members become plain
 * files.
 */
int journal_give_up(struct session *session, uint32_t journal);

#endif
