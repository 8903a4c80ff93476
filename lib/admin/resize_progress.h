/* Reporting a resize's progress to its caller. */
#ifndef LIB_ADMIN_RESIZE_PROGRESS_H
#define LIB_ADMIN_RESIZE_PROGRESS_H

#include "lib/base/session.h"

struct resize {
	struct session *session;
	uint32_t buffers; /* The new size. */
	int (*progress)(const struct bp_resize_progress *progress, void *arg);
	void *arg;
};

/*
 * Calls the progress callback, if any, and returns -ECANCELED if it says to stop. `held_tag` is the
 * page that the resize waits for, or 0.
 */
int resize_report(const struct resize *resize, uint64_t done, uint64_t total, uint64_t held_tag);

#endif
