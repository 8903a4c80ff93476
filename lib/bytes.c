/* bp_pread() and bp_pwrite(): ranges of bytes, atomic page by page. */
#include "change.h"
#include "checksum.h"
#include "fetch.h"
#include "io.h"
#include "shm/filetable.h"
#include "shm/pagelock.h"
#include "shm/undo.h"
#include "size.h"

#include <string.h>

/* The part of a range that lies in one page. */
struct piece {
	uint64_t page;
	size_t start;
	size_t length;
};

static struct piece first_piece(const struct segment *seg, uint64_t offset, size_t length)
{
	struct piece piece = {offset >> seg->page_shift, offset % seg->geometry.page_size, length};

	if (length > seg->geometry.page_size - piece.start)
		piece.length = seg->geometry.page_size - piece.start;
	return piece;
}

/* A copy made through the pool must verify, so it gets the checksum as it would be stored. */
static void copy_checksum(const struct segment *seg, const char *data, const struct piece *piece,
			  char *to)
{
	size_t page_size = seg->geometry.page_size;
	size_t body = page_size - CHECKSUM_BYTES;
	char trailer[CHECKSUM_BYTES];

	if (piece->start + piece->length <= body || checksum_is_valid(data, page_size, piece->page))
		return;
	checksum_trailer(data, page_size, piece->page, trailer);
	for (size_t at = piece->start > body ? piece->start : body;
	     at < piece->start + piece->length; at++)
		to[at - piece->start] = trailer[at - body];
}

/* Shortens the piece at the end of the file. */
static int read_piece(struct session *session, bp_file *file, struct piece *piece, char *to)
{
	struct actor *actor = &session->actor;
	uint32_t hold = hold_alloc(actor);
	int id = fetch_page(session, file, piece->page, FETCH_READ, hold);
	size_t bytes = id < 0 ? 0 : file_bytes_in_page(actor->seg, tag_make(file->id, piece->page));

	if (piece->start + piece->length > bytes)
		piece->length = bytes > piece->start ? bytes - piece->start : 0;
	if (id > 0) {
		const char *data = buffer_data(actor->seg, (uint32_t)id);

		memcpy(to, data + piece->start, piece->length);
		if (PEEK(file->entry->flags) & BP_CHECKSUM)
			copy_checksum(actor->seg, data, piece, to);
		page_unlock(actor, hold);
	}
	hold_free(actor, hold);
	return id < 0 && id != -ENXIO ? id : 0;
}

static int check_range(const bp_file *file, const void *buf, size_t length)
{
	if (!file || (!buf && length))
		return fail(-EINVAL, "the file or the buffer is NULL");
	return length > SSIZE_MAX ? fail(-EINVAL, "a length of %zu is too large", length) : 0;
}

ssize_t bp_pread(bp_file *file, void *buf, size_t length, uint64_t offset)
{
	struct session *session;
	size_t done = 0;
	int err = check_range(file, buf, length);

	if (err == 0)
		err = session_enter(file->pool, &session);
	while (err == 0 && done < length && offset + done < size_current(session, file)) {
		struct piece piece = first_piece(&file->pool->seg, offset + done, length - done);

		err = read_piece(session, file, &piece, (char *)buf + done);
		done += piece.length;
		if (piece.length == 0)
			break;
	}
	return done ? (ssize_t)done : err;
}

/* The page is held meanwhile, so that nobody sees the new length without the new bytes. */
static int grow_for(struct session *session, bp_file *file, const struct piece *piece)
{
	struct segment *seg = session->actor.seg;
	uint64_t start = piece->page << seg->page_shift;
	uint64_t end = start + (file->flags & BP_CHECKSUM ? seg->geometry.page_size
							  : piece->start + piece->length);
	uint64_t word = atomic_load(&file->entry->size_word);

	if (word >> SIZE_SHIFT >= end && !(word & SIZE_CUT))
		return 0;
	/* Only the holder of the file's lock may grow a write-through file. */
	if (file->flags & BP_WRITE_THROUGH &&
	    (atomic_load(&file->entry->lock.word) & LOCK_OWNER) != session->actor.id)
		return SIZE_RETRY;
	return size_grow(session, file, start, end);
}

static int store_back(struct session *session, bp_file *file, uint32_t hold,
		      const struct piece *piece, const char *from)
{
	struct actor *actor = &session->actor;
	uint32_t id = held_buffer(actor, hold);
	int area = change_reserve(session);

	if (area < 0)
		return area;
	session->held[hold] =
		(struct held){.buffer = &actor->seg->buffers[id], .file = file, .area = area};

	int result = change_begin(session, hold);

	if (result == 0)
		result = grow_for(session, file, piece);
	if (result == 0) {
		undo_save(actor, area, piece->start, piece->length);
		memcpy(buffer_data(actor->seg, id) + piece->start, from, piece->length);
		change_commit(session, &hold, 1);
	} else {
		change_rollback(session, hold);
	}
	undo_free(actor, area);
	return result;
}

/* The buffer is empty until the file has the bytes, so after a death the file is read again. */
static int store_through(struct session *session, bp_file *file, uint32_t hold,
			 const struct piece *piece, const char *from)
{
	struct actor *actor = &session->actor;
	uint32_t id = held_buffer(actor, hold);
	int result = grow_for(session, file, piece);

	if (result != 0)
		return result;
	page_set_valid(&actor->seg->buffers[id], false);
	memcpy(buffer_data(actor->seg, id) + piece->start, from, piece->length);
	file_trim_page(actor->seg, id);
	result = io_write(session, &id, 1);
	if (result == 0) {
		count(actor, COUNT_buffers_sync, 1);
		page_set_valid(&actor->seg->buffers[id], true);
	}
	return result;
}

/* 0, SIZE_RETRY or an error. */
static int write_piece(struct session *session, bp_file *file, const struct piece *piece,
		       const char *from)
{
	struct actor *actor = &session->actor;
	bool whole = piece->length == actor->seg->geometry.page_size;
	uint32_t hold = hold_alloc(actor);
	int result =
		fetch_anywhere(session, file, piece->page, whole ? FETCH_BLANK : FETCH_WRITE, hold);

	if (result > 0) {
		result = file->flags & BP_WRITE_THROUGH
				 ? store_through(session, file, hold, piece, from)
				 : store_back(session, file, hold, piece, from);
		page_unlock_write(actor, hold, 0);
	}
	hold_free(actor, hold);
	return result;
}

/* With SIZE_ADOPT set, a death between the file's growth and the entry's is noticed. */
static int write_piece_locked(struct session *session, bp_file *file, const struct piece *piece,
			      const char *from)
{
	int result = file_lock(session, file->id);

	if (result < 0)
		return result;
	result = size_settle_locked(session, file->id);
	if (result == 0) {
		atomic_fetch_or(&file->entry->size_word, SIZE_ADOPT);
		result = write_piece(session, file, piece, from);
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
	while (err >= 0 && done < length) {
		struct piece piece = first_piece(seg, offset + done, length - done);
		const char *from = (const char *)buf + done;
		bool grows = offset + done + piece.length > file_size(file->entry);

		if (file->flags & BP_WRITE_THROUGH && (grows || err == SIZE_RETRY)) {
			err = write_piece_locked(session, file, &piece, from);
		} else {
			err = size_settle_cut(session, file);
			if (err == 0)
				err = write_piece(session, file, &piece, from);
		}
		if (err == 0)
			done += piece.length;
	}
	return done ? (ssize_t)done : err;
}
