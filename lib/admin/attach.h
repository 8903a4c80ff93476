/* A process's attachment to a pool. */
#ifndef LIB_ADMIN_ATTACH_H
#define LIB_ADMIN_ATTACH_H

#include "lib/base/handle.h"

/*
 * Attaches to a pool. With `alone`, it keeps others out, or fails with -EBUSY if any is attached.
 */
int pool_attach(const char *name, bool alone, bp_pool **result);
/* Whether the segment still has its name. */
bool pool_is_named(bp_pool *pool);

#endif
