/* Looking into another pool's segment without mapping it. */
#ifndef SHM_POOL_FOREIGN_H
#define SHM_POOL_FOREIGN_H

#include "shm/base/layout.h"

/*
 * Whether the pool whose segment `fd` leads to has the file open, or is opening it. A segment that
 * is damaged or has another format has not.
 */
bool foreign_has_open(int fd, const struct file_identity *identity);

#endif
