/* Following the host process through fork(), exit() and dlclose(). */
#ifndef LIB_ADMIN_HOST_H
#define LIB_ADMIN_HOST_H

#include "lib/base/handle.h"

/* Installs the handlers, once. It precedes any use of the process's mutexes. */
int host_set_up(void);
/* These guard the list of attachments, and keep exit() from using one that is being freed. */
void host_lock(void);
void host_unlock(void);
/* The caller holds host_lock(). */
void host_add(bp_pool *pool);
void host_remove(bp_pool *pool);
/* Closes every file, as exit() and dlclose() do by calling this. */
void host_exit(void);

#endif
