/* Tests the calls that save, warm or evict a pool's cached pages. */
#include "lib/base/handle.h"
#include "lib/file/open.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define USER 54321

static int skipped_errors[8];
static int skipped_count;

static void note_skipped(const char *path, int error, void *unused)
{
	(void)unused;
	expect_message(path);
	expect(skipped_count < COUNT_OF(skipped_errors));
	skipped_errors[skipped_count++] = error;
}

static int64_t load(void)
{
	return bp_load(test_pool, "list", note_skipped, NULL);
}

static void cache_file(const char *path, uint64_t pages)
{
	bp_file *file = open_pages(path, pages);

	expect_pages(file, 0, pages, ORIGINAL);
	expect_ok(bp_close(file));
}

/* The counts are in pages of PAGE bytes, whatever the pool's page size. */
static void expect_cached(const char *path, unsigned flags, uint64_t first, uint64_t count)
{
	uint64_t reads = stat_of("reads");
	bp_file *file = open_file(path, BP_RDWR | flags);
	char byte;

	for (uint64_t page = first; page < first + count; page++)
		if (flags & BP_CHECKSUM)
			expect_eq(bp_pread(file, &byte, 1, page * PAGE), 1);
		else
			expect_read(file, page * PAGE, PAGE, ORIGINAL);
	expect_eq(stat_of("reads"), reads);
	expect_ok(bp_close(file));
}

START_TEST(pages_come_back_in_large_reads)
{
	bp_file *file = open_pages("a", 200);

	for (uint64_t i = 0; i < 64; i++)
		expect_pages(file, 100 + i * 37 % 64, 1, ORIGINAL);
	cache_file("odd\n\xff name", 3);
	expect_eq(bp_save(test_pool, "list"), 67);
	use_pool_of(256);
	expect_eq(load(), 67);
	expect_eq(stat_of("read_calls"), 3);
	expect_eq(stat_of("used"), 67);
	expect(!info_of("a").open);
	expect_cached("a", 0, 100, 64);
	expect_cached("odd\n\xff name", 0, 0, 3);
	expect_eq(load(), 0);
	expect_eq(skipped_count, 0);
}
END_TEST

static const char *const policies[] = {"clock", "lru", "lru2", "density"};

START_TEST(a_small_pool_gets_the_most_valuable)
{
	replace_pool((struct bp_config){.policy = policies[_i]});

	bp_file *file = open_pages("a", 2000);

	for (uint64_t page = 0; page < 1900; page += 10) {
		expect_pages(file, page, 10, ORIGINAL);
		expect_pages(file, 1984, 16, ORIGINAL);
	}
	expect_eq(bp_save(test_pool, "list"), BUFFERS);
	use_pool_of(32);
	expect_eq(load(), 32);
	expect_cached("a", 0, 1984, 16);
}
END_TEST

START_TEST(other_page_sizes_get_the_same_bytes)
{
	expect_pages(open_pages("a", 62), 17, 45, ORIGINAL);
	expect_eq(bp_save(test_pool, "list"), 45);
	replace_pool((struct bp_config){.page_size = 4 * PAGE, .size_bytes = 64 * PAGE});
	expect_eq(load(), 12);
	expect_cached("a", 0, 16, 46);
	expect_eq(bp_save(test_pool, "list"), 12);
	use_pool_of(BUFFERS);
	expect_eq(load(), 46);
	expect_cached("a", 0, 16, 46);
}
END_TEST

START_TEST(a_full_pool_evicts_to_warm)
{
	cache_file("a", BUFFERS);
	expect_eq(bp_save(test_pool, "list"), BUFFERS);

	bp_file *other = open_pages("b", BUFFERS);

	change_pages(other, 0, BUFFERS, CHANGED);
	expect(load() > 0);
	expect_cached("a", 0, 0, BUFFERS);
	expect_stored("b", 0, BUFFERS * PAGE, CHANGED);
}
END_TEST

START_TEST(what_is_gone_leaves_its_buffers_to_others)
{
	const char *names[] = {"gone", "fifo", "folder", "cut", "kept"};

	replace_pool((struct bp_config){.policy = "clock"});
	for (int i = 0; i < COUNT_OF(names); i++)
		cache_file(names[i], 14);
	expect_eq(bp_save(test_pool, "list"), 70);
	use_pool_of(16);
	for (int i = 0; i < 3; i++)
		expect_ok(unlink(names[i]));
	expect_ok(mkfifo("fifo", 0600));
	expect_ok(mkdir("folder", 0700));
	expect_ok(truncate("cut", 2 * PAGE));
	expect_eq(load(), 16);
	expect_eq(skipped_count, 3);
	expect_ok(memcmp(skipped_errors, (int[]){ENOENT, EINVAL, EISDIR}, 3 * sizeof(int)));
	expect_eq(stored_size("gone"), -ENOENT);
	expect_cached("kept", 0, 0, 14);
}
END_TEST

START_TEST(unlinked_foreign_and_surplus_files_are_left_out)
{
	expect_pages(open_pages("unlinked", 1), 0, 1, ORIGINAL);
	expect_ok(bp_unlink(test_pool, "unlinked"));
	cache_file("a", 2);
	cache_file("b", 2);
	cache_file("c", 2);
	expect_eq(bp_save(test_pool, "list"), 6);
	replace_pool((struct bp_config){.max_files = 2});
	expect_eq(load(), 4);
	expect_eq(stat_of("used"), 4);
	expect_eq(skipped_errors[0], ENFILE);

	bp_file *file;

	use_pool_of(BUFFERS);
	expect_ok(bp_open(other_pool("other"), "b", BP_RDWR, &file));
	expect_eq(load(), 4);
	expect_eq(skipped_errors[1], EBUSY);
}
END_TEST

static void save_with_flags(unsigned flags)
{
	bp_file *file = open_file("a", BP_RDWR | BP_CREATE | flags);

	expect_ok(bp_truncate(file, 4 * PAGE));
	change_pages(file, 0, 4, ORIGINAL);
	expect_ok(bp_close(file));
	expect_eq(bp_save(test_pool, "list"), 4);
	use_pool_of(BUFFERS);
}

START_TEST(checksums_are_verified_and_stay_in_force)
{
	bp_page page;

	save_with_flags(BP_CHECKSUM);
	expect_eq(pwrite(open("a", O_WRONLY), "", 1, 3 * PAGE), 1);
	expect_eq(load(), 3);
	expect_eq(info_of("a").flags, BP_CHECKSUM);
	expect_eq(bp_prewarm(test_pool, "a", 0), 0);
	expect_cached("a", BP_CHECKSUM, 0, 3);
	expect_error(bp_get(open_file("a", BP_RDWR | BP_CHECKSUM), 3, BP_READ, &page), EBADMSG);
}
END_TEST

START_TEST(direct_is_remembered)
{
	if (!direct_works())
		return;
	save_with_flags(BP_DIRECT);
	expect_eq(load(), 4);
	expect_eq(info_of("a").flags, BP_DIRECT);
}
END_TEST

START_TEST(an_open_file_keeps_its_flags)
{
	save_with_flags(BP_CHECKSUM);
	open_file("a", BP_RDWR | BP_WRITE_THROUGH);
	expect_eq(load(), 4);
	expect_eq(info_of("a").flags, BP_WRITE_THROUGH);
}
END_TEST

START_TEST(warming_has_no_worker_refused)
{
	bp_file *guest;

	make_file("a", PAGE, ZEROS);
	expect_ok(open_as_guest(test_pool, "a", BP_CHECKSUM, &guest));
	expect_eq(info_of("a").flags, BP_CHECKSUM);
	open_file("a", BP_RDWR);
	expect_eq(info_of("a").flags, 0);
}
END_TEST

START_TEST(a_bad_list_changes_nothing)
{
	cache_file("a", BUFFERS);
	expect_error(load(), ENOENT);
	expect_eq(bp_save(test_pool, "list"), BUFFERS);
	use_pool_of(BUFFERS);
	expect_ok(truncate("list", stored_size("list") - 1));
	expect_error(load(), EBADMSG);
	expect_error(bp_load(test_pool, "a", NULL, NULL), EBADMSG);
	expect_ok(mkfifo("fifo", 0600));
	expect_error(bp_load(test_pool, "fifo", NULL, NULL), EINVAL);
	expect_eq(stat_of("used") + stat_of("files"), 0);
}
END_TEST

static void save_beyond_limit(void *unused)
{
	(void)unused;
	expect_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){20, 20}));

	int64_t result = bp_save(test_pool, "list");

	_exit(result != -EFBIG);
}

START_TEST(saving_replaces_only_what_it_should)
{
	struct stat status;
	glob_t litter;

	expect_eq(bp_save(test_pool, "list"), 0);
	expect_eq(load(), 0);
	expect(stat("list", &status) == 0 && (status.st_mode & 0777) == 0600);
	cache_file("a", 2);
	child_run(save_beyond_limit, NULL);
	expect_eq(stored_size("list"), status.st_size);

	expect_ok(chmod("list", 0640));
	expect_ok(symlink("list", "link"));
	expect_eq(bp_save(test_pool, "link"), 2);
	expect(stored_size("list") > status.st_size);
	expect(stat("list", &status) == 0 && (status.st_mode & 0777) == 0640);

	expect_error(bp_save(test_pool, "a"), EEXIST);
	expect_stored("a", 0, 2 * PAGE, ORIGINAL);
	expect_ok(mkfifo("fifo", 0600));
	expect_error(bp_save(test_pool, "fifo"), EINVAL);
	expect_error(bp_save(test_pool, "."), EISDIR);
	expect_error(bp_save(test_pool, ""), ENOENT);
	expect_error(bp_save(test_pool, "missing/list"), ENOENT);
	expect_eq(glob(".bufpool-*", 0, NULL, &litter), GLOB_NOMATCH);
}
END_TEST

START_TEST(root_has_only_the_owners_rights)
{
	struct stat status;

	cache_file("mine", 2);
	cache_file("secret", 3);
	expect_eq(bp_save(test_pool, "list"), 5);
	use_pool_of(BUFFERS);
	detach_test_pool();
	if (geteuid() != 0 || chown(segment_path(test_pool_name), USER, USER) < 0) {
		report_skip("only root can play several users");
		return;
	}
	expect(chown(".", USER, USER) == 0 && chown("mine", USER, USER) == 0);
	expect(chmod("..", 0711) == 0 && chmod("secret", 0600) == 0 && mkdir("root", 0755) == 0);
	test_pool = attach_again();
	expect_error(load(), EACCES);
	expect_ok(chown("list", USER, USER));
	expect_eq(load(), 2);
	expect_eq(skipped_errors[0], EACCES);
	expect_error(bp_prewarm(test_pool, "secret", 0), EACCES);
	expect_error(bp_save(test_pool, "root/list"), EACCES);
	expect_eq(bp_save(test_pool, "new"), 2);
	expect(stat("new", &status) == 0 && status.st_uid == USER);
}
END_TEST

START_TEST(prewarm_reads_as_much_as_fits)
{
	make_file("empty", 0, ZEROS);
	make_file("a", 2 * BUFFERS * PAGE, ORIGINAL);
	cache_file("b", BUFFERS);
	expect_eq(bp_prewarm(test_pool, "empty", 0), 0);
	expect_eq(bp_prewarm(test_pool, "a", 0), BUFFERS);
	expect_cached("a", 0, 0, BUFFERS);
	expect_error(bp_prewarm(test_pool, "missing", 0), ENOENT);
	expect_error(bp_prewarm(test_pool, "missing", BP_CREATE), EINVAL);
}
END_TEST

START_TEST(evict_writes_first_and_passes_over_the_held)
{
	bp_file *file = open_pages("a", 20);
	uint64_t held;

	cache_file("b", 5);
	change_pages(file, 0, 20, CHANGED);

	struct child writer = start_holder(file, 18, BP_WRITE);
	struct child reader = start_holder(file, 19, BP_READ);

	child_stop(&writer);
	expect_eq(bp_save(test_pool, "list"), 25);
	expect_eq(bp_evict(test_pool, "a", &held), 18);
	expect_eq(held, 2);
	expect_eq(stat_of("used"), 7);
	expect_stored("a", 0, 18 * PAGE, CHANGED);
	child_kill(&writer);
	child_finish(&reader);
	expect_eq(bp_evict(test_pool, "a", NULL), 2);
	expect_stored("a", 0, 20 * PAGE, CHANGED);
	expect_cached("b", 0, 0, 5);
	expect_eq(bp_evict(test_pool, "list", &held), 0);
	expect_error(bp_evict(test_pool, "missing", NULL), ENOENT);
}
END_TEST

START_TEST(evicted_pages_leave_the_tier_too)
{
	expect_ok(bp_resize_tier(test_pool, BUFFERS * PAGE));
	make_file("a", 2 * BUFFERS * PAGE, ZEROS);

	bp_file *file = open_file("a", BP_RDONLY);

	expect_pages(file, 0, 2 * BUFFERS, ZEROS);

	uint64_t stores = stat_of("compress_stores");

	expect(stores > 0);
	expect_eq(bp_evict(test_pool, "a", NULL), BUFFERS);
	expect_eq(stat_of("compress_stores"), stores);
	expect_eq(bp_prewarm(test_pool, "a", 0), BUFFERS);
	expect_eq(stat_of("compress_hits"), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, pages_come_back_in_large_reads);
	add_table_test(tests, a_small_pool_gets_the_most_valuable, policies);
	tcase_add_test(tests, other_page_sizes_get_the_same_bytes);
	tcase_add_test(tests, a_full_pool_evicts_to_warm);
	tcase_add_test(tests, what_is_gone_leaves_its_buffers_to_others);
	tcase_add_test(tests, unlinked_foreign_and_surplus_files_are_left_out);
	tcase_add_test(tests, checksums_are_verified_and_stay_in_force);
	tcase_add_test(tests, direct_is_remembered);
	tcase_add_test(tests, an_open_file_keeps_its_flags);
	tcase_add_test(tests, warming_has_no_worker_refused);
	tcase_add_test(tests, a_bad_list_changes_nothing);
	tcase_add_test(tests, saving_replaces_only_what_it_should);
	tcase_add_test(tests, root_has_only_the_owners_rights);
	tcase_add_test(tests, evicted_pages_leave_the_tier_too);
	tcase_add_test(tests, prewarm_reads_as_much_as_fits);
	tcase_add_test(tests, evict_writes_first_and_passes_over_the_held);
}
