/*
 * Finding the cached pages, for tools.
 *
 * The lookups take no lock, so a page that they report was cached at some moment during the call.
 */
#ifndef LIB_ADMIN_CACHED_H
#define LIB_ADMIN_CACHED_H

#include "lib/admin/pagelist.h"
#include "lib/base/session.h"

/*
 * Lists the valid pages, most valuable first, in an array that the caller frees. Their `file` is an
 * entry of the pool's table. Returns how many there are, or -ENOMEM without a message.
 */
int64_t cached_pages(const struct segment *seg, struct list_page **result);
bool cached_has(const struct segment *seg, uint64_t tag);
/*
 * Evicts a page, writing it first if it is dirty. Returns 1, an error, or 0 if the page is held,
 * unwritable or absent.
 */
int cached_drop(struct session *session, uint64_t tag);

#endif
