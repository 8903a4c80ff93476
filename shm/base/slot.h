/* The notes that a thread keeps in its slot. */
#ifndef SHM_BASE_SLOT_H
#define SHM_BASE_SLOT_H

#include "shm/base/segment.h"

/* The naps that a thread has taken for one page or lock, until wait_end() records them. */
struct stall {
	uint64_t duration_ns; /* 0 if there is none. */
	uint64_t tag;
	uint32_t lock; /* Its offset in the segment, or 0. */
	/* The holder behind whom the thread slept longest at a stretch, and for how long. */
	struct party holder;
	uint64_t holder_ns;
};

/* The private side of a slot. */
struct thread {
	struct segment *seg;
	struct slot *slot;
	char *undo;	    /* The slot's first undo area. */
	uint64_t group_bit; /* The bit of this slot's group in a buffer's word. */
	/* An announced read needs no further step if word & read_mask equals read_word. */
	uint64_t read_mask;
	uint64_t read_word;
	uint64_t holds_used[SLOT_HOLDS / 64]; /* A bit for each hold in use. */
	/* At least 1, since the shortcuts use hold 0 without hold_alloc(). */
	uint32_t hold_top;
	uint32_t id;
	uint32_t undos_used;
	uint32_t undos_reserved; /* Undo areas with memory behind them. */
	uint32_t lock_depth;
	/* For each hold, the groups in which the thread, as writer, saw no reader and no pin. */
	uint32_t quiet_groups[SLOT_HOLDS];

	/* The waits of the present call. */
	int64_t timeout_ns; /* Negative: no limit. */
	bool nowait;
	/* Set while the thread's waits are short and may fail, and so make no deadlock. */
	bool short_waits;
	uint32_t blocker; /* The slot that the thread last waited for. */
	uint64_t waited_ns;
	/* The value of waited_ns at which to test the blocker's liveness next. */
	uint64_t probe_at_ns;
	uint64_t wait_since_ns;
	struct stall stall;
};

static inline bool slot_in_use(const struct slot *slot)
{
	return atomic_load(&slot->state) & 1;
}

static inline uint32_t slot_top(const struct segment *seg)
{
	uint32_t top = atomic_load(&seg->header->slot_top);

	return top < seg->geometry.max_slots ? top : seg->geometry.max_slots;
}

static inline void count(struct thread *thread, enum counter which, uint64_t amount)
{
	POKE(thread->slot->counters[which], PEEK(thread->slot->counters[which]) + amount);
}

uint64_t counter_sum(const struct segment *seg, enum counter which);

static inline uint32_t hold_make(enum hold_kind kind, uint32_t buffer)
{
	return (uint32_t)kind << HOLD_KIND_SHIFT | buffer;
}

static inline uint32_t hold_buffer(uint32_t hold)
{
	return hold & ((1U << HOLD_KIND_SHIFT) - 1);
}

static inline enum hold_kind hold_kind(uint32_t hold)
{
	return (enum hold_kind)(hold >> HOLD_KIND_SHIFT);
}

static inline uint32_t held_buffer(const struct thread *thread, uint32_t hold)
{
	return hold_buffer(PEEK(thread->slot->holds[hold]));
}

/*
 * Takes the lowest free hold, so that others have few to look at. The caller knows that there is
 * one.
 */
static inline uint32_t hold_alloc(struct thread *thread)
{
	uint32_t half = thread->holds_used[0] == UINT64_MAX;
	uint32_t hold = half * 64 + (uint32_t)__builtin_ctzll(~thread->holds_used[half]);

	thread->holds_used[half] |= UINT64_C(1) << hold % 64;
	if (hold >= thread->hold_top)
		atomic_store(&thread->slot->hold_top, thread->hold_top = hold + 1);
	return hold;
}

/* Frees a hold that the caller has already cleared in the slot. */
static inline void hold_free(struct thread *thread, uint32_t hold)
{
	thread->holds_used[hold / 64] &= ~(UINT64_C(1) << hold % 64);
}

static inline uint32_t holds_left(const struct thread *thread)
{
	return (uint32_t)(__builtin_popcountll(~thread->holds_used[0]) +
			  __builtin_popcountll(~thread->holds_used[1]));
}

/* Lowers hold_top after a batch. */
void holds_trim(struct thread *thread);
/* Returns the index of the slot's first hold on the buffer of kind `weakest` or above, or -1. */
int slot_find_hold(const struct slot *slot, uint32_t buffer, enum hold_kind weakest);
/* Returns how many holds the slot has, leaving out those of write-back. */
uint32_t slot_held(const struct slot *slot);

#endif
