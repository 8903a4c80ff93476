/* Dropping the pages of a range of a file, without writing them. */
#ifndef LIB_STORE_DROP_H
#define LIB_STORE_DROP_H

#include "lib/base/session.h"

enum drop {
	DROP_NONE, /* Only wait until each has been free of holders for a moment. */
	DROP_CLEAN,
	DROP_PAST_END, /* Those that lie beyond the file's size, dirty or not. */
	DROP_ALL,
};

/*
 * Pages from `first` up to `end`. Returns how many of those dropped were dirty. DROP_CLEAN and
 * DROP_ALL also void all that the compressed tier has of the file.
 */
int64_t drop_range(struct session *session, uint32_t file, uint64_t first, uint64_t end,
		   enum drop which);
/* Takes the tag from an empty buffer that the caller has claimed. */
int drop_tag(struct thread *thread, uint32_t id);

#endif
