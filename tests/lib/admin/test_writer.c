/* Tests bgwriter's work, through bp_writer_step(). */
#include "tests/support/support.h"

#include "lib/base/handle.h"
#include "shm/base/wakeup.h"
#include "shm/lock/repair.h"

#include <stdio.h>
#include <unistd.h>

static bp_writer *open_bgwriter(void)
{
	bp_writer *writer = NULL;

	expect_ok(bp_writer_open(test_pool, &writer));
	return writer;
}

static int step_now(bp_writer *writer)
{
	bp_writer_wake(writer);
	return bp_writer_step(writer);
}

static void be_the_writer(void *arg)
{
	(void)arg;
	(void)open_bgwriter();
	child_pause();
}

START_TEST(pool_has_one_bgwriter_at_a_time)
{
	struct child child = child_start_paused(be_the_writer, NULL);
	bp_writer *extra = NULL;

	expect_error(bp_writer_open(test_pool, &extra), EBUSY);
	child_kill(&child);
	bp_writer *writer = open_bgwriter();
	expect_error(bp_writer_open(test_pool, &extra), EBUSY);
	bp_writer_close(writer);
	bp_writer_close(open_bgwriter());
	expect_error(bp_writer_open(NULL, &extra), EINVAL);
	expect_error(bp_writer_open(test_pool, NULL), EINVAL);
	expect_error(bp_writer_step(NULL), EINVAL);
}
END_TEST

static const uint64_t limits[] = {0, 3, 1000};

START_TEST(bgwriter_cleans_ahead_within_its_limit)
{
	bp_writer *writer = open_bgwriter();
	bp_file *file = open_pages("data", 5 * BUFFERS);
	uint64_t written = 0;

	expect_ok(bp_set(test_pool, "bgwriter_max_pages", limits[_i]));
	for (uint64_t number = 0; number < 5 * BUFFERS; number += 8) {
		change_pages(file, number, 8, CHANGED);
		int pages = step_now(writer);
		expect(pages >= 0 && (uint64_t)pages <= limits[_i]);
		written += pages;
	}
	expect_eq(stat_of("buffers_clean"), written);
	expect_eq(written > 0, limits[_i] > 0);
	if (limits[_i] == 1000)
		ck_assert_uint_gt(written, stat_of("buffers_backend"));
	expect_eq(stat_of("maxwritten_clean") > 0, limits[_i] == 3);
	bp_writer_close(writer);
	expect_ok(bp_close(file));
	expect_stored("data", 0, PAGE * 5 * BUFFERS, CHANGED);
}
END_TEST

START_TEST(bgwriter_checkpoints_on_its_timer_only)
{
	bp_writer *writer = open_bgwriter();

	change_pages(open_pages("data", 5), 0, 5, CHANGED);
	expect_ok(bp_set(test_pool, "checkpoint_interval", 0));
	expect_eq(step_now(writer), 0);
	expect_eq(stat_of("dirty"), 5);
	expect_ok(bp_set(test_pool, "checkpoint_interval", 1000));
	while (stat_of("checkpoints_timed") == 0)
		expect(bp_writer_step(writer) >= 0);
	expect_eq(stat_of("dirty"), 0);
	expect_stored("data", 0, 5 * PAGE, CHANGED);
	bp_writer_close(writer);
}
END_TEST

START_TEST(bgwriter_repairs_the_dead)
{
	bp_writer *writer = open_bgwriter();
	struct child holder = start_holder(open_pages("data", 1), 0, BP_WRITE);

	child_kill(&holder);
	/* The test avoids bp_stat() here, which could do the repair itself. */
	expect_eq(repair_deaths(&test_pool->seg), 0);
	expect_eq(step_now(writer), 0);
	expect_eq(repair_deaths(&test_pool->seg), 1);
	bp_writer_close(writer);
}
END_TEST

START_TEST(bgwriter_tells_once_that_the_segment_lost_its_name)
{
	bp_writer *writer = open_bgwriter();

	expect_ok(unlink(segment_path(test_pool_name)));
	expect_error(step_now(writer), EIDRM);
	expect(step_now(writer) >= 0);
	bp_writer_close(writer);
}
END_TEST

static void *step(void *writer)
{
	static int result;

	result = bp_writer_step(writer);
	return &result;
}

/* Returns once bgwriter sleeps, waiting for that kind of wakeup. */
static pthread_t start_step(bp_writer *writer, uint32_t wakeups)
{
	pthread_t thread = thread_start(step, writer);

	while (!(atomic_load(&test_pool->seg.header->bgwriter_wants) & wakeups))
		(void)usleep(200);
	return thread;
}

/* Opens a bgwriter that no timer will wake. */
static bp_writer *open_untimed_bgwriter(uint64_t max_dirty_age)
{
	expect_ok(bp_set(test_pool, "checkpoint_interval", 0));
	expect_ok(bp_set(test_pool, "max_dirty_age", max_dirty_age));
	return open_bgwriter();
}

START_TEST(idle_bgwriter_sleeps_until_a_wakeup)
{
	bp_file *file = open_pages("data", 2);

	expect_pages(file, 0, 1, ORIGINAL);
	bp_writer *writer = open_untimed_bgwriter(DAY_US);

	/*
	 * A page's first use gives the advice a sample: one round takes it, and the next finds no
	 * more.
	 */
	expect_pages(file, 0, 1, ORIGINAL);
	for (int i = 0; i < 2; i++)
		expect_eq(step_now(writer), 0);

	pthread_t thread = start_step(writer, WAKE_ON_DEMAND);
	uint32_t rings = test_pool->seg.header->bgwriter_wakeups;

	/*
	 * This loop lasts several times bgwriter_delay, after which a bgwriter that polls would
	 * have returned.
	 */
	for (int i = 0; i < 100; i++) {
		expect_pages(file, 0, 1, ORIGINAL);
		(void)usleep(1000);
	}
	expect_eq(pthread_tryjoin_np(thread, NULL), EBUSY);
	expect_eq(test_pool->seg.header->bgwriter_wakeups, rings);
	if (_i == 0)
		expect_pages(file, 1, 1, ORIGINAL);
	else if (_i == 1)
		change_pages(file, 0, 1, CHANGED);
	else
		expect_ok(bp_set(test_pool, "bgwriter_max_pages", 1));
	expect_eq(*(int *)thread_join(thread), 0);
	bp_writer_close(writer);
}
END_TEST

static void list_without_telling(void *file)
{
	_Atomic uint32_t *listens = &test_pool->seg.header->bgwriter_wants;
	uint32_t request = atomic_exchange(listens, 0);

	change_pages(file, 0, 1, CHANGED);
	atomic_store(listens, request);
}

START_TEST(repair_tells_what_the_dead_did_not)
{
	bp_file *file = open_pages("data", 1);
	bp_writer *writer = open_untimed_bgwriter(DAY_US);
	struct header *header = test_pool->seg.header;

	atomic_store(&header->bgwriter_wants, WAKE_ON_DIRTY);
	child_run(list_without_telling, file);
	uint32_t rings = header->bgwriter_wakeups;
	expect_eq(stat_of("deaths"), 1);
	/* One wakeup is for the page, and one for the event of the death. */
	expect_eq(header->bgwriter_wakeups, rings + 2);
	bp_writer_close(writer);
}
END_TEST

/* The new limit is set between two steps, so no wakeup tells bgwriter of it. */
START_TEST(bgwriter_obeys_a_lowered_age_limit)
{
	bp_file *file = open_pages("data", 40);

	change_pages(file, 0, 40, CHANGED);
	bp_writer *writer = open_untimed_bgwriter(DAY_US);
	expect_eq(step_now(writer), 0);
	expect_ok(bp_set(test_pool, "max_dirty_age", 10000));
	while (stat_of("dirty") > 0)
		expect(bp_writer_step(writer) >= 0);
	expect_eq(stat_of("buffers_clean"), 40);
	expect_eq(stat_of("fsyncs"), 0);
	expect_stored("data", 0, 40 * PAGE, CHANGED);
	bp_writer_close(writer);
}
END_TEST

START_TEST(stopped_holder_keeps_only_its_own_page_dirty)
{
	bp_file *file = open_pages("data", 9);

	change_pages(file, 0, 9, 3);
	struct child holder = start_holder(file, 0, BP_WRITE);
	bp_writer *writer = open_untimed_bgwriter(1);

	expect_ok(bp_set_timeout(test_pool, 10));
	expect_error(step_now(writer), ETIMEDOUT);
	expect_eq(stat_of("dirty"), 1);
	child_finish(&holder);
	expect_eq(bp_writer_step(writer), 1);
	expect_stored("data", 0, PAGE, CHANGED);
	bp_writer_close(writer);
}
END_TEST

START_TEST(unwritable_pages_are_retried_at_leisure)
{
	bp_file *file = open_pages("data", 4);

	change_pages(file, 0, 4, CHANGED);
	bp_writer *writer = open_untimed_bgwriter(1);
	expect_ok(truncate("data", 0));
	for (uint64_t end = clock_milliseconds() + 200; clock_milliseconds() < end;)
		expect_error(bp_writer_step(writer), ESTALE);
	ck_assert_uint_le(stat_of("write_errors"), 4 * UINT64_C(10));
	expect_ok(truncate("data", 4 * PAGE));
	expect_eq(bp_writer_step(writer), 4);
	bp_writer_close(writer);
}
END_TEST

START_TEST(timed_checkpoint_is_sorted_and_paced)
{
	bp_file *file = open_pages("data", 100);

	for (uint64_t i = 0; i < 100; i++)
		change_pages(file, i * 37 % 100, 1, CHANGED);
	bp_writer *writer = open_untimed_bgwriter(0);

	expect_ok(bp_set(test_pool, "checkpoint_spread", 100));
	expect_ok(bp_set(test_pool, "checkpoint_interval", 500000));
	while (stat_of("checkpoints_timed") == 0)
		expect(bp_writer_step(writer) >= 0);
	expect_ok(bp_set(test_pool, "checkpoint_interval", DAY_US));
	uint64_t written = stat_of("buffers_checkpoint");
	expect(written > 0 && written < 100);
	expect_stored("data", 0, written * PAGE, CHANGED);
	expect_eq(step_now(writer), 0);
	expect_eq(stat_of("fsyncs"), 0);

	change_pages(file, 0, 1, 3);
	expect_ok(bp_set(test_pool, "checkpoint_spread", 0));
	expect_eq(bp_writer_step(writer), 100 - written);
	expect_eq(stat_of("dirty"), 1);
	expect_eq(stat_of("write_calls"), 4);
	expect_eq(stat_of("fsyncs"), 1);
	expect_eq(stat_of("checkpoints_timed"), 1);
	bp_writer_close(writer);
}
END_TEST

START_TEST(bgwriter_leaves_pages_dirty_once_demand_stops_short_of_the_size)
{
	bp_writer *writer = open_bgwriter();
	bp_file *file = open_pages("data", BUFFERS - 1);

	change_pages(file, 0, BUFFERS - 1, CHANGED);
	expect(step_now(writer) > 0);
	change_pages(file, 0, BUFFERS - 1, CHANGED);
	expect_eq(step_now(writer), 0);
	bp_writer_close(writer);
}
END_TEST

START_TEST(idle_bgwriter_lets_go_of_a_file_that_another_has_synced)
{
	make_file("data", PAGE, ORIGINAL);
	leave_changes("data", 1);

	bp_writer *writer = open_untimed_bgwriter(DAY_US);
	int fds = count_fds();

	expect_eq(step_now(writer), 1);
	expect(count_fds() > fds);
	child_run(attach_and_checkpoint, NULL);
	/* Nothing wakes these rounds. */
	while (count_fds() > fds)
		expect_eq(bp_writer_step(writer), 0);
	bp_writer_close(writer);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, pool_has_one_bgwriter_at_a_time);
	add_table_test(tests, bgwriter_cleans_ahead_within_its_limit, limits);
	tcase_add_test(tests, bgwriter_checkpoints_on_its_timer_only);
	tcase_add_test(tests, timed_checkpoint_is_sorted_and_paced);
	tcase_add_loop_test(tests, idle_bgwriter_sleeps_until_a_wakeup, 0, 3);
	tcase_add_test(tests, repair_tells_what_the_dead_did_not);
	tcase_add_test(tests, bgwriter_obeys_a_lowered_age_limit);
	tcase_add_test(tests, stopped_holder_keeps_only_its_own_page_dirty);
	tcase_add_test(tests, unwritable_pages_are_retried_at_leisure);
	tcase_add_test(tests, bgwriter_repairs_the_dead);
	tcase_add_test(tests, bgwriter_tells_once_that_the_segment_lost_its_name);
	tcase_add_test(tests, bgwriter_leaves_pages_dirty_once_demand_stops_short_of_the_size);
	tcase_add_test(tests, idle_bgwriter_lets_go_of_a_file_that_another_has_synced);
}
