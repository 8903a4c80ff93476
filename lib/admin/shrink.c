/*
 * Emptying the buffers that a shrink gives up.
 *
 * High buffers lie above the new size, and low buffers within it. The caller holds resize_lock, and
 * each buffer is claimed before it is emptied. Only clean pages move, so a death loses nothing.
 */
#include "lib/admin/shrink.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/store/evict.h"
#include "lib/store/flush.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"

#include <stdlib.h>
#include <string.h>

#define RANKS 32768
#define CHUNK 256
#define WATCH_NS (2 * MILLISECOND_NS)
#define MOST_WATCHES 50
#define TRY_NS (2 * MILLISECOND_NS) /* The longest that one try keeps readers from a held page. */
#define LONGEST_PAUSE_NS (50 * MILLISECOND_NS) /* The limit between two passes of tries. */

struct shrink {
	const struct resize *resize;
	struct session *session;
	struct segment *seg;
	uint32_t reach;
	uint8_t *keep;	   /* For each buffer: its page is among the most valuable. */
	uint32_t cursor;   /* Low buffers up to here have been tried as targets. */
	uint32_t left;	   /* High buffers that are not known to be empty. */
	uint64_t held_tag; /* A held page that is in the way, and its holder's slot. */
	uint32_t holder;
};

/* Maps a value to a rank from 1 up. The bits of a positive float grow with its value. */
static uint16_t rank_of(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return value > 0 ? (uint16_t)(bits >> 16 | 1) : 1;
}

static uint32_t count_above(const uint16_t *ranks, uint32_t reach, uint32_t threshold)
{
	uint32_t count = 0;

	for (uint32_t id = 1; id <= reach; id++)
		count += ranks[id] > threshold;
	return count;
}

/* Sets `keep` for as many pages as will fit. Among equals, pages that need not move come first. */
static int choose_pages(struct shrink *shrink)
{
	struct segment *seg = shrink->seg;
	uint16_t *ranks = calloc(shrink->reach + 1, sizeof(*ranks));
	uint32_t capacity = shrink->resize->buffers;
	uint32_t threshold = 0;

	shrink->keep = ranks ? calloc(shrink->reach + 1, 1) : NULL;
	if (!shrink->keep) {
		free(ranks);
		return fail_errno(-ENOMEM, "cannot plan the resize");
	}
	for (uint32_t id = 1; id <= shrink->reach; id++)
		if (page_is_valid(&seg->buffers[id]))
			ranks[id] = rank_of(policy_value(&seg->policy, id));
	/* Find the lowest rank above which all pages fit. */
	for (uint32_t step = RANKS / 2; step > 0; step /= 2)
		if (count_above(ranks, shrink->reach, threshold + step - 1) > capacity)
			threshold += step;
	capacity -= count_above(ranks, shrink->reach, threshold);
	for (uint32_t id = 1; id <= shrink->reach; id++) {
		bool tie = threshold > 0 && ranks[id] == threshold && capacity > 0;

		shrink->keep[id] = ranks[id] > threshold || tie;
		capacity -= tie;
	}
	free(ranks);
	return 0;
}

/* Makes the caller the writer of an untagged low buffer. Returns it, or 0 if none can be spared. */
static int find_target(struct shrink *shrink, uint32_t hold)
{
	int id = freelist_take(&shrink->session->thread, hold);

	while (id == 0 && shrink->cursor < shrink->resize->buffers) {
		uint32_t next = ++shrink->cursor;
		uint64_t tag = PEEK(shrink->seg->buffers[next].tag);

		if (!shrink->keep[next] && evict_page(shrink->session, hold, next, tag) > 0)
			id = (int)next;
	}
	if (id > 0)
		shrink->keep[id] = true;
	return id > 0 ? id : 0;
}

/* Moves the page of a claimed, clean buffer to `target`, or drops the page if that is 0. */
static int move_out(struct thread *thread, uint32_t id, uint32_t target)
{
	struct segment *seg = thread->seg;
	bool valid = page_is_valid(&seg->buffers[id]);

	if (!page_try_empty(&seg->buffers[id]))
		return -EAGAIN;
	if (!target || !valid) {
		policy_evict(&seg->policy, id, PEEK(seg->buffers[id].tag));
		return hash_remove(thread, id);
	}
	memcpy(buffer_data(seg, target), buffer_data(seg, id), seg->geometry.page_size);
	POKE(seg->buffers[target].history, PEEK(seg->buffers[id].history));
	POKE(seg->buffers[target].sampled, PEEK(seg->buffers[id].sampled));
	POKE(seg->links[target].history_seen, PEEK(seg->links[id].history_seen));
	POKE(seg->links[target].heat, PEEK(seg->links[id].heat));

	int err = hash_replace(thread, id, target);

	if (err == 0)
		page_set_valid(&seg->buffers[target], true);
	return err;
}

static bool is_wait_error(int err)
{
	return err == -EAGAIN || err == -ETIMEDOUT;
}

/* Empties one high buffer. Returns 1 once it is empty, 0 if it is held, or an error. */
static int empty_buffer(struct shrink *shrink, uint32_t id, bool may_wait)
{
	struct thread *thread = &shrink->session->thread;
	struct buffer *buffer = &shrink->seg->buffers[id];
	uint64_t tag = atomic_load(&buffer->tag);
	uint32_t hold = hold_alloc(thread);
	uint32_t target_hold = hold_alloc(thread);

	wait_begin(thread, TRY_NS, false);

	/* Find the target before the claim, since evicting its page may take a write. */
	uint32_t target = tag && shrink->keep[id] ? (uint32_t)find_target(shrink, target_hold) : 0;
	int result = page_try_claim(thread, hold, id) ? 0
		     : may_wait			      ? page_claim(thread, hold, id, tag)
						      : -EAGAIN;

	if (result == 0) {
		if (atomic_load(&buffer->tag))
			result = flush_claimed(shrink->session, id);
		if (result == 0 && atomic_load(&buffer->tag))
			result = move_out(thread, id, target);
		page_unlock_write(thread, hold, 0);
	} else if (result < 0 && !is_wait_error(result)) {
		error_set_page(shrink->session, result, tag);
	}
	if (is_wait_error(result) && tag) {
		shrink->held_tag = tag;
		shrink->holder = thread->blocker;
	}
	if (target && PEEK(shrink->seg->buffers[target].tag))
		page_unlock_write(thread, target_hold, 0);
	else if (target)
		freelist_give(thread, target_hold);
	hold_free(thread, target_hold);
	hold_free(thread, hold);
	return result > 0 || is_wait_error(result) ? 0 : result < 0 ? result : 1;
}

/*
 * Writes most of a chunk's dirty pages in file order. empty_buffer() writes the rest, and reports
 * any failure.
 */
static void write_chunk(struct shrink *shrink, uint32_t first, uint32_t last)
{
	struct dirty_page pages[CHUNK];
	uint32_t count = 0;

	for (uint32_t id = first; id <= last; id++) {
		uint64_t tag = PEEK(shrink->seg->buffers[id].tag);

		if (tag && buffer_is_dirty(shrink->seg, id))
			pages[count++] = (struct dirty_page){.tag = tag, .buffer = id};
	}
	flush_sort(pages, count);
	wait_begin(&shrink->session->thread, TRY_NS, false);
	(void)flush_mixed(shrink->session, pages, count, COUNT_buffers_sync, false);
}

/* Makes one pass over the high buffers. `done` has a byte for each of them. */
static int empty_all_once(struct shrink *shrink, uint8_t *done, bool may_wait)
{
	uint32_t low = shrink->resize->buffers;
	uint32_t total = shrink->reach - low;
	int result = 0;

	for (uint32_t id = low + 1; id <= shrink->reach && result >= 0; id++) {
		if (!may_wait && (id - low) % CHUNK == 1) {
			result = resize_report(shrink->resize, total - shrink->left, total, 0);
			if (result < 0)
				break;
			write_chunk(shrink, id, (uint32_t)least(id + CHUNK - 1, shrink->reach));
		}
		if (done[id - low])
			continue;
		result = empty_buffer(shrink, id, may_wait);
		done[id - low] = result > 0;
		shrink->left -= result > 0;
	}
	return result < 0 ? result : 0;
}

static int wait_for_holders(struct shrink *shrink, uint8_t *done, int64_t timeout_ns)
{
	struct thread *thread = &shrink->session->thread;
	uint32_t total = shrink->reach - shrink->resize->buffers;
	uint64_t start = monotonic_ns();

	for (uint64_t pause = MILLISECOND_NS / 8;; pause = least(2 * pause, LONGEST_PAUSE_NS)) {
		shrink->held_tag = 0;

		int err = empty_all_once(shrink, done, true);

		if (err < 0 || shrink->left == 0)
			return err;
		thread->blocker = shrink->holder;
		if (monotonic_ns() - start >= (uint64_t)timeout_ns + 4 * TRY_NS && timeout_ns >= 0)
			return shrink->held_tag
				       ? fail_page(shrink->session, -ETIMEDOUT, shrink->held_tag)
				       : fail_wait(shrink->session, -ETIMEDOUT, "a buffer", 0);
		err = resize_report(shrink->resize, total - shrink->left, total, shrink->held_tag);
		if (err < 0)
			return err;
		sleep_ns(pause);
	}
}

/*
 * Lets the policy see some current hits before pages are ranked. A pool that is too large seldom
 * misses, so its policy may not know what is in use now.
 */
static void watch_traffic(struct segment *seg, uint32_t buffers)
{
	uint64_t first = counter_sum(seg, COUNT_hits);
	uint64_t hits = first;

	sleep_ns(WATCH_NS);
	if (counter_sum(seg, COUNT_hits) == first)
		return;
	policy_pass_time(&seg->policy);
	first = counter_sum(seg, COUNT_hits);
	for (int i = 0; i < MOST_WATCHES && hits < first + 4 * (uint64_t)buffers; i++) {
		sleep_ns(WATCH_NS);
		hits = counter_sum(seg, COUNT_hits);
	}
}

int shrink_empty_buffers(const struct resize *resize)
{
	struct thread *thread = &resize->session->thread;
	int64_t timeout_ns = thread->timeout_ns;
	struct shrink shrink = {
		.resize = resize,
		.session = resize->session,
		.seg = thread->seg,
		.reach = (uint32_t)least(atomic_load(&thread->seg->header->buffer_reach),
					 buffer_top(thread->seg)),
	};
	uint32_t total = shrink.left = shrink.reach - resize->buffers;
	uint8_t *done = calloc(total + 1, 1);

	watch_traffic(thread->seg, resize->buffers);

	int err = done ? choose_pages(&shrink) : fail_errno(-ENOMEM, "cannot plan the resize");

	thread->short_waits = true;
	if (err == 0)
		err = empty_all_once(&shrink, done, false);
	if (err == 0 && shrink.left)
		err = wait_for_holders(&shrink, done, timeout_ns);
	thread->short_waits = false;
	wait_begin(thread, timeout_ns, false);
	free(shrink.keep);
	free(done);
	return err < 0 ? err : resize_report(resize, total, total, 0);
}
