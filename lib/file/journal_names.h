/* Giving a change of name its place among a journal's records. */
#ifndef LIB_FILE_JOURNAL_NAMES_H
#define LIB_FILE_JOURNAL_NAMES_H

#include "lib/base/session.h"

/*
 * Precedes the system call that creates `to`, unlinks `from`, or renames one to the other in the
 * same folder. What is not meant is NULL. Returns the folder's journal, 0 if it has none, or an
 * error. The caller holds the paths' locks, and the name_locks of the files that have them.
 */
int journal_begin_naming(struct session *session, const char *from, const char *to, bool of_member);
/* Follows that call, whether or not it succeeded. */
int journal_end_naming(struct session *session, uint32_t journal);

#endif
