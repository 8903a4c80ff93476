/*
 * Keeping a data file in one pool at a time.
 *
 * The library locks no byte of a data file, since that would block the program's own locks. A pool
 * looks into the other segments that it trusts. Those that it cannot see, such as another
 * container's, it knows by their pool locks.
 */
#ifndef LIB_OS_POOL_LOCK_H
#define LIB_OS_POOL_LOCK_H

#include "lib/base/handle.h"

/*
 * Takes a pool lock for the file: a shared lock on a byte of its folder, which names the file and
 * the pool. The kernel walks all of a folder's locks at each call. So once the pool has POOL_LOCKS
 * of them, an attachment's further files in a folder share one lock, which covers other files too.
 *
 * It fails only for lack of fds or memory. A folder that cannot be locked leaves the file without.
 */
int pool_lock_take(bp_file *file, const char *path);
/* Moves this attachment's lock, if it has one, to the folder of the file's new path. */
void pool_lock_follow(bp_pool *pool, uint32_t file, const char *path);
void pool_lock_drop(bp_file *file);
/* In a forked child, leaves the locks to the parent. */
void pool_locks_forget(bp_pool *pool);
/*
 * Returns -EBUSY if a pool other than `pool`, which may be NULL, has the file open or is opening
 * it. Of two that announce their opens first, at least one sees the other.
 */
int pool_lock_check(bp_pool *pool, const char *path, const struct file_identity *identity);
/* Calls pool_lock_check() for a file of this pool, which `fd` leads to. */
int pool_lock_check_entry(bp_pool *pool, uint32_t file, int fd);

#endif
