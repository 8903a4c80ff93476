/* Dropping the pages of a range of a file, without writing them. */
#ifndef LIB_STORE_DROP_H
#define LIB_STORE_DROP_H

#include "lib/base/session.h"

enum drop {
	DROP_NONE, /* Drops nothing, but waits until each page has had no holder for a moment. */
	DROP_CLEAN,
	DROP_PAST_END, /* Drops the pages beyond the file's size, dirty or not. */
	DROP_ALL,
};

/*
 * Drops pages from `first` up to but excluding `end`, waiting for their holders. Returns how many
 * of those dropped were dirty, or an error. DROP_CLEAN and DROP_ALL also void all that the
 * compressed tier has of the file; for those two the caller holds the file's lock.
 */
int64_t drop_range(struct session *session, uint32_t file, uint64_t first, uint64_t end,
		   enum drop which);
/* Removes a claimed, empty buffer from its dirty list and hash chain, which leaves it untagged. */
int drop_tag(struct thread *thread, uint32_t id);

#endif
