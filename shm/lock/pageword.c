/*
 * The operations on a page lock that never wait.
 *
 * A buffer's word holds its writer's slot and a bit for each group of slots that may read or pin
 * it. They must be one word, so that whoever sets a group bit sees the writer field as it does so.
 *
 * A reader stores the buffer in its own slot, then loads the word. A writer swaps itself into the
 * word, then loads the slots of the groups whose bits are set. One of the two sees the other, so
 * either the reader withdraws or the writer waits. A read of a hot page thus writes no shared line,
 * and a dead reader leaves no count to mend.
 *
 * On release the writer clears the bits of the groups in which it saw nobody. A pin does not wait
 * for a writer, so it may arrive after the writer has looked; it then sets REPINNED, which keeps
 * all the group bits set and stops an eviction.
 *
 * A writer shuts out new readers while it waits, so it cannot starve. Whoever waits long behind
 * writers sets a TURN bit, and later writers stand back for one nap at most.
 */
#include "shm/lock/pageword.h"

#include <errno.h>

#define WORD_WRITERS_BITS                                                                          \
	(WORD_WRITER | WORD_SLEEPERS | WORD_DRAINING | WORD_REPINNED | WORD_BARS_PINS)

bool page_reads_already(const struct thread *thread, uint32_t hold, uint32_t id)
{
	for (uint32_t i = 0; i < thread->hold_top; i++) {
		uint32_t other = PEEK(thread->slot->holds[i]);

		if (i != hold && hold_buffer(other) == id && hold_kind(other) >= HOLD_READ)
			return true;
	}
	return false;
}

/* Completes a read or pin whose hold is announced. Returns -EAGAIN if a writer is in the way. */
static int join_readers(struct thread *thread, uint32_t hold, uint32_t id, enum hold_kind kind)
{
	struct buffer *buffer = &thread->seg->buffers[id];
	uint64_t word = atomic_load(&buffer->word);

	for (;;) {
		uint64_t next = word | thread->group_bit;

		if (!(word & WORD_VALID))
			return word & WORD_WRITER ? -EAGAIN : PAGE_EMPTY;
		if (!(word & WORD_WRITER)) {
			next &= ~WORD_READER_TURN;
		} else if (kind == HOLD_PIN && !(word & WORD_BARS_PINS)) {
			next |= WORD_REPINNED;
		} else if (page_reads_already(thread, hold, id)) {
			/* The writer waits for our first read. slot_find_hold() must look again. */
			atomic_fetch_add(&thread->slot->rereads, 1);
			next |= WORD_REPINNED;
		} else {
			return -EAGAIN;
		}
		if (next == word || word_swap(buffer, &word, next))
			return 0;
	}
}

int page_try_read(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		  enum hold_kind kind)
{
	struct buffer *buffer = &thread->seg->buffers[id];
	uint32_t before = PEEK(thread->slot->holds[hold]);

	atomic_store(&thread->slot->holds[hold], hold_make(kind, id));
	int result = join_readers(thread, hold, id, kind);

	if (atomic_load(&buffer->tag) != tag)
		result = PAGE_MOVED;
	if (result != 0)
		hold_set(thread, hold, buffer, before);
	return result;
}

void word_release(struct buffer *buffer, uint32_t quiet, uint64_t add)
{
	uint64_t word = PEEK(buffer->word);

	for (;;) {
		uint64_t cleared = word & WORD_REPINNED ? 0 : (uint64_t)quiet << WORD_GROUP_SHIFT;

		if (word_swap(buffer, &word, (word & ~(WORD_WRITERS_BITS | cleared)) | add))
			return;
	}
}

uint32_t page_find_holder(const struct segment *seg, uint32_t id, uint64_t word, int *index)
{
	uint32_t top = slot_top(seg);

	for (uint32_t groups = (uint32_t)(word >> WORD_GROUP_SHIFT); groups; groups &= groups - 1)
		for (uint32_t other = group_start(groups); other <= top; other += SLOT_GROUPS) {
			*index = slot_find_hold(&seg->slots[other], id, HOLD_PIN);
			if (*index >= 0)
				return other;
		}
	return 0;
}

bool page_try_claim_noted(struct thread *thread, uint32_t hold)
{
	uint32_t id = held_buffer(thread, hold);
	struct buffer *buffer = &thread->seg->buffers[id];
	uint64_t word = atomic_load(&buffer->word);
	int index;

	if (word & WORD_WRITER || !word_swap(buffer, &word, word | thread->id))
		return false;
	if (page_find_holder(thread->seg, id, word, &index)) {
		word_release(buffer, 0, 0);
		return false;
	}
	thread->quiet_groups[hold] = (uint32_t)(word >> WORD_GROUP_SHIFT);
	return true;
}

bool page_try_claim(struct thread *thread, uint32_t hold, uint32_t id)
{
	POKE(thread->slot->holds[hold], hold_make(HOLD_NOTE, id));
	if (page_try_claim_noted(thread, hold))
		return true;
	PUBLISH(thread->slot->holds[hold], 0);
	return false;
}

void page_set_valid(struct buffer *buffer, bool valid)
{
	if (valid)
		atomic_fetch_or(&buffer->word, WORD_VALID);
	else
		atomic_fetch_and(&buffer->word, ~WORD_VALID);
}

bool page_try_empty(struct buffer *buffer)
{
	uint64_t word = atomic_load(&buffer->word);

	while (!(word & WORD_REPINNED))
		if (atomic_compare_exchange_weak(&buffer->word, &word, word & ~WORD_VALID))
			return true;
	return false;
}

static void unlock_write(struct thread *thread, uint32_t hold, enum hold_kind then, uint64_t add)
{
	uint32_t id = held_buffer(thread, hold);

	/* The hold names the buffer until the word is free, for repair's sake. */
	if (then)
		POKE(thread->slot->holds[hold], hold_make(then, id));
	word_release(&thread->seg->buffers[id], thread->quiet_groups[hold], add);
	if (!then)
		PUBLISH(thread->slot->holds[hold], 0);
}

void page_unlock_write(struct thread *thread, uint32_t hold, enum hold_kind then)
{
	unlock_write(thread, hold, then, then >= HOLD_PIN ? thread->group_bit : 0);
}

void page_unlock_filled(struct thread *thread, uint32_t hold, enum hold_kind then)
{
	unlock_write(thread, hold, then, WORD_VALID | thread->group_bit);
}

void page_unlock(struct thread *thread, uint32_t hold)
{
	uint32_t value = PEEK(thread->slot->holds[hold]);

	if (hold_kind(value) == HOLD_NOTE)
		page_unlock_write(thread, hold, 0);
	else if (value)
		hold_set(thread, hold, &thread->seg->buffers[hold_buffer(value)], 0);
}

void page_repair(struct segment *seg, uint32_t id, bool in_flight)
{
	struct slot *slot = &seg->slots[id];

	for (uint32_t i = 0; i < SLOT_HOLDS; i++) {
		uint32_t hold = atomic_load(&slot->holds[i]);
		uint32_t noted = hold_buffer(hold);

		if (!hold || (in_flight && PEEK(slot->in_flight[i / 64]) >> i % 64 & 1))
			continue;
		if (noted && noted <= buffer_top(seg)) {
			struct buffer *buffer = &seg->buffers[noted];

			if (page_writer(buffer) == id)
				word_release(buffer, 0, 0);
			if (!atomic_load(&buffer->tag))
				atomic_store(&seg->header->free_stale, 1);
		}
		atomic_store(&slot->holds[i], 0);
		futex_wake_all(&slot->holds[i]);
	}
	if (!in_flight)
		PUBLISH(slot->hold_top, 0);
}
