/* bp_pread(): reading a range of bytes, atomically page by page. */
#include "lib/base/checksum.h"
#include "lib/file/open_close.h"
#include "lib/file/size.h"
#include "lib/page/fetch.h"
#include "lib/page/piece.h"
#include "lib/page/shortcut.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"

#include <string.h>

/*
 * Patches the copied bytes with the checksum that a write would store, so that a copy of the file
 * made through the pool verifies.
 */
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

/* Copies a piece out under its page's read lock. Shortens the piece if the file ends first. */
static int read_piece(struct session *session, bp_file *file, struct piece *piece, char *to)
{
	struct thread *thread = &session->thread;
	uint32_t hold = hold_alloc(thread);
	int id = fetch_page(session, file, piece->page, FETCH_READ, hold);
	size_t bytes =
		id < 0 ? 0 : file_bytes_in_page(thread->seg, tag_make(file->id, piece->page));

	if (piece->start + piece->length > bytes)
		piece->length = bytes > piece->start ? bytes - piece->start : 0;
	if (id > 0) {
		const char *data = buffer_data(thread->seg, (uint32_t)id);

		memcpy(to, data + piece->start, piece->length);
		if (PEEK(file->entry->flags) & BP_CHECKSUM)
			copy_checksum(thread->seg, data, piece, to);
		page_unlock(thread, hold);
	}
	hold_free(thread, hold);
	return id < 0 && id != -ENXIO ? id : 0;
}

ssize_t bp_pread(bp_file *file, void *buf, size_t length, uint64_t offset)
{
	struct session *session;
	size_t done = 0;
	int err = check_range(file, buf, length);

	if (err == 0 && shortcut_pread(file, buf, length, offset))
		return (ssize_t)length;
	if (err == 0)
		err = handle_enter(file, &session);
	if (err < 0)
		return err;
	while (err == 0 && done < length && offset + done < size_current(session, file)) {
		struct piece piece = first_piece(&file->pool->seg, offset + done, length - done);

		uint64_t pages = pages_in(&file->pool->seg, piece.start + (length - done));

		/* If the read-ahead fails, read_piece() reports why. */
		if (pages > 1 && !session->read_ahead) {
			int ahead = fetch_ahead(session, file, piece.page, pages);

			session->read_ahead = ahead > 0 ? (uint32_t)ahead : 0;
		}
		err = read_piece(session, file, &piece, (char *)buf + done);
		done += piece.length;
		if (piece.length == 0)
			break;
	}
	session->read_ahead = 0;
	return done ? (ssize_t)done : err;
}
