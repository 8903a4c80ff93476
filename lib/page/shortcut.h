#ifndef LIB_PAGE_SHORTCUT_H
#define LIB_PAGE_SHORTCUT_H

#include "lib/base/handle.h"

/* bp_get() to read a page that was read ahead, and so counts as a miss. */
int shortcut_get_ahead(bp_file *file, uint64_t number, bp_page *page);
/* bp_pread() of bytes that lie within the file and in one cached page. False otherwise. */
bool shortcut_pread(bp_file *file, void *to, size_t length, uint64_t offset);

#endif
