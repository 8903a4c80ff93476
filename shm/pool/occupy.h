/* Giving each thread a slot of its own. */
#ifndef SHM_POOL_OCCUPY_H
#define SHM_POOL_OCCUPY_H

#include "shm/base/slot.h"

/* -EUSERS if every slot has a living thread. */
int slot_occupy(struct segment *seg, uint64_t thread_key, struct thread *thread);
/* Undoes and lets go of whatever the thread still holds. */
void slot_release(struct thread *thread);
/* The number of the dead that it repaired. */
int repair_all(struct segment *seg);

#endif
