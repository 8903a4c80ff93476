/* What the kernel's page cache has of a file. */
#ifndef LIB_OS_KERNEL_CACHE_H
#define LIB_OS_KERNEL_CACHE_H

#include "lib/os/fd_cache.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* No page is cached here. A 32-bit kernel ignores ranges from twice this on. */
#define FAR_OFFSET (INT64_C(1) << 43)

/* Whether it surely has all of the range, which is no longer than a run of pages. */
bool kernel_cache_has(struct cached_fd *cached_fd, int fd, uint64_t offset, size_t length);
/* Has the kernel write again whatever it has of the first `length` bytes. It needs Linux 5.14. */
void kernel_cache_dirty(int fd, uint64_t length);

/* Leaves a mark that lasts as long as the kernel keeps the inode in memory. Returns success. */
bool kernel_cache_mark(int fd);
bool kernel_cache_is_marked(int fd);

#endif
