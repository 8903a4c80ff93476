/* Listing buffers with their holders. A listing occupies no slot and takes no lock. */
#include "lib/admin/listing.h"
#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/base/clock.h"
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"
#include "shm/table/dirty.h"
#include "shm/watch/heat.h"

#include <stdlib.h>

struct holding {
	uint32_t buffer;
	uint32_t slot;
	unsigned mode;
};

/* Copies a slot's holds to `holdings`, whose capacity is SLOT_HOLDS. Returns how many. */
static uint32_t holdings_of(const struct segment *seg, uint32_t slot, struct holding *holdings)
{
	uint32_t top = PEEK(seg->slots[slot].hold_top);
	uint32_t count = 0;

	for (uint32_t i = 0; i < top && i < SLOT_HOLDS; i++) {
		uint32_t hold = PEEK(seg->slots[slot].holds[i]);
		uint32_t id = hold_buffer(hold);

		if (!id || id > buffer_top(seg))
			continue;
		uint64_t word = PEEK(seg->buffers[id].word);
		bool waiting = PEEK(seg->slots[slot].wait_serial) % 2 &&
			       PEEK(seg->slots[slot].wait_kind) == WAIT_READERS &&
			       PEEK(seg->slots[slot].wait_target) == id;

		if ((word & WORD_WRITER) == slot && !waiting)
			holdings[count++] = (struct holding){id, slot, BP_WRITE};
		else if (hold_kind(hold) >= HOLD_READ)
			holdings[count++] = (struct holding){id, slot, BP_READ};
		else if (hold_kind(hold) == HOLD_PIN)
			holdings[count++] = (struct holding){id, slot, BP_PIN};
	}
	return count;
}

int bp_holds(bp_pool *pool, int (*visit)(const struct bp_hold_info *hold, void *arg), void *arg)
{
	NO_CANCEL();
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;

	(void)repair_all(seg);
	for (uint32_t slot = 1; slot <= slot_top(seg) && result == 0; slot++) {
		struct holding holdings[SLOT_HOLDS];
		uint32_t count = holdings_of(seg, slot, holdings);

		for (uint32_t i = 0; i < count && result == 0; i++) {
			uint64_t tag = PEEK(seg->buffers[holdings[i].buffer].tag);

			if (!tag_file(tag) || tag_file(tag) > file_top(seg))
				continue;
			struct path path = path_of(seg, tag_file(tag));

			result = visit(&(struct bp_hold_info){path.text, tag_page(tag), slot,
							      holdings[i].mode},
				       arg);
		}
	}
	return result;
}

static int strength(unsigned mode)
{
	return mode == BP_WRITE ? 2 : mode == BP_READ;
}

/* Orders holdings by buffer, and within a buffer puts the strongest mode last. */
static int compare_holdings(const void *left, const void *right)
{
	const struct holding *a = left;
	const struct holding *b = right;

	if (a->buffer != b->buffer)
		return a->buffer < b->buffer ? -1 : 1;
	return strength(a->mode) - strength(b->mode);
}

/* Returns every slot's holdings, sorted and ended by buffer 0, for the caller to free; or NULL. */
static struct holding *all_holdings(const struct segment *seg)
{
	uint32_t top = slot_top(seg);
	struct holding *holdings = calloc((size_t)top * SLOT_HOLDS + 1, sizeof(*holdings));
	size_t count = 0;

	if (!holdings)
		return NULL;
	for (uint32_t slot = 1; slot <= top; slot++)
		count += holdings_of(seg, slot, holdings + count);
	qsort(holdings, count, sizeof(*holdings), compare_holdings);
	return holdings;
}

static void describe_page(const struct segment *seg, uint64_t tag, struct known_files *known,
			  struct bp_buffer_info *info)
{
	const struct known_file *file = known_file(known, seg, tag_file(tag));
	const struct buffer_links *links = &seg->links[info->buffer];
	bool dirty = buffer_is_dirty(seg, info->buffer);
	uint32_t dirtied_ms = PEEK(links->dirtied_ms);
	uint32_t now_ms = coarse_ms();

	info->path = file->path;
	info->file_id = file->id;
	info->page = tag_page(tag);
	info->recent_hits = heat_at(links, now_ms);
	info->dirty_microseconds = dirty ? (now_ms - dirtied_ms) * UINT64_C(1000) + 1 : 0;
}

int bp_buffers(bp_pool *pool, int (*visit)(const struct bp_buffer_info *buffer, void *arg),
	       void *arg)
{
	NO_CANCEL();
	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;

	(void)repair_all(seg);

	struct known_files *known = calloc(1, sizeof(*known));
	struct holding *holdings = all_holdings(seg);
	const struct holding *next = holdings;
	int result = known && holdings ? 0 : fail_memory();

	for (uint32_t id = 1; result == 0 && id <= buffer_top(seg); id++) {
		struct bp_buffer_info info = {.buffer = id};
		uint64_t tag = cached_tag(seg, id);

		for (; next->buffer == id; next++) {
			if (!tag_file(tag))
				continue;
			info.holders++;
			info.mode = next->mode;
			info.holder_pid = PEEK(seg->slots[next->slot].pid);
		}
		if (tag_file(tag))
			describe_page(seg, tag, known, &info);
		if (info.path || id <= buffer_count(seg))
			result = visit(&info, arg);
	}
	free(holdings);
	free(known);
	return result;
}
