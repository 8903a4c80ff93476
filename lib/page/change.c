/*
 * The steps of a change to a page.
 *
 * The page's write lock guards its bytes. If the thread dies before the commit point, repair copies
 * the old bytes back from the undo area; after that point, repair finishes the commit.
 */
#include "lib/page/change.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/page/record.h"
#include "lib/store/flush.h"
#include "shm/base/logrule.h"
#include "shm/lock/filetable.h"
#include "shm/table/dirty.h"
#include "shm/table/tier.h"
#include "shm/watch/sample.h"

#include <string.h>

#define CROWD_CHECKS 256 /* While a file without a name fills the pool. */

int change_reserve(struct session *session)
{
	int area = undo_alloc(&session->thread);

	if (area == -ENOBUFS)
		return fail(area, "this thread is changing %d pages already, which is the limit",
			    SLOT_UNDOS);
	return area < 0 ? fail_errno(area, "cannot get shared memory for undo") : area;
}

int change_begin(struct session *session, uint32_t hold)
{
	struct thread *thread = &session->thread;
	struct held *held = &session->held[hold];
	uint32_t id = held_buffer(thread, hold);
	uint64_t tag = PEEK(held->buffer->tag);
	const struct file_entry *entry = &thread->seg->files[tag_file(tag)];
	bool was_clean = !buffer_is_dirty(thread->seg, id);

	if (was_clean && unlikely(PEEK(entry->name) != NAME_LINKED) &&
	    PEEK(entry->dirty_count) % (buffer_count(thread->seg) / CROWD_CHECKS + 1) == 0)
		flush_if_crowding(session, tag_file(tag));
	if (tier_is_on(thread->seg) && was_clean)
		tier_forget(thread, tag);
	int err = was_clean ? dirty_add(thread, id) : 0;

	if (err < 0)
		return fail_wait(session, err, "the dirty list of ", tag_file(tag));
	undo_begin(thread, held->area, id);
	change_set_begun(held, was_clean, 0);
	sample_write(thread->seg, held->buffer);
	return 0;
}

/*
 * In a page that reaches past the end of its file, what was put joins the file, and the rest is
 * zeroed.
 */
static void prepare_growth(struct thread *thread, const struct held *held, uint32_t id)
{
	size_t page_size = thread->seg->geometry.page_size;
	size_t bytes = file_bytes_in_page(thread->seg, PEEK(held->buffer->tag));
	char *data = buffer_data(thread->seg, id);
	size_t end = held->end > bytes ? held->end : bytes;

	if (bytes == page_size)
		return;
	/* Only a whole page has a checksum. */
	if (held->file->flags & BP_CHECKSUM)
		end = page_size;
	if (held->mode == BP_WRITE || held->mode == BP_OVERWRITE) {
		size_t last = page_size;

		while (last > end && !data[last - 1])
			last--;
		end = last;
	}
	memset(data + end, 0, page_size - end);
	if (end > bytes)
		undo_grow(thread, held->area, (uint32_t)end);
}

int change_commit(struct session *session, const uint32_t *holds, uint32_t count, bool resumable)
{
	struct thread *thread = &session->thread;
	uint32_t areas = 0;
	bool durable = false;
	int err = 0;

	for (uint32_t i = 0; i < count; i++) {
		const struct held *held = &session->held[holds[i]];

		if (held->changing) {
			prepare_growth(thread, held, held_buffer(thread, holds[i]));
			areas |= 1U << held->area;
			durable |= (held->file->flags & BP_DURABLE) != 0;
		}
	}
	if (durable) {
		err = record_commit(session, holds, count, areas);
		if (resumable && wait_was_interrupted(err))
			return 1;
	} else if (areas) {
		undo_commit(thread, areas);
		undo_finish(thread, areas);
	}
	for (uint32_t i = 0; areas && i < count; i++) {
		struct held *held = &session->held[holds[i]];

		if (err < 0)
			change_rollback(session, holds[i]);
		held->changing = false;
		/* The holds of bp_pwrite() have no mode, and count too. */
		if (held->mode != BP_READ && held->mode != BP_PIN)
			log_set_sync_number(thread->seg, held_buffer(thread, holds[i]));
	}
	return err;
}

void change_rollback(struct session *session, uint32_t hold)
{
	struct thread *thread = &session->thread;
	struct held *held = &session->held[hold];
	uint32_t id = held_buffer(thread, hold);

	if (!held->changing)
		return;
	undo_rollback(thread->seg, thread->id, held->area);
	held->changing = false;
	/* If the dirty list is busy, the page stays on it, which costs one needless write. */
	if (held->was_clean) {
		wait_begin(thread, thread->timeout_ns, true);
		(void)dirty_remove(thread, &id, 1);
		session_begin(session, false);
	}
}
