/* Giving each thread a slot of its own. */
#ifndef SHM_POOL_OCCUPY_H
#define SHM_POOL_OCCUPY_H

#include "shm/base/slot.h"

/* Occupies a free slot and fills in *thread. Returns -EUSERS if every slot has a living thread. */
int slot_occupy(struct segment *seg, uint64_t thread_key, struct thread *thread);
/* Frees the slot, after undoing and letting go of whatever the thread still holds. */
void slot_release(struct thread *thread);
/* Repairs every dead slot, and ends a dead tracer's trace. Returns how many slots, or an error. */
int repair_all(struct segment *seg);

#endif
