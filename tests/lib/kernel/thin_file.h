/* A file on the thin disk, whose writes the kernel can be made to lose. */
#ifndef TESTS_LIB_KERNEL_THIN_FILE_H
#define TESTS_LIB_KERNEL_THIN_FILE_H

#include "tests/lib/kernel/mounts.h"

#define DATA "fs/db/a"
#define PAGES 4

/* Mounts the disk, and makes DATA with PAGES pages of zeros. Returns false after a skip. */
bool make_thin(void);
/* Opens it too. Returns NULL after a skip. */
bp_file *open_thin(unsigned flags);
/* Neither the pool nor the kernel has the file's changes afterwards, and the pool has not heard. */
void lose_pages(void);
/*
 * For child_run(): opens DATA with the unsigned that `flags` points to, and has all its pages but
 * the last written as CHANGED. A durable file's puts are synced.
 */
void put_and_evict(void *flags);
/* The kernel loses those pages, and the only fd that was old enough to hear of it has died. */
bool lose_puts_of_the_dead(unsigned flags);

/* These return what the call did: a get of page 1, and bp_backup() into "copy". */
int64_t by_get(bp_file *file);
int64_t by_copy(bp_file *file);
int64_t copy_from(const char *path, int flags);

#endif
