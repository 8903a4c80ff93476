/* Taking buffers from pages: one that the policy can spare, or those of a range of a file. */
#ifndef LIB_EVICT_H
#define LIB_EVICT_H

#include "lib/base/session.h"

/* Makes the caller the writer of an untagged buffer, and returns it. */
int evict_for_buffer(struct session *session, uint32_t hold, bool *was_free);
/* The same for one page's buffer. 1 if it could be had without waiting. */
int evict_page(struct session *session, uint32_t hold, uint32_t id, uint64_t tag);
/* Likewise, and lets go of the buffer. */
int evict_and_free(struct session *session, uint32_t id, uint64_t tag);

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
int64_t evict_range(struct session *session, uint32_t file, uint64_t first, uint64_t end,
		    enum drop which);

#endif
