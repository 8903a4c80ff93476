/* The kernel lock by which a pool keeps other pools away from a data file. */
#ifndef LIB_OS_POOL_LOCK_H
#define LIB_OS_POOL_LOCK_H

#include "lib/base/handle.h"

/* The byte of each data file that this pool locks. */
uint64_t pool_lock_byte(const bp_pool *pool);
/* 1 if any pool but this one, or with NULL any at all, has the file open. */
int pool_lock_test(const bp_pool *pool, int fd);
/* 1 if any process has a lock on the file, other than a claim. */
int program_lock_test(int fd);

#endif
