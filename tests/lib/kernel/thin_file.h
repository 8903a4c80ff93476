/* A file on the thin disk, whose writes the kernel can be made to lose. */
#ifndef TESTS_LIB_KERNEL_THIN_FILE_H
#define TESTS_LIB_KERNEL_THIN_FILE_H

#include "tests/lib/kernel/mounts.h"

#define DATA "fs/db/a"
#define PAGES 4

/* Mounts the disk, and opens DATA with PAGES pages of zeros. Returns NULL after a skip. */
bp_file *open_thin(unsigned flags);
/* Neither the pool nor the kernel has the file's changes afterwards, and the pool has not heard. */
void lose_pages(void);

/* These return what the call did: a get of page 1, and bp_backup() into "copy". */
int64_t by_get(bp_file *file);
int64_t by_copy(bp_file *file);
int64_t copy_from(const char *path, int flags);

#endif
