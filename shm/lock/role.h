/* The roles that only one process at a time may have. */
#ifndef SHM_LOCK_ROLE_H
#define SHM_LOCK_ROLE_H

#include "shm/base/segment.h"

/* Gives this process the role. Returns -EAGAIN if a live process has it, this one included. */
int role_take(struct segment *seg, enum role role);
void role_drop(struct segment *seg, enum role role);
/* Returns 1 if a live process has the role, else 0 or an error. */
int role_is_taken(struct segment *seg, enum role role);

#endif
