/* Tests that a close leaves behind no write whose failure nobody could hear of. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/thin_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MERGED "merged/data"

static const char *path;

static bool mount_either(bool overlay)
{
	path = overlay ? MERGED : DATA;
	return overlay ? mount_thin_overlay(PAGES) : make_thin();
}

/* Leaves a new fd nothing to hear of an error. An overlay has no report for its file system. */
static void take_all_reports(void)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int disk = open("fs", O_RDONLY | O_CLOEXEC);

	(void)fsync(fd);
	if (strcmp(path, MERGED) != 0)
		(void)syncfs(disk);
	expect_ok(close(fd));
	expect_ok(close(disk));
	free_disk();
	forget_cached(path);
}

static void by_close(bp_file *file)
{
	expect_disk_error(bp_close(file));
}

static void by_detach(bp_file *file)
{
	(void)file;
	expect_disk_error(bp_detach(test_pool));
}

static void by_exit(bp_file *file)
{
	(void)file;
	exit(EXIT_SUCCESS);
}

static void (*const leavers[])(bp_file *) = {by_close, by_detach, by_exit};

static void put_and_leave(void *how)
{
	test_pool = attach_again();
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	expect_ok(bp_set_timeout(test_pool, 60000));
	expect_ok(bp_interruptible(1));
	child_pause();
	leavers[*(int *)how](file);
}

START_TEST(no_outsider_hides_the_error_of_a_writer_who_has_left)
{
	if (!mount_either(_i % 2))
		return;
	struct child writer = child_start_paused(put_and_leave, &(int){_i / 2});

	fill_disk();
	child_finish(&writer);
	take_all_reports();
	expect_disk_error(bp_checkpoint(test_pool));
	expect_error((int)by_get(open_file(path, BP_RDONLY)), EIO);
}
END_TEST

START_TEST(witness_tells_a_younger_opener)
{
	if (!mount_either(_i % 2))
		return;
	struct child writer = child_start_paused(put_and_leave, &(int){_i / 2});

	fill_disk();
	take_all_reports();

	bp_file *file = open_file(path, BP_RDWR);

	child_finish(&writer);
	expect_disk_error(bp_sync(file));
}
END_TEST

START_TEST(witness_leaves_no_write_to_an_idle_reader)
{
	if (!mount_either(_i % 2))
		return;
	open_file(path, BP_RDONLY);

	struct child writer = child_start_paused(put_and_leave, &(int){_i / 2});

	fill_disk();
	child_finish(&writer);
	expect(info_of(_i % 2 ? "data" : "a").sync_error != 0);
}
END_TEST

static int sync_after_another_close(bp_file *file)
{
	(void)bp_close(open_file(path, BP_RDONLY));
	return bp_sync(file);
}

static int (*const askers[])(bp_file *) = {bp_close, bp_sync, sync_after_another_close};

START_TEST(older_handle_tells_what_a_checkpoint_could_not_know)
{
	if (!mount_either(_i % 2))
		return;
	bp_file *file = open_file(path, BP_RDWR | (_i / 2 % 2 ? BP_DURABLE : 0));

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	fill_disk();
	take_all_reports();
	child_run(attach_and_checkpoint, NULL);
	expect_disk_error(askers[_i / 4](file));
	expect_disk_error(bp_checkpoint(test_pool));
	expect(bp_clear_error(test_pool, path) > 0);
}
END_TEST

START_TEST(disk_that_fails_after_the_last_close_loses_nothing)
{
	if (!mount_either(_i))
		return;
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	(void)calls_made(CALL_FDATASYNC);
	(void)calls_made(CALL_SYNCFS);
	expect_ok(bp_close(file));
	expect_eq(calls_made(CALL_FDATASYNC), _i);
	expect_eq(calls_made(CALL_SYNCFS), 0);
	fill_disk();
	take_all_reports();
	expect_stored(path, 0, PAGES * PAGE, CHANGED);
	(void)calls_made(CALL_SYNCFS);
	/* A close that was no sync has stored no metadata, whose writes can fail too. */
	expect_ok(bp_sync(open_file(path, BP_RDWR)));
	expect_eq(calls_made(CALL_FDATASYNC), 1);
	expect_eq(calls_made(CALL_SYNCFS), !_i);
}
END_TEST

static void come_and_go(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	(void)calls_made(CALL_FDATASYNC);
	expect_ok(bp_close(open_file(path, BP_RDWR)));
	expect_eq(calls_made(CALL_FDATASYNC), 0);
}

START_TEST(close_beside_an_older_handle_waits_for_no_write)
{
	if (!mount_either(_i))
		return;
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	/* Any write-back would fail now. */
	fill_disk();
	child_run(come_and_go, NULL);
	expect_ok(bp_close(open_file(path, BP_RDWR)));
	free_disk();
	expect_ok(bp_sync(file));
}
END_TEST

START_TEST(last_close_outlasts_a_sync_that_dies)
{
	if (!mount_either(true))
		return;
	struct child writer = child_start_paused(put_and_leave, &(int){0});

	fill_disk();
	take_all_reports();

	struct child syncer = child_start_paused(pause_in_checkpoint, NULL);

	child_resume(&writer);
	await_blocked(writer.pid, 1);
	/* Other interruptible waits would have paused by then. */
	(void)usleep(400000);
	child_kill(&syncer);
	child_join(&writer);
	expect_disk_error(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(closed_file_that_was_moved_is_still_stored_by_a_checkpoint)
{
	if (!mount_either(false))
		return;
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_ok(bp_close(file));
	expect_ok(rename(path, "fs/moved"));
	(void)calls_made(CALL_SYNCFS);
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(calls_made(CALL_SYNCFS), 1);
}
END_TEST

static const int time_limits[] = {0, -1};

START_TEST(stopped_sync_fails_no_close)
{
	if (!mount_either(false))
		return;
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);

	struct child syncer = child_start_paused(pause_in_checkpoint, NULL);

	expect_ok(bp_set_timeout(test_pool, time_limits[_i]));
	expect_ok(bp_close(file));
	child_finish(&syncer);
}
END_TEST

static void pause_in_close(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	pause_after(CALL_SYNC_FILE_RANGE, 3);
	expect_ok(bp_close(file));
}

START_TEST(wait_for_the_disk_holds_up_no_opener)
{
	if (!mount_either(false))
		return;
	struct child closer = child_start_paused(pause_in_close, NULL);

	expect_ok(bp_set_timeout(test_pool, 0));
	expect_pages(open_file(path, BP_RDWR), 0, PAGES, CHANGED);
	child_finish(&closer);
}
END_TEST

static void pause_in_a_miss(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	pause_after(CALL_SYNC_FILE_RANGE, 1);
	(void)by_get(open_file(path, BP_RDONLY));
}

START_TEST(stopped_reader_keeps_no_witness_from_its_wait)
{
	if (!mount_either(false))
		return;
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);

	struct child reader = child_start_paused(pause_in_a_miss, NULL);

	fill_disk();
	expect_disk_error(bp_close(file));
	child_finish(&reader);
}
END_TEST

static void pause_in_second_checkpoint(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	pause_after(CALL_FSYNC, 1);
	expect_ok(bp_checkpoint(test_pool));
}

START_TEST(durable_sync_waits_for_no_checkpoint)
{
	if (!mount_either(false))
		return;
	bp_file *file = open_file(path, BP_RDWR | BP_DURABLE);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	child_run(attach_and_checkpoint, NULL);
	change_pages(file, 0, PAGES, 3);

	struct child syncer = child_start_paused(pause_in_second_checkpoint, NULL);

	expect_ok(bp_set_timeout(test_pool, 0));
	expect_ok(bp_sync(file));
	child_finish(&syncer);
}
END_TEST

START_TEST(removed_file_is_not_written_out)
{
	if (!mount_either(false))
		return;
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	expect_ok(unlink(path));
	(void)calls_made(CALL_SYNC_FILE_RANGE);
	expect_ok(bp_close(file));
	expect_eq(calls_made(CALL_SYNC_FILE_RANGE), 0);
}
END_TEST

static void put_and_die(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	change_pages(open_file(path, BP_RDWR), 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	_exit(0);
}

START_TEST(last_close_of_a_reader_sees_to_the_writes_of_the_dead)
{
	if (!mount_either(_i))
		return;
	child_run(put_and_die, NULL);

	bp_file *file = open_file(path, BP_RDONLY);

	fill_disk();
	expect_disk_error(bp_close(file));
}
END_TEST

static void pause_after_the_write_back(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	pause_after(CALL_PWRITE, 1);
	expect_disk_error(bp_close(file));
}

START_TEST(close_reports_what_another_has_heard_meanwhile)
{
	if (!mount_either(false))
		return;
	struct child closer = child_start_paused(pause_after_the_write_back, NULL);

	fill_disk();
	expect_disk_error(bp_checkpoint(test_pool));
	child_finish(&closer);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, no_outsider_hides_the_error_of_a_writer_who_has_left, 0,
			    2 * COUNT_OF(leavers));
	tcase_add_loop_test(tests, witness_tells_a_younger_opener, 0, 2 * COUNT_OF(leavers));
	tcase_add_loop_test(tests, witness_leaves_no_write_to_an_idle_reader, 0,
			    2 * COUNT_OF(leavers));
	tcase_add_loop_test(tests, older_handle_tells_what_a_checkpoint_could_not_know, 0,
			    4 * COUNT_OF(askers));
	tcase_add_loop_test(tests, disk_that_fails_after_the_last_close_loses_nothing, 0, 2);
	tcase_add_loop_test(tests, close_beside_an_older_handle_waits_for_no_write, 0, 2);
	tcase_add_test(tests, last_close_outlasts_a_sync_that_dies);
	tcase_add_test(tests, closed_file_that_was_moved_is_still_stored_by_a_checkpoint);
	add_table_test(tests, stopped_sync_fails_no_close, time_limits);
	tcase_add_test(tests, wait_for_the_disk_holds_up_no_opener);
	tcase_add_test(tests, stopped_reader_keeps_no_witness_from_its_wait);
	tcase_add_test(tests, durable_sync_waits_for_no_checkpoint);
	tcase_add_test(tests, removed_file_is_not_written_out);
	tcase_add_loop_test(tests, last_close_of_a_reader_sees_to_the_writes_of_the_dead, 0, 2);
	tcase_add_test(tests, close_reports_what_another_has_heard_meanwhile);
}
