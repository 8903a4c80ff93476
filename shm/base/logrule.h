/* Which sync of its log a page waits for before it may be written. */
#ifndef SHM_BASE_LOGRULE_H
#define SHM_BASE_LOGRULE_H

#include "shm/base/segment.h"

/* Returns the log that has to be synced before the page may be written, or 0. */
static inline uint32_t log_owed(const struct buffer_links *links, const struct file_entry *files)
{
	uint32_t log = atomic_load(&links->log_file);

	return log && atomic_load(&links->log_sync_number) > atomic_load(&files[log].syncs_done)
		       ? log
		       : 0;
}

/*
 * Makes a page whose sync number is unknown wait for the next sync of its log to begin. The page's
 * commit is over, so that sync will cover it.
 */
static inline void log_set_sync_number(struct segment *seg, uint32_t id)
{
	struct buffer_links *links = &seg->links[id];
	uint32_t log = PEEK(links->log_file);
	uint64_t unknown = SYNC_NUMBER_UNKNOWN;

	/* Two readers may race here, and the sync number must not move once one relies on it. */
	if (log && PEEK(links->log_sync_number) == unknown)
		atomic_compare_exchange_strong(&links->log_sync_number, &unknown,
					       atomic_load(&seg->files[log].syncs_begun) + 1);
}

#endif
