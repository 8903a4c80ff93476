/* Evicting pages to get their buffers. */
#ifndef LIB_STORE_EVICT_H
#define LIB_STORE_EVICT_H

#include "lib/base/session.h"

/*
 * Returns an untagged buffer, free or newly evicted, with the caller as its writer through `hold`.
 * Returns -ENOBUFS if there is none to be had.
 */
int evict_for_buffer(struct session *session, uint32_t hold, bool *was_free);
/*
 * Tries to evict one page from buffer `id`, without waiting for its holders. Returns 1 if the
 * caller is now the writer of the untagged buffer, 0 if not, or an error.
 */
int evict_page(struct session *session, uint32_t hold, uint32_t id, uint64_t tag);
/* Tries to evict one page and free its buffer. Returns 1 if it did, 0 if not, or an error. */
int evict_and_free(struct session *session, uint32_t id, uint64_t tag);

#endif
