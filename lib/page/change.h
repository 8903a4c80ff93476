/* A change to a page, from saving its old bytes to the commit. The thread is its writer. */
#ifndef LIB_CHANGE_H
#define LIB_CHANGE_H

#include "lib/base/session.h"

/* An undo area, or an error. */
int change_reserve(struct session *session);
/* Lists the page as dirty and arms its undo area. Nothing that can fail is left for later. */
int change_begin(struct session *session, uint32_t hold);
/* Commits those of the holds that have begun a change, all at once. They stay locked. */
void change_commit(struct session *session, const uint32_t *holds, uint32_t count);
void change_rollback(struct session *session, uint32_t hold);

#endif
