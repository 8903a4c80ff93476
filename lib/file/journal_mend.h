/* Giving a durable file back what a failed write-back has lost. */
#ifndef LIB_FILE_JOURNAL_MEND_H
#define LIB_FILE_JOURNAL_MEND_H

#include "lib/base/session.h"

/*
 * Replays the journal into a member, syncs it, and then does as fsync_clear_error(). The caller
 * holds the journal's checkpoint_lock and both locks of the file.
 */
int journal_mend(struct session *session, uint32_t file);
/* Only replays and syncs. The caller holds the lock of the closed file, and has set `replaying`. */
int journal_mend_closed(struct session *session, uint32_t file);

#endif
