/*
 * The ring of buffers that a scan recycles.
 *
 * A ring is private to its scan, so no lock guards it. A death leaves its pages to the policy.
 */
#include "lib/page/ring.h"

#include "lib/store/evict.h"
#include "lib/store/flush.h"
#include "shm/policy/policy.h"

#include <stdlib.h>

#define LOG_SYNCS_TO_GROW 2
#define ADJACENT_VALUE_FACTOR 1.5F

int ring_init(struct ring *ring, uint32_t size, uint32_t capacity)
{
	*ring = (struct ring){.size = size, .capacity = capacity};
	ring->pages = size ? malloc(capacity * sizeof(*ring->pages)) : NULL;
	return size && !ring->pages ? -ENOMEM : 0;
}

static struct dirty_page *ring_at(const struct ring *ring, uint32_t index)
{
	index += ring->head;
	return &ring->pages[index < ring->capacity ? index : index - ring->capacity];
}

/* Whether the buffer still has the page that the scan put there, and nobody else has used it. */
static bool still_ours(const struct segment *seg, const struct dirty_page *page)
{
	return PEEK(seg->buffers[page->buffer].tag) == page->tag &&
	       policy_is_ring_only(&seg->policy, page->buffer);
}

bool ring_grow(struct thread *thread, struct ring *ring, uint32_t by)
{
	if (ring->size == ring->capacity)
		return false;
	ring->size += by < ring->capacity - ring->size ? by : ring->capacity - ring->size;
	ring->log_syncs = 0;
	count(thread, COUNT_ring_growths, 1);
	return true;
}

uint64_t ring_next_victim(const struct ring *ring, uint32_t within)
{
	return ring->count && ring->count + within > ring->size ? ring_at(ring, 0)->tag : 0;
}

void ring_abandon(struct segment *seg, const struct ring *ring)
{
	for (uint32_t i = 0; i < ring->count; i++)
		if (still_ours(seg, ring_at(ring, i)))
			policy_set_ring(&seg->policy, ring_at(ring, i)->buffer, true);
}

/*
 * Writes the ring's oldest pages; a failure shows when they are recycled. Doubles the ring if such
 * writes keep forcing log syncs.
 */
static void write_behind(struct session *session)
{
	struct thread *thread = &session->thread;
	struct ring *ring = session->ring;
	struct dirty_page run[RUN_PAGES];
	uint64_t synced = PEEK(thread->slot->counters[COUNT_log_syncs]);
	uint32_t length = 0;

	for (uint32_t i = 0; i < ring->count && i < RUN_PAGES; i++)
		if (still_ours(thread->seg, ring_at(ring, i)))
			run[length++] = *ring_at(ring, i);
	(void)flush_pages(session, run, length, COUNT_buffers_backend, false);
	synced = PEEK(thread->slot->counters[COUNT_log_syncs]) - synced;
	count(thread, COUNT_ring_log_syncs, synced);
	ring->log_syncs += (uint32_t)synced;
	if (ring->log_syncs >= LOG_SYNCS_TO_GROW)
		ring_grow(thread, ring, ring->size);
}

static struct dirty_page ring_pop(struct ring *ring)
{
	struct dirty_page page = *ring_at(ring, 0);

	ring->head = ring->head + 1 < ring->capacity ? ring->head + 1 : 0;
	ring->count--;
	return page;
}

/*
 * The kernel copies faster into buffers that lie together, so a ring that is filling takes the one
 * after its last if that is worth about as little as the policy's victim.
 */
static int take_adjacent(struct session *session, uint32_t hold)
{
	struct segment *seg = session->thread.seg;
	const struct ring *ring = session->ring;
	uint32_t id = ring->count ? ring_at(ring, ring->count - 1)->buffer + 1 : 0;

	if (!id || id > buffer_count(seg) || PEEK(seg->header->free_count))
		return 0;
	uint32_t victim = policy_victim(&seg->policy, true);

	if (buffer_is_dirty(seg, id) ||
	    !(policy_value(&seg->policy, id) <=
	      ADJACENT_VALUE_FACTOR * policy_value(&seg->policy, victim)))
		id = victim;
	int taken = evict_page(session, hold, id, PEEK(seg->buffers[id].tag));

	return taken > 0 ? (int)id : taken;
}

int ring_recycle(struct session *session, uint32_t hold)
{
	struct segment *seg = session->thread.seg;
	struct ring *ring = session->ring;

	if (ring->count < ring->size)
		return take_adjacent(session, hold);
	if (buffer_is_dirty(seg, ring_at(ring, 0)->buffer) && still_ours(seg, ring_at(ring, 0)))
		write_behind(session);

	struct dirty_page page = ring_pop(ring);
	int taken = still_ours(seg, &page) ? evict_page(session, hold, page.buffer, page.tag) : 0;

	count(&session->thread, COUNT_ring_reuses, taken > 0);
	return taken > 0 ? (int)page.buffer : taken;
}

void ring_add(struct session *session, uint32_t id, uint64_t tag)
{
	struct ring *ring = session->ring;

	assert(ring->count < ring->capacity);
	*ring_at(ring, ring->count++) = (struct dirty_page){.tag = tag, .buffer = id};
	policy_set_ring(&session->thread.seg->policy, id, false);
}
