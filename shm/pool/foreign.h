/* Looking into another pool's segment without mapping it. */
#ifndef SHM_POOL_FOREIGN_H
#define SHM_POOL_FOREIGN_H

#include "shm/base/layout.h"

/*
 * Returns 1 if the pool whose segment `fd` leads to has the file open or is opening it, and else 0
 * with the pool's id. A segment that is damaged or has another format gives -EPROTO.
 */
int foreign_has_open(int fd, const struct file_identity *identity, uint64_t *pool_id);

#endif
