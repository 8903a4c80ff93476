/* A pool's statistics. These calls occupy no slot and take no lock. */
#include "lib/admin/histograms.h"
#include "lib/base/error.h"
#include "lib/base/uring.h"
#include "lib/store/compress.h"
#include "shm/base/cancel.h"
#include "shm/base/wakeup.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/repair.h"
#include "shm/lock/role.h"
#include "shm/policy/policy.h"
#include "shm/pool/occupy.h"
#include "shm/table/dirty.h"
#include "shm/table/tier.h"

#include <string.h>

struct census {
	uint64_t threads;
	uint64_t held;
	uint64_t files;
	uint64_t sync_errors;
	uint64_t unwritable;
	uint64_t doubtful;
	uint64_t journals;
	uint64_t journal_bytes;
	uint64_t journal_lag_bytes;
	uint64_t journal_lag_us;
};

static void count_journal(struct census *census, struct journal *state)
{
	uint64_t synced = atomic_load(&state->synced);
	uint64_t lag = atomic_load(&state->head) - synced;
	int32_t lag_ms = (int32_t)(coarse_ms() - PEEK(state->unsynced_ms));

	census->journals++;
	census->journal_bytes += journal_disk_bytes(state);
	census->journal_lag_bytes += lag;
	if (lag && lag_ms > 0 && (uint64_t)lag_ms * 1000 > census->journal_lag_us)
		census->journal_lag_us = (uint64_t)lag_ms * 1000;
}

static struct census take_census(const struct segment *seg)
{
	struct census census = {0};

	for (uint32_t id = slot_top(seg); id > 0; id--) {
		census.threads += slot_in_use(&seg->slots[id]);
		census.held += slot_held(&seg->slots[id]);
	}
	for (uint32_t file = file_top(seg); file > 0; file--) {
		const struct file_entry *entry = &seg->files[file];

		if (!file_in_use(entry))
			continue;
		census.files += PEEK(entry->name) != NAME_DELETED;
		census.doubtful += PEEK(entry->doubtful) ? PEEK(entry->dirty_count) : 0;
		census.sync_errors += PEEK(entry->sync_error) != 0;
		census.unwritable += PEEK(entry->write_error) ? PEEK(entry->dirty_count) : 0;
	}
	for (uint32_t journal = 0; (journal = journal_next(seg, journal));)
		count_journal(&census, journal_at(seg, journal));
	return census;
}

static uint64_t since_reset(const struct segment *seg, uint32_t which, uint64_t total)
{
	uint64_t baseline = PEEK(seg->header->baseline[which]);

	return total > baseline ? total - baseline : 0;
}

static const char *io_method_name(struct segment *seg)
{
	enum io_method method = PEEK(seg->header->io_method);

	if (method == IO_UNTRIED)
		POKE(seg->header->io_method, method = uring_probe());
	return method == IO_URING ? "io_uring" : method == IO_SINGLE ? "single" : "untried";
}

static int visit_state(bp_pool *pool, int (*visit)(const struct bp_stat_info *, void *), void *arg)
{
	struct segment *seg = &pool->seg;
	const struct geometry *geometry = &seg->geometry;
	struct census census = take_census(seg);
	uint64_t buffers = buffer_count(seg);
	uint64_t free_buffers = PEEK(seg->header->free_count);
	const char *policy = policy_name(PEEK(seg->header->policy.kind));
	const struct bp_stat_info stats[] = {
		{"name", "The pool's name", pool->name, 0, BP_UNIT_TEXT, 0},
		{"policy", "Replacement policy", policy ? policy : "unknown", 0, BP_UNIT_TEXT, 0},
		{"io_method", "How batches of direct I/O are run", io_method_name(seg), 0,
		 BP_UNIT_TEXT, 0},
#define STATE(name, unit, value, help) {name, help, NULL, value, BP_UNIT_##unit, 0}
		STATE("size_bytes", BYTES, buffers << seg->page_shift, "Size of the page buffers"),
		STATE("max_size_bytes", BYTES, (uint64_t)geometry->max_buffers << seg->page_shift,
		      "Size that the segment has addresses for"),
		STATE("page_size", BYTES, geometry->page_size, "Size of a page"),
		STATE("buffers", COUNT, buffers, "Page buffers"),
		STATE("used", COUNT, free_buffers < buffers ? buffers - free_buffers : 0,
		      "Buffers that belong to a page"),
		STATE("dirty", COUNT, dirty_total(seg), "Pages changed and not yet written"),
		STATE("held", COUNT, census.held, "Pages held or pinned now"),
		STATE("compress_bytes", BYTES, PEEK(seg->header->tier.bytes),
		      "Size of the compressed tier; 0 if it is off"),
		STATE("compress_pages", COUNT, tier_pages(seg), "Pages that take room in it"),
		STATE("compress_ratio_percent", COUNT, compress_ratio_percent(seg),
		      "Size of the pages stored there, as a percentage of their room"),
		STATE("threads", COUNT, census.threads, "Threads that have a slot"),
		STATE("max_threads", COUNT, geometry->max_slots, "Thread slots"),
		STATE("files", COUNT, census.files, "Files that the pool knows, open or closed"),
		STATE("max_files", COUNT, geometry->max_files, "Files that it can know"),
		STATE("sync_errors", COUNT, census.sync_errors,
		      "Files with a failed fsync that is not cleared"),
		STATE("unwritable", COUNT, census.unwritable,
		      "Dirty pages of files whose last write failed"),
		STATE("doubtful", COUNT, census.doubtful,
		      "Dirty pages that wait for `bufctl keep` or `bufctl discard`"),
		STATE("journals", COUNT, census.journals,
		      "Folders whose durable files have a journal"),
		STATE("journal_bytes", BYTES, census.journal_bytes,
		      "Disk space that those journals take"),
		STATE("journal_lag_bytes", BYTES, census.journal_lag_bytes,
		      "Records that a power cut would lose"),
		STATE("journal_lag_us", MICROSECONDS, census.journal_lag_us,
		      "Age of the oldest of those records"),
		STATE("bgwriter", BOOLEAN, role_is_taken(seg, ROLE_BGWRITER) > 0,
		      "Whether a background writer is running"),
		STATE("created", TIME, PEEK(seg->header->created_s), "When the pool was created"),
		STATE("stats_reset", TIME, PEEK(seg->header->stats_reset_s),
		      "When the counters were last reset"),
#undef STATE
		{"deaths", "Threads that died attached, or exited holding pages", NULL,
		 since_reset(seg, COUNTER_COUNT, repair_deaths(seg)), BP_UNIT_COUNT, 1},
	};
	int result = 0;

	for (size_t i = 0; i < sizeof(stats) / sizeof(*stats) && result == 0; i++)
		result = visit(&stats[i], arg);
	return result;
}

int bp_stats(bp_pool *pool, int (*visit)(const struct bp_stat_info *stat, void *arg), void *arg)
{
	NO_CANCEL();
	static const struct bp_stat_info counters[] = {
#define X(name, unit, help) {#name, help, NULL, 0, BP_UNIT_##unit, 1},
		COUNTERS(X)
#undef X
	};

	if (!pool || !visit)
		return fail_null();
	(void)repair_all(&pool->seg);

	int result = visit_state(pool, visit, arg);

	for (enum counter which = 0; which < COUNTER_COUNT && result == 0; which++) {
		struct bp_stat_info stat = counters[which];

		stat.value = since_reset(&pool->seg, which, counter_sum(&pool->seg, which));
		if (stat.unit == BP_UNIT_MICROSECONDS)
			stat.value /= 1000;
		result = visit(&stat, arg);
	}
	return result ? result : histograms_visit_percentiles(&pool->seg, visit, arg);
}

int bp_stats_reset(bp_pool *pool)
{
	NO_CANCEL();
	if (!pool)
		return fail_null();
	struct header *header = pool->seg.header;

	(void)repair_all(&pool->seg);
	for (enum counter which = 0; which < COUNTER_COUNT; which++)
		POKE(header->baseline[which], counter_sum(&pool->seg, which));
	histograms_reset(&pool->seg);
	POKE(header->baseline[COUNTER_COUNT], repair_deaths(&pool->seg));
	for (uint32_t file = file_top(&pool->seg); file > 0; file--) {
		POKE(pool->seg.files[file].hits, 0);
		POKE(pool->seg.files[file].misses, 0);
	}
	/* bgwriter starts the advice's counts again, and keeps its simulators warm. */
	atomic_fetch_add(&header->advice.resets, 1);
	wakeup_now(header);
	POKE(header->stats_reset_s, realtime_ns() / SECOND_NS);
	return 0;
}

static int match_stat(const struct bp_stat_info *stat, void *arg)
{
	struct bp_stat_info *wanted = arg;

	wanted->value = stat->value;
	return stat->unit != BP_UNIT_TEXT && strcmp(stat->name, wanted->name) == 0;
}

int bp_stat(bp_pool *pool, const char *name, uint64_t *value)
{
	NO_CANCEL();
	struct bp_stat_info wanted = {.name = name};

	if (!pool || !name || !value)
		return fail_null();
	if (bp_stats(pool, match_stat, &wanted) != 1)
		return fail(-ENOENT, "no numeric statistic is named \"%s\"", name);
	*value = wanted.value;
	return 0;
}
