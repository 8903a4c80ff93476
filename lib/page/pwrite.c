/* bp_pread() and bp_pwrite(): ranges of bytes, atomic page by page. */
#include "lib/base/describe.h"
#include "lib/file/locks.h"
#include "lib/file/size.h"
#include "lib/page/change.h"
#include "lib/page/fetch.h"
#include "lib/page/piece.h"
#include "lib/store/io.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"
#include "shm/table/tier.h"

#include <string.h>

/* Consecutive pages, held to be written together. */
struct stretch {
	uint64_t offset;
	size_t length; /* Of the bytes that go into them. */
	const char *from;
	uint32_t count;
	uint32_t holds[RUN_PAGES];
	uint32_t ids[RUN_PAGES];
};

static int stretch_add(struct session *session, bp_file *file, struct stretch *stretch,
		       size_t wanted)
{
	struct thread *thread = &session->thread;
	struct piece piece = first_piece(thread->seg, stretch->offset + stretch->length,
					 wanted - stretch->length);
	bool whole = piece.length == thread->seg->geometry.page_size;
	bool through = file->flags & BP_WRITE_THROUGH;
	int area = through ? 0 : change_reserve(session);

	if (area < 0)
		return area;
	uint32_t hold = hold_alloc(thread);
	int id = fetch_anywhere(session, file, piece.page, whole ? FETCH_BLANK : FETCH_WRITE, hold);

	if (id < 0) {
		hold_free(thread, hold);
		if (!through)
			undo_free(thread, area);
		return id;
	}
	held_begin(&session->held[hold], file, 0, area);
	session->held[hold].buffer = &thread->seg->buffers[id];
	stretch->holds[stretch->count] = hold;
	stretch->ids[stretch->count++] = (uint32_t)id;
	stretch->length += piece.length;
	return 0;
}

/* Waits for the first page only, and takes as many more as come easily. */
static int stretch_take(struct session *session, bp_file *file, struct stretch *stretch,
			size_t wanted)
{
	struct thread *thread = &session->thread;
	uint32_t limit = (fetch_batch_limit(thread) + 1) / 2;
	int err = stretch_add(session, file, stretch, wanted);

	if (err < 0 || stretch->length == wanted)
		return err;
	POKE(thread->slot->batching, 1);
	thread->nowait = true;
	while (err == 0 && stretch->length < wanted && stretch->count < limit)
		err = stretch_add(session, file, stretch, wanted);
	thread->nowait = false;
	return 0;
}

/* Rolls back whatever was not committed. */
static void stretch_release(struct session *session, bp_file *file, const struct stretch *stretch)
{
	struct thread *thread = &session->thread;

	for (uint32_t i = 0; i < stretch->count; i++) {
		uint32_t hold = stretch->holds[i];

		change_rollback(session, hold);
		if (!(file->flags & BP_WRITE_THROUGH))
			undo_free(thread, session->held[hold].area);
		page_unlock_write(thread, hold, 0);
		held_end(&session->held[hold]);
		hold_free(thread, hold);
	}
	POKE(thread->slot->batching, 0);
}

/* The pages are held meanwhile, so that nobody sees the new length without the new bytes. */
static int grow_for(struct session *session, bp_file *file, const struct stretch *stretch)
{
	struct segment *seg = session->thread.seg;
	uint64_t start = stretch->offset - stretch->offset % seg->geometry.page_size;
	uint64_t end = stretch->offset + stretch->length;
	uint64_t word = atomic_load(&file->entry->size_word);

	if (file->flags & BP_CHECKSUM)
		end = pages_in(seg, end) << seg->page_shift;
	if (word >> SIZE_SHIFT >= end && !(word & SIZE_CUT))
		return 0;
	/* Only the holder of the file's lock may grow a write-through file. */
	if (file->flags & BP_WRITE_THROUGH &&
	    (atomic_load(&file->entry->lock.word) & LOCK_OWNER) != session->thread.id)
		return SIZE_RETRY;
	return size_grow(session, file, start, end);
}

/* A write-through buffer is empty until the file has the bytes, so a death has it read again. */
static void copy_in(struct session *session, const struct stretch *stretch, bool through)
{
	struct thread *thread = &session->thread;
	size_t done = 0;

	for (uint32_t i = 0; i < stretch->count; i++) {
		struct piece piece =
			first_piece(thread->seg, stretch->offset + done, stretch->length - done);

		if (through)
			page_set_valid(&thread->seg->buffers[stretch->ids[i]], false);
		else
			undo_save(thread, session->held[stretch->holds[i]].area, piece.start,
				  piece.length);
		memcpy(buffer_data(thread->seg, stretch->ids[i]) + piece.start,
		       stretch->from + done, piece.length);
		done += piece.length;
	}
}

static int store_back(struct session *session, bp_file *file, const struct stretch *stretch)
{
	int result = 0;

	for (uint32_t i = 0; i < stretch->count && result == 0; i++)
		result = change_begin(session, stretch->holds[i]);
	if (result == 0)
		result = grow_for(session, file, stretch);
	if (result == 0) {
		copy_in(session, stretch, false);
		change_commit(session, stretch->holds, stretch->count);
	}
	return result;
}

static int store_through(struct session *session, bp_file *file, const struct stretch *stretch)
{
	struct segment *seg = session->thread.seg;
	int result = grow_for(session, file, stretch);

	if (result != 0)
		return result;
	for (uint32_t i = 0; tier_is_on(seg) && i < stretch->count; i++)
		tier_forget(&session->thread, PEEK(seg->buffers[stretch->ids[i]].tag));
	copy_in(session, stretch, true);
	result = io_write_bytes(session, stretch->ids, stretch->count,
				stretch->offset % seg->geometry.page_size, stretch->length);
	for (uint32_t i = 0; i < stretch->count && result == 0; i++) {
		count(&session->thread, COUNT_buffers_sync, 1);
		file_trim_page(seg, stretch->ids[i]);
		page_set_valid(&seg->buffers[stretch->ids[i]], true);
	}
	return result;
}

/* Writes the first stretch->length of the wanted bytes. 0, SIZE_RETRY or an error. */
static int write_stretch(struct session *session, bp_file *file, struct stretch *stretch,
			 size_t wanted)
{
	int result = stretch_take(session, file, stretch, wanted);

	if (result == 0)
		result = file->flags & BP_WRITE_THROUGH ? store_through(session, file, stretch)
							: store_back(session, file, stretch);
	stretch_release(session, file, stretch);
	return result;
}

/* With SIZE_ADOPT set, a death between the file's growth and the entry's is noticed. */
static int write_stretch_locked(struct session *session, bp_file *file, struct stretch *stretch,
				size_t wanted)
{
	int result = file_lock(session, file->id);

	if (result < 0)
		return result;
	result = size_settle_locked(session, file->id);
	if (result == 0) {
		atomic_fetch_or(&file->entry->size_word, SIZE_ADOPT);
		result = write_stretch(session, file, stretch, wanted);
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
	err = session_enter(file->pool, &session);
	if (err < 0)
		return err;
	while (err >= 0 && done < length) {
		struct stretch stretch = {.offset = offset + done,
					  .from = (const char *)buf + done};
		size_t wanted = singly ? first_piece(seg, stretch.offset, length - done).length
				       : length - done;
		bool grows = stretch.offset + wanted > file_size(file->entry);

		if (file->flags & BP_WRITE_THROUGH && (grows || err == SIZE_RETRY)) {
			err = write_stretch_locked(session, file, &stretch, wanted);
		} else {
			err = size_settle_cut(session, file);
			if (err == 0)
				err = write_stretch(session, file, &stretch, wanted);
		}
		if (err == 0)
			done += stretch.length;
		/* There may be room for some of the pages. */
		if ((err == -ENOSPC || err == -EFBIG || err == -EDQUOT) && stretch.count > 1) {
			singly = true;
			err = 0;
		}
	}
	holds_trim(&session->thread);
	return done ? (ssize_t)done : err;
}
