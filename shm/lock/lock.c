#include "shm/lock/lock.h"

#include "shm/lock/wait.h"

#include <errno.h>

static uint32_t offset_of(const struct actor *actor, const struct lock *lock)
{
	return (uint32_t)((const char *)lock - (const char *)actor->seg->header);
}

int lock_try(struct actor *actor, struct lock *lock)
{
	uint32_t word = PEEK(lock->word);

	assert(actor->lock_depth < SLOT_LOCKS);
	if (word & LOCK_OWNER)
		return -EAGAIN;
	/* The exchange publishes the note; repair finds the lock through it. */
	POKE(actor->slot->locks[actor->lock_depth], offset_of(actor, lock));
	if (!atomic_compare_exchange_strong(&lock->word, &word, actor->id))
		return -EAGAIN;
	actor->lock_depth++;
	return (word & LOCK_DAMAGED) != 0;
}

int lock_wait(struct actor *actor, struct lock *lock, bool brief)
{
	uint32_t word = PEEK(lock->word);

	if (!(word & LOCK_OWNER) ||
	    !atomic_compare_exchange_strong(&lock->word, &word, word | LOCK_SLEEPERS))
		return 0;
	return wait_for(actor, &(struct wait){
				       .kind = WAIT_LOCK,
				       .target = offset_of(actor, lock),
				       .blocker = word & LOCK_OWNER,
				       .futex = &lock->word,
				       .expected = word | LOCK_SLEEPERS,
				       .brief = brief,
			       });
}

static int acquire(struct actor *actor, struct lock *lock, bool brief)
{
	for (uint32_t spins = 0;; spins++) {
		int result = lock_try(actor, lock);

		if (result >= 0)
			return result;
		if (spins < SPINS) {
			cpu_relax();
			continue;
		}
		result = lock_wait(actor, lock, brief);
		if (result < 0)
			return result;
	}
}

int spin_acquire(struct actor *actor, struct lock *lock)
{
	return acquire(actor, lock, true);
}

int lock_acquire(struct actor *actor, struct lock *lock)
{
	return acquire(actor, lock, false);
}

static void set_free(struct lock *lock, uint32_t word)
{
	if (atomic_exchange(&lock->word, word) & LOCK_SLEEPERS)
		futex_wake_all(&lock->word);
}

void lock_release(struct actor *actor, struct lock *lock)
{
	actor->lock_depth--;
	assert(PEEK(actor->slot->locks[actor->lock_depth]) == offset_of(actor, lock));
	set_free(lock, 0);
}

void lock_release_lightly(struct actor *actor, struct lock *lock)
{
	if (PEEK(lock->word) & LOCK_SLEEPERS) {
		lock_release(actor, lock);
	} else {
		actor->lock_depth--;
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
