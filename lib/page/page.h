#ifndef LIB_PAGE_PAGE_H
#define LIB_PAGE_PAGE_H

#include "lib/page/hit_stats.h"

/* A write-through file is changed by bp_pwrite() only. */
static inline bool page_may_change(const bp_file *file)
{
	return (file->flags & (BP_RDWR | BP_WRITE_THROUGH)) == BP_RDWR;
}

/* Whether the handle allows a get in that mode, which is without BP_NOWAIT. */
int page_check_mode(const bp_file *file, unsigned mode);

/* bp_get(), bp_edit(), and bp_put() or bp_undo(), in every case: hit.c has their shortcuts. */
int page_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page);
int page_edit(bp_page *page, size_t offset, size_t length);
int page_put(bp_page *page, bool keep);

/* Ties the caller's bp_page to the hold. */
static inline uint64_t page_sign(bp_page *page, struct session *session, size_t hold)
{
	page->reserved[PAGE_HOLD] = hold;
	return page->reserved[PAGE_TICKET] = session->held[hold].ticket = ticket_next(session);
}

#endif
