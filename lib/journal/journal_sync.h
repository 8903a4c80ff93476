/* Putting a journal's records on stable storage. */
#ifndef LIB_JOURNAL_JOURNAL_SYNC_H
#define LIB_JOURNAL_JOURNAL_SYNC_H

#include "lib/base/session.h"

#define JOURNAL_ALL UINT64_MAX

/* Returns once the records before `position`, as far as they are committed, are stored. */
int journal_sync(struct session *session, uint32_t journal, uint64_t position);

/* Each of these two syncs the journal first. The caller holds its checkpoint_lock. */

/* Has later frames go to the other stream, which must be free. */
int journal_begin_epoch(struct session *session, uint32_t journal);
/* Has recovery begin with the current epoch. All that the one before changed must be stored. */
int journal_forget_epoch(struct session *session, uint32_t journal);

#endif
