/* Recovering the files of a journal that no pool is writing any more. */
#ifndef LIB_JOURNAL_RECOVERY_H
#define LIB_JOURNAL_RECOVERY_H

#include "lib/base/session.h"

struct recovery {
	struct session *session; /* For rights and time limits; may be NULL. */
	const char *path;	 /* The journal's. */
	/*
	 * The name of the file being opened, or NULL. If it is set, a journal that we cannot lock
	 * is an error only if it has that member.
	 */
	const char *wanted;
	/* Replay up to any damage, skip missing or replaced files, and set such a journal aside. */
	bool force;
	uint32_t recovered; /* Counts the files that were recovered. */
};

/*
 * Recovers the journal's members, if there is a journal, and removes it. Returns -EBUSY if a pool
 * is writing it.
 */
int journal_recover(struct recovery *recovery);

#endif
