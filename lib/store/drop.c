/* Dropping the pages of a range of a file, without writing them. */
#include "lib/store/drop.h"

#include "lib/base/describe.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/table/dirty.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"
#include "shm/table/tier.h"

#define PROBE_COST 8 /* A hash lookup costs as much as reading this many tags. */

int drop_tag(struct thread *thread, uint32_t id)
{
	int err = buffer_is_dirty(thread->seg, id) ? dirty_remove(thread, &id, 1) : 0;

	return err < 0 ? err : hash_remove(thread, id);
}

/*
 * Claims the page's buffer, and frees it if `which` says so. Returns 1 if it dropped a dirty page.
 */
static int drop_page(struct thread *thread, uint32_t hold, uint32_t id, uint64_t tag,
		     enum drop which)
{
	struct segment *seg = thread->seg;

	for (;;) {
		struct buffer *buffer = &seg->buffers[id];
		int err = page_claim(thread, hold, id, tag);

		/* A shrink may have moved the page into another buffer. */
		if (err == PAGE_MOVED) {
			int found = hash_lookup(thread, tag);

			if (found <= 0)
				return found;
			id = (uint32_t)found;
			continue;
		}
		if (err < 0)
			return err;
		bool dirty = page_is_valid(buffer) && buffer_is_dirty(seg, id);
		bool keep = which == DROP_NONE || (which == DROP_CLEAN && dirty) ||
			    (which == DROP_PAST_END && file_bytes_in_page(seg, tag));
		bool emptied = !keep && page_try_empty(buffer);

		err = emptied ? drop_tag(thread, id) : 0;
		if (emptied && err == 0) {
			freelist_give(thread, hold);
			return dirty;
		}
		page_unlock_write(thread, hold, 0);
		if (keep || err < 0)
			return err;
	}
}

/* Lists the distances from `first`, below PAGE_RESIDUES, at which pages may be cached. */
static uint32_t list_residues(const struct file_entry *entry, uint64_t first, uint64_t end,
			      uint16_t *distances)
{
	uint32_t count = 0;

	for (uint64_t page = first; page < least(end, first + PAGE_RESIDUES); page++)
		if (atomic_load(&entry->residues[page % PAGE_RESIDUES / 64]) >> page % 64 & 1)
			distances[count++] = (uint16_t)(page - first);
	return count;
}

static int64_t drop_pages_in(struct session *session, uint32_t file, uint64_t first, uint64_t end,
			     enum drop which)
{
	struct thread *thread = &session->thread;
	struct segment *seg = thread->seg;
	uint64_t limit = atomic_load(&seg->files[file].page_limit);

	if (end > limit)
		end = limit;
	if (first >= end)
		return 0;

	/*
	 * We look up each page that may be cached, or sweep all buffers, whichever is less work. A
	 * shrink moves pages to lower buffers, so the sweep goes downwards too and misses none.
	 */
	uint16_t residues[PAGE_RESIDUES];
	uint32_t used = list_residues(&seg->files[file], first, end, residues);
	uint64_t probes = ((end - first - 1) / PAGE_RESIDUES + 1) * used;
	bool probing = probes * PROBE_COST <= buffer_top(seg);
	uint64_t steps = probing ? probes : buffer_top(seg);
	uint32_t hold = hold_alloc(thread);
	int64_t dirty = 0;

	for (uint64_t step = 0; step < steps && dirty >= 0; step++) {
		uint64_t tag = probing ? tag_make(file, 0) + first + step / used * PAGE_RESIDUES +
						 residues[step % used]
				       : atomic_load(&seg->buffers[steps - step].tag);

		if (tag_file(tag) != file || tag_page(tag) < first || tag_page(tag) >= end)
			continue;
		int result = probing ? hash_lookup(thread, tag) : (int)(steps - step);

		if (result > 0)
			result = drop_page(thread, hold, (uint32_t)result, tag, which);
		dirty = result < 0 ? fail_page(session, result, tag) : dirty + result;
	}
	hold_free(thread, hold);
	return dirty;
}

int64_t drop_range(struct session *session, uint32_t file, uint64_t first, uint64_t end,
		   enum drop which)
{
	/* DROP_PAST_END can leave the tier alone, since the tier has no page past a file's end. */
	bool suspended = (which == DROP_CLEAN || which == DROP_ALL) &&
			 tier_suspend_file(&session->thread, file);
	int64_t result = drop_pages_in(session, file, first, end, which);

	if (suspended)
		tier_resume_file(&session->thread.seg->files[file]);
	return result;
}
