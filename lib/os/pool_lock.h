/* The pool lock: a kernel lock on a data file that keeps other pools out. */
#ifndef LIB_OS_POOL_LOCK_H
#define LIB_OS_POOL_LOCK_H

#include "lib/base/handle.h"

/* Returns the offset of the byte that this pool locks in each data file. */
uint64_t pool_lock_byte(const bp_pool *pool);
/*
 * Returns 1 if another pool has the file open, 0 if none has, or a negative errno. If `pool` is
 * NULL, every pool counts.
 */
int pool_lock_test(const bp_pool *pool, int fd);
/* Returns 1 if any process has a lock on the file other than a pool lock. */
int program_lock_test(int fd);

#endif
