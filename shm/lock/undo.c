/*
 * Old bytes, kept in the slot's undo space until the change is committed. Only the slot's thread or
 * its repairer touches them. After a death, a record whose bit is in undo_live is rolled back.
 */
#include "shm/lock/undo.h"

#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"

#include <errno.h>
#include <string.h>

static void copy_chunks(const struct segment *seg, char *to, const char *from, uint64_t chunks)
{
	uint32_t shift = seg->page_shift - UNDO_CHUNK_BITS;

	while (chunks) {
		uint32_t first = (uint32_t)__builtin_ctzll(chunks);
		uint64_t beyond = chunks + (UINT64_C(1) << first); /* Carries through the run. */
		uint32_t end = beyond ? (uint32_t)__builtin_ctzll(beyond) : 64;

		memcpy(to + (first << shift), from + (first << shift), (end - first) << shift);
		chunks &= beyond;
	}
}

int undo_alloc(struct thread *thread)
{
	if (thread->undos_used == UINT32_MAX)
		return -ENOBUFS;
	uint32_t area = (uint32_t)__builtin_ctz(~thread->undos_used);

	if (area == thread->undos_reserved) {
		int err = segment_reserve(thread->seg, undo_data(thread->seg, thread->id, area),
					  thread->seg->geometry.page_size);

		if (err == 0)
			err = segment_expose(undo_data(thread->seg, thread->id, area),
					     thread->seg->geometry.page_size);
		if (err < 0)
			return err;
		thread->undos_reserved++;
	}
	thread->undos_used |= 1U << area;
	return (int)area;
}

void undo_begin(struct thread *thread, uint32_t area, uint32_t buffer)
{
	struct slot *slot = thread->slot;
	struct undo_record *record = &slot->undos[area];

	POKE(record->saved, 0);
	POKE(record->buffer, buffer);
	PUBLISH(slot->undo_live, PEEK(slot->undo_live) | 1U << area);
	/* `fresh` is set last, since repair takes a fresh record that is not live for a commit. */
	if (!page_is_valid(&thread->seg->buffers[buffer]))
		PUBLISH(record->finish, UNDO_FRESH);
	death_barrier();
}

void undo_save(struct thread *thread, uint32_t area, size_t offset, size_t length)
{
	struct segment *seg = thread->seg;
	struct undo_record *record = &thread->slot->undos[area];
	uint32_t shift = seg->page_shift - UNDO_CHUNK_BITS;

	if (length == 0 || PEEK(record->finish) & UNDO_FRESH)
		return;
	uint64_t chunks = UINT64_MAX << (offset >> shift) &
			  UINT64_MAX >> (63 - ((offset + length - 1) >> shift));
	uint64_t saved = PEEK(record->saved);
	const char *data = buffer_data(seg, PEEK(record->buffer));

	/* A long memcpy() waits for memory a few lines at a time, and these wait all together. */
	for (size_t at = offset; !saved && at < offset + length; at += 64)
		__builtin_prefetch(data + at);
	copy_chunks(seg, undo_data(seg, thread->id, area), data, chunks & ~saved);
	/* For repair, the copy must precede this store, and this store the caller's change. */
	PUBLISH(record->saved, saved | chunks);
	death_barrier();
}

void undo_grow(struct thread *thread, uint32_t area, uint32_t bytes)
{
	struct undo_record *record = &thread->slot->undos[area];

	POKE(record->finish,
	     PEEK(record->finish) % (1U << UNDO_GROWTH_SHIFT) | bytes << UNDO_GROWTH_SHIFT);
}

static void finish_commit(struct segment *seg, struct undo_record *record)
{
	uint32_t finish = PEEK(record->finish);

	if (!finish)
		return;
	struct buffer *buffer = &seg->buffers[PEEK(record->buffer)];
	uint64_t tag = PEEK(buffer->tag);

	if (finish & UNDO_FRESH)
		page_set_valid(buffer, true);
	if (finish >> UNDO_GROWTH_SHIFT && tag_file(tag) <= file_top(seg))
		file_raise_size(&seg->files[tag_file(tag)],
				(tag_page(tag) << seg->page_shift) + (finish >> UNDO_GROWTH_SHIFT));
	PUBLISH(record->finish, 0);
}

void undo_finish(struct thread *thread, uint32_t areas)
{
	for (; areas; areas &= areas - 1)
		finish_commit(thread->seg, &thread->slot->undos[__builtin_ctz(areas)]);
}

void undo_rollback(struct segment *seg, uint32_t slot, uint32_t area)
{
	struct slot *owner = &seg->slots[slot];
	struct undo_record *record = &owner->undos[area];

	POKE(record->finish, 0);
	copy_chunks(seg, buffer_data(seg, PEEK(record->buffer)), undo_data(seg, slot, area),
		    PEEK(record->saved));
	PUBLISH(owner->undo_live, PEEK(owner->undo_live) & ~(1U << area));
}

void undo_repair(struct segment *seg, uint32_t slot)
{
	struct slot *owner = &seg->slots[slot];

	for (uint32_t area = 0; area < SLOT_UNDOS; area++) {
		if (PEEK(owner->undos[area].buffer) > buffer_top(seg))
			continue;
		if (atomic_load(&owner->undo_live) & 1U << area)
			undo_rollback(seg, slot, area);
		else
			finish_commit(seg, &owner->undos[area]);
	}
	death_barrier();
	segment_give_back(seg, undo_data(seg, slot, 0), (uint64_t)SLOT_UNDOS << seg->page_shift);
}
