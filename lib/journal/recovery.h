/* Recovering the files of a journal that no pool is writing any more. */
#ifndef LIB_JOURNAL_RECOVERY_H
#define LIB_JOURNAL_RECOVERY_H

#include "lib/base/session.h"

struct recovery {
	struct session *session; /* For rights and time limits; may be NULL. */
	const char *path;	 /* The journal's. */
	/* If it cannot be recovered from here, that is an error only for this member; NULL: for
	 * all. */
	const char *wanted;
	bool force; /* Replay up to any damage, pass over files that are not its own, and keep it.
		     */
	uint32_t recovered; /* Set to the number of files that were. */
};

/*
 * Recovers the journal's members, if there is a journal, and removes it. Returns -EBUSY if a pool
 * is writing it.
 */
int journal_recover(struct recovery *recovery);

#endif
