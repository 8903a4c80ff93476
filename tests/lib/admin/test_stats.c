/* Tests a pool's named values: its statistics and settings. */
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

START_TEST(new_pool)
{
	const char *zero[] = {"used", "dirty", "hits", "misses", "evictions", "deaths"};
	uint64_t value = 0;

	expect_eq(stat_of("size_bytes"), BUFFERS * PAGE);
	expect_eq(stat_of("page_size"), PAGE);
	expect_eq(stat_of("buffers"), BUFFERS);
	for (int i = 0; i < COUNT_OF(zero); i++)
		expect_eq(stat_of(zero[i]), 0);
	expect_error(bp_stat(test_pool, "no_such_key", &value), ENOENT);
	expect_message("no_such_key");
	expect_error(bp_stat(test_pool, NULL, &value), EINVAL);
	expect_error(bp_stat(test_pool, "hits", NULL), EINVAL);
	expect_error(bp_stats(test_pool, NULL, NULL), EINVAL);
	expect_error(bp_files(test_pool, NULL, NULL), EINVAL);
	expect_error(bp_threads(test_pool, NULL, NULL), EINVAL);
	expect_error(bp_settings(test_pool, NULL, NULL), EINVAL);
}
END_TEST

START_TEST(counts_are_exact)
{
	bp_file *file = open_pages("data", BUFFERS + 30);

	expect_pages(file, 0, 10, ORIGINAL);
	change_pages(file, 7, 5, CHANGED);
	change_pages(file, 7, 5, CHANGED);
	expect_eq(stat_of("misses"), 12);
	expect_eq(stat_of("hits"), 8);
	expect_eq(stat_of("used"), 12);
	expect_eq(stat_of("dirty"), 5);
	expect_eq(info_of("data").dirty, 5);
	expect_eq(info_of("data").size_bytes, (BUFFERS + 30) * PAGE);
	expect_pages(file, 12, BUFFERS + 18, ORIGINAL);
	expect_eq(stat_of("misses"), BUFFERS + 30);
	expect_eq(stat_of("used"), BUFFERS);
	expect_eq(stat_of("evictions"), 30);
}
END_TEST

static void *read_ten(void *file)
{
	expect_pages(file, 0, 10, ORIGINAL);
	return NULL;
}

static void read_ten_and_detach(void *file)
{
	(void)read_ten(file);
	expect_ok(bp_detach(test_pool));
}

START_TEST(counts_outlive_their_threads)
{
	bp_file *file = open_pages("data", 10);

	(void)thread_join(thread_start(read_ten, file));
	child_run(read_ten_and_detach, file);
	struct child holder = start_holder(file, 0, BP_READ);
	child_kill(&holder);
	expect_sound(test_pool);
	(void)read_ten(file);
	expect_eq(stat_of("misses"), 10);
	expect_eq(stat_of("hits"), 21);
	expect_eq(stat_of("deaths"), 1);
}
END_TEST

static int check_stat(const struct bp_stat_info *stat, void *arg)
{
	char *seen = arg;
	char key[80];

	expect_eq(strspn(stat->name, "abcdefghijklmnopqrstuvwxyz0123456789_"), strlen(stat->name));
	expect(stat->help[0] != '\0');
	expect_eq(stat->text != NULL, stat->unit == BP_UNIT_TEXT);
	if (stat->unit == BP_UNIT_COUNT)
		expect_eq(stat_of(stat->name), stat->value);
	(void)snprintf(key, sizeof(key), "[%s]", stat->name);
	expect(strstr(seen, key) == NULL);
	(void)snprintf(seen + strlen(seen), PAGE - strlen(seen), "%s%d", key, stat->counter);
	return 0;
}

START_TEST(every_key_is_listed_once_and_explained)
{
	char seen[PAGE] = "";

	change_pages(open_pages("data", 3), 0, 3, CHANGED);
	expect_ok(bp_stats(test_pool, check_stat, seen));
	expect(strstr(seen, "[hits]1") != NULL);
	expect(strstr(seen, "[dirty]0") != NULL);
}
END_TEST

struct standoff {
	pid_t holder;
	pid_t waiter;
	int seen;
};

static int check_thread(const struct bp_thread_info *thread, void *arg)
{
	struct standoff *standoff = arg;

	if (thread->pid == standoff->holder) {
		expect_eq(thread->tid, standoff->holder);
		expect_eq(thread->held, 1);
		expect_eq(thread->wait_microseconds, 0);
		expect_eq(thread->blocker_pid, 0);
		expect(thread->wait_path == NULL);
		expect(strstr(thread->command, "test_stats") != NULL);
		standoff->seen++;
	} else if (thread->pid == standoff->waiter) {
		expect_eq(thread->blocker_pid, standoff->holder);
		expect_eq(thread->wait_page, 2);
		expect(thread->wait_path != NULL && strstr(thread->wait_path, "/data") != NULL);
		standoff->seen++;
	}
	return 0;
}

static const unsigned blocking_modes[] = {BP_READ, BP_WRITE};

START_TEST(thread_list_tells_who_waits_for_whom)
{
	bp_file *file = open_pages("data", 3);
	struct child holder = start_holder(file, 2, blocking_modes[_i]);
	struct child waiter = start_waiter(file, 2, BP_WRITE);
	struct standoff standoff = {holder.pid, waiter.pid, 0};

	expect_ok(bp_threads(test_pool, check_thread, &standoff));
	expect_eq(standoff.seen, 2);
	child_finish(&holder);
	child_finish(&waiter);
	expect_ok(bp_threads(test_pool, check_thread, &standoff));
	expect_eq(standoff.seen, 2);
}
END_TEST

static int push_to_limits(const struct bp_setting_info *setting, void *arg)
{
	expect_eq(setting->value, setting->default_value);
	expect(setting->min <= setting->value && setting->value <= setting->max);
	expect(setting->help[0] != '\0');
	expect_ok(bp_set(test_pool, setting->name, setting->min));
	expect_ok(bp_set(test_pool, setting->name, setting->max));
	if (setting->min > 0)
		expect_error(bp_set(test_pool, setting->name, setting->min - 1), ERANGE);
	if (setting->max < UINT64_MAX)
		expect_error(bp_set(test_pool, setting->name, setting->max + 1), ERANGE);
	++*(int *)arg;
	return 0;
}

static int expect_at_maximum(const struct bp_setting_info *setting, void *arg)
{
	expect_eq(setting->value, setting->max);
	--*(int *)arg;
	return 0;
}

START_TEST(settings_are_bounded_and_shared)
{
	bp_pool *again = attach_again();
	int count = 0;

	expect_ok(bp_settings(test_pool, push_to_limits, &count));
	expect(count > 0);
	expect_ok(bp_settings(again, expect_at_maximum, &count));
	expect_eq(count, 0);
	expect_error(bp_set(test_pool, "no_such_setting", 1), ENOENT);
	expect_ok(bp_detach(again));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, new_pool);
	tcase_add_test(tests, counts_are_exact);
	tcase_add_test(tests, counts_outlive_their_threads);
	tcase_add_test(tests, every_key_is_listed_once_and_explained);
	add_table_test(tests, thread_list_tells_who_waits_for_whom, blocking_modes);
	tcase_add_test(tests, settings_are_bounded_and_shared);
}
