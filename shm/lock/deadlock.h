#ifndef SHM_LOCK_DEADLOCK_H
#define SHM_LOCK_DEADLOCK_H

#include "shm/base/slot.h"

/* True if the thread, whose wait stands in its slot, is the latest waiter of a cycle. */
bool deadlock_victim(struct thread *thread);

#endif
