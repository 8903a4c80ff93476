/*
 * bp_pwrite(): writing a range of bytes, atomically page by page.
 *
 * The thread is the writer of a batch of pages at a time. It also holds the file's lock while it
 * grows a write-through file. A death rolls back an uncommitted batch; in a write-through file it
 * leaves the buffers empty, so that they are read in again.
 */
#include "lib/base/describe.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/locks.h"
#include "lib/file/open_close.h"
#include "lib/file/size.h"
#include "lib/page/change.h"
#include "lib/page/fetch.h"
#include "lib/page/piece.h"
#include "lib/store/io.h"
#include "lib/store/length.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/table/tier.h"

#include <string.h>

/* A write-through file has to grow, which takes its lock. The caller starts again with that. */
#define NEEDS_FILE_LOCK 1

/* Consecutive pages, held to be written together. */
struct batch {
	uint64_t offset;
	size_t length; /* The number of bytes that go into these pages. */
	const char *from;
	struct page_batch pages;
};

static int batch_add(struct session *session, bp_file *file, struct batch *batch, size_t wanted)
{
	struct thread *thread = &session->thread;
	struct piece piece =
		first_piece(thread->seg, batch->offset + batch->length, wanted - batch->length);
	bool whole = piece.length == thread->seg->geometry.page_size;
	bool through = file->flags & BP_WRITE_THROUGH;
	int area = through ? 0 : change_reserve(session);

	if (area < 0)
		return area;
	uint32_t hold = hold_alloc(thread);
	int id = fetch_to_grow(session, file, piece.page, whole ? FETCH_BLANK : FETCH_WRITE, hold);

	if (id < 0) {
		hold_free(thread, hold);
		if (!through)
			undo_free(thread, area);
		return id;
	}
	held_begin(&session->held[hold], file, 0, area);
	session->held[hold].buffer = &thread->seg->buffers[id];
	batch->pages.holds[batch->pages.count] = hold;
	batch->pages.ids[batch->pages.count++] = (uint32_t)id;
	batch->length += piece.length;
	return 0;
}

/* Locks a batch: waits for its first page, then adds the pages that need no wait. */
static int batch_take(struct session *session, bp_file *file, struct batch *batch, size_t wanted)
{
	struct thread *thread = &session->thread;
	uint32_t limit = ((uint32_t)least(fetch_batch_limit(thread), RUN_PAGES) + 1) / 2;
	int err = batch_add(session, file, batch, wanted);

	if (err < 0 || batch->length == wanted)
		return err;
	POKE(thread->slot->batching, 1);
	thread->nowait = true;
	while (err == 0 && batch->length < wanted && batch->pages.count < limit)
		err = batch_add(session, file, batch, wanted);
	thread->nowait = false;
	return 0;
}

/* Unlocks the batch's pages, after rolling back whatever was not committed. */
static void batch_release(struct session *session, bp_file *file, const struct batch *batch)
{
	struct thread *thread = &session->thread;

	for (uint32_t i = 0; i < batch->pages.count; i++) {
		uint32_t hold = batch->pages.holds[i];

		change_rollback(session, hold);
		if (!(file->flags & BP_WRITE_THROUGH))
			undo_free(thread, session->held[hold].area);
		page_unlock_write(thread, hold, 0);
		held_end(&session->held[hold]);
		hold_free(thread, hold);
	}
	POKE(thread->slot->batching, 0);
}

/* Returns the size that the file needs for the batch. */
static uint64_t batch_end(const bp_file *file, const struct batch *batch)
{
	const struct segment *seg = &file->pool->seg;
	uint64_t end = batch->offset + batch->length;

	return file->flags & BP_CHECKSUM ? pages_in(seg, end) << seg->page_shift : end;
}

static int reserve_for(struct session *session, bp_file *file, const struct batch *batch)
{
	uint64_t end = batch_end(file, batch);

	return end > file_size(file->entry)
		       ? length_reserve(session, file,
					batch->offset - batch->offset % file->page_size, end)
		       : 0;
}

/*
 * Copies the caller's bytes into the buffers. A write-through buffer stays empty until the file has
 * the bytes, so that after a death the page is read in again.
 */
static void copy_in(struct session *session, const struct batch *batch, bool through)
{
	struct thread *thread = &session->thread;
	size_t done = 0;

	for (uint32_t i = 0; i < batch->pages.count; i++) {
		struct piece piece =
			first_piece(thread->seg, batch->offset + done, batch->length - done);

		struct held *held = &session->held[batch->pages.holds[i]];

		if (through) {
			page_set_valid(held->buffer, false);
		} else {
			undo_save(thread, held->area, piece.start, piece.length);
			change_cover(held, piece.start + piece.length);
		}
		memcpy(buffer_data(thread->seg, batch->pages.ids[i]) + piece.start,
		       batch->from + done, piece.length);
		done += piece.length;
	}
}

static int store_back(struct session *session, bp_file *file, const struct batch *batch)
{
	int result = 0;

	for (uint32_t i = 0; i < batch->pages.count && result == 0; i++)
		result = change_begin(session, batch->pages.holds[i]);
	if (result == 0)
		result = reserve_for(session, file, batch);
	if (result == 0) {
		copy_in(session, batch, false);
		result = change_commit(session, batch->pages.holds, batch->pages.count, false);
	}
	return result;
}

static int store_through(struct session *session, bp_file *file, const struct batch *batch)
{
	struct segment *seg = session->thread.seg;
	uint64_t size = file_size(file->entry);
	uint64_t end = batch_end(file, batch);

	if (end > size && !lock_is_held_by(&session->thread, &file->entry->lock))
		return NEEDS_FILE_LOCK;
	int result = reserve_for(session, file, batch);

	if (result == 0)
		result = length_lock_for(session, file->id, pages_in(seg, end));
	if (result < 0)
		return result;
	for (uint32_t i = 0; tier_is_on(seg) && i < batch->pages.count; i++)
		tier_forget(&session->thread, PEEK(seg->buffers[batch->pages.ids[i]].tag));
	copy_in(session, batch, true);
	result = io_write_bytes(session, &batch->pages, batch->offset % seg->geometry.page_size,
				batch->length, end > size ? end : size);
	length_unlock(session, file->id);
	if (result < 0)
		return result;
	file_raise_size(file->entry, end);
	for (uint32_t i = 0; i < batch->pages.count; i++) {
		count(&session->thread, COUNT_buffers_sync, 1);
		file_trim_page(seg, batch->pages.ids[i]);
		page_set_valid(&seg->buffers[batch->pages.ids[i]], true);
	}
	return 0;
}

/* Writes the first batch->length of the wanted bytes. Returns 0, NEEDS_FILE_LOCK or an error. */
static int write_batch(struct session *session, bp_file *file, struct batch *batch, size_t wanted)
{
	int result = batch_take(session, file, batch, wanted);

	if (result == 0)
		result = file->flags & BP_WRITE_THROUGH ? store_through(session, file, batch)
							: store_back(session, file, batch);
	batch_release(session, file, batch);
	return result;
}

/*
 * Writes a batch under the file's lock, so that it may grow a write-through file. The size word
 * says so meanwhile, so that a death between the file's growth and the entry's is noticed.
 */
static int write_batch_locked(struct session *session, bp_file *file, struct batch *batch,
			      size_t wanted)
{
	int result = file_lock(session, file->id);

	if (result < 0)
		return result;
	result = size_settle_locked(session, file->id);
	if (result == 0) {
		file_set_size_state(file->entry, SIZE_EXTENDING);
		result = write_batch(session, file, batch, wanted);
		if (result == 0)
			size_adopt(file->entry, 0);
	}
	file_unlock(session, file->id);
	return result;
}

ssize_t bp_pwrite(bp_file *file, const void *buf, size_t length, uint64_t offset)
{
	struct session *session;
	size_t done = 0;
	bool singly = false;
	int err = check_range(file, buf, length);

	if (err == 0)
		err = file_check_writable(file);
	if (err < 0)
		return err;
	struct segment *seg = &file->pool->seg;
	uint64_t largest = MAX_FILE_PAGES << seg->page_shift;

	if (length > largest || offset > largest - length)
		return fail_file(seg, -EFBIG, "cannot grow", file->id);
	err = handle_enter(file, &session);
	if (err < 0)
		return err;
	while (err >= 0 && done < length) {
		struct batch batch = {.offset = offset + done, .from = (const char *)buf + done};
		size_t wanted = singly ? first_piece(seg, batch.offset, length - done).length
				       : length - done;
		bool grows = batch.offset + wanted > file_size(file->entry);

		if (file->flags & BP_WRITE_THROUGH && (grows || err == NEEDS_FILE_LOCK)) {
			err = write_batch_locked(session, file, &batch, wanted);
		} else {
			err = write_batch(session, file, &batch, wanted);
		}
		if (err == 0)
			done += batch.length;
		journal_tend_if_due(session);
		/* The disk may have space for some of the pages, so go on one page at a time. */
		if ((err == -ENOSPC || err == -EFBIG || err == -EDQUOT) && batch.pages.count > 1) {
			singly = true;
			err = 0;
		}
	}
	holds_trim(&session->thread);
	return done ? (ssize_t)done : err;
}
