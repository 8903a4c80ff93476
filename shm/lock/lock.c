/* Taking a lock that names its owner's slot, by waiting for it. lockword.c has the rest. */
#include "shm/lock/lock.h"

#include "shm/base/futex.h"
#include "shm/lock/lockword.h"
#include "shm/lock/wait.h"

#define TURN_NS 50000

int lock_wait(struct thread *thread, struct lock *lock, bool brief)
{
	uint32_t word = PEEK(lock->word);

	if (!(word & LOCK_OWNER) ||
	    !atomic_compare_exchange_strong(&lock->word, &word, word | LOCK_SLEEPERS))
		return 0;
	return wait_for(thread, &(struct wait){
					.kind = WAIT_LOCK,
					.target = lock_offset(thread, lock),
					.blocker = word & LOCK_OWNER,
					.futex = &lock->word,
					.expected = word | LOCK_SLEEPERS,
					.brief = brief,
				});
}

static int acquire(struct thread *thread, struct lock *lock, bool brief)
{
	ONE_WAIT(thread);
	for (uint32_t spins = 0;; spins++) {
		int result = lock_try(thread, lock);

		if (result >= 0)
			return result;
		if (spins < SPINS) {
			cpu_relax();
			continue;
		}
		result = lock_wait(thread, lock, brief);
		if (result < 0)
			return result;
	}
}

int spin_acquire(struct thread *thread, struct lock *lock)
{
	return acquire(thread, lock, true);
}

int lock_acquire(struct thread *thread, struct lock *lock)
{
	return acquire(thread, lock, false);
}

void lock_give_turn(struct thread *thread, struct lock *lock)
{
	bool wanted = PEEK(lock->word) & LOCK_SLEEPERS;

	lock_release(thread, lock);
	if (wanted)
		sleep_ns(TURN_NS);
}
