/*
 * Repair after a death. It mends memory only. It takes no lock but the dead slot's liveness lock,
 * and so waits for nobody. It can be repeated from any point, so a dead repairer is just the same
 * death again.
 */
#ifndef SHM_LOCK_REPAIR_H
#define SHM_LOCK_REPAIR_H

#include "shm/base/segment.h"

/* Frees a slot whose liveness lock the caller holds. With `death` it counts a death. */
void repair_slot(struct segment *seg, uint32_t id, bool death);
/* Returns 1 if the slot's thread was dead and is now repaired, else 0 or a negative errno. */
int repair_if_dead(struct segment *seg, uint32_t id);
uint64_t repair_deaths(const struct segment *seg);

#endif
