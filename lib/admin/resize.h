/*
 * Resizing. buffer_count is the size: no buffer above it is given to a page. Those up to
 * buffer_reach may still have one, which stays usable, so a resize can stop or die at any point.
 * A shrink lowers the count, empties the buffers above it, and only then gives back their memory.
 */
#ifndef LIB_RESIZE_H
#define LIB_RESIZE_H

#include "lib/base/session.h"

struct resize {
	struct session *session;
	uint32_t buffers; /* The new size. */
	int (*progress)(const struct bp_resize_progress *progress, void *arg);
	void *arg;
};

/* bp_resize(), within a call that has begun. */
int resize_pool(struct session *session, int64_t bytes, unsigned flags,
		int (*progress)(const struct bp_resize_progress *progress, void *arg), void *arg);
/* Tells the caller, and returns -ECANCELED if that says to stop. `held_tag` is 0 or in the way. */
int resize_report(const struct resize *resize, uint64_t done, uint64_t total, uint64_t held_tag);
/* Empties every buffer above the new size, keeping the most valuable pages wherever they lie. */
int resize_vacate(const struct resize *resize);

#endif
