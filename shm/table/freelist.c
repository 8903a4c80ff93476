/*
 * The list of untagged buffers. free_lock guards it. After a death under that lock, or when
 * free_stale is set, the lock's next owner rebuilds the list from the tags.
 */
#include "shm/table/freelist.h"

#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"

#include <stdlib.h>

#define SWEEP_STEPS 16384
#define CHUNK 1024

/* A death leaves the note, by which the lock's next holder mends the list. */
static void begin_step(struct header *header, uint32_t id, uint32_t others)
{
	header->free_others = others;
	PUBLISH(header->free_step, id);
	death_barrier();
}

static void end_step(struct header *header, bool listed)
{
	POKE(header->free_count, header->free_others + listed);
	PUBLISH(header->free_step, 0);
}

static void push(struct segment *seg, uint32_t id)
{
	struct header *header = seg->header;

	begin_step(header, id, PEEK(header->free_count));
	POKE(seg->links[id].free_next, header->free_head);
	death_barrier();
	header->free_head = id;
	end_step(header, true);
}

static void push_if_unlisted(struct segment *seg, uint32_t id)
{
	if (id <= buffer_count(seg) && !PEEK(seg->links[id].free_next) &&
	    !PEEK(seg->buffers[id].tag))
		push(seg, id);
}

static uint32_t unlist_first(struct segment *seg)
{
	struct header *header = seg->header;
	uint32_t id = header->free_head;

	begin_step(header, id, PEEK(header->free_count) - 1);
	header->free_head = PEEK(seg->links[id].free_next);
	death_barrier();
	POKE(seg->links[id].free_next, 0);
	end_step(header, false);
	return id;
}

void freelist_format(struct segment *seg)
{
	seg->header->free_head = FREELIST_END;
	for (uint32_t id = buffer_count(seg); id > 0; id--)
		push(seg, id);
}

/* The buffer of an interrupted step is listed exactly if it is the head. */
static void mend(struct segment *seg)
{
	struct header *header = seg->header;
	uint32_t id = PEEK(header->free_step);

	atomic_store(&header->free_stale, 1);
	if (!id || id > buffer_top(seg))
		return;
	if (header->free_head != id)
		POKE(seg->links[id].free_next, 0);
	end_step(header, header->free_head == id);
}

/* Looks for lost buffers, a few at a time, so that the lock is held only briefly. */
static void sweep(struct segment *seg)
{
	struct header *header = seg->header;

	if (atomic_load(&header->free_stale)) {
		POKE(header->free_sweep, buffer_top(seg));
		atomic_store(&header->free_stale, 0);
	}
	uint32_t id = (uint32_t)least(PEEK(header->free_sweep), buffer_top(seg));

	for (uint32_t step = 0; step < SWEEP_STEPS && id > 0; step++)
		push_if_unlisted(seg, id--);
	PUBLISH(header->free_sweep, id);
}

int freelist_lock(struct thread *thread)
{
	struct header *header = thread->seg->header;
	int damaged = spin_acquire(thread, &header->free_lock);

	if (damaged < 0)
		return damaged;
	if (damaged)
		mend(thread->seg);
	if (freelist_is_incomplete(header))
		sweep(thread->seg);
	return 0;
}

/* Notes the buffer in the hold before it leaves the list, so that a death cannot lose it. */
static int pop(struct thread *thread, uint32_t hold)
{
	struct header *header = thread->seg->header;
	int err = freelist_lock(thread);

	if (err < 0)
		return err;
	uint32_t id = header->free_head == FREELIST_END ? 0 : header->free_head;

	if (id) {
		POKE(thread->slot->holds[hold], hold_make(HOLD_NOTE, id));
		unlist_first(thread->seg);
	}
	lock_release(thread, &header->free_lock);
	return (int)id;
}

int freelist_take(struct thread *thread, uint32_t hold)
{
	struct header *header = thread->seg->header;

	while (PEEK(header->free_count) || freelist_is_incomplete(header)) {
		int id = pop(thread, hold);

		if (id <= 0)
			return id;
		if (!page_try_claim_noted(thread, hold)) {
			/* Somebody with an outdated lookup is in the way. Have it listed again. */
			atomic_store(&header->free_stale, 1);
			PUBLISH(thread->slot->holds[hold], 0);
			break;
		}
		/*
		 * The size is read after the claim, since a shrink lowers the size and then claims
		 * each buffer above it.
		 */
		if (!atomic_load(&thread->seg->buffers[id].tag) &&
		    (uint32_t)id <= buffer_count(thread->seg))
			return id;
		page_unlock_write(thread, hold, 0);
	}
	return 0;
}

void freelist_give(struct thread *thread, uint32_t hold)
{
	struct header *header = thread->seg->header;
	uint32_t id = held_buffer(thread, hold);

	/*
	 * The buffer is unlocked before it is listed, so that whoever takes it can claim it. The
	 * note lets repair find it in between.
	 */
	page_unlock_write(thread, hold, HOLD_NOTE);
	if (freelist_lock(thread) < 0) {
		atomic_store(&header->free_stale, 1);
	} else {
		push_if_unlisted(thread->seg, id);
		lock_release(thread, &header->free_lock);
	}
	PUBLISH(thread->slot->holds[hold], 0);
}

static void begin_resize(struct thread *thread, uint32_t buffers)
{
	atomic_store(&thread->seg->header->free_resizer, thread->id);
	/*
	 * In a shrink the policy's size falls first, so that it proposes no buffer above the
	 * pool's.
	 */
	policy_set_size(&thread->seg->policy, (uint32_t)least(buffers, buffer_count(thread->seg)));
	atomic_store(&thread->seg->header->buffer_count, buffers);
	policy_set_size(&thread->seg->policy, buffers);
}

/* Ends a resize. If the list is incomplete, the next owner of its lock rebuilds it. */
static void end_resize(struct thread *thread, bool complete)
{
	if (!complete)
		atomic_store(&thread->seg->header->free_stale, 1);
	atomic_store(&thread->seg->header->free_resizer, 0);
}

/*
 * Lists `count` buffers, the first on top: those in `ids`, or else those from `first` up. Returns
 * false if it could not get the lock.
 */
static bool list_many(struct thread *thread, const uint32_t *ids, uint32_t first, uint32_t count)
{
	while (count > 0) {
		if (freelist_lock(thread) < 0)
			return false;
		for (uint32_t step = 0; step < CHUNK && count > 0; step++, count--)
			push_if_unlisted(thread->seg, ids ? ids[count - 1] : first + count - 1);
		lock_release(thread, &thread->seg->header->free_lock);
	}
	return true;
}

void freelist_grow(struct thread *thread, uint32_t buffers)
{
	uint32_t old = buffer_count(thread->seg);

	begin_resize(thread, buffers);
	end_resize(thread, list_many(thread, NULL, old + 1, buffers - old));
}

/* The list has single links, so all come off and those within the size go back. */
void freelist_shrink(struct thread *thread, uint32_t buffers)
{
	struct segment *seg = thread->seg;
	uint32_t *kept = malloc((buffers + 1) * sizeof(*kept));
	uint32_t count = 0;
	bool complete = false;

	begin_resize(thread, buffers);
	while (kept && !complete && count <= buffers && freelist_lock(thread) == 0) {
		for (uint32_t step = 0;
		     step < CHUNK && count <= buffers && seg->header->free_head != FREELIST_END;
		     step++) {
			kept[count] = unlist_first(seg);
			count += kept[count] <= buffers;
		}
		complete = seg->header->free_head == FREELIST_END;
		lock_release(thread, &seg->header->free_lock);
	}
	end_resize(thread, list_many(thread, kept, 0, count) && complete);
	free(kept);
}
