/* The operations on many pages that the crash suites interrupt. */
#include "operations.h"

#include "snapshot.h"

#include <string.h>

#define CLEAN_PAGES "1111111111111111111111111111" /* These are 14 pages. */

static int first_error(int first, int second)
{
	return first < 0 ? first : second;
}

/* The first cell is the survivor's. */
static int check_page(const void *data, uint64_t number)
{
	return memcmp((const char *)data + CELL, cell_bytes(1, 2 * number + 1), 64) ? -EILSEQ : 0;
}

static void change_second_cell(const bp_page *page)
{
	memcpy((char *)page->data + CELL, cell_bytes(3, 2 * page->number + 1), CELL);
}

/* Scans */

static int scan_to_read(void)
{
	bp_scan *scan;
	bp_page page;
	int err = bp_scan_open(file_a, 0, BP_TO_END, BP_READ | BP_ANY_ORDER, 3, &scan);

	if (err < 0)
		return err;
	while (err == 0 && (err = bp_scan_next(scan, &page)) > 0) {
		err = check_page(page.data, page.number);
		expect_ok(bp_put(&page));
	}
	return first_error(err, bp_scan_close(scan));
}

static int scan_to_change(unsigned mode)
{
	bp_scan *scan;
	bp_page page;
	int err = bp_scan_open(file_a, 1, BP_TO_END, mode, 1, &scan);

	if (err < 0)
		return err;
	while (err == 0 && (err = bp_scan_next(scan, &page)) > 0) {
		int state = (int)page.number;

		err = mode == BP_EDIT ? bp_edit(&page, CELL, CELL) : 0;
		if (err < 0) {
			expect_ok(bp_undo(&page));
		} else {
			change_second_cell(&page);
			err = leads_to(state, bp_put(&page));
		}
	}
	return first_error(err, bp_scan_close(scan));
}

static int scan_to_write(void)
{
	return scan_to_change(BP_WRITE);
}

static int scan_to_edit(void)
{
	return scan_to_change(BP_EDIT);
}

/* The bulk load announces two pages and fills one. The other must never show. */
static int scan_to_bulk_load(void)
{
	bp_scan *scan;
	bp_page page;
	int err = bp_scan_open(file_a, 1, 2, BP_OVERWRITE, 1, &scan);

	if (err < 0)
		return err;
	err = bp_scan_next(scan, &page);
	if (err > 0) {
		change_second_cell(&page);
		err = all_or_nothing(1, bp_put(&page));
	}
	return first_error(err, bp_scan_close(scan));
}

/* Ranges */

static int prefetch(void)
{
	return bp_prefetch(file_a, 0, 3);
}

static int read_pages(void)
{
	static char bytes[3 * PAGE];

	for (size_t done = 0; done < sizeof(bytes);) {
		ssize_t result = bp_pread(file_a, bytes + done, sizeof(bytes) - done, done);

		if (result < 0)
			return (int)result;
		expect(result > 0);
		done += (size_t)result;
	}
	return first_error(check_page(bytes + PAGE, 1), check_page(bytes + 2 * PAGE, 2));
}

static int write_pages(void)
{
	state_allow(2);
	for (size_t at = PAGE; at < 3 * PAGE;) {
		ssize_t result = bp_pwrite(file_a, cell_bytes(3, at / CELL), 3 * PAGE - at, at);

		if (result < 0)
			return (int)result;
		at += (size_t)result;
	}
	return state_require(2, 0);
}

/* The log rule, with `b` as the log. */

static int commit(void)
{
	bp_page page;
	bp_page record;
	int err = bp_get(file_a, 1, BP_WRITE, &page);

	if (err < 0)
		return err;
	err = bp_write_after(&page, file_b);
	if (err >= 0)
		err = bp_get(file_b, 0, BP_WRITE, &record);
	if (err < 0)
		return first_error(bp_undo(&page), err);
	change_second_cell(&page);
	change_second_cell(&record);
	return leads_to(1, bp_put_all((bp_page *[]){&page, &record}, 2));
}

/*
 * Syncs `a` alone. A checkpoint would store the log anyway, and so hide that a page had stopped
 * waiting for it.
 */
static void check_log_came_first(bool done)
{
	bp_file *file;

	(void)done;
	if (bp_open(test_pool, "a", BP_RDWR, &file) == 0) {
		(void)bp_sync(file);
		(void)bp_close(file);
	}
	struct snapshot stored = snapshot_of_stored();
	char *log = strstr(stored.text, " b=");

	expect(strchr(log, '3') || !memchr(stored.text, '3', (size_t)(log - stored.text)));
}

/* Leaves a full pool whose next victim is a page that waits for the log. */
static void bind_oldest_page(void)
{
	bp_page page;

	expect_ok(bp_set_policy(test_pool, "lru"));
	expect_ok(bp_set(test_pool, "clean_preference", 0));
	expect_ok(bp_get(file_a, 1, BP_WRITE, &page));
	expect_ok(bp_write_after(&page, file_b));
	expect_ok(bp_put(&page));
	expect_ok(bp_prefetch(file_a, 2, TRIAL_BUFFERS - 2));
	expect_ok(bp_get(file_b, 0, BP_READ, &page));
	expect_ok(bp_put(&page));
}

static int miss(void)
{
	bp_page page;
	int err = bp_get(file_b, 1, BP_READ, &page);

	return err < 0 ? err : bp_put(&page);
}

/* Administration */

/* Setting up the simulators changes only private memory, and takes too many steps. */
static void stop_advice(void)
{
	expect_ok(bp_set(test_pool, "advice", 0));
}

static void make_pages_old(void)
{
	stop_advice();
	expect_ok(bp_set(test_pool, "max_dirty_age", 1));
}

static void make_checkpoint_due(void)
{
	stop_advice();
	expect_ok(bp_set(test_pool, "checkpoint_interval", 1));
	expect_ok(bp_set(test_pool, "checkpoint_spread", 0));
}

static int writer_round(void)
{
	bp_writer *writer;
	int err = bp_writer_open(test_pool, &writer);

	if (err < 0)
		return err;
	bp_writer_wake(writer);
	err = bp_writer_step(writer);
	bp_writer_close(writer);
	return first_error(err, 0);
}

static int change_policy(void)
{
	return bp_set_policy(test_pool, "clock");
}

/* clang-format off */
const struct operation bulk_operations[] = {
	{"scan to read", scan_to_read, .stored = "a=11111111", .shared = true, .raises = "ring_reuses"},
	{"scan to write", scan_to_write, .stored = "a=111111", {"a=111111", "a=111311", "a=111313"},
	 .raises = "ring_reuses"},
	{"scan to edit", scan_to_edit, .stored = "a=1111", {"a=1111", "a=1113"}, .shared = true},
	{"scan to load", scan_to_bulk_load, .stored = "a=11", {"a=11", "a=1103"},
	 .shared = true, .lands_late = true},

	{"prefetch", prefetch, .stored = "a=111111", .shared = true, .raises = "reads"},
	{"large pread", read_pages, .stored = "a=111111", .shared = true, .raises = "reads"},
	{"large pwrite", write_pages, .stored = "a=111111", {"a=111111", "a=113311", "a=113333"},
	 .buffers = MOST_BUFFERS, .shared = true},

	{"put after a log", commit, .stored = "a=1111 b=11", {"a=1111 b=11", "a=1113 b=13"},
	 .check = check_log_came_first, .shared = true},
	{"eviction after a log", miss, .stored = "a=1111" CLEAN_PAGES " b=1111",
	 {"a=1133" CLEAN_PAGES " b=3311"}, .prepare = bind_oldest_page,
	 .check = check_log_came_first, .shared = true, .raises = "log_syncs"},

	{"writer's round", writer_round, .stored = "a=111111", {"a=112222"},
	 .prepare = make_pages_old, .stores = true, .raises = "buffers_clean"},
	{"timed checkpoint", writer_round, .stored = "a=1111 b=11", {"a=1122 b=22"},
	 .prepare = make_checkpoint_due, .stores = true, .raises = "fsyncs"},
	{"change policy", change_policy, .stored = "a=1111", {"a=1122"}, .shared = true},
};
/* clang-format on */

const int bulk_operation_count = COUNT_OF(bulk_operations);
