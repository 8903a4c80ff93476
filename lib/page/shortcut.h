/* The fast paths for a cached page, as scans and bp_pread() call them. */
#ifndef LIB_PAGE_SHORTCUT_H
#define LIB_PAGE_SHORTCUT_H

#include "lib/base/handle.h"

/* Works as bp_get() with BP_READ, but counts a miss, since the page was just read ahead. */
int shortcut_get_ahead(bp_file *file, uint64_t number, bp_page *page);
/* Copies bytes that lie within the file and in one cached page. False means that it did not. */
bool shortcut_pread(bp_file *file, void *to, size_t length, uint64_t offset);

#endif
