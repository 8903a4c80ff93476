/* Verifying the invariants of a live pool. */
#ifndef SHM_POOL_CHECK_H
#define SHM_POOL_CHECK_H

#include "shm/base/slot.h"

/*
 * Repairs the dead, then verifies the invariants of layout.h while others work. Returns the number
 * of problems, or a negative errno. `report` may be NULL.
 */
int check_segment(struct thread *thread, void (*report)(const char *problem, void *arg), void *arg);

#endif
