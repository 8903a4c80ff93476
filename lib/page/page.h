/* The general path for the pages that a caller holds. */
#ifndef LIB_PAGE_PAGE_H
#define LIB_PAGE_PAGE_H

#include "lib/page/hit_stats.h"

#define GET_FLAGS (BP_NOWAIT | BP_IF_CACHED) /* What bp_get() takes beside a mode. */

/* A write-through file is changed by bp_pwrite() only. */
static inline bool page_may_change(const bp_file *file)
{
	return (file->flags & (BP_RDWR | BP_WRITE_THROUGH)) == BP_RDWR;
}

/* Returns 0 if the handle allows a get in `mode`, or an error. Strip GET_FLAGS first. */
int page_check_mode(const bp_file *file, unsigned mode);

/*
 * These handle every case of bp_get(), bp_edit(), and bp_put() or, without `keep`, bp_undo().
 * shortcut.c calls them for whatever it does not handle itself.
 */
int page_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page);
int page_edit(bp_page *page, size_t offset, size_t length);
int page_put(bp_page *page, bool keep);
/* Gets a page with BP_OVERWRITE, even past the end. Its put grows the file to cover it. */
int page_get_to_load(bp_file *file, uint64_t number, bp_page *page);

/* Ties the caller's bp_page to the hold with a new ticket, and returns the ticket. */
static inline uint64_t page_set_ticket(bp_page *page, struct session *session, size_t hold)
{
	page->reserved[PAGE_HOLD] = hold;
	return page->reserved[PAGE_TICKET] = session->held[hold].ticket = ticket_next(session);
}

#endif
