/* A change to a page, from saving its old bytes to the commit. The thread is its writer. */
#ifndef LIB_PAGE_CHANGE_H
#define LIB_PAGE_CHANGE_H

#include "lib/base/session.h"
#include "shm/lock/undo.h"

/* Allocates one of the thread's undo areas. Returns its index, or an error. */
int change_reserve(struct session *session);
/* Lists the page as dirty and arms its undo area. Nothing that can fail is left for later. */
int change_begin(struct session *session, uint32_t hold);
/*
 * Commits, all at once, the holds that have begun a change. Their pages stay locked. Only durable
 * pages can fail, and then all the changes are rolled back. If a `resumable` commit is
 * interrupted, it returns 1 instead, and they stay.
 */
int change_commit(struct session *session, const uint32_t *holds, uint32_t count, bool resumable);
/* Restores the old bytes, if the hold has begun a change. The page stays locked. */
void change_rollback(struct session *session, uint32_t hold);

/*
 * shortcut.c uses the functions below in place of change_begin() and change_commit(). Whoever adds
 * work to those two must make the matching _is_plain() test return false when that work is due.
 */

/* Whether change_begin() would only arm the undo area. */
static inline bool change_begin_is_plain(const struct held *held)
{
	return likely(!held->changing) && likely(PEEK(held->buffer->word) & WORD_DIRTY);
}

/* Records that the hold's undo area is armed. */
static inline void change_set_begun(struct held *held, bool was_clean, size_t end)
{
	held->was_clean = was_clean;
	held->changing = true;
	held->end = (uint32_t)end;
}

/* Has the commit of a begun change grow the file, if it must, to cover `end` bytes of the page. */
static inline void change_cover(struct held *held, size_t end)
{
	if (held->end < end)
		held->end = (uint32_t)end;
}

/* Whether undo_commit() is all that change_commit() would do for this hold. */
static inline bool change_commit_is_plain(const struct held *held)
{
	const bp_file *file = PEEK(held->file);

	return likely(held->changing) && likely(!(file->flags & BP_DURABLE)) &&
	       file_reaches_past(file,
				 (tag_page(PEEK(held->buffer->tag)) + 1) * file->page_size - 1) &&
	       likely(!(PEEK(held->buffer->word) & WORD_LOGGED));
}

#endif
