/* Moving pages into or out of the compressed tier. Callers test tier_is_on() first. */
#ifndef LIB_STORE_COMPRESS_H
#define LIB_STORE_COMPRESS_H

#include "lib/base/session.h"

/* Offers the tier a clean page that the caller holds. Returns true if it ran the compressor. */
bool compress_store(struct session *session, uint32_t id);
/*
 * Offers the tier those of the `found` buffers that are clean and can be read without waiting.
 * Stops after `limit` compressions.
 */
void compress_ahead(struct session *session, const uint32_t *ids, uint32_t found, uint64_t limit);
/*
 * Fills empty buffers from the tier and makes them valid, stopping at the first page that the tier
 * lacks. The caller is their writer. Returns how many it filled.
 */
uint32_t compress_read_in(struct session *session, const uint32_t *ids, uint32_t pages);

/* Rounds a tier's size down to whole pages, or says what is wrong with it. */
int compress_check_size(const struct geometry *geometry, uint64_t *bytes);
/* Returns the bytes stored, as a percentage of their compressed size, or 0 if there were none. */
uint64_t compress_ratio_percent(const struct segment *seg);

#endif
