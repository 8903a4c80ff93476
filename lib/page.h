#ifndef LIB_PAGE_H
#define LIB_PAGE_H

#include "pool.h"

/* Whether the handle allows a get in that mode, which is without BP_NOWAIT. */
int page_check_mode(const bp_file *file, unsigned mode);
/* bp_get() without its shortcut, and so with the session's ring and read-ahead. */
int page_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page);
/* The same while the session's read-ahead is not 0. */
int page_get_ahead(bp_file *file, uint64_t number, unsigned mode, bp_page *page);

#endif
