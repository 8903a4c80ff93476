/*
 * Repair after a death. It mends memory only. It takes no lock but one on the dead process's
 * record, and so waits for nobody. It can be repeated from any point, so a dead repairer is just
 * the same death again.
 */
#ifndef SHM_LOCK_REPAIR_H
#define SHM_LOCK_REPAIR_H

#include "shm/base/segment.h"

/*
 * Frees a slot of this process, or of one under repair. With `death` it counts a death. While its
 * I/O may be in flight, the slot stays with those buffers alone. Returns whether it freed anything.
 */
bool repair_slot(struct segment *seg, uint32_t id, bool death);
/* Frees all that a process has, and then its record. It is this process, or is under repair.
 * Returns as repair_process_if_dead() does. */
int repair_process(struct segment *seg, uint32_t process);
/* Returns 1 if the process was dead and something of it is now free, else 0 or a negative errno. */
int repair_process_if_dead(struct segment *seg, uint32_t process);
/* Does that for the process that occupies a slot. */
int repair_if_dead(struct segment *seg, uint32_t id);
uint64_t repair_deaths(const struct segment *seg);

#endif
