/*
 * Making a file shorter, either whole or not at all.
 *
 * A cut first keeps callers from the pages that are to go, then shortens the file, and only after
 * that has succeeded lowers the size and drops the pages. So a failure changes nothing. A durable
 * file's cut is a record in its journal first, and the file is shortened last. The steps are those
 * of enum size_state, and run under the file's lock.
 *
 * After a death, the next holder of the file's lock gives up a cut that was only planned, and
 * finishes any other. A write-through file is not cut again: the pool adopts the length that it
 * has.
 */
#include "lib/file/cut.h"

#include "lib/base/describe.h"
#include "lib/journal/append.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/fd_cache.h"
#include "lib/store/drop.h"
#include "lib/store/length.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/table/hash.h"

#include <fcntl.h>

static bool holds_doomed_page(const struct session *session, uint32_t file, uint64_t first,
			      uint32_t except)
{
	for (uint32_t hold = 0; hold < least(session->thread.hold_top, CALLER_HOLDS); hold++) {
		const struct held *held = &session->held[hold];
		uint64_t tag = hold != except && held->mode ? PEEK(held->buffer->tag) : 0;

		if (tag_file(tag) == file && tag_page(tag) >= first)
			return true;
	}
	return false;
}

bool cut_admits_slowly(struct session *session, bp_file *file, uint64_t number, uint32_t new_hold)
{
	uint64_t word = atomic_load(&file->entry->size_word);

	while (word & SIZE_ANY_CUT) {
		uint64_t first =
			atomic_load(&file->entry->cut_to) >> session->thread.seg->page_shift;

		if (number < first)
			break;
		/* The cut waits for such a holder, so keeping that one out would be a deadlock. */
		if (word & SIZE_FINAL_CUT || !holds_doomed_page(session, file->id, first, new_hold))
			return false;
		if (atomic_compare_exchange_strong(&file->entry->size_word, &word,
						   word | SIZE_CUT_DISTURBED))
			break;
	}
	return true;
}

bool cut_admits_growth(struct session *session, bp_file *file, uint64_t number, uint32_t new_hold)
{
	/* The end of an earlier cut may reset the limit just after we have raised it. */
	do {
		atomic_raise(&file->entry->growth_limit, number + 1);
		if (!cut_admits(session, file, number, new_hold))
			return false;
	} while (atomic_load(&file->entry->growth_limit) <= number);
	return true;
}

/* Waits for the holders of a partial last page. With `trim`, it zeroes the page past the end. */
static int visit_last_page(struct session *session, uint32_t file, uint64_t size, bool trim)
{
	struct thread *thread = &session->thread;
	uint64_t tag = tag_make(file, size >> thread->seg->page_shift);
	int id = size % thread->seg->geometry.page_size ? hash_lookup(thread, tag) : 0;
	int result = id;

	/* An uncached page needs nothing: whoever reads it in from now on sees the new size. */
	while (id > 0) {
		uint32_t hold = hold_alloc(thread);

		result = page_lock_write(thread, hold, (uint32_t)id, tag);
		if (result == 0 && trim)
			file_trim_page(thread->seg, (uint32_t)id);
		page_unlock(thread, hold);
		hold_free(thread, hold);
		if (result != PAGE_MOVED)
			break;
		/* A shrink may have moved the page into another buffer, with its old bytes. */
		result = id = hash_lookup(thread, tag);
	}
	return result < 0 ? fail_page(session, result, tag) : 0;
}

/* Waits for the holders of the pages beyond `size`, and drops those pages unless told DROP_NONE. */
static int visit_pages(struct session *session, uint32_t file, uint64_t size, enum drop which)
{
	struct segment *seg = session->thread.seg;
	int64_t result = drop_range(session, file, pages_in(seg, size),
				    atomic_load(&seg->files[file].cut_end), which);

	return result < 0 ? (int)result : visit_last_page(session, file, size, which != DROP_NONE);
}

static int wait_for_holders(struct session *session, bp_file *file, uint64_t bytes)
{
	struct file_entry *entry = file->entry;
	uint64_t end = pages_in(session->thread.seg, file_size(entry));
	uint64_t limit = atomic_load(&entry->growth_limit);

	atomic_store(&entry->cut_end, end > limit ? end : limit);
	return visit_pages(session, file->id, bytes, DROP_NONE);
}

/* Brings the cut to SIZE_CUTTING, in which no caller holds a page that is to go. */
static int shut_out_holders(struct session *session, bp_file *file, uint64_t bytes)
{
	/* The first pass keeps nobody out, so that one slow holder does not stall the others. */
	int err = wait_for_holders(session, file, bytes);

	atomic_store(&file->entry->cut_to, bytes);
	while (err == 0) {
		uint64_t word = file_set_size_state(file->entry, SIZE_CUT_PLANNED);

		err = wait_for_holders(session, file, bytes);
		/* This fails if the file has grown, or if a get was let through behind the pass. */
		if (err == 0 &&
		    atomic_compare_exchange_strong(&file->entry->size_word, &word,
						   (word & ~(uint64_t)SIZE_STATE) | SIZE_CUTTING))
			break;
	}
	return err;
}

static int drop_cut_pages(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint64_t bytes = atomic_load(&entry->cut_to);
	uint32_t journal = atomic_load(&entry->journal);
	int err = journal && file_size_state(entry) != SIZE_CUT ? append_cut(session, file, bytes)
								: 0;

	if (err < 0)
		return err;
	atomic_store(&entry->size_word, bytes << SIZE_SHIFT | SIZE_CUT);
	/* Until its record is stored, a recovery may need what the cut takes away. */
	if (journal)
		err = journal_sync(session, journal, JOURNAL_ALL);
	if (err == 0)
		err = visit_pages(session, file, bytes, DROP_ALL);
	/* A write-back that was under way may have lengthened the file again. */
	if (err == 0)
		err = length_cut(session, file, bytes);
	if (err == 0) {
		atomic_store(&entry->growth_limit, 0);
		atomic_fetch_add(&entry->cuts, 1);
		file_set_size_state(entry, SIZE_STEADY);
		futex_wake_all(&entry->cuts);
	}
	return err;
}

int cut_file(struct session *session, bp_file *file, uint64_t bytes)
{
	int err = shut_out_holders(session, file, bytes);

	if (err == 0)
		err = atomic_load(&file->entry->journal) ? append_cut(session, file->id, bytes)
							 : length_cut(session, file->id, bytes);
	if (err < 0) {
		file_set_size_state(file->entry, SIZE_STEADY);
		return err;
	}
	/* The cut has happened. What a failure leaves of the rest, the file's next user does. */
	(void)drop_cut_pages(session, file->id);
	return 0;
}

/* Outsiders may have written to a write-through file since, so it keeps the length that it has. */
static int abandon_cut(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct cached_fd *cached_fd;
	int64_t result = fd_cache_get(pool, file, O_RDONLY, &cached_fd);

	if (result < 0)
		return fail_io(&pool->seg, (int)result, "cannot examine", file);
	atomic_store(&pool->seg.files[file].cut_to, 0);
	atomic_store(&pool->seg.files[file].vouched, 0);
	result = length_adopt(session, file, fd_cache_number(pool, cached_fd));
	fd_cache_put(cached_fd);
	if (result == 0)
		result = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (result < 0)
		return (int)result;
	file_set_size_state(&pool->seg.files[file], SIZE_STEADY);
	return 0;
}

int cut_finish(struct session *session, uint32_t file)
{
	return atomic_load(&session->thread.seg->files[file].flags) & BP_WRITE_THROUGH
		       ? abandon_cut(session, file)
		       : drop_cut_pages(session, file);
}
