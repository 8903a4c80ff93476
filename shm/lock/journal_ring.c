/*
 * The ring in which a journal's records wait to be written.
 *
 * A record counts once the head has passed it. The head moves after the store that commits the
 * change in the pool, and both happen under append_lock, so after a death repair can make the two
 * agree.
 */
#include "shm/lock/journal_ring.h"

#include "shm/base/clock.h"
#include "shm/lock/filetable.h"

#include <string.h>

int ring_expose(struct segment *seg, uint32_t journal)
{
	if (likely(atomic_load_explicit(&seg->rings_exposed, memory_order_acquire) &
		   journal_bit(journal)))
		return 0;
	int err = segment_expose(ring_of(seg, journal), journal_ring_bytes(&seg->geometry));

	if (err == 0)
		atomic_fetch_or(&seg->rings_exposed, journal_bit(journal));
	return err;
}

void ring_read(const struct segment *seg, uint32_t journal, uint64_t position, char *to,
	       size_t length)
{
	uint64_t size = journal_ring_bytes(&seg->geometry);
	size_t at = position & (size - 1);
	size_t first = least(length, size - at);

	memcpy(to, ring_of(seg, journal) + at, first);
	memcpy(to + first, ring_of(seg, journal), length - first);
}

bool ring_has_room(const struct segment *seg, uint32_t journal, size_t length)
{
	const struct journal *state = journal_at(seg, journal);

	return PEEK(state->head) + length <=
	       atomic_load(&state->drained) + journal_ring_bytes(&seg->geometry);
}

uint64_t ring_stage(struct thread *thread, uint32_t journal, const char *record, size_t length,
		    enum commit_kind kind, uint32_t file, uint64_t value)
{
	struct journal *state = journal_at(thread->seg, journal);
	struct commit_note *note = &thread->slot->commit;
	uint64_t size = journal_ring_bytes(&thread->seg->geometry);
	uint64_t head = PEEK(state->head);
	size_t at = head & (size - 1);
	size_t first = least(length, size - at);

	memcpy(ring_of(thread->seg, journal) + at, record, first);
	if (first < length)
		memcpy(ring_of(thread->seg, journal), record + first, length - first);
	if (head == PEEK(state->synced))
		POKE(state->unsynced_ms, coarse_ms());
	POKE(note->kind, kind);
	POKE(note->file, file);
	POKE(note->value, value);
	POKE(note->end, head + length);
	PUBLISH(note->journal, journal);
	death_barrier();
	return head + length;
}

void ring_publish(struct thread *thread)
{
	struct commit_note *note = &thread->slot->commit;

	PUBLISH(journal_at(thread->seg, PEEK(note->journal))->head, PEEK(note->end));
	PUBLISH(note->journal, 0);
}

static bool was_committed(const struct segment *seg, const struct slot *slot)
{
	const struct file_entry *entry = &seg->files[least(PEEK(slot->commit.file), file_top(seg))];
	uint64_t value = PEEK(slot->commit.value);

	switch (PEEK(slot->commit.kind)) {
	case COMMIT_UNDO:
		return !(atomic_load(&slot->undo_live) & value);
	case COMMIT_GROWTH:
		return file_size(entry) >= value;
	case COMMIT_CUT:
		return file_size_state(entry) == SIZE_CUT;
	case COMMIT_MEMBER:
		return atomic_load(&entry->journal_id) == value;
	default:
		return false;
	}
}

void ring_repair(struct segment *seg, uint32_t slot)
{
	struct commit_note *note = &seg->slots[slot].commit;
	uint32_t journal = atomic_load(&note->journal);

	if (journal && was_committed(seg, &seg->slots[slot]))
		atomic_raise(&journal_at(seg, journal)->head, PEEK(note->end));
	/* A rollback is about to make the areas look committed to the next repairer. */
	atomic_store(&note->journal, 0);
}
