/* Tests access to many pages at once: scans, prefetching and long ranges. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <unistd.h>

#define POOL UINT64_C(512)
#define LARGE (4 * POOL)
#define PIECE UINT64_C(32) /* One system call moves this many pages. */

static bp_file *open_large(unsigned flags)
{
	use_pool_of(POOL);
	make_file("data", LARGE * PAGE, ORIGINAL);
	return open_file("data", BP_RDWR | flags);
}

static bp_scan *open_scan(bp_file *file, uint64_t first, uint64_t count, unsigned mode, int ring)
{
	bp_scan *scan = NULL;

	expect_ok(bp_scan_open(file, first, count, mode, ring, &scan));
	return scan;
}

/* Expects the scan to yield these pages next, and makes them CHANGED if the mode allows. */
static void visit(bp_scan *scan, unsigned mode, uint64_t first, uint64_t count)
{
	for (uint64_t number = first; number < first + count; number++) {
		bp_page page;

		expect_eq(bp_scan_next(scan, &page), 1);
		expect_eq(page.number, number);
		expect_held(&page, mode == BP_OVERWRITE ? ZEROS : ORIGINAL);
		if (mode == BP_EDIT)
			expect_ok(bp_edit(&page, 0, PAGE));
		if (mode != BP_READ)
			fill_page(&page, CHANGED);
		expect_ok(bp_put(&page));
	}
}

static void close_at_end(bp_scan *scan)
{
	bp_page page;

	expect_eq(bp_scan_next(scan, &page), 0);
	expect_eq(bp_scan_next(scan, &page), 0);
	expect_ok(bp_scan_close(scan));
}

static void scan_all(bp_file *file, uint64_t pages, unsigned mode, int ring)
{
	bp_scan *scan = open_scan(file, 0, pages, mode, ring);

	visit(scan, mode, 0, pages);
	close_at_end(scan);
}

static const struct {
	unsigned mode;
	unsigned flags;
} kinds[] = {
	{BP_READ, 0},
	{BP_WRITE, 0},
	{BP_EDIT, 0},
	{BP_OVERWRITE, 0},
	{BP_READ, BP_DIRECT},
	{BP_WRITE, BP_DIRECT},
	{BP_OVERWRITE, BP_DIRECT},
};

START_TEST(scan_uses_large_calls_and_spares_the_cache)
{
	unsigned mode = kinds[_i].mode;

	if (kinds[_i].flags && !direct_works())
		return;
	bp_file *file = open_large(kinds[_i].flags);
	bp_file *hot = open_pages("hot", POOL / 2);

	expect_pages(hot, 0, POOL / 2, ORIGINAL);
	expect_ok(bp_stats_reset(test_pool));
	scan_all(file, LARGE, mode, BP_RING_AUTO);
	expect_pages(hot, 0, POOL / 2, ORIGINAL);
	expect_eq(stat_of("misses"), LARGE);
	expect_eq(stat_of("hits"), POOL / 2);
	expect_eq(stat_of("used"), POOL / 2 + POOL / 8);
	expect_eq(stat_of("read_calls"), mode == BP_OVERWRITE ? 0 : LARGE / PIECE);
	expect_ok(bp_close(file));
	expect_eq(stat_of("write_calls"), mode == BP_READ ? 0 : LARGE / PIECE);
	expect_stored("data", 0, LARGE * PAGE, mode == BP_READ ? ORIGINAL : CHANGED);
}
END_TEST

static const int rings[] = {0, 1, 2, 7, 100, INT32_MAX};

START_TEST(ring_has_the_size_asked_for)
{
	bool limits = rings[_i] > 0 && (uint64_t)rings[_i] < POOL;

	scan_all(open_large(0), LARGE, BP_WRITE, rings[_i]);
	expect_eq(stat_of("used"), limits ? (uint64_t)rings[_i] : POOL);
	expect_eq(stat_of("reads"), LARGE);
	if (rings[_i] != INT32_MAX)
		expect_eq(stat_of("ring_reuses"), limits ? LARGE - rings[_i] : 0);
}
END_TEST

START_TEST(held_or_used_buffer_leaves_the_ring)
{
	bp_file *file = open_large(0);
	bp_scan *scan = open_scan(file, 0, BP_TO_END, BP_READ, 8);
	bp_page kept;

	expect_eq(bp_scan_next(scan, &kept), 1);
	visit(scan, BP_READ, 1, 3);
	expect_pages(file, 1, 1, ORIGINAL);
	struct child holder = start_holder(file, 2, BP_WRITE);
	visit(scan, BP_READ, 4, LARGE - 4);
	close_at_end(scan);
	expect_held(&kept, ORIGINAL);
	expect_ok(bp_put(&kept));
	child_finish(&holder);
	expect_eq(stat_of("used"), 8 + 3);
	expect_pages(file, 0, 2, ORIGINAL);
	expect_pages(file, 2, 1, CHANGED);
	expect_eq(stat_of("reads"), LARGE);
}
END_TEST

START_TEST(small_file_stays_cached)
{
	expect_pages(open_large(0), 0, POOL, ORIGINAL);
	bp_file *file = open_pages("small", POOL / 4);

	for (int pass = 0; pass < 20; pass++)
		scan_all(file, POOL / 4, BP_READ, BP_RING_AUTO);
	expect_eq(stat_of("ring_reuses"), 0);
	expect_ok(bp_stats_reset(test_pool));
	scan_all(file, POOL / 4, BP_READ, BP_RING_AUTO);
	expect_eq(stat_of("hits"), POOL / 4);
}
END_TEST

START_TEST(bad_checksum_stops_a_scan_at_its_own_page)
{
	use_pool_of(POOL);
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | BP_CHECKSUM);
	bp_page page;

	scan_all(file, 20, BP_OVERWRITE, 4);
	evict_everything();
	int fd = open("data", O_WRONLY | O_CLOEXEC);
	expect_eq(pwrite(fd, "", 1, 5 * PAGE), 1);
	expect_ok(close(fd));
	expect_ok(bp_prefetch(file, 4, 3));

	bp_scan *scan = open_scan(file, 0, BP_TO_END, BP_READ, 0);
	for (uint64_t number = 0; number < 20; number++) {
		if (number == 5) {
			expect_error(bp_scan_next(scan, &page), EBADMSG);
			expect_error(bp_scan_next(scan, &page), EBADMSG);
			expect_message("page 5 ");
			write_pattern(file, 5 * PAGE, PAGE, CHANGED);
		}
		expect_eq(bp_scan_next(scan, &page), 1);
		expect_pattern(page.data, number * PAGE, PAGE - 8, CHANGED);
		expect_ok(bp_put(&page));
	}
	close_at_end(scan);
}
END_TEST

static const uint64_t loads[] = {0, 1, 1025, 1026, 1500};

START_TEST(bulk_load_ends_after_its_last_page)
{
	uint64_t pages = loads[_i];
	bp_file *file = open_pages("data", 3);
	bp_scan *scan = open_scan(file, 3, BP_TO_END, BP_OVERWRITE, BP_RING_AUTO);

	visit(scan, BP_OVERWRITE, 3, pages);
	expect_ok(bp_scan_close(scan));
	expect_eq(bp_size(file), (3 + pages) * PAGE);
	expect_ok(bp_close(file));
	expect_eq(stored_size("data"), (3 + pages) * PAGE);
	expect_stored("data", 0, 3 * PAGE, ORIGINAL);
	expect_stored("data", 3 * PAGE, pages * PAGE, CHANGED);
}
END_TEST

START_TEST(bulk_load_cuts_off_nothing_that_it_did_not_add)
{
	bp_file *file = open_pages("data", 10);
	bp_scan *scan = open_scan(file, 0, BP_TO_END, BP_OVERWRITE, 0);
	bp_page page;

	visit(scan, BP_OVERWRITE, 0, 2);
	expect_ok(bp_scan_close(scan));
	expect_pages(file, 2, 8, ORIGINAL);

	scan = open_scan(file, 10, BP_TO_END, BP_OVERWRITE, 0);
	visit(scan, BP_OVERWRITE, 10, 1);
	expect_ok(bp_append(file, &page));
	uint64_t appended = page.number;
	fill_page(&page, 3);
	expect_ok(bp_put(&page));
	expect_ok(bp_scan_close(scan));
	expect_pages(file, appended, 1, 3);
}
END_TEST

START_TEST(joined_scan_wraps_and_shares_the_reads)
{
	bp_file *file = open_large(0);
	bp_scan *leader = open_scan(file, 0, BP_TO_END, BP_READ, BP_RING_AUTO);

	visit(leader, BP_READ, 0, 700);
	bp_scan *elsewhere = open_scan(file, 0, 700, BP_READ | BP_ANY_ORDER, 0);
	expect_eq(stat_of("scans_joined"), 0);
	expect_ok(bp_scan_close(elsewhere));
	bp_scan *joiner = open_scan(file, 10, BP_TO_END, BP_READ | BP_ANY_ORDER, BP_RING_AUTO);
	expect_eq(stat_of("scans_joined"), 1);
	for (uint64_t number = 700; number < LARGE; number++) {
		visit(leader, BP_READ, number, 1);
		visit(joiner, BP_READ, number, 1);
	}
	close_at_end(leader);
	expect_eq(stat_of("reads"), LARGE);
	visit(joiner, BP_READ, 10, 690);
	close_at_end(joiner);
}
END_TEST

START_TEST(ring_grows_for_a_follower)
{
	const uint64_t lag = 80; /* The lag is more buffers than the ring starts with. */
	bp_file *file = open_large(0);
	bp_scan *follower = open_scan(file, 0, BP_TO_END, BP_READ, BP_RING_AUTO);
	bp_scan *leader = open_scan(file, 0, BP_TO_END, BP_READ, BP_RING_AUTO);

	visit(leader, BP_READ, 0, lag);
	for (uint64_t number = lag; number < LARGE; number++) {
		visit(leader, BP_READ, number, 1);
		visit(follower, BP_READ, number - lag, 1);
	}
	close_at_end(leader);
	visit(follower, BP_READ, LARGE - lag, lag);
	close_at_end(follower);
	expect(stat_of("ring_growths") > 0);
	expect_eq(stat_of("reads"), LARGE);
	expect(stat_of("used") <= POOL / 4);
}
END_TEST

static uint64_t log_syncs_of_vacuum(int ring)
{
	bp_file *file = open_large(0);
	bp_file *log = open_pages("log", 1);
	bp_scan *scan = open_scan(file, 0, BP_TO_END, BP_WRITE, ring);
	bp_page page;

	while (bp_scan_next(scan, &page) == 1) {
		expect_ok(bp_write_after(&page, log));
		expect_ok(bp_put(&page));
	}
	close_at_end(scan);
	expect_eq(stat_of("ring_growths") > 0, ring == BP_RING_AUTO);
	expect_eq(stat_of("ring_log_syncs"), stat_of("log_syncs"));
	return stat_of("ring_log_syncs");
}

START_TEST(ring_grows_against_log_syncs)
{
	uint64_t fixed = log_syncs_of_vacuum(POOL / 8);
	uint64_t grown = log_syncs_of_vacuum(BP_RING_AUTO);

	expect(grown > 0);
	ck_assert_uint_lt(grown, fixed * 2 / 3);
}
END_TEST

START_TEST(truncation_ends_a_lap_and_growth_adds_none)
{
	bp_file *file = open_large(0);
	bp_scan *plain = open_scan(file, 0, BP_TO_END, BP_READ, 64);

	visit(plain, BP_READ, 0, 100);
	bp_scan *joined = open_scan(file, 0, BP_TO_END, BP_READ | BP_ANY_ORDER, 64);
	expect_ok(bp_truncate(file, 110 * PAGE));
	visit(plain, BP_READ, 100, 10);
	close_at_end(plain);
	visit(joined, BP_READ, 100, 10);
	visit(joined, BP_READ, 0, 100);
	close_at_end(joined);

	plain = open_scan(file, 105, BP_TO_END, BP_READ, 0);
	expect_ok(bp_truncate(file, 200 * PAGE));
	visit(plain, BP_READ, 105, 5);
	close_at_end(plain);
	expect_pages(file, 110, 90, ZEROS);
}
END_TEST

START_TEST(scan_refuses_bad_input)
{
	static const unsigned modes[] = {0, BP_PIN, BP_READ | BP_NOWAIT,
					 BP_OVERWRITE | BP_ANY_ORDER};
	bp_file *file = open_pages("data", 4);
	bp_scan *scan;
	bp_page page;

	for (int i = 0; i < COUNT_OF(modes); i++)
		expect_error(bp_scan_open(file, 0, 1, modes[i], 0, &scan), EINVAL);
	expect_error(bp_scan_open(file, 0, 1, BP_READ, -2, &scan), EINVAL);
	expect_error(bp_scan_open(NULL, 0, 1, BP_READ, 0, &scan), EINVAL);
	expect_error(bp_scan_open(file, 0, 1, BP_READ, 0, NULL), EINVAL);
	expect_error(bp_scan_open(file, 5, 1, BP_READ, 0, &scan), ENXIO);
	expect_error(bp_scan_open(file, UINT64_MAX, 2, BP_OVERWRITE, 0, &scan), ENXIO);
	expect_error(bp_scan_open(open_file("data", BP_RDONLY), 0, 1, BP_EDIT, 0, &scan), EBADF);
	expect_error(bp_scan_next(NULL, &page), EINVAL);
	expect_error(bp_scan_close(NULL), EINVAL);
	close_at_end(open_scan(file, 4, BP_TO_END, BP_READ, BP_RING_AUTO));
	close_at_end(open_scan(file, 1, 0, BP_READ | BP_ANY_ORDER, 1));

	bp_scan *older = open_scan(file, 0, 4, BP_READ, 2);
	scan = open_scan(file, 0, 4, BP_READ, 2);
	expect_error(bp_scan_next(scan, NULL), EINVAL);
	expect_ok(bp_close(file));
	expect_error(bp_scan_next(scan, &page), EBADF);
	expect_error(bp_scan_close(scan), EBADF);
	expect_error(bp_scan_close(older), EBADF);
}
END_TEST

START_TEST(prefetch_reads_what_is_missing)
{
	bp_file *file = open_large(0);

	change_pages(file, 40, 1, CHANGED);
	expect_ok(bp_stats_reset(test_pool));
	expect_ok(bp_prefetch(file, 8, 2 * PIECE + 1));
	expect_eq(stat_of("reads"), 2 * PIECE);
	expect_eq(stat_of("read_calls"), 2);
	expect_eq(stat_of("held"), 0);
	expect_pages(file, 8, PIECE, ORIGINAL);
	expect_pages(file, 40, 1, CHANGED);
	expect_pages(file, 41, PIECE, ORIGINAL);
	expect_eq(stat_of("misses"), 0);

	expect_ok(bp_stats_reset(test_pool));
	expect_ok(bp_prefetch(file, LARGE - 3, SIZE_MAX));
	expect_ok(bp_prefetch(file, 100, 0));
	expect_eq(stat_of("reads"), 3);
	expect_ok(bp_prefetch(file, 100, SIZE_MAX));
	expect_eq(stat_of("reads"), 3 + POOL);
	expect_error(bp_prefetch(file, LARGE, 1), ENXIO);
	expect_error(bp_prefetch(NULL, 0, 1), EINVAL);
}
END_TEST

static const unsigned range_flags[] = {0, BP_DIRECT, BP_WRITE_THROUGH};

START_TEST(long_ranges_use_large_calls)
{
	if (range_flags[_i] == BP_DIRECT && !direct_works())
		return;
	bp_file *file = open_large(range_flags[_i]);

	expect_read(file, 100, LARGE * PAGE - 100, ORIGINAL);
	expect_eq(stat_of("read_calls"), LARGE / PIECE);
	expect_eq(stat_of("misses"), LARGE);
	expect_ok(bp_stats_reset(test_pool));
	write_pattern(file, 100, (LARGE + 50) * PAGE, CHANGED);
	expect(stat_of("reads") <= 1);
	expect_ok(bp_close(file));
	ck_assert_uint_le(stat_of("write_calls"), LARGE / 4);
	expect_eq(stored_size("data"), 100 + (LARGE + 50) * PAGE);
	expect_stored("data", 0, 100, ORIGINAL);
	expect_stored("data", 100, (LARGE + 50) * PAGE, CHANGED);
}
END_TEST

START_TEST(long_ranges_work_with_few_buffers_to_spare)
{
	bp_page held[15];

	use_pool_of(16);
	bp_file *file = open_pages("data", 100);
	for (int i = 0; i < COUNT_OF(held); i++)
		expect_ok(bp_get(file, (uint64_t)i, BP_PIN, &held[i]));
	scan_all(file, 100, BP_READ, 8);
	expect_ok(bp_prefetch(file, 20, 50));
	write_pattern(file, 0, 100 * PAGE, CHANGED);
	expect_read(file, 0, 100 * PAGE, CHANGED);
	for (int i = 0; i < COUNT_OF(held); i++)
		expect_ok(bp_put(&held[i]));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, scan_uses_large_calls_and_spares_the_cache, kinds);
	add_table_test(tests, ring_has_the_size_asked_for, rings);
	tcase_add_test(tests, held_or_used_buffer_leaves_the_ring);
	tcase_add_test(tests, small_file_stays_cached);
	tcase_add_test(tests, bad_checksum_stops_a_scan_at_its_own_page);
	add_table_test(tests, bulk_load_ends_after_its_last_page, loads);
	tcase_add_test(tests, bulk_load_cuts_off_nothing_that_it_did_not_add);
	tcase_add_test(tests, joined_scan_wraps_and_shares_the_reads);
	tcase_add_test(tests, ring_grows_for_a_follower);
	tcase_add_test(tests, ring_grows_against_log_syncs);
	tcase_add_test(tests, truncation_ends_a_lap_and_growth_adds_none);
	tcase_add_test(tests, scan_refuses_bad_input);
	tcase_add_test(tests, prefetch_reads_what_is_missing);
	add_table_test(tests, long_ranges_use_large_calls, range_flags);
	tcase_add_test(tests, long_ranges_work_with_few_buffers_to_spare);
}
