/* The background writer's work. */
#include "support.h"

#include "lib/pool.h"
#include "shm/repair.h"

#include <stdio.h>
#include <unistd.h>

static bp_writer *open_writer(void)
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
	(void)open_writer();
	child_pause();
}

START_TEST(pool_has_one_writer_at_a_time)
{
	struct child child = child_start_paused(be_the_writer, NULL);
	bp_writer *extra = NULL;

	expect_error(bp_writer_open(test_pool, &extra), EBUSY);
	child_kill(&child);
	bp_writer *writer = open_writer();
	expect_error(bp_writer_open(test_pool, &extra), EBUSY);
	bp_writer_close(writer);
	bp_writer_close(open_writer());
	expect_error(bp_writer_open(NULL, &extra), EINVAL);
	expect_error(bp_writer_open(test_pool, NULL), EINVAL);
	expect_error(bp_writer_step(NULL), EINVAL);
}
END_TEST

static const uint64_t limits[] = {0, 3, 1000};

START_TEST(writer_cleans_ahead_within_its_limit)
{
	bp_writer *writer = open_writer();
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
	bp_writer_close(writer);
	expect_ok(bp_close(file));
	expect_stored("data", 0, PAGE * 5 * BUFFERS, CHANGED);
}
END_TEST

START_TEST(writer_checkpoints_on_its_timer_only)
{
	bp_writer *writer = open_writer();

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

START_TEST(writer_repairs_the_dead)
{
	bp_writer *writer = open_writer();
	struct child holder = start_holder(open_pages("data", 1), 0, BP_WRITE);

	child_kill(&holder);
	/* Not by bp_stat(), which could do the repair itself. */
	expect_eq(repair_deaths(&test_pool->seg), 0);
	expect_eq(step_now(writer), 0);
	expect_eq(repair_deaths(&test_pool->seg), 1);
	bp_writer_close(writer);
}
END_TEST

START_TEST(writer_tells_once_that_the_segment_lost_its_name)
{
	bp_writer *writer = open_writer();
	char path[128];

	(void)snprintf(path, sizeof(path), "/dev/shm/bufpool.%s", test_pool_name);
	expect_ok(unlink(path));
	expect_error(step_now(writer), EIDRM);
	expect(step_now(writer) >= 0);
	bp_writer_close(writer);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, pool_has_one_writer_at_a_time);
	add_table_test(tests, writer_cleans_ahead_within_its_limit, limits);
	tcase_add_test(tests, writer_checkpoints_on_its_timer_only);
	tcase_add_test(tests, writer_repairs_the_dead);
	tcase_add_test(tests, writer_tells_once_that_the_segment_lost_its_name);
}
