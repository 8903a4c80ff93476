/* Reading or writing runs of held pages, all at once where that is possible. */
#ifndef LIB_STORE_TRANSFER_H
#define LIB_STORE_TRANSFER_H

#include "lib/base/session.h"

#include <sys/uio.h>

/* Pages of one file that the thread holds, in rising order. */
struct page_batch {
	uint32_t count;
	uint32_t holds[BATCH_PAGES];
	uint32_t ids[BATCH_PAGES];
};

/* Consecutive pages of one file. */
struct run {
	uint32_t first; /* Its index among the batch's pages. */
	uint32_t pages;
	uint32_t count; /* Those of the pages that lie within the file. */
	uint64_t page;
	uint64_t offset;
	uint64_t bytes;
	uint64_t done;
	struct iovec *parts;
	uint32_t part_count;
	int err;
};

struct transfer {
	struct session *session;
	uint32_t file;
	bool writing;
	const uint32_t *ids;
	const uint32_t *holds;
	uint32_t run_count;
	struct run runs[BATCH_PAGES];
	struct iovec parts[BATCH_PAGES];
};

void transfer_begin(struct transfer *transfer, struct session *session,
		    const struct page_batch *batch, bool writing);
/* Returns how many of the pages from `first` on follow each other in the file, and fit a run. */
uint32_t transfer_run_length(const struct segment *seg, const struct page_batch *batch,
			     uint32_t first);
/* Adds a run, which moves the part of its pages that lies below `size`. */
struct run *transfer_add_run(struct transfer *transfer, uint32_t first, uint32_t pages,
			     uint64_t size);
/*
 * Moves the runs, and sets each one's `err`, which is -ESTALE if a read finds the file too short.
 * Nothing is in flight afterwards.
 */
void transfer_run(struct transfer *transfer, int fd, bool direct);

/* Returns the thread's ring, or NULL if its direct I/O has to go one call at a time. */
struct uring *transfer_ring(struct session *session);

#endif
