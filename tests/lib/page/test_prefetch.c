/* Tests bp_prefetch_pages(), with and without direct I/O. */
#include "tests/support/support.h"

#define PAGES 400U
#define MOST_HELD 64

static const unsigned kinds[] = {0, BP_DIRECT};
static bp_file *file;

static bool open_data(unsigned flags)
{
	if (flags & BP_DIRECT && !direct_works())
		return false;
	make_file("data", PAGES * PAGE, ORIGINAL);
	file = open_file("data", BP_RDWR | flags);
	return true;
}

/* Returns different pages, in no order. */
static const uint64_t *scattered(void)
{
	static uint64_t numbers[PAGES];

	for (uint64_t i = 0; i < PAGES; i++)
		numbers[i] = i * 37 % PAGES;
	return numbers;
}

static void expect_cached(const uint64_t *numbers, size_t count)
{
	uint64_t reads = stat_of("reads");

	for (size_t i = 0; i < count; i++)
		expect_pages(file, numbers[i], 1, ORIGINAL);
	expect_eq(stat_of("reads"), reads);
}

START_TEST(missing_pages_are_read_once)
{
	if (!open_data(kinds[_i]))
		return;
	expect_ok(bp_prefetch_pages(file, scattered(), 100));
	expect_eq(stat_of("reads"), 100);
	expect_eq(info_of("data").cached, 100);
	expect_cached(scattered(), 100);
	expect_ok(bp_prefetch_pages(file, scattered(), 110));
	expect_eq(stat_of("reads"), 110);
	expect_cached(scattered(), 110);
}
END_TEST

START_TEST(changed_and_held_pages_are_left_alone)
{
	if (!open_data(kinds[_i]))
		return;
	change_pages(file, 3, 1, CHANGED);
	struct child holder = start_holder(file, 5, BP_WRITE);

	expect_ok(bp_prefetch_pages(file, (uint64_t[]){6, 5, 4, 3, 2}, 5));
	expect_eq(stat_of("reads"), 5);
	child_finish(&holder);
	expect_pages(file, 3, 1, CHANGED);
	expect_pages(file, 5, 1, CHANGED);
	expect_cached((uint64_t[]){2, 4, 6}, 3);
}
END_TEST

START_TEST(repeats_do_not_crowd_out_other_pages)
{
	uint64_t numbers[20 * 50];

	if (!open_data(kinds[_i]))
		return;
	for (int i = 0; i < COUNT_OF(numbers); i++)
		numbers[i] = scattered()[i / 50];
	expect_ok(bp_prefetch_pages(file, numbers, COUNT_OF(numbers)));
	expect_eq(stat_of("reads"), 20);
	expect_cached(scattered(), 20);
}
END_TEST

START_TEST(numbers_past_the_end_are_passed_over)
{
	const uint64_t numbers[] = {PAGES, 7, UINT64_MAX, PAGES - 1, (UINT64_C(1) << 48) + 9};

	if (!open_data(kinds[_i]))
		return;
	expect_ok(bp_prefetch_pages(file, numbers, 1));
	expect_eq(info_of("data").cached, 0);
	expect_ok(bp_prefetch_pages(file, numbers, COUNT_OF(numbers)));
	expect_eq(info_of("data").cached, 2);
	expect_cached((uint64_t[]){7, PAGES - 1}, 2);
	expect_eq(bp_size(file), PAGES * PAGE);
}
END_TEST

START_TEST(only_an_empty_list_may_be_null)
{
	expect(open_data(0));
	expect_ok(bp_prefetch_pages(file, NULL, 0));
	expect_error(bp_prefetch_pages(file, NULL, 1), EINVAL);
	expect_error(bp_prefetch_pages(NULL, scattered(), 1), EINVAL);
}
END_TEST

START_TEST(tiny_pool_reads_no_more_than_it_holds)
{
	use_pool_of(16);
	if (!open_data(kinds[_i]))
		return;
	expect_ok(bp_prefetch_pages(file, scattered(), PAGES));
	expect_eq(stat_of("reads"), 16);
	expect_cached(scattered(), 16);
}
END_TEST

START_TEST(pool_that_is_all_held_reads_nothing)
{
	bp_page held[16];

	use_pool_of(16);
	if (!open_data(kinds[_i]))
		return;
	for (int i = 0; i < 16; i++)
		expect_ok(bp_get(file, (uint64_t)i, BP_PIN, &held[i]));
	expect_ok(bp_prefetch_pages(file, scattered(), 40));
	expect_eq(stat_of("reads"), 16);
	for (int i = 0; i < 16; i++)
		expect_ok(bp_put(&held[i]));
}
END_TEST

START_TEST(thread_that_holds_all_it_may_still_prefetches)
{
	bp_page held[MOST_HELD + 1];

	use_pool_of(512);
	if (!open_data(kinds[_i]))
		return;
	for (int i = 0; i < MOST_HELD; i++)
		expect_ok(bp_get(file, scattered()[i], BP_READ, &held[i]));
	expect(bp_get(file, 1, BP_READ, &held[MOST_HELD]) < 0);
	expect_ok(bp_prefetch_pages(file, scattered(), 200));
	expect_eq(stat_of("reads"), 200);
	for (int i = 0; i < MOST_HELD; i++) {
		expect_held(&held[i], ORIGINAL);
		expect_ok(bp_put(&held[i]));
	}
	expect_cached(scattered(), 200);
}
END_TEST

START_TEST(pages_come_from_the_tier_and_the_file_in_one_list)
{
	uint64_t numbers[32];

	replace_pool((struct bp_config){.compress_bytes = 16 << 20});
	if (!open_data(kinds[_i]))
		return;
	/* Each run of two pages has its first in the tier. */
	for (uint64_t i = 0; i < 32; i++)
		numbers[i] = i / 2 * 3 + i % 2;
	for (uint64_t i = 0; i < 32; i += 2)
		expect_pages(file, numbers[i], 1, ORIGINAL);
	evict_everything();
	expect_eq(info_of("data").cached, 0);
	expect_ok(bp_stats_reset(test_pool));
	expect_ok(bp_prefetch_pages(file, numbers, 32));
	expect_cached(numbers, 32);
	expect_eq(stat_of("compress_hits"), 16);
	expect_eq(stat_of("reads"), 16);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, missing_pages_are_read_once, kinds);
	add_table_test(tests, changed_and_held_pages_are_left_alone, kinds);
	add_table_test(tests, repeats_do_not_crowd_out_other_pages, kinds);
	add_table_test(tests, numbers_past_the_end_are_passed_over, kinds);
	tcase_add_test(tests, only_an_empty_list_may_be_null);
	add_table_test(tests, tiny_pool_reads_no_more_than_it_holds, kinds);
	add_table_test(tests, pool_that_is_all_held_reads_nothing, kinds);
	add_table_test(tests, thread_that_holds_all_it_may_still_prefetches, kinds);
	add_table_test(tests, pages_come_from_the_tier_and_the_file_in_one_list, kinds);
}
