/* The notes that a thread keeps in its slot. Others read them without a lock. */
#include "shm/base/slot.h"

uint64_t counter_sum(const struct segment *seg, enum counter which)
{
	uint64_t sum = 0;

	for (uint32_t id = slot_top(seg); id > 0; id--)
		sum += PEEK(seg->slots[id].counters[which]);
	return sum;
}

void holds_trim(struct thread *thread)
{
	uint32_t half = thread->holds_used[1] != 0;
	uint64_t used = thread->holds_used[half];

	thread->hold_top = half * 64 + 64 - (uint32_t)__builtin_clzll(used | 1);
	PUBLISH(thread->slot->hold_top, thread->hold_top);
}

int slot_find_hold(const struct slot *slot, uint32_t buffer, enum hold_kind weakest)
{
	uint32_t rereads;

	/*
	 * The slot may add a second read behind this search and then end its first. join_readers()
	 * raises `rereads` in that case, and the search is repeated.
	 */
	do {
		rereads = atomic_load(&slot->rereads);
		uint32_t top = atomic_load(&slot->hold_top);

		for (uint32_t i = 0; i < top && i < SLOT_HOLDS; i++) {
			uint32_t hold = atomic_load(&slot->holds[i]);

			if (hold_buffer(hold) == buffer && hold_kind(hold) >= weakest)
				return (int)i;
		}
	} while (rereads != atomic_load(&slot->rereads));
	return -1;
}

uint32_t slot_held(const struct slot *slot)
{
	uint32_t top = atomic_load(&slot->hold_top);
	uint32_t held = 0;

	for (uint32_t i = 0; i < top && i < SLOT_HOLDS; i++) {
		uint32_t hold = PEEK(slot->holds[i]);

		held += hold && hold_kind(hold) != HOLD_FLUSH;
	}
	return held;
}
