/* The operations on a lock that never wait, which is all that repair may use. */
#include "shm/lock/lockword.h"

#include "shm/base/futex.h"

#include <errno.h>

int lock_try(struct thread *thread, struct lock *lock)
{
	uint32_t word = PEEK(lock->word);

	assert(thread->lock_depth < SLOT_LOCKS);
	if (word & LOCK_OWNER)
		return -EAGAIN;
	/* The exchange publishes the note; repair finds the lock through it. */
	POKE(thread->slot->locks[thread->lock_depth], lock_offset(thread, lock));
	if (!atomic_compare_exchange_strong(&lock->word, &word, thread->id))
		return -EAGAIN;
	thread->lock_depth++;
	return (word & LOCK_DAMAGED) != 0;
}

static void set_free(struct lock *lock, uint32_t word)
{
	if (atomic_exchange(&lock->word, word) & LOCK_SLEEPERS)
		futex_wake_all(&lock->word);
}

void lock_release(struct thread *thread, struct lock *lock)
{
	thread->lock_depth--;
	assert(PEEK(thread->slot->locks[thread->lock_depth]) == lock_offset(thread, lock));
	set_free(lock, 0);
}

void lock_release_lightly(struct thread *thread, struct lock *lock)
{
	if (PEEK(lock->word) & LOCK_SLEEPERS) {
		lock_release(thread, lock);
	} else {
		thread->lock_depth--;
		PUBLISH(lock->word, 0);
	}
}

void lock_repair(struct segment *seg, uint32_t id)
{
	/* Notes are not cleared on release, so each counts only if the lock names this slot. */
	for (uint32_t i = 0; i < SLOT_LOCKS; i++) {
		uint32_t offset = PEEK(seg->slots[id].locks[i]) & ~3U;
		struct lock *lock = (struct lock *)((char *)seg->header + offset);

		if (offset && (char *)lock < (char *)seg->slots &&
		    (atomic_load(&lock->word) & LOCK_OWNER) == id)
			set_free(lock, LOCK_DAMAGED);
		PUBLISH(seg->slots[id].locks[i], 0);
	}
}
