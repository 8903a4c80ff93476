/* Taking a page lock by waiting for those in the way. pageword.c explains the protocol. */
#include "shm/lock/pagelock.h"

#include "shm/lock/pageword.h"
#include "shm/lock/wait.h"

#include <errno.h>

#define STARVING_NS (8 * MILLISECOND_NS)
#define TURN_EVERY_MS 8
#define FIRST_PAUSES 32

static bool starving(const struct thread *thread)
{
	return thread->waited_ns >= STARVING_NS;
}

/* A writer's turn costs two switches of process. Hundreds who each took one would leave no time. */
static bool may_claim_turn(const struct thread *thread, uint32_t id, uint64_t turn)
{
	_Atomic uint32_t *last_ms = &thread->seg->header->turns_ms[id % TURN_CLOCKS];

	if (!starving(thread) || turn == WORD_READER_TURN)
		return starving(thread);
	uint32_t now = coarse_ms();

	if (now - PEEK(*last_ms) < TURN_EVERY_MS)
		return false;
	POKE(*last_ms, now);
	return true;
}

/* Waits a little for the word to change. */
static int await_word(struct thread *thread, uint32_t id, uint64_t tag, uint64_t word,
		      uint64_t turn)
{
	struct buffer *buffer = &thread->seg->buffers[id];

	/* Each look takes the word's cache line from the writer, so the looks are few. */
	for (uint32_t pauses = FIRST_PAUSES; pauses <= SPINS; pauses *= 2) {
		for (uint32_t i = 0; i < pauses; i++)
			cpu_relax();
		if ((PEEK(buffer->word) & WORD_WRITER) == 0 && word & WORD_WRITER)
			return 0;
	}
	uint64_t next = word | WORD_SLEEPERS | (may_claim_turn(thread, id, turn) ? turn : 0) |
			(turn == WORD_READER_TURN ? WORD_READERS_SLEEP : 0);

	if (!atomic_compare_exchange_strong(&buffer->word, &word, next))
		return 0;
	return wait_for(thread, &(struct wait){
					.kind = WAIT_WRITER,
					.target = id,
					.tag = tag,
					.blocker = word & WORD_WRITER,
					.futex = word_futex(buffer),
					.expected = (uint32_t)next,
				});
}

int page_lock_read(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		   enum hold_kind kind)
{
	ONE_WAIT(thread);
	struct buffer *buffer = &thread->seg->buffers[id];

	for (;;) {
		int result = page_try_read(thread, hold, id, tag, kind);

		if (result != -EAGAIN)
			return result;
		uint64_t word = atomic_load(&buffer->word);

		if (word & WORD_WRITER && atomic_load(&buffer->tag) == tag) {
			result = await_word(thread, id, tag, word, WORD_READER_TURN);
			if (result < 0)
				return result;
		}
	}
}

/* Waits a little for another slot's hold to change. */
static int await_hold(struct thread *thread, uint32_t id, uint32_t holder, int index,
		      enum wait_kind kind)
{
	struct buffer *buffer = &thread->seg->buffers[id];
	_Atomic uint32_t *hold = &thread->seg->slots[holder].holds[index];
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
	return wait_for(thread, &(struct wait){
					.kind = kind,
					.target = id,
					.tag = atomic_load(&buffer->tag),
					.blocker = holder,
					.futex = hold,
					.expected = value,
				});
}

/* Waits until one slot no longer reads the buffer. Returns 1 if the slot had a read or a pin. */
static int drain_slot(struct thread *thread, uint32_t hold, uint32_t id, uint32_t other)
{
	const struct slot *slot = &thread->seg->slots[other];

	if (slot_find_hold(slot, id, HOLD_PIN) < 0)
		return 0;
	if (other == thread->id && page_reads_already(thread, hold, id))
		return wait_for(thread, &(struct wait){.kind = WAIT_READERS,
						       .target = id,
						       .tag = PEEK(thread->seg->buffers[id].tag),
						       .blocker = thread->id});
	while (other != thread->id) {
		int index = slot_find_hold(slot, id, HOLD_READ);

		if (index < 0)
			break;
		int err = await_hold(thread, id, other, index, WAIT_READERS);

		if (err < 0)
			return err;
	}
	return 1;
}

/* Waits for the readers in those groups, and records which groups have no reader and no pin. */
static int drain(struct thread *thread, uint32_t hold, uint32_t id, uint32_t groups)
{
	uint32_t top = slot_top(thread->seg);
	uint32_t quiet = groups;

	for (; groups; groups &= groups - 1)
		for (uint32_t other = group_start(groups); other <= top; other += SLOT_GROUPS) {
			int result = drain_slot(thread, hold, id, other);

			if (result < 0)
				return result;
			if (result)
				quiet &= ~(1U << other % SLOT_GROUPS);
		}
	thread->quiet_groups[hold] = quiet;
	return 0;
}

/* Swaps the thread into the word as its writer. Returns 0 with the replaced word in *seen. */
static int become_writer(struct thread *thread, uint32_t id, uint64_t tag, uint64_t *seen)
{
	struct buffer *buffer = &thread->seg->buffers[id];
	bool yielded = thread->nowait || thread->timeout_ns == 0;
	uint64_t sleepers = 0;

	for (;;) {
		uint64_t word = atomic_load(&buffer->word);
		uint64_t turns = starving(thread) ? WORD_READER_TURN : WORD_TURNS;

		if (atomic_load(&buffer->tag) != tag) {
			/* We may be the one writer that was woken for all who sleep here. */
			if (sleepers)
				futex_wake_all(word_futex(buffer));
			return PAGE_MOVED;
		}
		if (!(word & WORD_WRITER) && (yielded || !(word & turns))) {
			*seen = word;
			if (word_swap(buffer, &word, (word & ~WORD_TURNS) | thread->id | sleepers))
				return 0;
			continue;
		}
		uint64_t waited_ns = thread->waited_ns;
		int err = await_word(thread, id, tag, word, WORD_WRITER_TURN);

		if (thread->waited_ns != waited_ns)
			sleepers = WORD_SLEEPERS;
		if (err < 0 && word & WORD_WRITER)
			return err;
		yielded = !(word & WORD_WRITER);
	}
}

static int lock_write(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		      bool if_empty)
{
	ONE_WAIT(thread);
	struct buffer *buffer = &thread->seg->buffers[id];
	uint32_t before = PEEK(thread->slot->holds[hold]);
	uint64_t word = 0;

	/* The swap publishes the note; repair finds the buffer through it. */
	if (!before)
		POKE(thread->slot->holds[hold], hold_make(HOLD_NOTE, id));
	int result = become_writer(thread, id, tag, &word);

	if (result == 0) {
		if (atomic_load(&buffer->tag) != tag)
			result = PAGE_MOVED;
		else if (if_empty && word & WORD_VALID)
			result = PAGE_FILLED;
		else
			result = drain(thread, hold, id, (uint32_t)(word >> WORD_GROUP_SHIFT));
		if (result != 0)
			word_release(buffer, 0, 0);
	}
	if (result != 0)
		PUBLISH(thread->slot->holds[hold], before);
	else if (hold_kind(before) >= HOLD_READ)
		PUBLISH(thread->slot->holds[hold], hold_make(HOLD_PIN, id));
	return result;
}

int page_lock_write(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag)
{
	return lock_write(thread, hold, id, tag, false);
}

int page_lock_empty(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag)
{
	return lock_write(thread, hold, id, tag, true);
}

/*
 * Keeps new pins out until the present ones have ended, since pins that overlap would otherwise
 * starve the caller, who is the buffer's writer. A pinner may be waiting for the caller in turn, so
 * this is only for one whose waits are short.
 */
static int outlast_pins(struct thread *thread, uint32_t hold, uint32_t id)
{
	ONE_WAIT(thread);
	struct buffer *buffer = &thread->seg->buffers[id];
	int err = 0;
	int index;

	/* With no group taken for quiet, the word need not remember the pins that have come. */
	thread->quiet_groups[hold] = 0;
	atomic_fetch_or(&buffer->word, WORD_BARS_PINS | WORD_DRAINING);

	uint64_t word = atomic_fetch_and(&buffer->word, ~WORD_REPINNED);

	for (uint32_t pinner;
	     err == 0 && (pinner = page_find_holder(thread->seg, id, word, &index));)
		err = await_hold(thread, id, pinner, index, WAIT_HOLDERS);
	if (err < 0)
		page_unlock_write(thread, hold, 0);
	return err;
}

int page_claim(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag)
{
	ONE_WAIT(thread);
	for (;;) {
		int index;
		int result = page_lock_write(thread, hold, id, tag);

		if (result != 0)
			return result;
		if (thread->short_waits)
			return outlast_pins(thread, hold, id);
		uint64_t word = atomic_load(&thread->seg->buffers[id].word);
		uint32_t pinner = page_find_holder(thread->seg, id, word, &index);

		if (!pinner)
			return 0;
		/* Stand aside, since the pinner may want to lock the page before it lets go. */
		page_unlock_write(thread, hold, 0);
		result = await_hold(thread, id, pinner, index, WAIT_HOLDERS);
		if (result < 0)
			return result;
	}
}
