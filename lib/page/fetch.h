/* Getting a page's buffer, locked. */
#ifndef LIB_PAGE_FETCH_H
#define LIB_PAGE_FETCH_H

#include "lib/base/session.h"

enum fetch {
	FETCH_READ,
	FETCH_PIN,
	FETCH_WRITE,
	FETCH_BLANK, /* As the writer, with no read in: the buffer may stay empty. */
};

/* Returns the page's buffer, held by `hold`, or an error: -ENXIO past the end of the file. */
int fetch_page(struct session *session, bp_file *file, uint64_t number, enum fetch how,
	       uint32_t hold);
/* Works as fetch_page() but also past the end, for a caller whose commit may grow the file. */
int fetch_to_grow(struct session *session, bp_file *file, uint64_t number, enum fetch how,
		  uint32_t hold);
/* Locks and returns the buffer that the hold pins. After a failure it is still pinned. */
int fetch_pinned(struct session *session, bp_file *file, enum fetch how, uint32_t hold);
/*
 * Returns an empty buffer, write-locked, for the first page past the end that no other thread is
 * adding. The caller raises the size, and then clears its slot's `appending`.
 */
int fetch_append(struct session *session, bp_file *file, uint32_t hold);

/* How many pages the library may hold at once for one call. */
uint32_t fetch_batch_limit(const struct thread *thread);
/*
 * Reads in, all at once, the leading pages of a range that are in no buffer, as far as there are
 * buffers to spare. Returns how many, or an error. The pages are not held afterwards.
 */
int fetch_ahead(struct session *session, bp_file *file, uint64_t first, uint64_t wanted);
/*
 * Works as fetch_ahead() for all the missing pages of a list, which rises. Returns 0 or an error.
 */
int fetch_list(struct session *session, bp_file *file, const uint64_t *numbers, uint64_t count);

#endif
