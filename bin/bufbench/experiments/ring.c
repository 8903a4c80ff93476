/* The ring experiment: measures scans by the size of their ring. */
#include "ring_scan.h"
#include "ring_write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FILE_POOLS 10
#define READ_BYTES (128 << 10)
#define SCANS 4
#define STAGGER 10   /* A scan starts when the first has read another tenth. */
#define HOT_EVERY 64 /* After so many pages of the scan come a quarter as many hot gets. */

static int read_page(bp_page *page, void *arg)
{
	int failed = page_verify(page->data, page->number);

	(void)arg;
	bp_put(page);
	return failed;
}

/* The pool starts full of other pages, as it would be in use. */
static int open_large(struct harness *harness, const struct trial *trial, bp_file **file)
{
	uint64_t buffers = ring_pool_buffers(harness);
	bp_file *other;

	if (numbered_file_create(harness->dir, "large", FILE_POOLS * buffers) ||
	    numbered_file_create(harness->dir, "other", buffers) ||
	    fixture_open(harness, harness->fixtures, buffers, LABEL(trial, policy)) ||
	    fixture_file(harness->fixtures, harness->dir, "other", BP_RDONLY, &other))
		return 1;
	for (uint64_t i = 0; i < buffers; i++)
		if (page_visit(other, i))
			return 1;
	return fixture_file(harness->fixtures, harness->dir, "large", BP_RDONLY | trial_io(trial),
			    file);
}

static int read_by_scan(struct harness *harness, const struct trial *trial, bp_file *file)
{
	(void)harness;
	return ring_scan(trial, file, BP_READ, read_page, NULL);
}

static int read_by_gets(struct harness *harness, const struct trial *trial, bp_file *file)
{
	(void)harness;
	for (uint64_t i = 0; i < (uint64_t)FIGURE(trial, pages); i++)
		if (page_visit(file, i))
			return 1;
	return 0;
}

static int read_by_calls(struct harness *harness, const struct trial *trial, bp_file *file)
{
	static _Alignas(4096) char piece[READ_BYTES];
	char path[PATH_MAX];
	uint64_t number = 0;
	ssize_t got = -1;
	int failed = 0;

	(void)file;
	if (path_join(path, harness->dir, "large"))
		return 1;

	int fd = open(path, O_RDONLY | O_CLOEXEC);

	while (fd >= 0 && !failed && (got = read(fd, piece, sizeof(piece))) > 0)
		for (size_t at = 0; at < (size_t)got && !failed; at += PAGE_BYTES)
			failed = page_verify(piece + at, number++);
	if (got < 0)
		failed = cli_error("cannot read %s: %s", path, strerror(errno));
	if (fd >= 0)
		close(fd);
	return failed || ring_check_count(trial, number);
}

enum reader {
	BY_SCAN,
	BY_GETS,
	BY_CALLS
};

static const struct {
	const char *name;
	int (*read)(struct harness *harness, const struct trial *trial, bp_file *file);
} readers[] = {{"scan", read_by_scan}, {"gets", read_by_gets}, {"read", read_by_calls}};

static int run_reader(struct harness *harness, struct trial *trial)
{
	bp_file *file;

	return open_large(harness, trial, &file) || trial_begin(trial, harness->fixtures->pool) ||
	       readers[trial->choice].read(harness, trial, file) ||
	       trial_end(trial, harness->fixtures->pool);
}

static int plan_sweep(struct harness *harness)
{
	static const char *const rings[] = {"0", "8", "16", "32", "64", "128", "auto"};

	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (size_t i = 0; i < ARRAY_COUNT(rings); i++) {
			struct trial *trial = ring_trial(harness, direct, rings[i], FILE_POOLS);

			trial->base = trial - i;
		}
	}
	return 0;
}

static int plan_speed(struct harness *harness)
{
	for (int direct = 0; direct < harness->io_kinds; direct++) {
		struct trial *plain = ring_trial(harness, direct, NULL, FILE_POOLS);
		struct trial *scan = ring_trial(harness, direct, "auto", FILE_POOLS);

		plain->choice = direct ? BY_GETS : BY_CALLS;
		plain->base = scan->base = plain;
		LABEL(plain, method) = readers[plain->choice].name;
		LABEL(scan, method) = readers[BY_SCAN].name;
	}
	return 0;
}

struct scan_group {
	const struct trial *trial;
	bp_file *file;
	unsigned mode;
	uint64_t gap;	/* In pages. */
	sem_t *starts;	/* The first scan posts this to start another. */
	uint64_t pages; /* The pages that the first scan has read. */
};

static int lead(bp_page *page, void *arg)
{
	struct scan_group *scan_group = arg;

	if (++scan_group->pages % scan_group->gap == 0)
		sem_post(scan_group->starts);
	return read_page(page, NULL);
}

static int scan_in_process(uint32_t child, void *arg)
{
	struct scan_group *scan_group = arg;

	return (child > 0 && semaphore_wait(scan_group->starts)) ||
	       ring_scan(scan_group->trial, scan_group->file, scan_group->mode,
			 child ? read_page : lead, scan_group);
}

/* The scans read one page each in turn, as scans of exactly the same speed would. */
static int scan_in_turns(const struct scan_group *scan_group)
{
	uint64_t pages = (uint64_t)FIGURE(scan_group->trial, pages);
	bp_scan *scans[SCANS] = {NULL};
	int failed = 0;

	for (uint64_t turn = 0; turn < pages + (SCANS - 1) * scan_group->gap && !failed; turn++) {
		for (uint64_t i = 0; i < SCANS && !failed; i++) {
			uint64_t start = i * scan_group->gap;
			bp_page page;

			if (turn == start)
				failed = ring_scan_open(scan_group->trial, scan_group->file,
							scan_group->mode, &scans[i]);
			if (failed || turn < start || turn >= start + pages)
				continue;

			int result = bp_scan_next(scans[i], &page);

			failed = cli_status(result) ||
				 (result ? read_page(&page, NULL)
					 : ring_check_count(scan_group->trial, turn - start));
		}
	}
	for (size_t i = 0; i < SCANS; i++)
		failed |= scans[i] && cli_status(bp_scan_close(scans[i]));
	return failed;
}

static int plan_together(struct harness *harness)
{
	static const struct {
		const char *method;
		int processes;
		unsigned order;
	} kinds[] = {
		{"alone", 1, 0},
		{"in-order", SCANS, 0},
		{"any-order", SCANS, BP_ANY_ORDER},
		{"in-turns", 1, BP_ANY_ORDER},
	};

	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
			struct trial *trial = ring_trial(harness, direct, "auto", FILE_POOLS);

			trial->base = trial - i;
			trial->choice = (int)kinds[i].order;
			LABEL(trial, method) = kinds[i].method;
			FIGURE(trial, processes) = kinds[i].processes;
		}
	}
	return 0;
}

static int run_together(struct harness *harness, struct trial *trial)
{
	uint32_t processes = (uint32_t)FIGURE(trial, processes);
	struct scan_group scan_group = {.trial = trial,
					.mode = BP_READ | (unsigned)trial->choice,
					.gap = (uint64_t)FIGURE(trial, pages) / STAGGER,
					.starts = harness->shared};

	sem_init(scan_group.starts, 1, 0);
	if (open_large(harness, trial, &scan_group.file))
		return 1;
	if (processes > 1 || trial->base == trial)
		return parallel_run(harness->fixtures, trial, processes, scan_in_process,
				    &scan_group);
	return trial_begin(trial, harness->fixtures->pool) || scan_in_turns(&scan_group) ||
	       trial_end(trial, harness->fixtures->pool);
}

struct hot_set {
	bp_pool *pool;
	bp_file *file;
	uint64_t pages;
	uint64_t random;
	uint64_t gets;
	uint64_t misses;
};

static int use_hot_set(struct hot_set *hot, uint64_t gets)
{
	uint64_t before;
	uint64_t after;

	if (bp_stat(hot->pool, "misses", &before) < 0)
		return pool_error();
	for (uint64_t i = 0; i < gets; i++)
		if (page_visit(hot->file, random_below(&hot->random, hot->pages)))
			return 1;
	if (bp_stat(hot->pool, "misses", &after) < 0)
		return pool_error();
	hot->gets += gets;
	hot->misses += after - before;
	return 0;
}

static int read_beside_hot_set(bp_page *page, void *hot)
{
	bool due = page->number % HOT_EVERY == 0;

	return read_page(page, NULL) || (due && use_hot_set(hot, HOT_EVERY / 4));
}

static int plan_hot(struct harness *harness)
{
	static const char *const rings[] = {"0", "32", "auto"};

	for (size_t i = 0; i < 2 * ARRAY_COUNT(rings); i++) {
		struct trial *trial = ring_trial(harness, false, rings[i / 2], FILE_POOLS);

		LABEL(trial, policy) = i % 2 ? "clock" : "density";
	}
	return 0;
}

static int run_hot(struct harness *harness, struct trial *trial)
{
	struct hot_set hot = {.pages = ring_pool_buffers(harness) / 2};
	bp_file *file;

	if (open_large(harness, trial, &file) ||
	    fixture_file(harness->fixtures, harness->dir, "other", BP_RDONLY, &hot.file))
		return 1;
	hot.pool = harness->fixtures->pool;
	if (use_hot_set(&hot, 16 * hot.pages))
		return 1;
	hot.gets = hot.misses = 0;
	if (ring_scan(trial, file, BP_READ, read_beside_hot_set, &hot))
		return 1;
	FIGURE(trial, hits) = (double)(hot.gets - hot.misses);
	FIGURE(trial, misses) = (double)hot.misses;
	FIGURE(trial, hit_percent) = 100 * FIGURE(trial, hits) / (double)hot.gets;
	return 0;
}

static const struct part sweep = {
	{"sweep", "a scan of a file ten times the pool",
	 "direct,ring,pages,reads,read_calls,ring_reuses,seconds,relative", FIG_seconds},
	3,
	plan_sweep,
	run_reader,
};

static const struct part speed = {
	{"speed", "a scan against read calls of 128 KiB, and against a get for each page",
	 "direct,method,pages,mib_per_second,relative", FIG_mib_per_second},
	3,
	plan_speed,
	run_reader,
};

static const struct part together = {
	{"together", "four scans, a tenth of the file apart, against one",
	 "direct,method,processes,scans_joined,ring_growths,seconds,reads,relative", FIG_reads},
	3,
	plan_together,
	run_together,
};

static const struct part hot = {
	{"hot", "gets of a hot set, half the pool, during a scan",
	 "ring,policy,hits,misses,hit_percent", FIG_hit_percent},
	1,
	plan_hot,
	run_hot,
};

const struct part *const ring_parts[] = {&sweep,    &speed,    &ring_load, &ring_vacuum,
					 &ring_log, &together, &hot,	   NULL};
