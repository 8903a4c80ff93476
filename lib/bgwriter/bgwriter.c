/*
 * The rounds of bgwriter, the background writer.
 *
 * ROLE_BGWRITER allows one bgwriter at a time. If it dies, the workers write
 * their victims themselves.
 */
#include "lib/admin/attach.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/base/uses.h"
#include "lib/bgwriter/autosize.h"
#include "lib/bgwriter/checkpoint.h"
#include "lib/bgwriter/journals.h"
#include "lib/file/sync.h"
#include "lib/os/fd_cache.h"
#include "lib/store/compress.h"
#include "lib/store/flush.h"
#include "shm/base/cancel.h"
#include "shm/base/wakeup.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/role.h"
#include "shm/policy/policy.h"
#include "shm/pool/occupy.h"
#include "shm/table/tier.h"

#include <stdlib.h>

#define AHEAD_ROUNDS 4 /* A round may come late, when the workers have the processors. */
#define LOOK_AHEAD 8192
#define HOUSEKEEPING_NS SECOND_NS
#define TIMEOUT_NS (200 * MILLISECOND_NS)
#define SHORTEST_PAUSE_NS (MILLISECOND_NS / 4)
#define SMOOTHING_NS (200 * MILLISECOND_NS)
#define ADVICE_PAUSE_NS (100 * MILLISECOND_NS)
#define ORPHAN_POLL_NS (100 * MILLISECOND_NS) /* While there are dirty pages. */
#define RETRY_MS 50	 /* However low the age limit, pages that stay dirty cause no spin. */
#define IDLE_DEMAND 10.0 /* Buffers a second. */

struct bp_writer {
	bp_pool *pool;
	uint64_t generation; /* A forked child does not have the role. */
	_Atomic bool woken;
	bool told_unnamed;
	bool keeping_up;       /* The last round cleaned something, and all that it wanted to. */
	uint64_t allocations;  /* The pool's count at the last round. */
	uint64_t round_ns;     /* When the last round began. */
	double demand;	       /* Buffers a second, smoothed. */
	uint64_t aged_ns;      /* When a dirty page will be too old; 0 if it knows of none. */
	uint64_t age_limit_us; /* The max_dirty_age that aged_ns was computed for. */
	uint64_t housekeeping_ns;
	uint64_t orphans_ns; /* When it last looked for files whose users have died. */
	bool saw_dirty;	     /* There were dirty pages at the end of the last round. */
	struct checkpoint checkpoint;
	struct adviser adviser;
	bool advising; /* Samples are coming in. */
	uint32_t ids[LOOK_AHEAD];
	struct dirty_page pages[LOOK_AHEAD];
};

/* Adds up the pages that a round's steps wrote. If any step failed, returns the last error. */
static int add_result(int so_far, int result)
{
	if (result < 0)
		return result;
	return so_far < 0 ? so_far : so_far + result;
}

/* Counts the buffers given to pages, less those that scans recycled from their own rings. */
static uint64_t allocations(const struct segment *seg)
{
	uint64_t recycled = counter_sum(seg, COUNT_ring_reuses);
	uint64_t all = counter_sum(seg, COUNT_buffers_alloc);

	return all > recycled ? all - recycled : 0;
}

int bp_writer_open(bp_pool *pool, bp_writer **bgwriter)
{
	NO_CANCEL();
	if (!pool || !bgwriter)
		return fail_null();
	int err = pool_need_record(pool);

	if (err < 0)
		return err;
	bp_writer *opened = calloc(1, sizeof(*opened));

	err = opened ? role_take(&pool->seg, ROLE_BGWRITER) : -ENOMEM;
	if (err < 0) {
		free(opened);
		if (err == -EAGAIN)
			return fail(-EBUSY, "pool %s has a background writer already", pool->name);
		return fail_errno(err, "cannot become the writer of pool %s", pool->name);
	}
	opened->pool = pool;
	opened->generation = process_generation();
	opened->allocations = allocations(&pool->seg);
	opened->round_ns = opened->checkpoint.started_ns = monotonic_ns();
	adviser_round(&opened->adviser, &pool->seg);
	*bgwriter = opened;
	return 0;
}

void bp_writer_close(bp_writer *bgwriter)
{
	NO_CANCEL();
	if (!bgwriter)
		return;
	if (bgwriter->generation == process_generation()) {
		adviser_stop(&bgwriter->pool->seg);
		role_drop(&bgwriter->pool->seg, ROLE_BGWRITER);
	}
	adviser_free(&bgwriter->adviser);
	free(bgwriter->checkpoint.pages);
	free(bgwriter);
}

void bp_writer_wake(bp_writer *bgwriter)
{
	int saved = errno;

	if (bgwriter) {
		atomic_store(&bgwriter->woken, true);
		wakeup_now(bgwriter->pool->seg.header);
	}
	errno = saved;
}

/* Whether a victim may need writing or compressing. */
static bool victims_need_work(const struct segment *seg)
{
	return tier_is_on(seg) || dirty_total(seg);
}

/* Returns a pause so short that the workers take only a small part of the pool between rounds. */
static uint64_t pause_ns(const bp_writer *bgwriter)
{
	const struct segment *seg = &bgwriter->pool->seg;
	uint64_t pause = setting(seg, SETTING_bgwriter_delay) * 1000;

	if (bgwriter->demand > IDLE_DEMAND && victims_need_work(seg))
		pause = least(pause, (uint64_t)(buffer_count(seg) / 16.0 / bgwriter->demand * 1e9));
	return pause > SHORTEST_PAUSE_NS ? pause : SHORTEST_PAUSE_NS;
}

static void sleep_until_due(bp_writer *bgwriter)
{
	struct segment *seg = &bgwriter->pool->seg;
	uint32_t wakeups = atomic_load(&seg->header->bgwriter_wakeups);
	uint64_t timeout =
		least(checkpoint_due_in_ns(seg, &bgwriter->checkpoint), journals_due_in_ns(seg));
	uint64_t now = monotonic_ns();
	bool idle = bgwriter->demand <= IDLE_DEMAND;
	bool awaits_dirty = !bgwriter->aged_ns && !bgwriter->saw_dirty;

	/* Ask for wakeups before testing their conditions, so that none is lost in between. */
	atomic_store(&seg->header->bgwriter_wants,
		     wakeups << WAKE_BITS | (idle ? WAKE_ON_DEMAND : 0) |
			     (awaits_dirty ? WAKE_ON_DIRTY : 0) |
			     (bgwriter->keeping_up ? WAKE_ON_SHORTAGE : 0) |
			     (bgwriter->advising ? 0 : WAKE_ON_SAMPLE) | WAKE_ON_BACKLOG);
	if (bgwriter->advising || bgwriter->adviser.trend)
		timeout = least(timeout, ADVICE_PAUSE_NS);
	if (setting(seg, SETTING_autosize_max))
		timeout = least(timeout, HOUSEKEEPING_NS);
	if (!idle || allocations(seg) != bgwriter->allocations ||
	    (awaits_dirty && dirty_total(seg)))
		timeout = least(timeout, pause_ns(bgwriter));
	if (bgwriter->saw_dirty)
		timeout = least(timeout, ORPHAN_POLL_NS);
	/* Once another has synced the file, our fd would only keep its disk from an unmount. */
	if (fd_cache_has_borrowed(bgwriter->pool))
		timeout = least(timeout, HOUSEKEEPING_NS);
	if (bgwriter->aged_ns)
		timeout = least(timeout, bgwriter->aged_ns > now ? bgwriter->aged_ns - now : 0);
	/* The wakeup for a changed setting may have come during the last round. */
	if (bgwriter->aged_ns && bgwriter->age_limit_us != setting(seg, SETTING_max_dirty_age))
		timeout = 0;
	if (!atomic_exchange(&bgwriter->woken, false) && timeout > 0)
		futex_sleep(&seg->header->bgwriter_wakeups, wakeups,
			    timeout == UINT64_MAX ? -1 : (int64_t)timeout);
	atomic_store(&seg->header->bgwriter_wants, 0);
	atomic_store(&bgwriter->woken, false);
}

/*
 * Updates `demand`, which follows a rise at once and a fall slowly. Returns the buffers taken since
 * the last round.
 */
static uint64_t measure_demand(bp_writer *bgwriter)
{
	uint64_t now = monotonic_ns();
	uint64_t total = allocations(&bgwriter->pool->seg);
	uint64_t recent = total > bgwriter->allocations ? total - bgwriter->allocations : 0;
	double elapsed = (double)(now - bgwriter->round_ns + SHORTEST_PAUSE_NS);
	double rate = (double)recent * 1e9 / elapsed;
	double weight = rate > bgwriter->demand ? 1 : elapsed / (elapsed + SMOOTHING_NS);

	bgwriter->demand += (rate - bgwriter->demand) * weight;
	bgwriter->allocations = total;
	bgwriter->round_ns = now;
	return recent;
}

/* Cleans the likely victims of the misses that are expected in the next few rounds. */
static int clean_ahead(bp_writer *bgwriter, struct session *session, uint64_t recent)
{
	struct segment *seg = &bgwriter->pool->seg;
	uint64_t limit = setting(seg, SETTING_bgwriter_max_pages);
	uint64_t free_buffers = PEEK(seg->header->free_count);
	uint64_t expected = (uint64_t)(bgwriter->demand * (double)pause_ns(bgwriter) / 1e9);
	uint64_t misses = AHEAD_ROUNDS * (expected > recent ? expected : recent);
	uint32_t dirty = 0;

	/* Demand has stopped short of filling the pool, and the free buffers cover its return. */
	if (!recent && free_buffers)
		misses = 0;
	misses = misses > free_buffers && limit && victims_need_work(seg) ? misses - free_buffers
									  : 0;

	uint32_t found = policy_upcoming(&seg->policy, (uint32_t)least(misses, buffer_count(seg)),
					 bgwriter->ids, LOOK_AHEAD);

	bgwriter->keeping_up = true;
	for (uint32_t i = 0; i < found && bgwriter->keeping_up; i++) {
		uint32_t id = bgwriter->ids[i];
		uint64_t tag = PEEK(seg->buffers[id].tag);

		if (!tag || !buffer_is_dirty(seg, id))
			continue;
		bgwriter->keeping_up = dirty < limit;
		if (bgwriter->keeping_up)
			bgwriter->pages[dirty++] = (struct dirty_page){.tag = tag, .buffer = id};
	}
	count(&session->thread, COUNT_maxwritten_clean, !bgwriter->keeping_up);
	flush_sort(bgwriter->pages, dirty);

	int written = flush_mixed(session, bgwriter->pages, dirty, COUNT_buffers_clean, false);

	bgwriter->keeping_up &= written > 0;
	if (tier_is_on(seg))
		compress_ahead(session, bgwriter->ids, found, limit);
	return written;
}

/*
 * Writes a file's old dirty pages. Held pages wait for a second pass, so that one holder does not
 * keep the others dirty.
 */
static int clean_aged_file(bp_writer *bgwriter, struct session *session, uint32_t file,
			   uint32_t age_ms, uint32_t *next_ms)
{
	int found = dirty_collect_aged(&session->thread, file, age_ms, bgwriter->pages, LOOK_AHEAD,
				       next_ms);

	if (found <= 0)
		return found < 0 ? fail_wait(session, found, "the dirty list of ", file) : 0;
	flush_sort(bgwriter->pages, (uint32_t)found);

	int written =
		flush_pages(session, bgwriter->pages, (uint32_t)found, COUNT_buffers_clean, false);
	int more = written < 0 ? written
			       : flush_pages(session, bgwriter->pages, (uint32_t)found,
					     COUNT_buffers_clean, true);

	return more < 0 ? more : written + more;
}

/* Writes dirty pages in batches, somewhat before max_dirty_age, so that none is late. */
static int clean_aged(bp_writer *bgwriter, struct session *session)
{
	struct segment *seg = &bgwriter->pool->seg;
	uint64_t limit_us = bgwriter->age_limit_us;
	uint32_t age_ms = (uint32_t)(limit_us / 1000 * 3 / 4);
	uint32_t next_ms = UINT32_MAX;
	int written = 0;

	for (uint32_t file = file_top(seg); file > 0 && limit_us; file--) {
		if (!PEEK(seg->files[file].dirty_count))
			continue;
		/* A deleted file's pages need never be stored. */
		int result = PEEK(seg->files[file].name) == NAME_DELETED
				     ? 0
				     : clean_aged_file(bgwriter, session, file, age_ms, &next_ms);

		written = add_result(written, result);
	}
	/* Pages that have yet to be seen, or that failed, are looked at again in time. */
	uint64_t again_ms = written < 0 ? least(age_ms, 1000) : age_ms;

	if (limit_us && dirty_total(seg))
		next_ms = (uint32_t)least(next_ms, again_ms > RETRY_MS ? again_ms : RETRY_MS);
	bgwriter->aged_ns = next_ms == UINT32_MAX
				    ? 0
				    : monotonic_ns() + (next_ms + 1) * MILLISECOND_NS +
					      (next_ms || written < 0 ? limit_us * 1000 / 16 : 0);
	return written;
}

/*
 * Writes the files whose last opener has died, before an outsider's change can put their pages in
 * doubt. A file that failed is left to clean_aged(), so that its error is not repeated so often.
 */
static int clean_orphans(bp_writer *bgwriter, struct session *session)
{
	struct segment *seg = &bgwriter->pool->seg;
	int written = 0;

	if (bgwriter->round_ns - bgwriter->orphans_ns < ORPHAN_POLL_NS / 2)
		return 0;
	bgwriter->orphans_ns = bgwriter->round_ns;
	for (uint32_t file = file_top(seg); file > 0; file--) {
		const struct file_entry *entry = &seg->files[file];

		if (!PEEK(entry->dirty_count) || PEEK(entry->write_error) ||
		    PEEK(entry->name) == NAME_DELETED || file_is_open(seg, file) != 0)
			continue;
		int result = sync_prepare(session, file);

		written = add_result(written,
				     result > 0 ? flush_file(session, file, COUNT_buffers_clean)
						: result);
	}
	return written;
}

int bp_writer_step(bp_writer *bgwriter)
{
	NO_CANCEL();
	struct session *session;

	if (!bgwriter)
		return fail_null();
	bp_pool *pool = bgwriter->pool;

	sleep_until_due(bgwriter);

	uint64_t recent = measure_demand(bgwriter);

	bgwriter->age_limit_us = setting(&pool->seg, SETTING_max_dirty_age);
	if (!bgwriter->told_unnamed && !pool_is_named(pool)) {
		bgwriter->told_unnamed = true;
		return fail(
			-EIDRM,
			"the segment of pool %s was unlinked; its users go on, but no others can "
			"attach (is logind's RemoveIPC on?)",
			pool->name);
	}
	int result = session_enter(pool, &session);

	if (result < 0) {
		bgwriter->aged_ns = bgwriter->round_ns + HOUSEKEEPING_NS;
		bgwriter->checkpoint.started_ns = bgwriter->round_ns;
		return result;
	}
	bool housekeeping = bgwriter->round_ns - bgwriter->housekeeping_ns >= HOUSEKEEPING_NS;

	if (housekeeping) {
		bgwriter->housekeeping_ns = bgwriter->round_ns;
		(void)repair_all(&pool->seg);
		fd_cache_trim(pool);
	}
	/* A stopped holder must not block bgwriter for good, so every wait gets a timeout. */
	int64_t timeout_ns = session->thread.timeout_ns;

	wait_begin(&session->thread, timeout_ns < 0 ? (int64_t)TIMEOUT_NS : timeout_ns, false);
	result = clean_ahead(bgwriter, session, recent);
	result = add_result(result, clean_orphans(bgwriter, session));
	result = add_result(result, clean_aged(bgwriter, session));
	bgwriter->saw_dirty = dirty_total(&pool->seg) != 0;
	bgwriter->advising = adviser_round(&bgwriter->adviser, &pool->seg);
	result = add_result(result, autosize_step(&bgwriter->adviser, session));
	wait_begin(&session->thread, timeout_ns < 0 ? 25 * (int64_t)TIMEOUT_NS : timeout_ns, false);
	result = add_result(result, journals_step(session));
	if (housekeeping)
		result = add_result(result, journals_release(session));
	return add_result(result, checkpoint_step(session, &bgwriter->checkpoint));
}
