/*
 * The log rule. A file's whole syncs are numbered in the order in which they begin. A page bound
 * to a log remembers the first to begin after its commit, and is not written until one at least
 * that late has succeeded.
 */
#ifndef LIB_LOGRULE_H
#define LIB_LOGRULE_H

#include "lib/base/session.h"

/* The caller is the buffer's writer, and has not committed yet. */
int log_bind(struct session *session, uint32_t id, uint32_t log);
/* Unless told to wait, -EAGAIN if a dirty page of the log is being changed. */
int log_sync(struct session *session, uint32_t log, bool wait);

#endif
