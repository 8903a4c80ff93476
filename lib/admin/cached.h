/* What the pool holds, seen without a lock: each page was there at some moment of the look. */
#ifndef LIB_ADMIN_CACHED_H
#define LIB_ADMIN_CACHED_H

#include "lib/admin/pagelist.h"
#include "lib/base/session.h"

/*
 * The valid pages, most valuable first, to be freed. Their `file` is an entry of the pool's table.
 * Returns how many there are, or -ENOMEM without a message.
 */
int64_t cached_pages(const struct segment *seg, struct list_page **result);
bool cached_has(const struct segment *seg, uint64_t tag);
/* Frees the page's buffer, after writing it if need be. 0 if it is held, unwritable or absent. */
int cached_drop(struct session *session, uint64_t tag);

#endif
