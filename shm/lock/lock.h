/*
 * Taking a lock that names its owner's slot. A waiter spins briefly, then sleeps. A thread releases
 * its locks in the reverse order of taking them.
 */
#ifndef SHM_LOCK_LOCK_H
#define SHM_LOCK_LOCK_H

#include "shm/base/slot.h"

/*
 * Both return 0, or 1 if the last owner died: what the lock guards must then be mended before it
 * is released. Errors are wait_for()'s. Under a spinlock nothing waits or makes a system call.
 */
int spin_acquire(struct thread *thread, struct lock *lock);
int lock_acquire(struct thread *thread, struct lock *lock);
/* Sleeps once for the owner, without taking the lock. */
int lock_wait(struct thread *thread, struct lock *lock, bool brief);

/* Releases a lock that the caller will soon take again, and lets any sleeper have it first. */
void lock_give_turn(struct thread *thread, struct lock *lock);

#endif
