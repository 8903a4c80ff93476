/*
 * Resizing a live pool.
 *
 * buffer_count is the size: no buffer above it is given to a page. Buffers up to buffer_reach may
 * still have a page, which stays usable, so a resize can stop or die at any point. A shrink lowers
 * the count, empties the buffers above it, and only then gives back their memory.
 */
#ifndef LIB_ADMIN_RESIZE_H
#define LIB_ADMIN_RESIZE_H

#include "lib/base/session.h"

/* Does the work of bp_resize() for a caller that has entered its session already. */
int resize_pool(struct session *session, int64_t bytes, unsigned flags,
		int (*progress)(const struct bp_resize_progress *progress, void *arg), void *arg);

#endif
