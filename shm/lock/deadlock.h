/* Finding deadlocks among sleeping threads. */
#ifndef SHM_LOCK_DEADLOCK_H
#define SHM_LOCK_DEADLOCK_H

#include "shm/base/slot.h"

/* Returns whether the thread is the latest waiter of a cycle. Its wait is noted in its slot. */
bool deadlock_victim(struct thread *thread);

#endif
