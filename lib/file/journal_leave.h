/* Ending a file's membership of its journal. The caller holds the file's lock. */
#ifndef LIB_FILE_JOURNAL_LEAVE_H
#define LIB_FILE_JOURNAL_LEAVE_H

#include "lib/base/session.h"

/*
 * Stores the file, takes it out of its journal if it is in one, and removes that if it is then
 * empty. If the file is changed meanwhile, as by an exiting process's threads, it stays a member.
 */
int journal_leave(struct session *session, uint32_t file);
/* As journal_leave(), for a file whose changes are given up. */
int journal_forget(struct session *session, uint32_t file);

#endif
