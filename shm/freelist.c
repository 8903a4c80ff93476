#include "freelist.h"

#include "lock.h"
#include "pagelock.h"

static void push(struct segment *seg, uint32_t id)
{
	struct header *header = seg->header;

	POKE(seg->links[id].free_next, header->free_head);
	header->free_head = id;
	POKE(header->free_count, PEEK(header->free_count) + 1);
}

void freelist_rebuild(struct segment *seg)
{
	atomic_store(&seg->header->free_stale, 0);
	seg->header->free_head = FREELIST_END;
	POKE(seg->header->free_count, 0);
	for (uint32_t id = buffer_count(seg); id > 0; id--) {
		if (atomic_load(&seg->buffers[id].tag))
			POKE(seg->links[id].free_next, 0);
		else
			push(seg, id);
	}
}

int freelist_lock(struct actor *actor)
{
	struct header *header = actor->seg->header;
	int damaged = spin_acquire(actor, &header->free_lock);

	if (damaged < 0)
		return damaged;
	if (damaged || atomic_load(&header->free_stale))
		freelist_rebuild(actor->seg);
	return 0;
}

/* Notes the buffer in the hold before it leaves the list, so that a death cannot lose it. */
static int pop(struct actor *actor, uint32_t hold)
{
	struct header *header = actor->seg->header;
	int err = freelist_lock(actor);

	if (err < 0)
		return err;
	uint32_t id = header->free_head == FREELIST_END ? 0 : header->free_head;

	if (id) {
		POKE(actor->slot->holds[hold], hold_make(HOLD_NOTE, id));
		header->free_head = PEEK(actor->seg->links[id].free_next);
		POKE(actor->seg->links[id].free_next, 0);
		POKE(header->free_count, PEEK(header->free_count) - 1);
	}
	lock_release(actor, &header->free_lock);
	return (int)id;
}

int freelist_take(struct actor *actor, uint32_t hold)
{
	struct header *header = actor->seg->header;

	while (PEEK(header->free_count) || PEEK(header->free_stale)) {
		int id = pop(actor, hold);

		if (id <= 0)
			return id;
		if (!page_claim_noted(actor, hold)) {
			/* Somebody with an outdated lookup is in the way. Have it listed again. */
			atomic_store(&header->free_stale, 1);
			PUBLISH(actor->slot->holds[hold], 0);
			break;
		}
		if (!atomic_load(&actor->seg->buffers[id].tag))
			return id;
		page_unlock_write(actor, hold, 0);
	}
	return 0;
}

void freelist_give(struct actor *actor, uint32_t hold)
{
	struct header *header = actor->seg->header;
	uint32_t id = held_buffer(actor, hold);

	/* Unlocked first, so that whoever takes it can have it. The note covers the gap. */
	page_unlock_write(actor, hold, HOLD_NOTE);
	if (freelist_lock(actor) < 0) {
		atomic_store(&header->free_stale, 1);
	} else {
		if (!PEEK(actor->seg->links[id].free_next) && !PEEK(actor->seg->buffers[id].tag))
			push(actor->seg, id);
		lock_release(actor, &header->free_lock);
	}
	PUBLISH(actor->slot->holds[hold], 0);
}
