/* Finding a page's buffer, or giving it one, and locking it. */
#ifndef LIB_PAGE_FETCH_H
#define LIB_PAGE_FETCH_H

#include "lib/base/session.h"

enum fetch {
	FETCH_READ,
	FETCH_PIN,
	FETCH_WRITE,
	FETCH_BLANK, /* As the writer, without reading: the buffer may stay empty. */
};

/* Each returns the buffer, held by `hold`, or an error. */
int fetch_page(struct session *session, bp_file *file, uint64_t number, enum fetch how,
	       uint32_t hold);
/* Also beyond the end of the file, for a caller that is about to grow it. */
int fetch_anywhere(struct session *session, bp_file *file, uint64_t number, enum fetch how,
		   uint32_t hold);
/* Locks the buffer that the hold pins. After a failure it is still pinned. */
int fetch_pinned(struct session *session, bp_file *file, enum fetch how, uint32_t hold);
/* An empty buffer for the first page past the end that nobody else is adding. Growth has begun. */
int fetch_next(struct session *session, bp_file *file, uint32_t hold);

/* How many pages the library may hold at once for one call. */
uint32_t fetch_batch_limit(const struct thread *thread);
/*
 * Reads, by one call, the leading pages of a range that are in no buffer, as far as buffers are to
 * spare. Returns how many; they are not held.
 */
int fetch_ahead(struct session *session, bp_file *file, uint64_t first, uint64_t wanted);

#endif
