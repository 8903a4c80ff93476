/* Tests the life cycle of a pool, from its creation to its removal. */
#include "tests/support/support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB ((uint64_t)1 << 20)

static const struct bp_config small = {.struct_size = sizeof(small), .size_bytes = MIB};

static unsigned segment_mode(const char *name)
{
	struct stat status;

	expect_ok(stat(segment_path(name), &status));
	return status.st_mode & 07777;
}

START_TEST(defaults)
{
	detach_test_pool();
	expect_ok(bp_create(other_pool_name("new"), &small, 0));
	expect_ok(bp_attach(other_pool_name("new"), &test_pool));
	expect_eq(bp_page_size(test_pool), 8192);
	expect_eq(stat_of("buffers"), 128);
	expect_eq(segment_mode(other_pool_name("new")), 0600);
}
END_TEST

START_TEST(version_has_three_numbers)
{
	const char *version = bp_version();

	expect_eq(strspn(version, "0123456789."), strlen(version));
	expect(strchr(version, '.') != strrchr(version, '.'));
}
END_TEST

static const uint32_t page_sizes[] = {4096, 8192, 16384, 32768, 65536};

START_TEST(smallest_pool_of_each_page_size_works)
{
	uint32_t size = page_sizes[_i];

	replace_pool((struct bp_config){.page_size = size, .size_bytes = (17 * size) - 1});
	expect_eq(bp_page_size(test_pool), size);
	expect_eq(stat_of("size_bytes"), 16 * size);
	bp_file *file = open_pages("data", 40);
	change_pages(file, 0, 40, CHANGED);
	expect_pages(file, 0, 40, CHANGED);
	expect_ok(bp_close(file));
	expect_stored("data", 0, 40 * size, CHANGED);
}
END_TEST

START_TEST(mode_ignores_umask)
{
	(void)umask(077);
	replace_pool((struct bp_config){.mode = 0660});
	expect_eq(segment_mode(test_pool_name), 0660);
}
END_TEST

static const struct bp_config bad_configs[] = {
	{.size_bytes = 0},
	{.size_bytes = (16 * 8192) - 1},
	{.size_bytes = (MIB * MIB) + 8192, .max_size_bytes = 2 * MIB * MIB},
	{.size_bytes = UINT64_MAX},
	{.size_bytes = 2 * MIB, .max_size_bytes = MIB},
	{.size_bytes = MIB, .max_size_bytes = UINT64_MAX},
	{.size_bytes = MIB, .page_size = 2048},
	{.size_bytes = MIB, .page_size = 12288},
	{.size_bytes = 4 * MIB, .page_size = 131072},
	{.size_bytes = MIB, .policy = "no-such-policy"},
	{.size_bytes = MIB, .max_threads = UINT32_MAX},
	{.size_bytes = MIB, .max_files = UINT32_MAX},
	{.size_bytes = MIB, .mode = 0666},
	{.size_bytes = MIB, .mode = 04600},
};

START_TEST(bad_config_creates_nothing)
{
	struct bp_config config = bad_configs[_i];

	config.struct_size = sizeof(config);
	expect_error(bp_create(other_pool_name("bad"), &config, 0), EINVAL);
	expect_eq(stored_size(segment_path(other_pool_name("bad"))), -ENOENT);
}
END_TEST

START_TEST(bad_arguments)
{
	const char *name = other_pool_name("bad");

	expect_error(bp_create(name, NULL, 0), EINVAL);
	expect_error(bp_create(name, &(struct bp_config){.size_bytes = MIB}, 0), EINVAL);
	expect_error(bp_create(name, &small, 0x80), EINVAL);
	expect_error(bp_attach(test_pool_name, NULL), EINVAL);
	expect_error(bp_remove(test_pool_name, 0x80), EINVAL);
	expect_error(bp_set_timeout(test_pool, -2), EINVAL);
	expect_error(bp_set_timeout(NULL, 0), EINVAL);
	expect_error(bp_checkpoint(NULL), EINVAL);
	expect_error(bp_check(NULL, NULL, NULL), EINVAL);
	expect_error(bp_list(NULL, NULL), EINVAL);
}
END_TEST

START_TEST(config_of_a_later_release)
{
	struct {
		struct bp_config known;
		uint64_t later;
	} config = {small, 1};

	config.known.struct_size = sizeof(config);
	expect(bp_create(other_pool_name("new"), &config.known, 0) < 0);
	config.later = 0;
	expect_ok(bp_create(other_pool_name("new"), &config.known, 0));
}
END_TEST

START_TEST(bad_names)
{
	const char *names[] = {"", "a/b", "../a", "/"};
	char long_name[400] = {0};
	bp_pool *pool = NULL;

	for (int i = 0; i < COUNT_OF(names); i++) {
		expect_error(bp_create(names[i], &small, 0), EINVAL);
		expect_error(bp_attach(names[i], &pool), EINVAL);
		expect_error(bp_remove(names[i], 0), EINVAL);
	}
	memset(long_name, 'n', sizeof(long_name) - 1);
	int result = bp_create(long_name, &small, 0);
	expect(result == -EINVAL || result == -ENAMETOOLONG);
}
END_TEST

START_TEST(missing_pool_is_named)
{
	const char *name = other_pool_name("missing");
	bp_pool *pool = NULL;

	expect_error(bp_attach(name, &pool), ENOENT);
	expect_message(name);
	expect_error(bp_remove(name, 0), ENOENT);
	expect_message(name);
}
END_TEST

START_TEST(name_from_the_environment)
{
	bp_pool *pool = NULL;

	expect_error(bp_attach(NULL, &pool), EINVAL);
	expect_message("BUFPOOL_NAME");
	expect_ok(setenv("BUFPOOL_NAME", other_pool_name("env"), 1));
	expect_ok(bp_create(NULL, &small, 0));
	expect(stored_size(segment_path(other_pool_name("env"))) > 0);
	expect_ok(bp_attach(NULL, &pool));
	expect_ok(bp_detach(pool));
	expect_ok(bp_remove(NULL, 0));
}
END_TEST

START_TEST(create_keeps_an_existing_pool)
{
	bp_file *file = open_pages("data", 1);

	change_pages(file, 0, 1, CHANGED);
	expect_error(bp_create(test_pool_name, &small, 0), EEXIST);
	expect_eq(bp_create(test_pool_name, &small, BP_IF_MISSING), 1);
	expect_ok(bp_create(other_pool_name("new"), &small, BP_IF_MISSING));
	bp_pool *again = attach_again();
	expect_ok(bp_open(again, "data", BP_RDONLY, &file));
	expect_pages(file, 0, 1, CHANGED);
	expect_ok(bp_detach(again));
}
END_TEST

static int note_name(const char *name, void *arg)
{
	char *names = arg;
	size_t prefix = strlen(test_pool_name);
	size_t used = strlen(names);

	if (strncmp(name, test_pool_name, prefix) == 0)
		(void)snprintf(names + used, 64 - used, "[%s]", name + prefix);
	return 0;
}

static int stop_listing(const char *name, void *arg)
{
	(void)name;
	return 41 + ++*(int *)arg;
}

START_TEST(list_is_sorted_and_can_be_stopped)
{
	const char *suffixes[] = {"b", "d", "a", "c"};
	char names[64] = "";
	int calls = 0;

	for (int i = 0; i < COUNT_OF(suffixes); i++)
		expect_ok(bp_create(other_pool_name(suffixes[i]), &small, 0));
	expect_ok(bp_remove(other_pool_name("c"), 0));
	expect_ok(bp_list(note_name, names));
	ck_assert_str_eq(names, "[][-a][-b][-d]");
	expect_eq(bp_list(stop_listing, &calls), 42);
	expect_eq(calls, 1);
}
END_TEST

START_TEST(remove_refuses_a_pool_in_use_unless_forced)
{
	expect_error(bp_remove(test_pool_name, 0), EBUSY);
	bp_file *file = open_pages("data", 2);
	change_pages(file, 0, 2, CHANGED);
	expect_error(bp_remove(test_pool_name, 0), EBUSY);
	expect(bp_remove(test_pool_name, BP_FORCE) >= 0);
	expect_eq(stored_size(segment_path(test_pool_name)), -ENOENT);
	expect_stored("data", 0, 2 * PAGE, CHANGED);

	change_pages(file, 0, 1, 3);
	expect_ok(bp_sync(file));
	expect_stored("data", 0, PAGE, 3);
}
END_TEST

START_TEST(remove_writes_what_the_dead_left)
{
	char path[] = "data";

	make_file(path, 3 * PAGE, ORIGINAL);
	leave_changes(path, 3);
	expect_stored(path, 0, 3 * PAGE, ORIGINAL);
	detach_test_pool();
	expect_ok(bp_remove(test_pool_name, 0));
	expect_stored(path, 0, 3 * PAGE, CHANGED);
}
END_TEST

START_TEST(remove_keeps_a_pool_that_it_cannot_write_out)
{
	char path[] = "data";

	make_file(path, 3 * PAGE, ORIGINAL);
	leave_changes(path, 3);
	detach_test_pool();
	expect_ok(rename(path, "moved"));
	expect(bp_remove(test_pool_name, 0) < 0);
	expect_message(path);
	expect_eq(bp_remove(test_pool_name, BP_FORCE), 1);
	expect_eq(stored_size(segment_path(test_pool_name)), -ENOENT);
}
END_TEST

START_TEST(detach_closes_files_but_not_with_pages_held)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	fill_page(&page, CHANGED);
	expect_error(bp_detach(test_pool), EBUSY);
	expect_ok(bp_put(&page));
	detach_test_pool();
	expect_stored("data", 0, PAGE, CHANGED);
	test_pool = attach_again();
	expect(!info_of("data").open);
}
END_TEST

START_TEST(detach_gives_back_slots_and_fds)
{
	replace_pool((struct bp_config){.max_threads = 4});
	make_file("data", PAGE, ORIGINAL);
	detach_test_pool();
	int before = count_fds();
	for (unsigned round = 0; round < 20; round++) {
		test_pool = attach_again();
		change_pages(open_file("data", BP_RDWR), 0, 1, round);
		expect_eq(stat_of("deaths"), 0);
		detach_test_pool();
	}
	expect_eq(count_fds(), before);
}
END_TEST

START_TEST(memory_is_within_the_limit)
{
	struct stat status;

	use_pool_of(8192);
	expect_ok(stat(segment_path(test_pool_name), &status));
	ck_assert_uint_ge(status.st_blocks * 512, 8192 * PAGE);
	ck_assert_uint_le(status.st_blocks * 512, (8192 * (PAGE + 160)) + (4 * MIB));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, defaults);
	tcase_add_test(tests, version_has_three_numbers);
	add_table_test(tests, smallest_pool_of_each_page_size_works, page_sizes);
	tcase_add_test(tests, mode_ignores_umask);
	add_table_test(tests, bad_config_creates_nothing, bad_configs);
	tcase_add_test(tests, bad_arguments);
	tcase_add_test(tests, config_of_a_later_release);
	tcase_add_test(tests, bad_names);
	tcase_add_test(tests, missing_pool_is_named);
	tcase_add_test(tests, name_from_the_environment);
	tcase_add_test(tests, create_keeps_an_existing_pool);
	tcase_add_test(tests, list_is_sorted_and_can_be_stopped);
	tcase_add_test(tests, remove_refuses_a_pool_in_use_unless_forced);
	tcase_add_test(tests, remove_writes_what_the_dead_left);
	tcase_add_test(tests, remove_keeps_a_pool_that_it_cannot_write_out);
	tcase_add_test(tests, detach_closes_files_but_not_with_pages_held);
	tcase_add_test(tests, detach_gives_back_slots_and_fds);
	tcase_add_test(tests, memory_is_within_the_limit);
}
