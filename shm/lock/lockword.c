/* The operations on a lock that never wait, which is all that repair may use. */
#include "shm/lock/lockword.h"

#include "shm/base/futex.h"

#include <errno.h>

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
