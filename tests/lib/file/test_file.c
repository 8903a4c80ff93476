/* Tests the calls on one file, from its open to its close. */
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(create_and_exclusive)
{
	bp_file *file = NULL;

	expect_error(bp_open(test_pool, "data", BP_RDWR, &file), ENOENT);
	expect_message("data");
	file = open_file("data", BP_RDWR | BP_CREATE | BP_EXCL);
	expect_eq(bp_size(file), 0);
	expect_eq(stored_size("data"), 0);
	write_pattern(file, 0, 10, CHANGED);
	expect_error(bp_open(test_pool, "data", BP_RDWR | BP_CREATE | BP_EXCL, &file), EEXIST);
	expect_read(open_file("data", BP_RDWR | BP_CREATE), 0, 10, CHANGED);
}
END_TEST

START_TEST(bad_flags_create_nothing)
{
	const unsigned flags[] = {0,
				  BP_CREATE,
				  BP_RDONLY | BP_RDWR | BP_CREATE,
				  BP_RDWR | BP_EXCL,
				  BP_RDWR | BP_CREATE | BP_WRITE,
				  BP_RDWR | BP_CREATE | 0x80000000U};
	bp_file *file = NULL;

	for (int i = 0; i < COUNT_OF(flags); i++)
		expect_error(bp_open(test_pool, "data", flags[i], &file), EINVAL);
	expect_error(bp_open(NULL, "data", BP_RDWR | BP_CREATE, &file), EINVAL);
	expect_error(bp_open(test_pool, NULL, BP_RDWR | BP_CREATE, &file), EINVAL);
	expect_error(bp_open(test_pool, "data", BP_RDWR | BP_CREATE, NULL), EINVAL);
	expect_eq(stored_size("data"), -ENOENT);
}
END_TEST

static const unsigned accesses[] = {BP_RDONLY, BP_RDWR, BP_RDWR | BP_CREATE};

START_TEST(bad_paths)
{
	unsigned flags = accesses[_i];
	char long_path[5000] = {0};
	bp_file *file = NULL;

	expect_ok(mkdir("folder", 0700));
	expect_ok(mkfifo("fifo", 0600));
	expect_ok(symlink("loop", "loop"));
	make_file("plain", 1, ORIGINAL);
	memset(long_path, 'p', sizeof(long_path) - 1);
	expect_error(bp_open(test_pool, "folder", flags, &file), EISDIR);
	expect_message("folder");
	expect_error(bp_open(test_pool, "fifo", flags, &file), EINVAL);
	expect_message("fifo");
	expect_error(bp_open(test_pool, "loop", flags, &file), ELOOP);
	expect_error(bp_open(test_pool, "plain/data", flags, &file), ENOTDIR);
	expect_error(bp_open(test_pool, "missing/data", flags, &file), ENOENT);
	expect_error(bp_open(test_pool, long_path, flags, &file), ENAMETOOLONG);
	expect(bp_open(test_pool, "", flags, &file) < 0);
}
END_TEST

START_TEST(bad_arguments)
{
	bp_file *file = open_pages("data", 1);
	char bytes[2] = {0};

	expect_error(bp_size(NULL), EINVAL);
	expect_error(bp_stale(NULL), EINVAL);
	expect_error(bp_sync(NULL), EINVAL);
	expect_error(bp_truncate(NULL, 0), EINVAL);
	expect_error(bp_pread(NULL, bytes, 1, 0), EINVAL);
	expect_error(bp_pwrite(NULL, bytes, 1, 0), EINVAL);
	expect_error(bp_pread(file, NULL, 1, 0), EINVAL);
	expect_error(bp_pwrite(file, NULL, 1, 0), EINVAL);
	expect_error(bp_pwrite(file, bytes, 2, UINT64_MAX), EFBIG);
	expect_error(bp_pwrite(file, bytes, 2, INT64_MAX), EFBIG);
	expect_error(bp_truncate(file, UINT64_MAX), EFBIG);
	expect_eq(bp_size(file), PAGE);
	expect_pages(file, 0, 1, ORIGINAL);
}
END_TEST

START_TEST(all_paths_to_a_file_share_its_pages)
{
	const char *paths[] = {"./data", "folder/../data", "soft", "hard", "odd \n\xff%s"};
	bp_file *file = open_pages("data", 1);

	expect_ok(mkdir("folder", 0700));
	expect_ok(symlink("data", paths[2]));
	expect_ok(link("data", paths[3]));
	expect_ok(link("data", paths[4]));
	change_pages(file, 0, 1, CHANGED);
	for (int i = 0; i < COUNT_OF(paths); i++)
		expect_pages(open_file(paths[i], BP_RDONLY), 0, 1, CHANGED);
	expect_eq(stat_of("used"), 1);
}
END_TEST

START_TEST(only_the_last_close_writes_back)
{
	bp_file *file = open_pages("data", 4);
	bp_file *reader = open_file("data", BP_RDONLY);

	change_pages(file, 0, 4, CHANGED);
	expect_ok(bp_close(file));
	expect(info_of("data").open);
	expect_eq(info_of("data").dirty, 4);
	expect_ok(bp_close(reader));
	expect(!info_of("data").open);
	expect_eq(stat_of("dirty"), 0);
	expect_stored("data", 0, 4 * PAGE, CHANGED);
}
END_TEST

START_TEST(pages_outlast_a_close)
{
	bp_file *file = open_pages("data", 4);

	change_pages(file, 0, 4, CHANGED);
	expect_ok(bp_close(file));
	uint64_t misses = stat_of("misses");
	expect_pages(open_file("data", BP_RDONLY), 0, 4, CHANGED);
	expect_eq(stat_of("misses"), misses);
}
END_TEST

enum change {
	REWRITTEN,
	SHORTENED,
	LENGTHENED,
	RECREATED,
	RENAMED_OVER
};
static const enum change changes[] = {REWRITTEN, SHORTENED, LENGTHENED, RECREATED, RENAMED_OVER};

START_TEST(change_while_closed_is_noticed)
{
	enum change change = changes[_i];
	uint64_t pages = 3 - (change == SHORTENED) + (change == LENGTHENED);

	make_file("data", 3 * PAGE, ORIGINAL);
	/* The test repeats, because the hard case is a change within a clock tick of the close. */
	for (unsigned version = 3; version < 23; version++) {
		bp_file *file = open_file("data", BP_RDWR);

		expect_ok(bp_truncate(file, 3 * PAGE));
		change_pages(file, 0, 3, CHANGED);
		expect_ok(bp_close(file));
		if (change == RECREATED)
			expect_ok(unlink("data"));
		make_file(change == RENAMED_OVER ? "new" : "data", pages * PAGE, version);
		if (change == RENAMED_OVER)
			expect_ok(rename("new", "data"));
		file = open_file("data", BP_RDONLY);
		expect_eq(bp_size(file), pages * PAGE);
		expect_pages(file, 0, pages, version);
		expect_ok(bp_close(file));
	}
}
END_TEST

START_TEST(second_pool_is_refused_until_the_last_close)
{
	bp_pool *other = other_pool("other");
	bp_file *file = open_pages("data", 1);
	bp_file *theirs = NULL;

	change_pages(file, 0, 1, CHANGED);
	expect_error(bp_open(other, "data", BP_RDONLY, &theirs), EBUSY);
	expect_message("data");
	expect_ok(bp_close(file));
	expect_ok(bp_open(other, "data", BP_RDWR, &theirs));
	expect_pages(theirs, 0, 1, CHANGED);
	change_pages(theirs, 0, 1, 3);
	expect_error(bp_open(test_pool, "data", BP_RDWR, &file), EBUSY);
	expect_ok(bp_detach(other));
	expect_pages(open_file("data", BP_RDONLY), 0, 1, 3);
}
END_TEST

static const char *numbered(unsigned number)
{
	static char name[16];

	(void)snprintf(name, sizeof(name), "%u", number);
	return name;
}

START_TEST(full_file_table)
{
	bp_file *files[17];

	replace_pool((struct bp_config){.max_files = 16});
	for (unsigned i = 0; i < 16; i++)
		files[i] = open_pages(numbered(i), 1);
	expect_error(bp_open(test_pool, "extra", BP_RDWR | BP_CREATE, &files[16]), ENFILE);
	expect_eq(stored_size("extra"), -ENOENT);
	expect_ok(bp_close(open_file("3", BP_RDONLY)));
	expect_ok(bp_close(files[5]));
	expect_pages(open_pages("extra", 1), 0, 1, ORIGINAL);
}
END_TEST

static void write_numbered(void *arg)
{
	unsigned number = *(unsigned *)arg;
	bp_file *file = open_file(numbered(number), BP_RDWR | BP_CREATE);

	write_pattern(file, 0, PAGE + number, number + 1);
	if (number % 3 != 0)
		expect_ok(bp_close(file));
}

START_TEST(files_of_the_closed_and_the_dead_give_way)
{
	replace_pool((struct bp_config){.max_files = 16});
	for (unsigned i = 0; i < 60; i++)
		child_run(write_numbered, &i);
	for (unsigned i = 0; i < 60; i++) {
		bp_file *file = open_file(numbered(i), BP_RDONLY);

		expect_eq(bp_size(file), PAGE + i);
		expect_read(file, 0, PAGE + i, i + 1);
		expect_ok(bp_close(file));
		expect_stored(numbered(i), 0, PAGE + i, i + 1);
	}
}
END_TEST

START_TEST(pread_is_short_only_at_the_end)
{
	char data[3 * PAGE];

	make_file("data", (2 * PAGE) + 100, ORIGINAL);
	bp_file *file = open_file("data", BP_RDONLY);
	expect_read(file, PAGE - 1, PAGE + 2, ORIGINAL);
	memset(data, 0, sizeof(data));
	expect_eq(bp_pread(file, data, sizeof(data), 7), (2 * PAGE) + 93);
	expect_pattern(data, 7, (2 * PAGE) + 93, ORIGINAL);
	expect_eq(bp_pread(file, data, 0, 0), 0);
	expect_eq(bp_pread(file, data, 1, (2 * PAGE) + 100), 0);
	expect_eq(bp_pread(file, data, 1, INT64_MAX - 1), 0);
}
END_TEST

START_TEST(pwrite_past_the_end_leaves_zeros_between)
{
	const uint64_t offset = (5 * PAGE) - 3;

	make_file("data", 100, ORIGINAL);
	bp_file *file = open_file("data", BP_RDWR);
	expect_eq(bp_pwrite(file, "", 0, offset), 0);
	expect_eq(bp_size(file), 100);
	write_pattern(file, offset, 10, CHANGED);
	expect_eq(bp_size(file), offset + 10);
	expect_read(file, 100, offset - 100, ZEROS);
	expect_ok(bp_close(file));
	expect_eq(stored_size("data"), offset + 10);
	expect_stored("data", 0, 100, ORIGINAL);
	expect_stored("data", 100, offset - 100, ZEROS);
	expect_stored("data", offset, 10, CHANGED);
}
END_TEST

START_TEST(transfer_larger_than_the_pool)
{
	use_pool_of(16);
	bp_file *file = open_pages("data", 0);
	write_pattern(file, 5, 200 * PAGE, CHANGED);
	expect_read(file, 5, 200 * PAGE, CHANGED);
}
END_TEST

START_TEST(offsets_beyond_32_bits)
{
	const uint64_t offset = (5ULL << 30) - 2;

	make_file("data", 0, ZEROS);
	expect_ok(truncate("data", 6LL << 30));
	bp_file *file = open_file("data", BP_RDWR);
	write_pattern(file, offset, 4, CHANGED);
	expect_read(file, offset - (4ULL << 30), 4, ZEROS);
	expect_ok(bp_close(file));
	expect_stored("data", offset, 4, CHANGED);
}
END_TEST

enum growth {
	BY_TRUNCATE,
	BY_PWRITE,
	BY_APPEND
};
static const enum growth growths[] = {BY_TRUNCATE, BY_PWRITE, BY_APPEND};

START_TEST(partial_page_keeps_changes_past_the_end)
{
	bp_page page;

	make_file("data", 100, ORIGINAL);
	bp_file *file = open_file("data", BP_RDWR);
	for (unsigned version = ORIGINAL; version <= CHANGED; version++) {
		size_t size = version == ORIGINAL ? 100 : 200;

		expect_ok(bp_get(file, 0, BP_WRITE, &page));
		expect_pattern(page.data, 0, size, version);
		expect_pattern((char *)page.data + size, size, PAGE - size, ZEROS);
		fill_pattern(page.data, 0, size + 100, CHANGED);
		expect_ok(bp_put(&page));
		expect_eq(bp_size(file), size + 100);
	}
	expect_ok(bp_sync(file));
	expect_eq(bp_size(file), 300);
	expect_eq(stored_size("data"), 300);

	if (growths[_i] == BY_TRUNCATE) {
		expect_ok(bp_truncate(file, 2 * PAGE));
	} else if (growths[_i] == BY_PWRITE) {
		write_pattern(file, PAGE, PAGE, ZEROS);
	} else {
		expect_ok(bp_append(file, &page));
		expect_eq(page.number, 1);
		expect_ok(bp_put(&page));
	}
	expect_read(file, 300, (2 * PAGE) - 300, ZEROS);
	expect_ok(bp_close(file));
	expect_stored("data", 0, 300, CHANGED);
	expect_stored("data", 300, (2 * PAGE) - 300, ZEROS);
}
END_TEST

static const uint64_t cuts[] = {0, 1, PAGE - 1, PAGE, (2 * PAGE) + 77};

START_TEST(truncated_bytes_never_return)
{
	uint64_t cut = cuts[_i];
	bp_file *file = open_pages("data", 6);
	bp_page page;

	change_pages(file, 0, 4, CHANGED);
	expect_pages(file, 4, 1, ORIGINAL);
	expect_ok(bp_truncate(file, cut));
	expect_eq(bp_size(file), cut);
	expect_eq(stored_size("data"), cut);
	expect_error(bp_get(file, (cut + PAGE - 1) / PAGE, BP_READ, &page), ENXIO);
	expect_ok(bp_truncate(file, 6 * PAGE));
	expect_read(file, 0, cut, CHANGED);
	expect_read(file, cut, (6 * PAGE) - cut, ZEROS);
	expect_ok(bp_close(file));
	expect_stored("data", 0, cut, CHANGED);
	expect_stored("data", cut, (6 * PAGE) - cut, ZEROS);
}
END_TEST

START_TEST(growth_reserves_disk_space)
{
	struct stat status;

	expect_ok(bp_truncate(open_pages("data", 0), 50 * PAGE));
	expect_ok(stat("data", &status));
	ck_assert_uint_ge(status.st_blocks * 512, 50 * PAGE);
}
END_TEST

START_TEST(file_size_limit_is_an_error_not_a_signal)
{
	bp_file *file = open_pages("data", 256);
	bp_file *long_file = open_pages("long", 300);
	struct rlimit old;
	bp_page page;

	change_pages(long_file, 299, 1, CHANGED);
	expect_ok(getrlimit(RLIMIT_FSIZE, &old));
	expect_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){256 * PAGE, old.rlim_max}));
	expect_error(bp_append(file, &page), EFBIG);
	expect_error(bp_truncate(file, (256 * PAGE) + 1), EFBIG);
	expect_error(bp_pwrite(file, "x", 1, 256 * PAGE), EFBIG);
	expect_eq(bp_size(file), 256 * PAGE);
	expect_error(bp_sync(long_file), EFBIG);
	expect_eq(info_of("long").dirty, 1);
	expect_eq(info_of("long").write_error, EFBIG);
	expect_ok(setrlimit(RLIMIT_FSIZE, &old));
	expect_ok(bp_sync(long_file));
	expect_eq(info_of("long").write_error, 0);
	expect_stored("long", 299 * PAGE, PAGE, CHANGED);
}
END_TEST

START_TEST(cut_finds_the_few_cached_pages_of_a_large_range)
{
	static const uint64_t numbers[] = {3, 515, 700, 1027, 1999};
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE);

	expect_ok(bp_truncate(file, 2000 * PAGE));
	for (int i = 0; i < COUNT_OF(numbers); i++)
		change_pages(file, numbers[i], 1, CHANGED);
	expect_ok(bp_truncate(file, 500 * PAGE));
	expect_eq(stat_of("dirty"), 1);
	expect_ok(bp_truncate(file, 2000 * PAGE));
	for (int i = 0; i < COUNT_OF(numbers); i++)
		expect_pages(file, numbers[i], 1, i ? ZEROS : CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, create_and_exclusive);
	tcase_add_test(tests, bad_flags_create_nothing);
	add_table_test(tests, bad_paths, accesses);
	tcase_add_test(tests, bad_arguments);
	tcase_add_test(tests, all_paths_to_a_file_share_its_pages);
	tcase_add_test(tests, only_the_last_close_writes_back);
	tcase_add_test(tests, pages_outlast_a_close);
	add_table_test(tests, change_while_closed_is_noticed, changes);
	tcase_add_test(tests, second_pool_is_refused_until_the_last_close);
	tcase_add_test(tests, full_file_table);
	tcase_add_test(tests, files_of_the_closed_and_the_dead_give_way);
	tcase_add_test(tests, pread_is_short_only_at_the_end);
	tcase_add_test(tests, pwrite_past_the_end_leaves_zeros_between);
	tcase_add_test(tests, transfer_larger_than_the_pool);
	tcase_add_test(tests, offsets_beyond_32_bits);
	add_table_test(tests, partial_page_keeps_changes_past_the_end, growths);
	add_table_test(tests, truncated_bytes_never_return, cuts);
	tcase_add_test(tests, growth_reserves_disk_space);
	tcase_add_test(tests, file_size_limit_is_an_error_not_a_signal);
	tcase_add_test(tests, cut_finds_the_few_cached_pages_of_a_large_range);
}
