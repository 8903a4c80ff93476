/* Taking a page lock by waiting for those in the way. pageword.c explains the protocol. */
#include "shm/lock/pagelock.h"

#include "shm/lock/pageword.h"
#include "shm/lock/wait.h"

#include <errno.h>

#define STARVING_NS (8 * MILLISECOND_NS)

static bool starving(const struct actor *actor)
{
	return actor->waited_ns >= STARVING_NS;
}

/* Waits a little for the word to change. */
static int await_word(struct actor *actor, uint32_t id, uint64_t tag, uint64_t word, uint64_t turn)
{
	struct buffer *buffer = &actor->seg->buffers[id];

	for (uint32_t spins = 0; spins < SPINS; spins++) {
		if ((PEEK(buffer->word) & WORD_WRITER) == 0 && word & WORD_WRITER)
			return 0;
		cpu_relax();
	}
	uint64_t next = word | WORD_SLEEPERS | (starving(actor) ? turn : 0) |
			(turn == WORD_READER_TURN ? WORD_READERS_SLEEP : 0);

	if (!atomic_compare_exchange_strong(&buffer->word, &word, next))
		return 0;
	return wait_for(actor, &(struct wait){
				       .kind = WAIT_WRITER,
				       .target = id,
				       .tag = tag,
				       .blocker = word & WORD_WRITER,
				       .futex = word_futex(buffer),
				       .expected = (uint32_t)next,
			       });
}

int page_lock_read(struct actor *actor, uint32_t hold, uint32_t id, uint64_t tag,
		   enum hold_kind kind)
{
	struct buffer *buffer = &actor->seg->buffers[id];

	for (;;) {
		int result = page_try_read(actor, hold, id, tag, kind);

		if (result != -EAGAIN)
			return result;
		uint64_t word = atomic_load(&buffer->word);

		if (word & WORD_WRITER && atomic_load(&buffer->tag) == tag) {
			result = await_word(actor, id, tag, word, WORD_READER_TURN);
			if (result < 0)
				return result;
		}
	}
}

/* Waits a little for another slot's hold to change. */
static int await_hold(struct actor *actor, uint32_t id, uint32_t holder, int index,
		      enum wait_kind kind)
{
	struct buffer *buffer = &actor->seg->buffers[id];
	_Atomic uint32_t *hold = &actor->seg->slots[holder].holds[index];
	uint32_t value = atomic_load(hold);

	if (hold_buffer(value) != id ||
	    hold_kind(value) < (kind == WAIT_READERS ? HOLD_READ : HOLD_PIN))
		return 0;
	for (uint32_t spins = 0; spins < SPINS; spins++) {
		if (PEEK(*hold) != value)
			return 0;
		cpu_relax();
	}
	if (kind == WAIT_READERS)
		atomic_fetch_or(&buffer->word, WORD_DRAINING);
	return wait_for(actor, &(struct wait){
				       .kind = kind,
				       .target = id,
				       .tag = atomic_load(&buffer->tag),
				       .blocker = holder,
				       .futex = hold,
				       .expected = value,
			       });
}

/* Waits until one slot no longer reads the buffer. Returns 1 if it pins it. */
static int drain_slot(struct actor *actor, uint32_t hold, uint32_t id, uint32_t other)
{
	const struct slot *slot = &actor->seg->slots[other];

	if (slot_find_hold(slot, id, HOLD_PIN) < 0)
		return 0;
	if (other == actor->id && reads_already(actor, hold, id))
		return actor->nowait ? -EAGAIN : -EDEADLK;
	while (other != actor->id) {
		int index = slot_find_hold(slot, id, HOLD_READ);

		if (index < 0)
			break;
		int err = await_hold(actor, id, other, index, WAIT_READERS);

		if (err < 0)
			return err;
	}
	return 1;
}

static int drain(struct actor *actor, uint32_t hold, uint32_t id, uint32_t groups)
{
	uint32_t top = slot_top(actor->seg);
	uint32_t quiet = groups;

	for (; groups; groups &= groups - 1)
		for (uint32_t other = group_start(groups); other <= top; other += SLOT_GROUPS) {
			int result = drain_slot(actor, hold, id, other);

			if (result < 0)
				return result;
			if (result)
				quiet &= ~(1U << other % SLOT_GROUPS);
		}
	actor->quiet_groups[hold] = quiet;
	return 0;
}

/* Swaps the actor in. Returns 0 with the word that it replaced in *seen. */
static int become_writer(struct actor *actor, uint32_t id, uint64_t tag, uint64_t *seen)
{
	struct buffer *buffer = &actor->seg->buffers[id];
	bool stood_back = actor->nowait || actor->patience_ns == 0;

	for (;;) {
		uint64_t word = atomic_load(&buffer->word);
		uint64_t turns = starving(actor) ? WORD_READER_TURN : WORD_TURNS;

		if (atomic_load(&buffer->tag) != tag)
			return PAGE_MOVED;
		if (!(word & WORD_WRITER) && (stood_back || !(word & turns))) {
			*seen = word;
			if (word_swap(buffer, &word, (word & ~WORD_TURNS) | actor->id))
				return 0;
			continue;
		}
		int err = await_word(actor, id, tag, word, WORD_WRITER_TURN);

		if (err < 0 && word & WORD_WRITER)
			return err;
		stood_back = !(word & WORD_WRITER);
	}
}

static int lock_write(struct actor *actor, uint32_t hold, uint32_t id, uint64_t tag, bool if_empty)
{
	struct buffer *buffer = &actor->seg->buffers[id];
	uint32_t before = PEEK(actor->slot->holds[hold]);
	uint64_t word = 0;

	/* The swap publishes the note; repair finds the buffer through it. */
	if (!before)
		POKE(actor->slot->holds[hold], hold_make(HOLD_NOTE, id));
	int result = become_writer(actor, id, tag, &word);

	if (result == 0) {
		if (atomic_load(&buffer->tag) != tag)
			result = PAGE_MOVED;
		else if (if_empty && word & WORD_VALID)
			result = PAGE_FILLED;
		else
			result = drain(actor, hold, id, (uint32_t)(word >> WORD_GROUP_SHIFT));
		if (result != 0)
			release_word(buffer, 0, 0);
	}
	if (result != 0)
		PUBLISH(actor->slot->holds[hold], before);
	else if (hold_kind(before) >= HOLD_READ)
		PUBLISH(actor->slot->holds[hold], hold_make(HOLD_PIN, id));
	return result;
}

int page_lock_write(struct actor *actor, uint32_t hold, uint32_t id, uint64_t tag)
{
	return lock_write(actor, hold, id, tag, false);
}

int page_lock_empty(struct actor *actor, uint32_t hold, uint32_t id, uint64_t tag)
{
	return lock_write(actor, hold, id, tag, true);
}

int page_claim(struct actor *actor, uint32_t hold, uint32_t id, uint64_t tag)
{
	for (;;) {
		int index;
		int result = page_lock_write(actor, hold, id, tag);

		if (result != 0)
			return result;
		uint64_t word = atomic_load(&actor->seg->buffers[id].word);
		uint32_t pinner = find_holder(actor->seg, id, word, &index);

		if (!pinner)
			return 0;
		/* Stand aside, since the pinner may want to lock the page before it lets go. */
		page_unlock_write(actor, hold, 0);
		result = await_hold(actor, id, pinner, index, WAIT_HOLDERS);
		if (result < 0)
			return result;
	}
}
