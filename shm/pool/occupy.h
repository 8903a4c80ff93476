/* Giving each process a record, and each thread a slot. */
#ifndef SHM_POOL_OCCUPY_H
#define SHM_POOL_OCCUPY_H

#include "shm/base/slot.h"

/* Works as liveness_take(), and repairs the dead to make room. */
int process_occupy(struct segment *seg, struct liveness *liveness, bool for_child);
/* Frees this attachment's record, with all that still names it. */
void process_release(struct segment *seg);
/* Occupies a free slot and fills in *thread. Returns -EUSERS if every slot has a living thread. */
int slot_occupy(struct segment *seg, uint32_t process, uint64_t thread_key, struct thread *thread);
/* Frees the slot, after undoing and letting go of whatever the thread still holds. */
void slot_release(struct thread *thread);
/* Repairs every dead process, and ends a dead tracer's trace. Returns how many, or an error. */
int repair_all(struct segment *seg);

#endif
