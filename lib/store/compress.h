/* Pages on their way into and out of the compressed tier. Callers test tier_is_on() first. */
#ifndef LIB_STORE_COMPRESS_H
#define LIB_STORE_COMPRESS_H

#include "lib/base/session.h"

/* Offers the tier a clean page that the caller holds. True if that took a compression. */
bool compress_store(struct session *session, uint32_t id);
/* The same for those of the buffers that are clean and can be had at once, up to a limit. */
void compress_ahead(struct session *session, const uint32_t *ids, uint32_t found, uint64_t limit);
/* Fills the leading empty buffers, whose writer is the caller, and returns how many it could. */
uint32_t compress_load(struct session *session, const uint32_t *ids, uint32_t pages);

/* Rounds a tier's size down to whole pages, or says what is wrong with it. */
int compress_check_size(const struct geometry *geometry, uint64_t *bytes);
/* What went in, as a percentage of the room that it took; 0 if nothing has. */
uint64_t compress_ratio_percent(const struct segment *seg);

#endif
