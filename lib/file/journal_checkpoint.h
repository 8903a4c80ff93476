/* Keeping journals at their set size, and removing those whose users have died. */
#ifndef LIB_FILE_JOURNAL_CHECKPOINT_H
#define LIB_FILE_JOURNAL_CHECKPOINT_H

#include "lib/base/session.h"

/* Stores all that the journal's older records changed, and frees their room. */
int journal_checkpoint(struct session *session, uint32_t journal);
/* Stores and lets go the members that nobody has open, and removes the journal if that is all. */
int journal_release_closed(struct session *session, uint32_t journal);
/*
 * Stores and lets go one member, unless it is open, or another process has a handle of it, even an
 * inherited one.
 */
int journal_release_file(struct session *session, uint32_t file);
/* Whether the file is a member that journal_release_file() would let go. */
bool journal_member_is_unused(struct segment *seg, uint32_t file);

/* The work of journal_tend_if_due(). */
void journal_tend(struct session *session);

/* Ends a call that has added records: drains the ring, or makes or awaits a checkpoint, if due. */
static inline void journal_tend_if_due(struct session *session)
{
	if (unlikely(session->journal_due))
		journal_tend(session);
}

#endif
