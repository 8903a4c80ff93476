/*
 * The general path for the pages that a caller holds.
 *
 * A session's holds are private to its thread. The page lock guards a page's bytes. If the thread
 * dies, repair rolls back its uncommitted changes and releases its holds.
 */
#include "lib/page/page.h"

#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/open_close.h"
#include "lib/journal/append.h"
#include "lib/page/change.h"
#include "lib/page/fetch.h"
#include "lib/page/misuse.h"
#include "lib/store/flush.h"
#include "lib/store/length.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"
#include "shm/table/hash.h"

#include <string.h>

static_assert(CALLER_HOLDS == 64, "the caller's holds are the first word of holds_used");

static enum fetch fetch_for(unsigned mode)
{
	if (mode_changes(mode))
		return mode == BP_OVERWRITE ? FETCH_BLANK : FETCH_WRITE;
	return mode == BP_READ ? FETCH_READ : FETCH_PIN;
}

int page_check_mode(const bp_file *file, unsigned mode)
{
	if (mode < BP_READ || mode > BP_PIN)
		return fail(-EINVAL,
			    "bad mode %#x: use one of BP_READ, BP_WRITE, BP_EDIT, BP_OVERWRITE and "
			    "BP_PIN",
			    mode);
	if (!mode_changes(mode) || likely(page_may_change(file)))
		return 0;
	if (!(file->flags & BP_RDWR))
		return file_check_writable(file);
	return fail(-EINVAL, "%s is write-through; change it with bp_pwrite()",
		    path_of(&file->pool->seg, file->id).text);
}

static void hand_out(struct session *session, uint32_t hold, uint32_t id, uint64_t number,
		     bp_page *page)
{
	page->data = buffer_data(session->thread.seg, id);
	page->number = number;
	page_set_ticket(page, session, hold);
	if (unlikely(session->checking)) {
		page->data = misuse_show(session, hold);
		page->reserved[PAGE_TICKET] ^= session->checking;
	}
}

/* Starts a get. Returns a new hold, with an undo area if the mode needs one, or an error. */
static int hold_begin(bp_file *file, unsigned mode, bool nowait, struct session **result)
{
	int err = page_check_mode(file, mode);

	if (err >= 0)
		err = session_enter(file->pool, result);
	if (err < 0)
		return err;
	struct session *session = *result;

	session->thread.nowait = nowait;
	if (unlikely(!handle_is_open(file)) && (err = handle_adopt(session, file)) < 0)
		return err;
	if (session->thread.holds_used[0] == UINT64_MAX)
		return fail(
			-ENOBUFS,
			"this thread holds %d pages already, which is the limit; is one not put?",
			CALLER_HOLDS);
	int area = mode_changes(mode) ? change_reserve(session) : 0;

	if (area < 0)
		return area;
	uint32_t hold = hold_alloc(&session->thread);

	if (unlikely(session->checking) && (err = misuse_begin(session, hold)) < 0) {
		hold_free(&session->thread, hold);
		if (mode_changes(mode))
			undo_free(&session->thread, area);
		return err;
	}
	held_begin(&session->held[hold], file, mode, area);
	return (int)hold;
}

static void hold_end(struct session *session, uint32_t hold)
{
	struct thread *thread = &session->thread;
	struct held *held = &session->held[hold];

	if (mode_changes(held->mode))
		undo_free(thread, held->area);
	if (mode_changes(held->mode) && held_buffer(thread, hold))
		page_unlock_write(thread, hold, 0);
	else
		page_unlock(thread, hold);
	if (unlikely(session->checking))
		misuse_end(session, hold);
	held_end(held);
	hold_free(thread, hold);
}

/* Does what the mode promises before the caller sees the page. */
static int prepare(struct session *session, uint32_t hold, uint32_t id, unsigned mode)
{
	struct segment *seg = session->thread.seg;

	session->held[hold].buffer = &seg->buffers[id];
	if (mode != BP_WRITE && mode != BP_OVERWRITE)
		return 0;
	int err = change_begin(session, hold);

	if (err < 0)
		return err;
	undo_save(&session->thread, session->held[hold].area, 0, seg->geometry.page_size);
	if (mode == BP_OVERWRITE)
		memset(buffer_data(seg, id), 0, seg->geometry.page_size);
	return 0;
}

static bool is_missing(const bp_file *file, uint64_t number)
{
	uint32_t id = hash_peek(&file->pool->seg, tag_make(file->id, number % MAX_FILE_PAGES));

	return !id || !page_is_valid(&file->buffers[id]);
}

int page_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page)
{
	struct session *session;

	if (!file || !page)
		return fail(-EINVAL, "bp_get: an argument is NULL");
	int hold = hold_begin(file, mode & ~GET_FLAGS, mode & BP_NOWAIT, &session);

	if (hold < 0)
		return hold;
	bool gives_up = unlikely(mode & BP_IF_CACHED) && is_missing(file, number);

	mode &= ~GET_FLAGS;

	int id = gives_up ? fail(-EAGAIN, "the page is not in the pool")
			  : fetch_page(session, file, number, fetch_for(mode), hold);
	int err = id < 0 ? id : prepare(session, hold, id, mode);

	if (err < 0)
		hold_end(session, hold);
	else
		hand_out(session, hold, id, number, page);
	return err;
}

int page_get_to_load(bp_file *file, uint64_t number, bp_page *page)
{
	struct session *session;
	int hold = hold_begin(file, BP_OVERWRITE, false, &session);

	if (hold < 0)
		return hold;
	int id = fetch_to_grow(session, file, number, FETCH_BLANK, hold);
	int err = id < 0 ? id : prepare(session, hold, id, BP_OVERWRITE);

	if (err < 0) {
		hold_end(session, hold);
		return err;
	}
	change_cover(&session->held[hold], file->page_size);
	hand_out(session, hold, id, number, page);
	return 0;
}

int bp_append(bp_file *file, bp_page *page)
{
	struct session *session;

	if (!file || !page)
		return fail_null();
	struct segment *seg = &file->pool->seg;
	int hold = hold_begin(file, BP_OVERWRITE, false, &session);

	if (hold < 0)
		return hold;
	int id = fetch_append(session, file, hold);
	int err = id < 0 ? id : prepare(session, hold, id, BP_OVERWRITE);
	uint64_t number = id < 0 ? 0 : tag_page(PEEK(seg->buffers[id].tag));
	uint64_t end = (number + 1) << seg->page_shift;
	uint64_t size = file_size(file->entry);

	/* This reserves for slower appenders too, since they will find the file long enough. */
	if (err == 0 && size < end)
		err = length_reserve(session, file, size, end);
	if (err == 0)
		err = append_growth(session, file->id, end);
	PUBLISH(session->thread.slot->appending, 0);
	if (err < 0) {
		change_rollback(session, hold);
		hold_end(session, hold);
		return err;
	}
	hit_stats_trace(session, tag_make(file->id, number), true);
	hand_out(session, hold, id, number, page);
	return 0;
}

static inline struct session *holder_of(const bp_page *page)
{
	if (!page)
		return NULL;
	if (likely(session_holds(current_session, page)))
		return current_session;
	return session_of_page(page);
}

static int fail_not_held(void)
{
	return fail(-EINVAL, "this thread does not hold that page: it was never got, was put "
			     "already, or is another thread's or the parent process's");
}

int page_edit(bp_page *page, size_t offset, size_t length)
{
	struct session *session = holder_of(page);

	if (!session)
		return fail_not_held();
	struct held *held = &session->held[hold_of(page)];
	size_t page_size = session->thread.seg->geometry.page_size;

	if (!mode_changes(held->mode))
		return fail(-EINVAL, "the page is not held to be changed; get it with BP_EDIT");
	if (offset > page_size || length > page_size - offset)
		return fail(-EINVAL, "%zu bytes at offset %zu lie outside a page of %zu", length,
			    offset, page_size);
	if (length == 0)
		return 0;
	if (!held->changing) {
		session_begin(session, false);

		int err = change_begin(session, hold_of(page));

		if (err < 0)
			return err;
	}
	if (unlikely(session->checking) && held->mode == BP_EDIT)
		misuse_allow(session, hold_of(page), offset, length);
	change_cover(held, offset + length);
	undo_save(&session->thread, held->area, offset, length);
	return 0;
}

int bp_write_after(bp_page *page, bp_file *log)
{
	struct session *session = holder_of(page);

	if (!session)
		return fail_not_held();
	struct held *held = &session->held[hold_of(page)];

	if (!mode_changes(held->mode))
		return fail(-EINVAL, "bp_write_after: the page is not held to be changed");
	if (held->file->flags & BP_DURABLE)
		return fail(-EINVAL,
			    "bp_write_after: a durable page follows its journal, and no other log");
	if (!log || log->pool != PEEK(session->pool))
		return fail(-EINVAL,
			    "bp_write_after: the log must be open in the page's attachment");
	if (log->id == tag_file(PEEK(held->buffer->tag)))
		return fail(-EINVAL, "bp_write_after: a file cannot be its own log");
	if (held->log && held->log != log->id)
		return fail(-EINVAL,
			    "bp_write_after: one change to a page can wait for one log only");
	session_begin(session, false);

	int err = log_bind(session, held_buffer(&session->thread, hold_of(page)), log->id);

	if (err == 0)
		held->log = log->id;
	return err;
}

/* Turns a write hold, whose changes are committed, into BP_READ or BP_PIN. */
static void downgrade(struct session *session, uint32_t hold, unsigned mode)
{
	struct held *held = &session->held[hold];

	undo_free(&session->thread, held->area);
	page_unlock_write(&session->thread, hold, mode == BP_READ ? HOLD_READ : HOLD_PIN);
	held->mode = mode;
}

static void read_to_pin(struct session *session, uint32_t hold)
{
	struct thread *thread = &session->thread;

	hold_set(thread, hold, session->held[hold].buffer,
		 hold_make(HOLD_PIN, held_buffer(thread, hold)));
	session->held[hold].mode = BP_PIN;
}

/* Turns a BP_READ or BP_PIN hold into a stronger mode. */
static int upgrade(struct session *session, uint32_t hold, unsigned mode)
{
	struct held *held = &session->held[hold];
	int area = mode_changes(mode) ? change_reserve(session) : 0;

	if (area < 0)
		return area;
	/* Two readers that kept reading while they waited would wait for each other. */
	if (held->mode == BP_READ && !session->thread.nowait)
		read_to_pin(session, hold);

	int result = fetch_pinned(session, held->file, fetch_for(mode), hold);

	if (result < 0 && mode_changes(mode))
		undo_free(&session->thread, area);
	if (result < 0)
		return result;
	held->mode = mode;
	held->area = area;
	return 0;
}

/* Takes in the caller's copies of the pages. A stray store in any of them undoes all. */
static int take_copies(struct session *session, const uint32_t *holds, uint32_t count)
{
	int err = 0;

	for (uint32_t i = 0; i < count && err == 0; i++)
		err = misuse_find(session, holds[i]);
	for (uint32_t i = 0; i < count; i++)
		if (err < 0)
			change_rollback(session, holds[i]);
		else
			misuse_apply(session, holds[i]);
	return err;
}

static int relock(struct session *session, uint32_t hold, unsigned mode, bool nowait)
{
	struct held *held = &session->held[hold];
	unsigned before = held->mode;
	int err = unlikely(session->checking) ? take_copies(session, &hold, 1) : 0;

	if (err == 0 && mode == before && !mode_changes(mode))
		return 0;
	if (err == 0)
		err = change_commit(session, &hold, 1, false);
	held->log = 0;
	if (err < 0) {
		if (mode_changes(before))
			downgrade(session, hold, BP_PIN);
		else
			read_to_pin(session, hold);
		return err;
	}
	session->thread.nowait = nowait;
	if (mode_changes(before) && mode_changes(mode))
		held->mode = mode;
	else if (mode_changes(before))
		downgrade(session, hold, mode);
	else if (mode == BP_PIN)
		read_to_pin(session, hold);
	else
		err = upgrade(session, hold, mode);
	if (err < 0)
		return err;
	err = prepare(session, hold, held_buffer(&session->thread, hold), mode);
	if (err == -EAGAIN && mode_changes(before))
		held->mode = before;
	else if (err < 0)
		downgrade(session, hold, err == -EAGAIN ? before : BP_PIN);
	return err;
}

/*
 * Whether the end of this hold does a journal's due work. A reader's or a plain file's does not, so
 * that those puts never wait or write.
 */
static bool tends_journal(const struct held *held)
{
	return held->mode != BP_READ && PEEK(held->file)->flags & BP_DURABLE;
}

int bp_relock(bp_page *page, unsigned mode)
{
	struct session *session = holder_of(page);

	if (!session)
		return fail_not_held();
	uint32_t hold = hold_of(page);
	int err = page_check_mode(session->held[hold].file, mode & ~BP_NOWAIT);

	if (err < 0)
		return err;
	bool tends = tends_journal(&session->held[hold]);

	session_begin(session, false);
	err = relock(session, hold, mode & ~BP_NOWAIT, mode & BP_NOWAIT);
	if (err == 0 && tends)
		journal_tend_if_due(session);
	if (unlikely(session->checking))
		(void)misuse_show(session, hold);
	return err;
}

/* Commits or undoes the pages' changes, and lets the pages go in any case. */
static int end_holds(struct session *session, bp_page *const pages[], const uint32_t *holds,
		     uint32_t count, bool keep)
{
	session_begin(session, false);

	int err = unlikely(session->checking) ? take_copies(session, holds, count) : 0;
	bool tends = false;

	if (err == 0 && keep)
		err = change_commit(session, holds, count, true);
	if (unlikely(err > 0))
		return fail(-EINTR, "the put was interrupted; make it again, or undo the pages");
	for (uint32_t i = 0; i < count; i++) {
		tends |= tends_journal(&session->held[holds[i]]);
		change_rollback(session, holds[i]);
		hold_end(session, holds[i]);
		pages[i]->data = NULL;
	}
	if (tends)
		journal_tend_if_due(session);
	return error_as_final(err);
}

int page_put(bp_page *page, bool keep)
{
	struct session *session = holder_of(page);

	if (!session)
		return fail_not_held();
	uint32_t hold = hold_of(page);

	return end_holds(session, &page, &hold, 1, keep);
}

int bp_undo(bp_page *page)
{
	return page_put(page, false);
}

int bp_abandon(bp_page *page)
{
	/* The holder may exit meanwhile, and ends its session under this lock. */
	process_lock();

	struct session *session = page ? session_of_any_thread(page) : NULL;

	if (session) {
		session_begin(session, false);
		change_rollback(session, hold_of(page));
		hold_end(session, hold_of(page));
		page->data = NULL;
	}
	process_unlock();
	return session ? 0 : fail(-EINVAL, "no thread of this process holds that page");
}

static int put_all(bp_page *const pages[], size_t count, bool keep)
{
	uint32_t holds[CALLER_HOLDS];
	uint64_t seen = 0;
	const char *call = keep ? "bp_put_all" : "bp_undo_all";

	if (count == 0)
		return 0;
	struct session *session = pages ? holder_of(pages[0]) : NULL;

	for (size_t i = 0; i < count; i++) {
		if (!session || !pages[i] || !session_holds(session, pages[i]))
			return fail(-EINVAL,
				    "%s: this thread does not hold pages[%zu], or not through "
				    "the same attachment as the others; nothing was put",
				    call, i);
		if (seen & UINT64_C(1) << hold_of(pages[i]))
			return fail(-EINVAL, "%s: pages[%zu] is a repeat; nothing was put", call,
				    i);
		seen |= UINT64_C(1) << hold_of(pages[i]);
		holds[i] = hold_of(pages[i]);
	}
	return end_holds(session, pages, holds, (uint32_t)count, keep);
}

int bp_put_all(bp_page *const pages[], size_t count)
{
	return put_all(pages, count, true);
}

int bp_undo_all(bp_page *const pages[], size_t count)
{
	return put_all(pages, count, false);
}
