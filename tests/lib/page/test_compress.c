/* Tests the compressed tier. */
#include "tests/support/support.h"

#include "lib/base/handle.h"
#undef fail /* Check and the library both define this macro. */
#include "lib/base/session.h"
#include "shm/table/tier.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FEW 16U
#define PAGES 64U
#define TIER (256 * PAGE)
#define WORKERS 3

static void use_tier(uint64_t bytes)
{
	replace_pool((struct bp_config){.size_bytes = FEW * PAGE, .compress_bytes = bytes});
}

/* Leaves every page of the file in the tier, and in no buffer. */
static void push_to_tier(bp_file *file)
{
	bp_file *other = open_pages("other", FEW);
	bp_page pages[FEW];

	for (uint64_t number = 0; number < bp_size(file) / PAGE; number++) {
		expect_ok(bp_get(file, number, BP_READ, &pages[0]));
		expect_ok(bp_put(&pages[0]));
	}
	for (unsigned i = 0; i < FEW; i++)
		expect_ok(bp_get(other, i, BP_PIN, &pages[i]));
	for (unsigned i = 0; i < FEW; i++)
		expect_ok(bp_put(&pages[i]));
	expect_ok(bp_close(other));
	expect_ok(bp_unlink(test_pool, "other"));
}

static bp_file *open_in_tier(unsigned flags)
{
	use_tier(TIER);
	make_file("data", PAGES * PAGE, ORIGINAL);

	bp_file *file = open_file("data", BP_RDWR | flags);

	push_to_tier(file);
	expect_eq(stat_of("compress_pages"), PAGES);
	return file;
}

START_TEST(a_miss_is_served_without_a_read_and_stored_once)
{
	bp_file *file = open_in_tier(0);

	expect(stat_of("compress_ratio_percent") > 110);
	expect_ok(bp_stats_reset(test_pool));
	expect_pages(file, 0, PAGES, ORIGINAL);
	expect_eq(stat_of("misses"), PAGES);
	expect_eq(stat_of("compress_hits"), PAGES);
	expect_read(file, 0, PAGES * PAGE, ORIGINAL);
	expect_eq(stat_of("reads"), 0);
	expect_eq(stat_of("compress_stores"), 0);
}
END_TEST

static const struct way {
	unsigned mode; /* Mode 0 stands for bp_pwrite(). */
	unsigned flags;
} ways[] = {{BP_WRITE, 0}, {BP_EDIT, 0}, {BP_OVERWRITE, 0}, {0, 0}, {0, BP_WRITE_THROUGH}};

START_TEST(a_change_voids_the_record)
{
	bp_file *file = open_in_tier(ways[_i].flags);
	bp_page page;

	for (uint64_t number = 0; number < PAGES && ways[_i].mode; number++) {
		expect_ok(bp_get(file, number, ways[_i].mode, &page));
		expect_ok(bp_edit(&page, 0, PAGE));
		fill_page(&page, CHANGED);
		expect_ok(bp_put(&page));
	}
	if (!ways[_i].mode)
		write_pattern(file, 0, PAGES * PAGE, CHANGED);
	push_to_tier(file);
	expect_eq(stat_of("compress_pages"), PAGES);
	expect_pages(file, 0, PAGES, CHANGED);
}
END_TEST

static const uint64_t cuts[] = {0, 5 * PAGE, 5 * PAGE + 100, PAGES *PAGE - 1};

START_TEST(what_was_cut_does_not_come_back)
{
	bp_file *file = open_in_tier(0);

	expect_ok(bp_truncate(file, cuts[_i]));
	expect_ok(bp_truncate(file, PAGES * PAGE));
	expect_read(file, 0, cuts[_i], ORIGINAL);
	expect_read(file, cuts[_i], PAGES * PAGE - cuts[_i], ZEROS);
}
END_TEST

static void change_outside(void)
{
	make_file("data", PAGES * PAGE, CHANGED);
}

static void unlink_and_make(void)
{
	expect_ok(bp_unlink(test_pool, "data"));
	change_outside();
}

static void rename_over(void)
{
	make_file("new", PAGES * PAGE, CHANGED);
	expect_ok(bp_rename(test_pool, "new", "data"));
}

static void replace_and_discard(void)
{
	expect_ok(unlink("data"));
	expect_ok(bp_discard(test_pool, "data"));
	change_outside();
}

static void (*const replacements[])(void) = {change_outside, unlink_and_make, rename_over,
					     replace_and_discard};

START_TEST(a_replaced_file_shows_its_new_pages)
{
	expect_ok(bp_close(open_in_tier(0)));
	replacements[_i]();
	expect_pages(open_file("data", BP_RDONLY), 0, PAGES, CHANGED);
}
END_TEST

START_TEST(an_entry_does_not_pass_its_pages_to_the_next_file)
{
	replace_pool((struct bp_config){
		.size_bytes = FEW * PAGE, .compress_bytes = TIER, .max_files = 1});
	for (unsigned version = ORIGINAL; version <= CHANGED; version++) {
		const char *path = version == ORIGINAL ? "first" : "second";

		make_file(path, PAGES * PAGE, version);

		bp_file *file = open_file(path, BP_RDONLY);

		expect_pages(file, 0, PAGES, version);
		expect_ok(bp_close(file));
	}
	expect(stat_of("compress_stores") > PAGES);
}
END_TEST

START_TEST(records_outlast_a_close_and_a_rename)
{
	expect_ok(bp_close(open_in_tier(0)));
	expect_ok(bp_close(open_file("data", BP_RDONLY)));
	expect_ok(bp_stats_reset(test_pool));

	bp_file *file = open_file("data", BP_RDONLY);

	expect_ok(bp_rename(test_pool, "data", "moved"));
	expect_pages(file, 0, PAGES, ORIGINAL);
	expect_eq(stat_of("reads"), 0);
}
END_TEST

START_TEST(unchecked_records_do_not_pass_for_checked_pages)
{
	bp_page page;

	expect_ok(bp_close(open_in_tier(0)));
	expect_error(bp_get(open_file("data", BP_RDWR | BP_CHECKSUM), 3, BP_READ, &page), EBADMSG);
}
END_TEST

START_TEST(a_checksum_file_is_copied_rightly_from_the_tier)
{
	static char pooled[PAGES * PAGE];
	static char stored[PAGES * PAGE];

	use_tier(TIER);

	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | BP_CHECKSUM);

	write_pattern(file, 0, PAGES * PAGE, CHANGED);
	push_to_tier(file);
	expect_ok(bp_stats_reset(test_pool));
	expect_eq(bp_pread(file, pooled, sizeof(pooled), 0), sizeof(pooled));
	expect_eq(stat_of("compress_hits"), PAGES);
	read_stored("data", stored, 0, sizeof(stored));
	expect_ok(memcmp(pooled, stored, sizeof(stored)));
}
END_TEST

/* The test garbles a record as a thread would that resumed its store a whole lap late. */
START_TEST(a_garbled_record_is_read_from_the_file)
{
	bp_file *file = open_in_tier(0);
	struct tier tier;

	expect(tier_enter(&current_session->thread, &tier));
	for (uint64_t number = 0; number < PAGES; number++)
		tier_record(&tier, tier_find(&tier, tag_make(file->id, number)))[number] ^= 1;
	tier_leave(&current_session->thread);
	expect_pages(file, 0, PAGES, ORIGINAL);
	expect_eq(stat_of("compress_hits"), 0);
}
END_TEST

START_TEST(a_full_tier_keeps_the_latest)
{
	use_tier(FEW * PAGE);

	bp_file *file = open_pages("data", 1000);

	push_to_tier(file);
	expect(stat_of("compress_stored_bytes") > 2 * stat_of("compress_bytes"));
	expect(stat_of("compress_pages") <= 256);
	for (uint64_t number = 1000; number-- > 0;)
		expect_pages(file, number, 1, ORIGINAL);
	expect(stat_of("compress_hits") > 0 && stat_of("compress_hits") < 256);
}
END_TEST

START_TEST(a_scan_leaves_nothing_in_the_tier)
{
	bp_scan *scan;
	bp_page page;

	use_tier(TIER);
	expect_ok(bp_scan_open(open_pages("data", PAGES), 0, PAGES, BP_READ, 4, &scan));
	while (bp_scan_next(scan, &page) == 1)
		expect_ok(bp_put(&page));
	expect_ok(bp_scan_close(scan));
	expect(stat_of("evictions") > PAGES / 2);
	expect_eq(stat_of("compress_stores"), 0);
}
END_TEST

START_TEST(it_backs_off_from_noise_and_comes_back)
{
	static uint8_t noise[PAGE];
	uint64_t state = test_seed();

	use_tier(TIER);

	bp_file *file = open_file("noise", BP_RDWR | BP_CREATE);

	for (size_t at = 0; at < PAGE; at++)
		noise[at] = (uint8_t)random_below(&state, 256);
	for (uint64_t number = 0; number < 1000; number++)
		expect_eq(bp_pwrite(file, noise, PAGE, number * PAGE), PAGE);
	expect_eq(stat_of("compress_stores"), 0);
	expect(stat_of("compress_rejects") < 100 && stat_of("compress_skips") > 800);
	push_to_tier(open_pages("data", PAGES));
	expect_eq(stat_of("compress_stores"), PAGES);
	change_pages(file, 0, 200, CHANGED);
	expect(stat_of("compress_stores") > PAGES + 100);
}
END_TEST

START_TEST(bgwriter_compresses_ahead)
{
	bp_writer *writer;

	replace_pool((struct bp_config){.compress_bytes = 4 * TIER});
	expect_ok(bp_writer_open(test_pool, &writer));

	bp_file *file = open_pages("data", 5 * BUFFERS);

	for (uint64_t number = 0; number < 5 * BUFFERS; number += 8) {
		expect_pages(file, number, 8, ORIGINAL);
		bp_writer_wake(writer);
		expect_ok(bp_writer_step(writer));
	}
	expect(stat_of("compress_ahead") > stat_of("compress_stores") * 3 / 4);
	bp_writer_close(writer);
	expect_pages(file, 0, 5 * BUFFERS, ORIGINAL);
	expect_eq(stat_of("reads"), 5 * BUFFERS);
}
END_TEST

START_TEST(a_change_while_it_is_off_is_not_missed)
{
	bp_file *file = open_in_tier(0);
	int64_t with_tier = segment_bytes();

	expect_ok(bp_resize_tier(test_pool, 0));
	expect_eq(segment_bytes(), with_tier - TIER);
	change_pages(file, 0, PAGES, CHANGED);
	push_to_tier(file);
	expect_eq(stat_of("compress_pages"), 0);
	expect_ok(bp_resize_tier(test_pool, TIER + 1));
	expect_eq(stat_of("compress_bytes"), TIER);
	expect_pages(file, 0, PAGES, CHANGED);
}
END_TEST

START_TEST(bad_sizes_are_refused)
{
	struct bp_config config = {
		.struct_size = sizeof(config), .size_bytes = TIER, .compress_bytes = 1};

	expect_error(bp_create(other_pool_name("bad"), &config, 0), EINVAL);
	expect_message("compressed tier");
	expect_error(bp_resize_tier(test_pool, FEW * PAGE - 1), EINVAL);
	expect_error(bp_resize_tier(test_pool, stat_of("max_size_bytes") + PAGE), EINVAL);
	expect_error(bp_resize_tier(NULL, 0), EINVAL);
}
END_TEST

START_TEST(too_little_memory_leaves_the_tier_as_it_is)
{
	const uint64_t tebibyte = UINT64_C(1) << 40;

	if ((uint64_t)sysconf(_SC_PHYS_PAGES) >= tebibyte / (uint64_t)sysconf(_SC_PAGESIZE)) {
		report_skip("this machine has room for the largest tier");
		return;
	}
	replace_pool((struct bp_config){
		.size_bytes = FEW * PAGE, .max_size_bytes = tebibyte, .compress_bytes = TIER});
	push_to_tier(open_pages("data", PAGES));

	int err = bp_resize_tier(test_pool, tebibyte);

	expect(err == -ENOSPC || err == -ENOMEM);
	expect_message("no room");
	expect_eq(stat_of("compress_pages"), PAGES);
}
END_TEST

static void stay_in_tier(void *arg)
{
	struct tier tier;

	expect_pages(arg, 0, 1, ORIGINAL);
	expect(tier_enter(&current_session->thread, &tier));
	child_pause();
}

START_TEST(a_resize_waits_for_a_visitor_but_not_for_a_dead_one)
{
	struct child child = child_start_paused(stay_in_tier, open_in_tier(0));
	int64_t before = segment_bytes();
	char pid[16];

	expect_ok(bp_set_timeout(test_pool, 5));
	expect_error(bp_resize_tier(test_pool, 2 * TIER), ETIMEDOUT);
	(void)snprintf(pid, sizeof(pid), "%d", child.pid);
	expect_message(pid);
	expect_eq(stat_of("compress_bytes"), TIER);
	expect_eq(segment_bytes(), before);
	child_kill(&child);
	expect_ok(bp_resize_tier(test_pool, 0));
}
END_TEST

static struct load {
	_Atomic bool stop;
	_Atomic uint64_t rounds;
	unsigned versions[PAGES]; /* Guarded by the pages' locks. */
} * load;

static void work(void *file)
{
	uint64_t state = test_seed() + (uint64_t)getpid();

	for (; !load->stop; load->rounds++) {
		uint64_t number = random_below(&state, PAGES);
		bool changing = random_below(&state, 4) == 0;
		bp_page page;

		expect_ok(bp_get(file, number, changing ? BP_WRITE : BP_READ, &page));
		expect_held(&page, load->versions[number]);
		if (changing)
			fill_page(&page, load->versions[number] = load->versions[number] % 200 + 1);
		expect_ok(bp_put(&page));
	}
}

START_TEST(it_is_resized_under_load)
{
	static const uint64_t sizes[] = {TIER, FEW * PAGE, 0, 4 * TIER, 20 * PAGE};
	bp_file *file = open_in_tier(0);
	int64_t without = segment_bytes() - TIER;
	uint64_t deadline = clock_milliseconds() + 60000;
	struct child workers[WORKERS];

	load = shared_memory(sizeof(*load));
	for (unsigned i = 0; i < PAGES; i++)
		load->versions[i] = ORIGINAL;
	for (int i = 0; i < WORKERS; i++)
		workers[i] = child_start(work, file);
	for (unsigned round = 0; round < test_rounds(50); round++) {
		expect_ok(bp_resize_tier(test_pool, sizes[round % COUNT_OF(sizes)]));
		for (uint64_t due = load->rounds + 500; load->rounds < due; (void)usleep(500))
			expect(clock_milliseconds() < deadline || test_rounds(1) > 1);
	}
	expect_ok(bp_resize_tier(test_pool, 0));
	load->stop = true;
	for (int i = 0; i < WORKERS; i++)
		child_join(&workers[i]);
	expect(stat_of("compress_hits") > 1000);
	expect_sound(test_pool);
	/* The segment has not grown, so nobody has touched the memory that was given back. */
	expect_eq(segment_bytes(), without);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_miss_is_served_without_a_read_and_stored_once);
	add_table_test(tests, a_change_voids_the_record, ways);
	add_table_test(tests, what_was_cut_does_not_come_back, cuts);
	add_table_test(tests, a_replaced_file_shows_its_new_pages, replacements);
	tcase_add_test(tests, an_entry_does_not_pass_its_pages_to_the_next_file);
	tcase_add_test(tests, records_outlast_a_close_and_a_rename);
	tcase_add_test(tests, unchecked_records_do_not_pass_for_checked_pages);
	tcase_add_test(tests, a_checksum_file_is_copied_rightly_from_the_tier);
	tcase_add_test(tests, a_garbled_record_is_read_from_the_file);
	tcase_add_test(tests, a_full_tier_keeps_the_latest);
	tcase_add_test(tests, a_scan_leaves_nothing_in_the_tier);
	tcase_add_test(tests, it_backs_off_from_noise_and_comes_back);
	tcase_add_test(tests, bgwriter_compresses_ahead);
	tcase_add_test(tests, a_change_while_it_is_off_is_not_missed);
	tcase_add_test(tests, bad_sizes_are_refused);
	tcase_add_test(tests, too_little_memory_leaves_the_tier_as_it_is);
	tcase_add_test(tests, a_resize_waits_for_a_visitor_but_not_for_a_dead_one);
	tcase_add_test(tests, it_is_resized_under_load);
}
