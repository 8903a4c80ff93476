/* Old bytes, kept in the slot's undo space until the change is committed. */
#ifndef SHM_LOCK_UNDO_H
#define SHM_LOCK_UNDO_H

#include "shm/base/slot.h"

#include <string.h>

/* A page is saved in 64 chunks, each at most once, so any number of edits fits one area. */
#define UNDO_CHUNK_BITS 6

static inline char *undo_data(const struct segment *seg, uint32_t slot, uint32_t area)
{
	return seg->undo + (((size_t)slot * SLOT_UNDOS + area) << seg->page_shift);
}

/* Returns an unused undo area with memory behind it, or an error: -ENOBUFS if all are in use. */
int undo_alloc(struct thread *thread);

static inline void undo_free(struct thread *thread, uint32_t area)
{
	thread->undos_used &= ~(1U << area);
}

/*
 * Begins a change. The caller is the buffer's writer. An empty buffer becomes valid by the commit.
 */
void undo_begin(struct thread *thread, uint32_t area, uint32_t buffer);
/* Saves a range's old bytes, before the caller changes it. An empty buffer has none to save. */
void undo_save(struct thread *thread, uint32_t area, size_t offset, size_t length);
/* Has the commit of an armed area grow the file to cover the page's first `bytes` bytes. */
void undo_grow(struct thread *thread, uint32_t area, uint32_t bytes);
/*
 * Follows undo_commit(): makes valid the buffers that were empty, and raises the files' sizes.
 * Repair does this after a death.
 */
void undo_finish(struct thread *thread, uint32_t areas);
/* Copies an area's old bytes back and ends its change. The slot is still the buffer's writer. */
void undo_rollback(struct segment *seg, uint32_t slot, uint32_t area);

/* Does undo_begin() and undo_save() at once, for one chunk of a valid buffer. */
static inline void undo_begin_with(struct thread *thread, uint32_t area, uint32_t buffer,
				   const char *data, uint32_t chunk)
{
	struct slot *slot = thread->slot;
	size_t page_size = thread->seg->geometry.page_size;
	size_t length = page_size >> UNDO_CHUNK_BITS;
	char *to = thread->undo + area * page_size + chunk * length;
	const char *from = data + chunk * length;

	memcpy(to, from, 64);
	if (likely(length == 128))
		memcpy(to + 64, from + 64, 64);
	else
		for (size_t at = 64; at < length; at += 64)
			memcpy(to + at, from + at, 64);
	POKE(slot->undos[area].saved, UINT64_C(1) << chunk);
	POKE(slot->undos[area].buffer, buffer);
	PUBLISH(slot->undo_live, PEEK(slot->undo_live) | 1U << area);
	death_barrier();
}

/* Commits the areas in the mask, all by one store. */
static inline void undo_commit(struct thread *thread, uint32_t areas)
{
	PUBLISH(thread->slot->undo_live, PEEK(thread->slot->undo_live) & ~areas);
	death_barrier();
}

/* Rolls back or completes what a dead slot had begun, while it is still the buffers' writer. */
void undo_repair(struct segment *seg, uint32_t slot);

#endif
