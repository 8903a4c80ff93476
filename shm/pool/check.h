#ifndef SHM_POOL_CHECK_H
#define SHM_POOL_CHECK_H

#include "shm/base/slot.h"

/* Verifies the invariants of layout.h while others work. Returns the number of problems. */
int check_segment(struct thread *thread, void (*report)(const char *problem, void *arg), void *arg);

#endif
