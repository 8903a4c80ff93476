/*
 * Writing dirty pages back.
 *
 * A page is held for reading while it is written, which keeps it from changing. It leaves the dirty
 * list only after the write, so a failure or a death leaves it dirty.
 */
#include "lib/store/flush.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/base/uses.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/journal_sync.h"
#include "lib/store/fsync.h"
#include "lib/store/io.h"
#include "lib/store/length.h"
#include "shm/base/logrule.h"
#include "shm/lock/file_users.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"

#include <stdlib.h>

#define MAX_LOG_DEPTH 3 /* A log may have a log of its own, up to this depth. */

bool file_is_abandoned(struct segment *seg, uint32_t file)
{
	/* One look could miss both a child being forked and its parent, which then closes. */
	for (int look = 0; look < 2; look++)
		if (atomic_load(&seg->files[file].name) != NAME_DELETED ||
		    file_is_used(seg, file, USE_HANDLE) != 0)
			return false;
	return true;
}

static int by_tag(const void *a, const void *b)
{
	uint64_t left = ((const struct dirty_page *)a)->tag;
	uint64_t right = ((const struct dirty_page *)b)->tag;

	return (left > right) - (left < right);
}

void flush_sort(struct dirty_page *pages, uint32_t count)
{
	if (count > 1)
		qsort(pages, count, sizeof(*pages), by_tag);
}

/*
 * Takes an empty page off the dirty list, where an overwrite that never committed may have left it,
 * and returns PAGE_MOVED. If somebody has filled the page meanwhile, it returns 0 with the page
 * held for the flush.
 */
static int unlist_empty(struct thread *thread, uint32_t hold, const struct dirty_page *page)
{
	int result = page_lock_write(thread, hold, page->buffer, page->tag);

	if (result != 0)
		return result;
	if (page_is_valid(&thread->seg->buffers[page->buffer])) {
		page_unlock_write(thread, hold, HOLD_FLUSH);
		return 0;
	}
	result = dirty_remove(thread, &page->buffer, 1);
	page_unlock_write(thread, hold, 0);
	return result == 0 ? PAGE_MOVED : result;
}

/* Returns 1 if the page is dirty, and now held against change. */
static int hold_dirty(struct session *session, uint32_t hold, const struct dirty_page *page,
		      bool wait)
{
	struct thread *thread = &session->thread;

	if (!buffer_is_dirty(thread->seg, page->buffer))
		return 0;
	int result = page_try_read(thread, hold, page->buffer, page->tag, HOLD_FLUSH);

	while (wait && (result == -EAGAIN || result == PAGE_EMPTY)) {
		result = result == PAGE_EMPTY ? unlist_empty(thread, hold, page)
					      : page_lock_read(thread, hold, page->buffer,
							       page->tag, HOLD_FLUSH);
		if (result < 0)
			return fail_page(session, result, page->tag);
	}
	if (result == 0 && buffer_is_dirty(thread->seg, page->buffer)) {
		/* The page's writer may have died before it set the sync number. */
		log_set_sync_number(thread->seg, page->buffer);
		return 1;
	}
	page_unlock(thread, hold);
	return 0;
}

/*
 * Holds a dirty page as hold_dirty() does, after syncing the log that the page waits for. The page
 * is released during that sync, since a holder of the log may be waiting for it. A hot page needs
 * another sync by then. That second sync is tried with the page held, but gives way to any holder
 * of the log.
 */
static int hold_writable(struct session *session, uint32_t hold, const struct dirty_page *page,
			 bool wait)
{
	struct segment *seg = session->thread.seg;

	for (bool again = false;; again = true) {
		int result = hold_dirty(session, hold, page, wait);
		uint32_t log = result > 0 ? log_owed(&seg->links[page->buffer], seg->files) : 0;

		if (!log || (again && wait && log_sync(session, log, false) == 0))
			return result;
		page_unlock(&session->thread, hold);
		if (again && !wait)
			return 0;
		result = log_sync(session, log, wait);
		if (result < 0)
			return result == -EAGAIN && !wait ? 0 : result;
	}
}

/* Returns 1 if the page has joined the batch. Only a batch's first page may wait or sync a log. */
static int batch_add(struct session *session, struct page_batch *batch,
		     const struct dirty_page *page, bool wait)
{
	struct thread *thread = &session->thread;
	uint32_t hold = hold_alloc(thread);
	int result = batch->count ? hold_dirty(session, hold, page, false)
				  : hold_writable(session, hold, page, wait);

	if (result > 0 && !log_owed(&thread->seg->links[page->buffer], thread->seg->files)) {
		batch->holds[batch->count] = hold;
		batch->ids[batch->count++] = page->buffer;
		return 1;
	}
	page_unlock(thread, hold);
	hold_free(thread, hold);
	return result < 0 ? result : 0;
}

/* No page reaches its file before its records are stored. The pages stay held meanwhile. */
static int await_journal(struct session *session, const struct page_batch *batch, uint32_t file)
{
	const struct segment *seg = session->thread.seg;
	uint32_t journal = atomic_load(&seg->files[file].journal);
	uint64_t position = 0;

	if (likely(!journal))
		return 0;
	for (uint32_t i = 0; i < batch->count; i++)
		if (position < PEEK(seg->links[batch->ids[i]].journal_position))
			position = PEEK(seg->links[batch->ids[i]].journal_position);
	/*
	 * If its users are dead, another pool may have recovered the file, which outdates these
	 * pages. Such a recovery removes the journal.
	 */
	int err = use_count(PEEK(session->pool), file, USE_OPEN)
			  ? 0
			  : journal_check_linked(session, journal);

	return err < 0 ? err : journal_sync(session, journal, position);
}

static bool batch_is_clean(const struct segment *seg, const struct page_batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++)
		if (buffer_is_dirty(seg, batch->ids[i]))
			return false;
	return true;
}

/* The file is marked as needing an fsync before the pages leave its list. */
static int batch_write(struct session *session, const struct page_batch *batch, uint32_t file,
		       enum counter why)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	uint32_t written[BATCH_PAGES];
	uint32_t written_count = 0;
	uint64_t failed = 0;
	bool abandoned = file_is_abandoned(thread->seg, file);
	int err = 0;

	if (!abandoned) {
		uint64_t last = PEEK(thread->seg->buffers[batch->ids[batch->count - 1]].tag);

		err = await_journal(session, batch, file);
		if (err == 0)
			err = length_lock_for(session, file, tag_page(last) + 1);
		/* A last close may have written the pages too, and then removed the journal. */
		if (err < 0)
			return batch_is_clean(thread->seg, batch) ? 0 : err;
		err = io_write(session, batch, &failed);
		length_unlock(session, file);
		if (PEEK(entry->write_error) != -err)
			POKE(entry->write_error, -err);
	}
	for (uint32_t i = 0; i < batch->count; i++)
		if (!(failed >> i & 1))
			written[written_count++] = batch->ids[i];
	count(thread, why, abandoned ? 0 : written_count);
	count(thread, COUNT_write_errors, batch->count - written_count);

	int wait_err = written_count ? dirty_remove(thread, written, written_count) : 0;

	return wait_err < 0 ? fail_wait(session, wait_err, "the dirty list of ", file) : err;
}

/* Returns the most pages that a batch may hold. It leaves most of a small pool to other threads. */
static uint32_t batch_limit(const struct thread *thread)
{
	return (uint32_t)least(least(buffer_count(thread->seg) / 4, BATCH_PAGES),
			       holds_left(thread));
}

/*
 * Whether a page may join a batch that has others. Direct I/O without a ring writes one run at a
 * time, so its batch holds only one run. *scatter caches that choice, and starts as -1.
 */
static bool may_follow(struct session *session, const struct page_batch *batch, uint64_t tag,
		       int *scatter)
{
	const struct segment *seg = session->thread.seg;
	uint64_t last = PEEK(seg->buffers[batch->ids[batch->count - 1]].tag);

	if (tag <= last || tag_file(tag) != tag_file(last))
		return false;
	if (tag == last + 1 && batch->count < RUN_PAGES)
		return true;
	if (*scatter < 0)
		*scatter = !(PEEK(seg->files[tag_file(tag)].flags) & BP_DIRECT) ||
			   transfer_ring(session);
	return *scatter;
}

int flush_pages(struct session *session, const struct dirty_page *pages, uint32_t count,
		enum counter why, bool wait)
{
	struct thread *thread = &session->thread;
	uint32_t limit = batch_limit(thread);
	int scatter = -1;
	int written = 0;
	int err = 0;

	for (uint32_t at = 0; at < count && err >= 0;) {
		struct page_batch batch;
		uint32_t file = tag_file(pages[at].tag);

		if (written && session->pausable && wait_pauses_io()) {
			err = fail(-ETIMEDOUT, "the write-back of %s was interrupted",
				   path_of(thread->seg, file).text);
			break;
		}
		batch.count = 0;
		if (session->patient)
			wait_begin(thread, thread->timeout_ns, false);
		err = batch_add(session, &batch, &pages[at++], wait);
		if (err <= 0)
			continue;
		/* A dirty page that is in use begins the next batch, which may wait for it. */
		while (at < count && batch.count < limit &&
		       may_follow(session, &batch, pages[at].tag, &scatter) &&
		       (batch_add(session, &batch, &pages[at], false) ||
			!buffer_is_dirty(thread->seg, pages[at].buffer)))
			at++;
		err = batch_write(session, &batch, file, why);
		written += (int)batch.count;
		for (uint32_t i = 0; i < batch.count; i++) {
			page_unlock(thread, batch.holds[i]);
			hold_free(thread, batch.holds[i]);
		}
	}
	holds_trim(thread);
	return err < 0 ? err : written;
}

int flush_mixed(struct session *session, const struct dirty_page *pages, uint32_t count,
		enum counter why, bool wait)
{
	int written = 0;
	int last_err = 0;

	for (uint32_t first = 0, end = 0; first < count; first = end) {
		while (end < count && tag_file(pages[end].tag) == tag_file(pages[first].tag))
			end++;
		int result = flush_pages(session, &pages[first], end - first, why, wait);

		if (result < 0)
			last_err = result;
		else
			written += result;
	}
	return last_err < 0 ? last_err : written;
}

int flush_claimed(struct session *session, uint32_t id)
{
	struct segment *seg = session->thread.seg;
	struct page_batch batch = {.ids = {id}, .count = 1};

	if (!buffer_is_dirty(seg, id))
		return 0;
	if (!page_is_valid(&seg->buffers[id]))
		return dirty_remove(&session->thread, &id, 1);
	log_set_sync_number(seg, id);

	uint32_t log = log_owed(&seg->links[id], seg->files);
	int err = log ? log_sync(session, log, false) : 0;

	return err < 0 ? err
		       : batch_write(session, &batch, tag_file(PEEK(seg->buffers[id].tag)),
				     COUNT_buffers_sync);
}

static int flush_listed(struct session *session, uint32_t file, enum counter why, bool wait)
{
	struct thread *thread = &session->thread;
	struct dirty_page *pages = NULL;
	uint32_t capacity = 0;
	int result = (int)atomic_load(&thread->seg->files[file].dirty_count);

	while (result > (int)capacity) {
		free(pages);
		capacity = (uint32_t)result + (uint32_t)result / 8 + RUN_PAGES;
		pages = malloc(capacity * sizeof(*pages));
		if (!pages)
			return fail_file(thread->seg, -ENOMEM, "cannot write", file);
		result = dirty_collect(thread, file, pages, capacity);
	}
	if (result < 0) {
		error_set_wait(session, result, "the dirty list of ", file);
	} else if (pages) {
		flush_sort(pages, (uint32_t)result);
		result = flush_pages(session, pages, (uint32_t)result, why, wait);
	}
	free(pages);

	int err = result < 0 ? result : length_store(session, file);

	return err < 0 ? err : result;
}

int flush_file(struct session *session, uint32_t file, enum counter why)
{
	return flush_listed(session, file, why, true);
}

int flush_file_unheld(struct session *session, uint32_t file)
{
	return flush_listed(session, file, COUNT_buffers_sync, false);
}

void flush_if_crowding(struct session *session, uint32_t file)
{
	const struct segment *seg = session->thread.seg;

	if (dirty_total(seg) >= buffer_count(seg) / 2)
		(void)flush_file_unheld(session, file);
}

int log_bind(struct session *session, uint32_t id, uint32_t log)
{
	struct segment *seg = session->thread.seg;
	struct buffer_links *links = &seg->links[id];
	uint32_t owed = log_owed(links, seg->files);

	/* A page remembers only one log, so another log that it still waits for is synced now. */
	if (owed && owed != log) {
		int err = log_sync(session, owed, true);

		if (err < 0)
			return err;
	}
	atomic_fetch_or(&seg->buffers[id].word, WORD_LOGGED);
	PUBLISH(links->log_sync_number, SYNC_NUMBER_UNKNOWN);
	PUBLISH(links->log_file, log);
	return 0;
}

/* This takes neither a file's lock nor the table's, since the caller may hold either. */
int log_sync(struct session *session, uint32_t log, bool wait)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[log];
	bool nowait = thread->nowait;
	int result = 0;

	if (session->log_depth == MAX_LOG_DEPTH)
		return fail(-EDEADLK, "the pages of %s wait for logs that wait for each other",
			    path_of(thread->seg, log).text);
	uint64_t sync_number = atomic_fetch_add(&entry->syncs_begun, 1) + 1;

	/* Nobody will recover from a deleted log. */
	if (atomic_load(&entry->name) != NAME_DELETED) {
		session->log_depth++;
		thread->nowait = nowait || !wait;
		result = flush_file(session, log, COUNT_buffers_sync);
		thread->nowait = nowait;
		session->log_depth--;
		if (result >= 0)
			result = fsync_file(session, log, true);
		count(thread, COUNT_log_syncs, result == 0);
	}
	if (result == 0)
		atomic_raise(&entry->syncs_done, sync_number);
	return result;
}
