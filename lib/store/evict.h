/* Taking buffers from pages: one that the policy can spare, or those of a range of a file. */
#ifndef LIB_STORE_EVICT_H
#define LIB_STORE_EVICT_H

#include "lib/base/session.h"

/* Makes the caller the writer of an untagged buffer, and returns it. */
int evict_for_buffer(struct session *session, uint32_t hold, bool *was_free);
/* The same for one page's buffer. 1 if it could be had without waiting. */
int evict_page(struct session *session, uint32_t hold, uint32_t id, uint64_t tag);
/* Likewise, and lets go of the buffer. */
int evict_and_free(struct session *session, uint32_t id, uint64_t tag);

#endif
