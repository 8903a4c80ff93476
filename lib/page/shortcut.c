/*
 * The fast paths for a cached page that no other thread is in the way of.
 *
 * A shortcut waits for no lock, normally makes no system call, and for a read stores only to the
 * thread's own cache lines. It takes the steps of page.c in the same order, so repair need not know
 * of it. In any unusual case it withdraws its hold and calls page.c.
 *
 * Rare work is a tail call, so that the usual path has no registers to save.
 */
#include "lib/page/shortcut.h"

#include "lib/page/change.h"
#include "lib/page/page.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"
#include "shm/table/hash.h"
#include "shm/watch/sample.h"

#include <string.h>

/* `configure --disable-shortcuts` sends every call down the general path, to test that. */
#ifndef SHORTCUTS
#define SHORTCUTS 1
#endif

#define INLINE __attribute__((always_inline)) static inline
#define NOINLINE __attribute__((noinline)) static

/*
 * Returns the head of the tag's hash chain. It uses the first partition's mask for all, so while
 * the table grows it may pick the wrong chain, which only sends the get down the general path.
 */
INLINE uint32_t first_in_chain(const bp_file *file, uint64_t tag)
{
	return PEEK(file->buckets[hash_of(tag) & PEEK(file->header->bucket_masks[0])]);
}

/* Returns the tag's buffer, or 0, with no lock. Buffer 0 has no tag and no successor. */
INLINE uint32_t find(const bp_file *file, uint64_t tag)
{
	uint32_t id = first_in_chain(file, tag);

	for (int steps = 0; id && PEEK(file->buffers[id].tag) != tag; steps++)
		id = steps < HASH_PEEK_STEPS ? PEEK(file->buffers[id].hash_next) : 0;
	return id;
}

/*
 * Whether the file has the page. This also rejects a number so large that it made the tag of
 * another file's page.
 */
INLINE bool has_page(const bp_file *file, uint64_t number)
{
	uint64_t offset;

	return likely(!__builtin_mul_overflow(number, file->page_size, &offset)) &&
	       file_reaches_past(file, offset);
}

INLINE bool is_ours(const struct session *session, const bp_file *file, const bp_page *page)
{
	return SHORTCUTS && likely(file) && likely(page) &&
	       likely(PEEK(session->pool) == PEEK(file->open_in));
}

/* Returns the lowest free one of the caller's holds, or the last if none is free. */
INLINE size_t free_hold(const struct thread *thread)
{
	return (size_t)__builtin_ctzll(~thread->holds_used[0] | UINT64_C(1) << (CALLER_HOLDS - 1));
}

/* Whether free_hold()'s result is surely free, and below hold_top, where writers look. */
INLINE bool is_ready(const struct thread *thread, size_t hold)
{
	return likely(hold < thread->hold_top) && likely(hold != CALLER_HOLDS - 1);
}

NOINLINE int record_use(struct session *session, struct buffer *buffer, bool write)
{
	struct segment *seg = session->thread.seg;

	if (hit_stats_are_due(session, seg->header, session->tickets))
		hit_stats_publish(session, (uint32_t)(buffer - seg->buffers), write);
	policy_touch(&seg->policy, buffer);
	sample_use(seg, buffer);
	return 0;
}

INLINE int count_hit(struct session *session, const struct header *header, struct buffer *buffer,
		     uint64_t ticket, bool write)
{
	count(&session->thread, COUNT_hits, 1);
	if (unlikely(hit_stats_are_due(session, header, ticket)) ||
	    unlikely(policy_is_due(&header->policy, buffer)) ||
	    unlikely(sample_is_due(header, buffer)))
		return record_use(session, buffer, write);
	return 0;
}

/* Withdraws a hold that is in the slot but not yet in holds_used, and takes the general path. */
NOINLINE int withdraw_and_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page)
{
	struct thread *thread = &current_session->thread;

	page_unlock(thread, (uint32_t)free_hold(thread));
	return page_get(file, number, mode, page);
}

INLINE uint64_t hand_out(struct session *session, size_t hold, bp_file *file, uint64_t id,
			 struct buffer *buffer, unsigned mode, bp_page *page)
{
	struct held *held = &session->held[hold];

	held->buffer = buffer;
	POKE(held->file, file);
	held->mode = (uint8_t)mode;
	page->data = file->pages + id * file->page_size;
	return page_set_ticket(page, session, hold);
}

INLINE bool try_read(struct thread *thread, size_t hold, const bp_file *file, uint64_t id,
		     uint64_t tag)
{
	struct buffer *buffer = &file->buffers[id];

	return likely(page_announce(thread, hold, buffer, hold_make(HOLD_READ, (uint32_t)id))) &&
	       likely(PEEK(buffer->tag) == tag);
}

INLINE int get_to_read(bp_file *file, uint64_t number, unsigned mode, bp_page *page, bool ahead)
{
	struct session *session = current_session;

	if (!is_ours(session, file, page))
		return page_get(file, number, mode, page);

	uint64_t tag = file->first_tag + number;
	uint32_t id = find(file, tag);
	size_t hold = free_hold(&session->thread);
	struct buffer *buffer = &file->buffers[id];

	if (unlikely(!id) || !is_ready(&session->thread, hold))
		return page_get(file, number, mode, page);
	if (!try_read(&session->thread, hold, file, id, tag) || !has_page(file, number))
		return withdraw_and_get(file, number, mode, page);
	session->thread.holds_used[0] |= UINT64_C(1) << hold;
	page->number = number;

	uint64_t ticket = hand_out(session, hold, file, id, buffer, BP_READ, page);

	if (!ahead)
		return count_hit(session, file->header, buffer, ticket, false);
	session->read_ahead--;
	hit_stats_miss(session, tag, false);
	sample_use(session->thread.seg, buffer);
	return 0;
}

/*
 * Gets a page for BP_EDIT if no group bit is set in its lock word. Otherwise the general path waits
 * for any readers and clears their bits, so that the next edit can take the shortcut.
 */
INLINE int get_to_edit(bp_file *file, uint64_t number, unsigned mode, bp_page *page, size_t hold,
		       uint32_t area)
{
	struct session *session = current_session;
	struct thread *thread = &session->thread;

	if (!is_ours(session, file, page) || unlikely(!page_may_change(file)) ||
	    unlikely(area >= thread->undos_reserved))
		return page_get(file, number, mode, page);

	uint64_t tag = file->first_tag + number;
	uint32_t id = first_in_chain(file, tag);

	prefetch_to_write(&file->buffers[id]);
	if (unlikely(PEEK(file->buffers[id].tag) != tag) && !(id = find(file, tag)))
		return page_get(file, number, mode, page);

	struct buffer *buffer = &file->buffers[id];

	if (!page_lock_uncontended(thread, hold, buffer, id))
		return page_get(file, number, mode, page);
	if (unlikely(atomic_load(&buffer->tag) != tag) || !has_page(file, number))
		return withdraw_and_get(file, number, mode, page);
	thread->holds_used[0] |= UINT64_C(1) << hold;
	thread->undos_used |= 1U << area;
	session->held[hold].area = (uint8_t)area;
	session->held[hold].log = 0;
	page->number = number;
	return count_hit(session, file->header, buffer,
			 hand_out(session, hold, file, id, buffer, BP_EDIT, page), true);
}

NOINLINE int get_otherwise(bp_file *file, uint64_t number, unsigned mode, bp_page *page)
{
	if ((mode & ~GET_FLAGS) == BP_READ)
		return get_to_read(file, number, mode, page, false);

	const struct thread *thread = &current_session->thread;

	if ((mode & ~GET_FLAGS) == BP_EDIT && is_ready(thread, free_hold(thread)))
		return get_to_edit(file, number, mode, page, free_hold(thread),
				   (uint32_t)__builtin_ctzll(~(uint64_t)thread->undos_used));
	return page_get(file, number, mode, page);
}

NOINLINE int get_first_to_edit(bp_file *file, uint64_t number, bp_page *page)
{
	return get_to_edit(file, number, BP_EDIT, page, 0, 0);
}

/* Handles the commonest case inline: a read, with nothing held, of the first page in a chain. */
int bp_get(bp_file *file, uint64_t number, unsigned mode, bp_page *page)
{
	struct session *session = current_session;

	if (unlikely(session->thread.holds_used[0]))
		return get_otherwise(file, number, mode, page);
	if (unlikely(mode != BP_READ))
		return mode == BP_EDIT ? get_first_to_edit(file, number, page)
				       : get_otherwise(file, number, mode, page);
	if (!is_ours(session, file, page))
		return page_get(file, number, BP_READ, page);

	uint64_t tag = file->first_tag + number;
	uint64_t id = first_in_chain(file, tag);
	struct buffer *buffer = &file->buffers[id];

	if (unlikely(PEEK(buffer->tag) != tag))
		return get_otherwise(file, number, BP_READ, page);
	if (!try_read(&session->thread, 0, file, id, tag) || !has_page(file, number))
		return withdraw_and_get(file, number, BP_READ, page);
	session->thread.holds_used[0] = 1;
	page->number = number;
	return count_hit(session, file->header, buffer,
			 hand_out(session, 0, file, id, buffer, BP_READ, page), false);
}

int shortcut_get_ahead(bp_file *file, uint64_t number, bp_page *page)
{
	return get_to_read(file, number, BP_READ, page, true);
}

bool shortcut_pread(bp_file *file, void *to, size_t length, uint64_t offset)
{
	struct session *session = current_session;
	struct thread *thread = &session->thread;
	uint64_t number = offset >> file->pool->seg.page_shift;
	uint64_t start = offset & (file->page_size - 1);
	uint64_t tag = file->first_tag + number;

	if (!SHORTCUTS || PEEK(session->pool) != PEEK(file->open_in) || number >= MAX_FILE_PAGES ||
	    length == 0 || length > file->page_size - start)
		return false;

	uint32_t id = find(file, tag);
	size_t hold = free_hold(thread);
	struct buffer *buffer = &file->buffers[id];
	const char *from = file->pages + id * file->page_size + start;

	if (!id || !is_ready(thread, hold))
		return false;
	/* The CPU's own prefetcher stops at each 4 KiB, so start it on all of them. */
	for (size_t line = 0; line < 256; line += 64)
		for (size_t at = line; at < length; at += MIN_PAGE_SIZE)
			__builtin_prefetch(from + at, 0, 2);

	bool held = try_read(thread, hold, file, id, tag) &&
		    file_reaches_past(file, offset + length - 1) &&
		    !(PEEK(file->entry->flags) & BP_CHECKSUM);

	if (held) {
		memcpy(to, from, length);
		count_hit(session, file->header, buffer, ticket_next(session), false);
	}
	hold_set(thread, (uint32_t)hold, buffer, 0);
	return held;
}

/* Returns the page's hold if this thread's latest session has it in that mode, or NULL. */
INLINE struct held *held_as(struct session *session, const bp_page *page, unsigned mode)
{
	struct held *held = &session->held[page->reserved[PAGE_HOLD] % CALLER_HOLDS];

	return likely(held->mode == mode) && likely(held->ticket == page->reserved[PAGE_TICKET])
		       ? held
		       : NULL;
}

NOINLINE int report_write(struct segment *seg, struct buffer *buffer)
{
	sample_report(seg, buffer, true);
	return 0;
}

/* Handles the first edit, within one 64th, of a dirty page. page_edit() handles all others. */
INLINE int edit(struct session *session, struct held *held, uint32_t area, bp_page *page,
		size_t offset, size_t length)
{
	struct segment *seg = session->thread.seg;
	const bp_file *file = PEEK(held->file);
	uint32_t id = (uint32_t)(held->buffer - file->buffers);
	const char *data = file->pages + id * file->page_size;
	uint32_t shift = seg->page_shift - UNDO_CHUNK_BITS;

	if (unlikely((offset | (length - 1)) >= file->page_size) ||
	    unlikely((offset ^ (offset + length - 1)) >> shift))
		return page_edit(page, offset, length);
	if (!change_begin_is_plain(held))
		return page_edit(page, offset, length);
	change_set_begun(held, false, offset + length);
	undo_begin_with(&session->thread, area, id, data, (uint32_t)(offset >> shift));
	return unlikely(sample_write_is_due(file->header, held->buffer))
		       ? report_write(seg, held->buffer)
		       : 0;
}

NOINLINE int edit_otherwise(bp_page *page, size_t offset, size_t length)
{
	struct session *session = current_session;
	struct held *held = page ? held_as(session, page, BP_EDIT) : NULL;

	return held ? edit(session, held, held->area, page, offset, length)
		    : page_edit(page, offset, length);
}

int bp_edit(bp_page *page, size_t offset, size_t length)
{
	struct session *session = current_session;
	struct held *first = &session->held[0];

	if (!SHORTCUTS || unlikely(!page))
		return page_edit(page, offset, length);

	/*
	 * Prefetch the two cache lines nearest the edit. Done this early, the CPU cache miss
	 * overlaps that of the previous edit.
	 */
	uintptr_t address = (uintptr_t)page->data + offset;

	prefetch_to_write((const void *)address);	 /* NOLINT(performance-no-int-to-ptr) */
	prefetch_to_write((const void *)(address ^ 64)); /* NOLINT(performance-no-int-to-ptr) */
	if (likely(first->ticket == page->reserved[PAGE_TICKET]) &&
	    likely(first->mode == BP_EDIT) && likely(first->area == 0))
		return edit(session, first, 0, page, offset, length);
	return edit_otherwise(page, offset, length);
}

INLINE void release_hold(struct session *session, struct held *held, uint32_t hold, bp_page *page)
{
	held_end(held);
	page->data = NULL;
	session->thread.holds_used[0] &= ~(UINT64_C(1) << hold);
}

NOINLINE int unlock_slowly(struct thread *thread, uint32_t hold)
{
	page_unlock_write(thread, hold, 0);
	return 0;
}

INLINE int end_edit(struct session *session, uint32_t hold, bp_page *page)
{
	struct thread *thread = &session->thread;
	struct held *held = &session->held[hold];
	struct buffer *buffer = held->buffer;

	if (!change_commit_is_plain(held))
		return page_put(page, true);
	undo_commit(thread, 1U << held->area);
	undo_free(thread, held->area);
	held->changing = false;
	release_hold(session, held, hold, page);
	return page_unlock_uncontended(thread, hold, buffer) ? 0 : unlock_slowly(thread, hold);
}

NOINLINE int wake_writer(_Atomic uint32_t *hold)
{
	futex_wake_all(hold);
	return 0;
}

INLINE int end_read(struct session *session, uint32_t hold, bp_page *page)
{
	struct held *held = &session->held[hold];
	_Atomic uint32_t *announced = &session->thread.slot->holds[hold];

	release_hold(session, held, hold, page);
	return unlikely(hold_change(announced, held->buffer, 0)) ? wake_writer(announced) : 0;
}

NOINLINE int put_otherwise(bp_page *page)
{
	struct session *session = current_session;

	if (page && held_as(session, page, BP_READ))
		return end_read(session, page->reserved[PAGE_HOLD] % CALLER_HOLDS, page);
	if (page && held_as(session, page, BP_EDIT))
		return end_edit(session, page->reserved[PAGE_HOLD] % CALLER_HOLDS, page);
	return page_put(page, true);
}

/* A ticket is given out only once, so a match alone shows that the page has hold 0. */
int bp_put(bp_page *page)
{
	struct session *session = current_session;

	if (!SHORTCUTS)
		return page_put(page, true);
	if (unlikely(!page) || unlikely(session->held[0].ticket != page->reserved[PAGE_TICKET]))
		return put_otherwise(page);
	if (likely(session->held[0].mode == BP_READ))
		return end_read(session, 0, page);
	return session->held[0].mode == BP_EDIT ? end_edit(session, 0, page) : page_put(page, true);
}
