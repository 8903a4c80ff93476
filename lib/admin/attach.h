/* Attaching a process to a pool. */
#ifndef LIB_ADMIN_ATTACH_H
#define LIB_ADMIN_ATTACH_H

#include "lib/base/handle.h"

/* `alone`: fail with -EBUSY if anybody else is attached, and keep them out. */
int pool_attach(const char *name, bool alone, bp_pool **result);
/* Whether the segment still has its name. */
bool pool_is_named(bp_pool *pool);

#endif
