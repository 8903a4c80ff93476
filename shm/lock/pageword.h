/* The operations on a page lock that never wait. pageword.c explains the protocol. */
#ifndef SHM_LOCK_PAGEWORD_H
#define SHM_LOCK_PAGEWORD_H

#include "shm/base/futex.h"
#include "shm/base/slot.h"

/*
 * What an attempt to lock can return, besides 0 and wait_for()'s errors. The lock is then not held.
 */
enum {
	PAGE_MOVED = 1, /* The buffer has another tag now. */
	PAGE_EMPTY,	/* The buffer has the tag but not the bytes; only a writer can fill it. */
	PAGE_FILLED,	/* Another thread has filled the buffer. */
};

#define WORD_TURNS (WORD_READER_TURN | WORD_WRITER_TURN)

/* The half of the word that has the writer and the flags. */
static inline const void *word_futex(const struct buffer *buffer)
{
	return (const char *)&buffer->word + (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0);
}

/*
 * Swaps in `next`, and wakes sleepers if that ends a turn or a write. Of writers it wakes only one,
 * who sets WORD_SLEEPERS again for the rest. Should that one not come, their naps end.
 */
static inline bool word_swap(struct buffer *buffer, uint64_t *word, uint64_t next)
{
	uint64_t seen = *word;
	bool wake = seen & WORD_SLEEPERS && !(next & WORD_WRITER) &&
		    seen & ~next & (WORD_WRITER | WORD_TURNS);
	bool all = seen & WORD_READERS_SLEEP;

	if (wake)
		next &= ~(WORD_SLEEPERS | WORD_READERS_SLEEP);
	if (!atomic_compare_exchange_strong(&buffer->word, word, next))
		return false;
	if (wake && all)
		futex_wake_all(word_futex(buffer));
	else if (wake)
		(void)futex_wake_one(word_futex(buffer));
	return true;
}

/* Returns the first slot of the lowest group in the mask. */
static inline uint32_t group_start(uint32_t groups)
{
	uint32_t group = (uint32_t)__builtin_ctz(groups);

	return group ? group : SLOT_GROUPS;
}

/* Whether the thread reads the buffer through a hold other than this one. */
bool page_reads_already(const struct thread *thread, uint32_t hold, uint32_t id);
/* Ends the write. Clears the group bits in `quiet`, and sets the bits in `add`. */
void word_release(struct buffer *buffer, uint32_t quiet, uint64_t add);
/* Returns a slot that reads or pins the buffer, with its hold in *index, or 0. */
uint32_t page_find_holder(const struct segment *seg, uint32_t id, uint64_t word, int *index);

/*
 * Stores to a hold. Returns true if a writer may be waiting for the old value to go, and has to be
 * woken.
 */
static inline bool hold_change(_Atomic uint32_t *hold, const struct buffer *buffer, uint32_t value)
{
	/* Pairs with the loads in slot_find_hold(): our reads of the page end first. */
	PUBLISH(*hold, value);
	/*
	 * No fence is needed: the kernel reads the hold again before a writer sleeps, and naps end.
	 */
	death_barrier();
	return PEEK(buffer->word) & WORD_DRAINING;
}

static inline void hold_set(struct thread *thread, uint32_t hold, struct buffer *buffer,
			    uint32_t value)
{
	if (unlikely(hold_change(&thread->slot->holds[hold], buffer, value)))
		futex_wake_all(&thread->slot->holds[hold]);
}

/* Announces a read or pin. Returns true if that was enough; otherwise the caller withdraws it. */
static inline bool page_announce(struct thread *thread, size_t hold, struct buffer *buffer,
				 uint32_t value)
{
	/*
	 * This store and load are in one total order with the writer's swap and its loads of holds.
	 */
	store_before_loads(&thread->slot->holds[hold], value);
	return (atomic_load(&buffer->word) & thread->read_mask) == thread->read_word;
}

/* Acts as page_lock_read(), but returns -EAGAIN rather than wait for a writer. */
int page_try_read(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		  enum hold_kind kind);
/* Becomes the writer of a buffer that nobody reads or pins, whatever its tag. Never waits. */
bool page_try_claim(struct thread *thread, uint32_t hold, uint32_t id);
/* Acts as page_try_claim() on the buffer that the hold notes. The note stays after a failure. */
bool page_try_claim_noted(struct thread *thread, uint32_t hold);

/* Sets or clears WORD_VALID. The caller is the buffer's writer. */
void page_set_valid(struct buffer *buffer, bool valid);
/* Empties a buffer that the caller has claimed. Returns false if it was pinned meanwhile. */
bool page_try_empty(struct buffer *buffer);
/* Stops being the writer, and keeps a hold of kind `then`, or none if that is 0. */
void page_unlock_write(struct thread *thread, uint32_t hold, enum hold_kind then);
/*
 * Acts as page_unlock_write() after filling the buffer. The same swap makes the buffer valid and
 * sets the thread's group bit.
 */
void page_unlock_filled(struct thread *thread, uint32_t hold, enum hold_kind then);
/* Ends a read, a pin, or a write whose hold is a note. */
void page_unlock(struct thread *thread, uint32_t hold);

/*
 * A shortcut for page_lock_write(). Returns false unless the buffer is valid and its word has no
 * writer, no group bit and no other flag but WORD_DIRTY and WORD_LOGGED.
 */
static inline bool page_lock_uncontended(struct thread *thread, size_t hold, struct buffer *buffer,
					 uint32_t id)
{
	uint64_t word = WORD_VALID | (PEEK(buffer->word) & (WORD_DIRTY | WORD_LOGGED));

	POKE(thread->slot->holds[hold], hold_make(HOLD_NOTE, id));
	thread->quiet_groups[hold] = 0;
	if (likely(atomic_compare_exchange_strong(&buffer->word, &word, word | thread->id)))
		return true;
	PUBLISH(thread->slot->holds[hold], 0);
	return false;
}

/*
 * A shortcut for page_unlock_write(). Returns false if the word has any group bit, or other flags
 * than WORD_VALID and WORD_DIRTY.
 */
static inline bool page_unlock_uncontended(struct thread *thread, size_t hold,
					   struct buffer *buffer)
{
	uint64_t word = WORD_VALID | WORD_DIRTY | thread->id;

	if (unlikely(
		    !atomic_compare_exchange_strong(&buffer->word, &word, WORD_VALID | WORD_DIRTY)))
		return false;
	PUBLISH(thread->slot->holds[hold], 0);
	return true;
}

static inline bool page_is_valid(const struct buffer *buffer)
{
	return atomic_load(&buffer->word) & WORD_VALID;
}

static inline uint32_t page_writer(const struct buffer *buffer)
{
	return atomic_load(&buffer->word) & WORD_WRITER;
}

/* Frees the holds of a dead slot. With `in_flight`, those whose I/O may yet land stay. */
void page_repair(struct segment *seg, uint32_t id, bool in_flight);

#endif
