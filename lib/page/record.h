/* Committing changes to durable pages, together with their record in the journal. */
#ifndef LIB_PAGE_RECORD_H
#define LIB_PAGE_RECORD_H

#include "lib/base/session.h"

/*
 * Commits the undo areas of the holds, some of which are durable. After a failure nothing is
 * committed, and the caller rolls the changes back.
 */
int record_commit(struct session *session, const uint32_t *holds, uint32_t count, uint32_t areas);

#endif
