/*
 * A buffer's word holds its writer's slot and a mask of the groups of slots that may read or pin
 * it. They must be one word, so that a bit is only ever set in the sight of the writer field.
 *
 * A reader stores the buffer in its own slot, then loads the word. A writer swaps itself into the
 * word, then loads the slots of the marked groups. One of the two sees the other, so either the
 * reader withdraws or the writer waits. A read of a hot page thus writes no shared line, and a
 * dead reader leaves no count to mend.
 *
 * On release the writer unmarks the groups in which it saw nobody. A pin does not wait for a
 * writer, so it may arrive after the writer has looked; it then sets REPINNED, which keeps the
 * mask whole and stops an eviction.
 *
 * A writer shuts out new readers while it waits, so it cannot starve. Whoever waits long behind
 * writers sets a TURN bit, and later writers stand back for one nap at most.
 */
#include "shm/lock/pagelock.h"

#include <errno.h>

#define STARVING_NS (8 * MILLISECOND_NS)
#define WORD_TURNS (WORD_READER_TURN | WORD_WRITER_TURN)
#define WORD_WRITERS_BITS (WORD_WRITER | WORD_SLEEPERS | WORD_DRAINING | WORD_REPINNED)

/* The half of the word that has the writer and the flags. */
static const void *word_futex(const struct buffer *buffer)
{
	return (const char *)&buffer->word + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0);
}

/* Of writers only one can go on, and hundreds woken for nothing would take all the time. */
static void wake_one_writer(struct buffer *buffer)
{
	if (futex_wake_one(word_futex(buffer)))
		return;
	atomic_fetch_and(&buffer->word, ~WORD_SLEEPERS);
	futex_wake_all(word_futex(buffer));
}

/*
 * Swaps in `next`, and wakes sleepers if that ends a turn or a write. Writers that stay asleep are
 * woken by the next release or, should the one that was woken not come, by the end of their naps.
 */
static inline bool word_swap(struct buffer *buffer, uint64_t *word, uint64_t next)
{
	uint64_t seen = *word;
	bool wake = seen & WORD_SLEEPERS && !(next & WORD_WRITER) &&
		    seen & ~next & (WORD_WRITER | WORD_TURNS);
	bool all = seen & WORD_READERS_SLEEP;

	if (wake)
		next = all ? next & ~(WORD_SLEEPERS | WORD_READERS_SLEEP) : next | WORD_SLEEPERS;
	if (!atomic_compare_exchange_strong(&buffer->word, word, next))
		return false;
	if (wake && all)
		futex_wake_all(word_futex(buffer));
	else if (wake)
		wake_one_writer(buffer);
	return true;
}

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

static bool reads_already(const struct actor *actor, uint32_t hold, uint32_t id)
{
	for (uint32_t i = 0; i < actor->hold_top; i++) {
		uint32_t other = PEEK(actor->slot->holds[i]);

		if (i != hold && hold_buffer(other) == id && hold_kind(other) >= HOLD_READ)
			return true;
	}
	return false;
}

/* With the hold announced. -EAGAIN if a writer is in the way. */
static int join_readers(struct actor *actor, uint32_t hold, uint32_t id, enum hold_kind kind)
{
	struct buffer *buffer = &actor->seg->buffers[id];
	uint64_t word = atomic_load(&buffer->word);

	for (;;) {
		uint64_t next = word | actor->group_bit;

		if (!(word & WORD_VALID))
			return word & WORD_WRITER ? -EAGAIN : PAGE_EMPTY;
		if (!(word & WORD_WRITER)) {
			next &= ~WORD_READER_TURN;
		} else if (kind == HOLD_PIN) {
			next |= WORD_REPINNED;
		} else if (reads_already(actor, hold, id)) {
			/* The writer waits for our first read. Tell it to look twice. */
			atomic_fetch_add(&actor->slot->rereads, 1);
			next |= WORD_REPINNED;
		} else {
			return -EAGAIN;
		}
		if (next == word || word_swap(buffer, &word, next))
			return 0;
	}
}

int page_try_read(struct actor *actor, uint32_t hold, uint32_t id, uint64_t tag,
		  enum hold_kind kind)
{
	struct buffer *buffer = &actor->seg->buffers[id];
	uint32_t before = PEEK(actor->slot->holds[hold]);

	atomic_store(&actor->slot->holds[hold], hold_make(kind, id));
	int result = join_readers(actor, hold, id, kind);

	if (atomic_load(&buffer->tag) != tag)
		result = PAGE_MOVED;
	if (result != 0)
		hold_set(actor, hold, buffer, before);
	return result;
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

/* The first slot of a group. */
static uint32_t group_start(uint32_t groups)
{
	uint32_t group = (uint32_t)__builtin_ctz(groups);

	return group ? group : SLOT_GROUPS;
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

static void release_word(struct buffer *buffer, uint32_t quiet, uint64_t add)
{
	uint64_t word = PEEK(buffer->word);

	for (;;) {
		uint64_t unmark = word & WORD_REPINNED ? 0 : (uint64_t)quiet << WORD_GROUP_SHIFT;

		if (word_swap(buffer, &word, (word & ~(WORD_WRITERS_BITS | unmark)) | add))
			return;
	}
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

/* A slot that reads or pins the buffer, or 0. */
static uint32_t find_holder(const struct segment *seg, uint32_t id, uint64_t word, int *index)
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

bool page_claim_noted(struct actor *actor, uint32_t hold)
{
	uint32_t id = held_buffer(actor, hold);
	struct buffer *buffer = &actor->seg->buffers[id];
	uint64_t word = atomic_load(&buffer->word);
	int index;

	if (word & WORD_WRITER || !word_swap(buffer, &word, word | actor->id))
		return false;
	if (find_holder(actor->seg, id, word, &index)) {
		release_word(buffer, 0, 0);
		return false;
	}
	actor->quiet_groups[hold] = (uint32_t)(word >> WORD_GROUP_SHIFT);
	return true;
}

bool page_try_claim(struct actor *actor, uint32_t hold, uint32_t id)
{
	POKE(actor->slot->holds[hold], hold_make(HOLD_NOTE, id));
	if (page_claim_noted(actor, hold))
		return true;
	PUBLISH(actor->slot->holds[hold], 0);
	return false;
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

static void unlock_write(struct actor *actor, uint32_t hold, enum hold_kind then, uint64_t add)
{
	uint32_t id = held_buffer(actor, hold);

	/* The hold names the buffer until the word is free, for repair's sake. */
	if (then)
		POKE(actor->slot->holds[hold], hold_make(then, id));
	release_word(&actor->seg->buffers[id], actor->quiet_groups[hold], add);
	if (!then)
		PUBLISH(actor->slot->holds[hold], 0);
}

void page_unlock_write(struct actor *actor, uint32_t hold, enum hold_kind then)
{
	unlock_write(actor, hold, then, then >= HOLD_PIN ? actor->group_bit : 0);
}

void page_unlock_filled(struct actor *actor, uint32_t hold, enum hold_kind then)
{
	unlock_write(actor, hold, then, WORD_VALID | actor->group_bit);
}

void page_unlock(struct actor *actor, uint32_t hold)
{
	uint32_t value = PEEK(actor->slot->holds[hold]);

	if (hold_kind(value) == HOLD_NOTE)
		page_unlock_write(actor, hold, 0);
	else if (value)
		hold_set(actor, hold, &actor->seg->buffers[hold_buffer(value)], 0);
}

void page_repair(struct segment *seg, uint32_t id)
{
	struct slot *slot = &seg->slots[id];

	for (uint32_t i = 0; i < SLOT_HOLDS; i++) {
		uint32_t hold = atomic_load(&slot->holds[i]);
		uint32_t noted = hold_buffer(hold);

		if (!hold)
			continue;
		if (noted && noted <= buffer_top(seg)) {
			struct buffer *buffer = &seg->buffers[noted];

			if (page_writer(buffer) == id)
				release_word(buffer, 0, 0);
			if (!atomic_load(&buffer->tag))
				atomic_store(&seg->header->free_stale, 1);
		}
		atomic_store(&slot->holds[i], 0);
		futex_wake_all(&slot->holds[i]);
	}
	PUBLISH(slot->hold_top, 0);
}
