/* The ring in which a journal's records wait to be written. */
#ifndef SHM_LOCK_JOURNAL_RING_H
#define SHM_LOCK_JOURNAL_RING_H

#include "shm/base/parts.h"
#include "shm/base/slot.h"

/* Journals are numbered from 1. */
static inline struct journal *journal_at(const struct segment *seg, uint32_t journal)
{
	return &seg->header->journals[(journal - 1) % MAX_JOURNALS];
}

static inline uint64_t journal_bit(uint32_t journal)
{
	return UINT64_C(1) << (journal - 1) % MAX_JOURNALS;
}

/* Returns the first journal in use above `after`, or 0. */
static inline uint32_t journal_next(const struct segment *seg, uint32_t after)
{
	uint64_t used =
		after < MAX_JOURNALS ? atomic_load(&seg->header->journals_used) >> after : 0;

	return used ? after + 1 + (uint32_t)__builtin_ctzll(used) : 0;
}

static inline char *ring_of(const struct segment *seg, uint32_t journal)
{
	return seg->journal_rings +
	       (journal - 1) % MAX_JOURNALS * journal_ring_bytes(&seg->geometry);
}

/* Returns the current cursor. Without drain_lock it is a hint. */
static inline struct journal_cursor *journal_cursor(struct journal *state)
{
	return &state->cursors[atomic_load(&state->cursor_index) % 2];
}

/* Makes the ring, whose memory is reserved, accessible in this process. */
int ring_expose(struct segment *seg, uint32_t journal);
/* Copies out records that are below the head and not yet drained. */
void ring_read(const struct segment *seg, uint32_t journal, uint64_t position, char *to,
	       size_t length);

/* Whether so many more bytes fit. Without append_lock it is a hint. */
bool ring_has_room(const struct segment *seg, uint32_t journal, size_t length);
/*
 * Copies a record in behind the head, and notes the store that will commit it. Returns the position
 * after it. The caller holds append_lock, makes that store, and calls ring_publish().
 */
uint64_t ring_stage(struct thread *thread, uint32_t journal, const char *record, size_t length,
		    enum commit_kind kind, uint32_t file, uint64_t value);
void ring_publish(struct thread *thread);
/* Publishes a dead slot's record if its commit was made. The slot still has append_lock. */
void ring_repair(struct segment *seg, uint32_t slot);

static inline uint64_t journal_disk_bytes(const struct journal *state)
{
	return PEEK(state->prepared[0]) + PEEK(state->prepared[1]);
}

#endif
