/*
 * Evicting pages to get their buffers.
 *
 * No global lock guards eviction. A thread writes a dirty victim back, claims its buffer, and then
 * checks again that the page is the same and clean. The buffer is noted in the thread's slot, so
 * repair finds it after a death.
 */
#include "lib/store/evict.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/store/compress.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "shm/base/wakeup.h"
#include "shm/lock/pageword.h"
#include "shm/policy/policy.h"
#include "shm/pool/occupy.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"
#include "shm/table/tier.h"

/* So many of the policy's victims are tried before every buffer is tried in turn. */
#define MAX_VICTIMS 256
#define WRITE_RETRY_NS (200 * MILLISECOND_NS)
#define DIRTIED_TOGETHER_MS 4
#define SHORTEST_RUN 8

enum attempt {
	ATTEMPT_BUSY,
	ATTEMPT_UNWRITABLE,
	ATTEMPT_FREED, /* The page is evicted, but its buffer lies above the pool's size. */
	ATTEMPT_TAKEN,
};

/* Returns the page's buffer if the page was dirtied at about `dirtied_ms`, and otherwise 0. */
static uint32_t dirtied_with(const struct segment *seg, uint64_t tag, uint32_t dirtied_ms)
{
	uint32_t id = hash_peek(seg, tag);

	if (!id || !buffer_is_dirty(seg, id))
		return 0;
	return PEEK(seg->links[id].dirtied_ms) - dirtied_ms + DIRTIED_TOGETHER_MS <=
			       2 * DIRTIED_TOGETHER_MS
		       ? id
		       : 0;
}

/*
 * Fills `run` with the victim and the neighbours that were dirtied together with it, so that one
 * system call writes them all. Returns their number.
 */
static uint32_t gather_run(const struct segment *seg, const struct dirty_page *victim,
			   struct dirty_page *run)
{
	uint32_t dirtied_ms = PEEK(seg->links[victim->buffer].dirtied_ms);
	uint64_t first = victim->tag;
	uint32_t count = 0;

	while (tag_page(first) > 0 && victim->tag - first < RUN_PAGES / 2 &&
	       dirtied_with(seg, first - 1, dirtied_ms))
		first--;
	for (uint64_t tag = first; tag < first + RUN_PAGES && tag_file(tag) == tag_file(first);
	     tag++) {
		uint32_t id =
			tag == victim->tag ? victim->buffer : dirtied_with(seg, tag, dirtied_ms);

		if (id)
			run[count++] = (struct dirty_page){.tag = tag, .buffer = id};
		else if (tag > victim->tag)
			break;
	}
	/* A short run is probably chance, and its pages may well be changed again. */
	if (count < SHORTEST_RUN) {
		run[0] = *victim;
		return 1;
	}
	return count;
}

/*
 * Tries to write a dirty victim back. Returns 0 if its file cannot be written, the error of a wait,
 * or otherwise 1. `since_ns` is 0 except in the last resort, which waits for the holders of a log's
 * pages and retries each file that has not failed since that time.
 */
static int write_victim(struct session *session, const struct dirty_page *page, uint64_t since_ns)
{
	struct segment *seg = session->thread.seg;
	struct dirty_page run[RUN_PAGES];
	uint32_t file = tag_file(page->tag);
	uint32_t index = file % WRITE_FAILURES;
	uint32_t log = since_ns ? log_owed(&seg->links[page->buffer], seg->files) : 0;

	if (session->write_failures[index].file == file &&
	    session->write_failures[index].at_ns >=
		    (since_ns ? since_ns : monotonic_ns() - WRITE_RETRY_NS))
		return 0;
	if (!session->ring)
		wakeup_if_wanted(seg->header, WAKE_ON_SHORTAGE);

	int err = log ? log_sync(session, log, true) : 0;

	if (err == 0)
		err = flush_pages(session, run, gather_run(seg, page, run), COUNT_buffers_backend,
				  false);
	if (err >= 0)
		return 1;
	/* Nothing is wrong with the file, but a stopped thread has its dirty list or its log. */
	if ((err == -ETIMEDOUT || err == -EAGAIN) && PEEK(seg->files[file].write_error) != -err)
		return err;
	session->write_failures[index].file = file;
	session->write_failures[index].at_ns = monotonic_ns();
	return 0;
}

/* Tries to evict the page without waiting for its holders. Returns an enum attempt or an error. */
static int try_evict(struct session *session, uint32_t hold, struct dirty_page page,
		     uint64_t since_ns)
{
	struct thread *thread = &session->thread;
	struct segment *seg = thread->seg;
	uint32_t id = page.buffer;
	struct buffer *buffer = &seg->buffers[id];

	if (!page.tag)
		return ATTEMPT_BUSY;
	hash_prefetch(seg, page.tag);
	policy_prefetch(&seg->policy, page.tag);

	int written = buffer_is_dirty(seg, id) ? write_victim(session, &page, since_ns) : 1;

	if (written <= 0)
		return written < 0 ? written : ATTEMPT_UNWRITABLE;
	if (!page_try_claim(thread, hold, id))
		return ATTEMPT_BUSY;

	bool valid = page_is_valid(buffer);
	int err = 0;

	if (PEEK(buffer->tag) == page.tag && !(valid && buffer_is_dirty(seg, id)) &&
	    page_try_empty(buffer)) {
		if (tier_is_on(seg) && valid)
			compress_store(session, id);
		policy_evict(&seg->policy, id, page.tag);
		err = drop_tag(thread, id);
		count(thread, COUNT_evictions, valid);
		/*
		 * We read the pool's size after our claim. A shrink lowers the size and then claims
		 * each buffer above it, so one of us sees the other.
		 */
		if (err == 0 && id <= buffer_count(seg))
			return ATTEMPT_TAKEN;
		if (err == 0) {
			freelist_give(thread, hold);
			return ATTEMPT_FREED;
		}
	}
	page_unlock_write(thread, hold, 0);
	return err < 0 ? fail_page(session, err, page.tag) : ATTEMPT_BUSY;
}

static struct dirty_page page_in(const struct segment *seg, uint32_t id)
{
	return (struct dirty_page){.tag = PEEK(seg->buffers[id].tag), .buffer = id};
}

int evict_page(struct session *session, uint32_t hold, uint32_t id, uint64_t tag)
{
	int result = try_evict(session, hold, (struct dirty_page){.tag = tag, .buffer = id}, 0);

	return result < 0 ? result : result == ATTEMPT_TAKEN;
}

int evict_and_free(struct session *session, uint32_t id, uint64_t tag)
{
	uint32_t hold = hold_alloc(&session->thread);
	int result = try_evict(session, hold, (struct dirty_page){.tag = tag, .buffer = id}, 0);

	if (result == ATTEMPT_TAKEN)
		freelist_give(&session->thread, hold);
	hold_free(&session->thread, hold);
	return result < 0 ? result : result == ATTEMPT_TAKEN || result == ATTEMPT_FREED;
}

static int take_free(struct session *session, uint32_t hold)
{
	int id = freelist_take(&session->thread, hold);

	return id < 0 ? fail_wait(session, id, "the freelist", 0) : id;
}

static uint64_t held_by_callers(const struct segment *seg)
{
	uint64_t held = 0;

	for (uint32_t id = slot_top(seg); id > 0; id--)
		held += PEEK(seg->slots[id].batching) ? 0 : slot_held(&seg->slots[id]);
	return held;
}

/* Returns whether a caller holds the buffer. The library's own holds soon end, and do not count. */
static bool is_held_by_caller(const struct segment *seg, uint32_t id)
{
	uint32_t writer = page_writer(&seg->buffers[id]);

	for (uint32_t other = slot_top(seg); other > 0; other--) {
		const struct slot *slot = &seg->slots[other];
		int hold = slot_find_hold(slot, id, other == writer ? HOLD_NOTE : HOLD_PIN);

		if (hold >= 0 && hold_kind(PEEK(slot->holds[hold])) != HOLD_FLUSH &&
		    !PEEK(slot->batching))
			return true;
	}
	return false;
}

/* Tries every buffer. Returns one, an error, or 0 if some are only briefly in use. */
static int take_any(struct session *session, uint32_t hold, uint64_t since_ns)
{
	struct segment *seg = session->thread.seg;
	uint32_t buffers = buffer_count(seg);
	uint32_t start = policy_victim(&seg->policy, true);
	uint32_t unwritable = 0;
	bool briefly_busy = false;
	int repaired = repair_all(seg);

	if (repaired < 0)
		return fail_errno(repaired, "cannot look for dead holders");
	int result = take_free(session, hold);

	for (uint32_t i = 0; i < buffers && result == 0; i++) {
		uint32_t id = (start + i) % buffers + 1;

		result = try_evict(session, hold, page_in(seg, id), since_ns);
		if (result == ATTEMPT_TAKEN)
			return (int)id;
		unwritable += result == ATTEMPT_UNWRITABLE;
		briefly_busy =
			briefly_busy || (result == ATTEMPT_BUSY && !is_held_by_caller(seg, id));
		result = result < 0 ? result : 0;
	}
	/* A few busy threads may have been in the way at every buffer in turn. */
	if (result != 0 || briefly_busy || held_by_callers(seg) + unwritable < buffers)
		return result;
	if (unwritable)
		return fail(-ENOBUFS,
			    "no buffer to be had: %u of %u hold pages that are unwritable: %s",
			    unwritable, buffers, bp_errmsg());
	return fail(-ENOBUFS,
		    "no buffer to be had: all %u are held; hold fewer pages, or enlarge the pool",
		    buffers);
}

static int take_last_resort(struct session *session, uint32_t hold)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	uint64_t since_ns = monotonic_ns();
	const uint32_t never_changes = 0;

	for (;;) {
		int result = take_any(session, hold, since_ns);

		if (result != 0)
			return result;
		result = wait_for(
			thread,
			&(struct wait){.kind = WAIT_SLOT, .futex = &never_changes, .brief = true});
		if (result < 0)
			return fail_wait(session, result, "a buffer", 0);
	}
}

int evict_for_buffer(struct session *session, uint32_t hold, bool *was_free)
{
	struct segment *seg = session->thread.seg;

	wakeup_if_wanted(seg->header, WAKE_ON_DEMAND);
	for (uint32_t i = 0; i < MAX_VICTIMS && i < 2 * buffer_count(seg); i++) {
		int result = take_free(session, hold);

		*was_free = result > 0;
		if (result != 0)
			return result;
		uint32_t id = policy_victim(&seg->policy, i > 0);

		result = try_evict(session, hold, page_in(seg, id), 0);
		if (result < 0 || result == ATTEMPT_TAKEN)
			return result < 0 ? result : (int)id;
	}
	/*
	 * A thread in a batch must not wait here: others in their last resort wait for its batch to
	 * end.
	 */
	if (PEEK(session->thread.slot->batching))
		return fail(-ENOBUFS, "no buffer is to spare");
	return take_last_resort(session, hold);
}
