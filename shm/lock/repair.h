/*
 * Repair after a death. It mends memory only, takes no lock but the dead slot's mark and so waits
 * for nobody, and can be repeated from any point: a dead repairer is just the same death again.
 */
#ifndef SHM_LOCK_REPAIR_H
#define SHM_LOCK_REPAIR_H

#include "shm/base/segment.h"

/* Frees a slot whose mark the caller holds. */
void repair_slot(struct segment *seg, uint32_t id, bool death);
/* 1 if the slot's thread was dead, and is now repaired. */
int repair_if_dead(struct segment *seg, uint32_t id);
uint64_t repair_deaths(const struct segment *seg);

#endif
