/* Tests the log rule of bp_write_after(), including the fsyncs that it shares. */
#include "shm/lock/lockword.h"
#include "tests/support/fault.h"

#undef fail /* Check and the library both define this macro. */
#include "lib/base/session.h"
#include "shm/lock/lock.h"

static bp_file *data;
static bp_file *wal;

static void open_both(void)
{
	data = open_pages("data", 4);
	wal = open_pages("wal", 4);
}

/* Changes that page of both files, in one put. */
static void commit(bp_file *log, uint64_t number, unsigned version)
{
	bp_page page;
	bp_page record;

	expect_ok(bp_get(data, number, BP_WRITE, &page));
	expect_ok(bp_get(log, number, BP_WRITE, &record));
	fill_page(&page, version);
	fill_page(&record, version);
	expect_ok(bp_write_after(&page, log));
	expect_ok(bp_put_all((bp_page *[]){&page, &record}, 2));
}

static int by_eviction(void)
{
	evict_everything();
	return info_of("data").dirty ? -EIO : 0;
}

static int by_sync(void)
{
	return bp_sync(data);
}

static int by_checkpoint(void)
{
	return bp_checkpoint(test_pool);
}

static int by_close(void)
{
	return bp_close(data);
}

static int by_writer(void)
{
	bp_writer *writer;

	expect_ok(bp_set(test_pool, "max_dirty_age", 1));
	expect_ok(bp_writer_open(test_pool, &writer));
	int result = bp_writer_step(writer);

	bp_writer_close(writer);
	return result < 0 ? result : 0;
}

static int (*const ways[])(void) = {by_eviction, by_sync, by_checkpoint, by_close, by_writer};

static void commit_and_die(void *unused)
{
	(void)unused;
	commit(wal, 0, CHANGED);
}

START_TEST(log_is_synced_for_a_dead_committer)
{
	open_both();
	(void)faults();
	child_run(commit_and_die, NULL);
	expect_ok(ways[_i]());
	expect_eq(stat_of("log_syncs"), 1);
	expect(faults()->fsyncs > 0);
	expect_stored("wal", 0, PAGE, CHANGED);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(page_stays_while_its_log_cannot_be_synced)
{
	open_both();
	commit(wal, 0, CHANGED);
	faults()->failing_fsyncs = 1;
	expect_error(ways[_i](), EIO);
	expect_error(bp_checkpoint(test_pool), EIO);
	expect_eq(info_of("wal").sync_error, EIO);
	expect_stored("data", 0, PAGE, ORIGINAL);
	expect_eq(bp_clear_error(test_pool, "wal"), EIO);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(only_a_sync_after_the_commit_counts)
{
	bp_page page;

	open_both();
	for (uint64_t number = 0; number < 4; number++)
		commit(wal, number, CHANGED);
	expect_ok(bp_sync(wal));
	expect_ok(bp_sync(data));
	expect_eq(stat_of("log_syncs"), 0);

	expect_ok(bp_get(data, 0, BP_WRITE, &page));
	expect_ok(bp_write_after(&page, wal));
	expect_ok(bp_sync(wal));
	change_pages(wal, 0, 1, 3);
	expect_ok(bp_put(&page));
	/* After a change without a log, the page must still wait for the log. */
	change_pages(data, 0, 1, 3);
	commit(wal, 1, 3);
	expect_ok(bp_sync(data));
	expect_eq(stat_of("log_syncs"), 1);
	expect_stored("wal", 0, 2 * PAGE, 3);
}
END_TEST

START_TEST(undone_change_still_waits_for_the_earlier_log)
{
	bp_page page;

	open_both();
	commit(wal, 0, CHANGED);
	expect_ok(bp_get(data, 0, BP_WRITE, &page));
	expect_ok(bp_write_after(&page, wal));
	expect_ok(bp_undo(&page));
	expect_ok(bp_sync(data));
	expect_stored("wal", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(second_log_settles_the_first)
{
	open_both();
	commit(wal, 0, CHANGED);
	commit(open_pages("second", 1), 0, 3);
	expect_eq(stat_of("log_syncs"), 1);
	expect_stored("wal", 0, PAGE, CHANGED);
	expect_stored("second", 0, PAGE, ORIGINAL);
	expect_ok(bp_sync(data));
	expect_eq(stat_of("log_syncs"), 2);
	expect_stored("second", 0, PAGE, 3);
}
END_TEST

START_TEST(closed_log_is_synced_and_deleted_one_is_not)
{
	open_both();
	commit(wal, 0, CHANGED);
	expect_ok(bp_close(wal));
	if (_i)
		expect_ok(bp_unlink(test_pool, "wal"));
	expect_ok(bp_sync(data));
	expect_eq(stat_of("log_syncs"), !_i);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(sync_waits_for_a_holder_of_the_log)
{
	open_both();
	commit(wal, 0, 3);
	struct child holder = start_holder(wal, 0, BP_WRITE);

	expect_ok(bp_set_timeout(test_pool, 10));
	expect_error(bp_sync(data), ETIMEDOUT);
	expect_stored("data", 0, PAGE, ORIGINAL);
	child_kill(&holder);
	expect_ok(bp_sync(data));
	expect_stored("wal", 0, PAGE, 3);
}
END_TEST

START_TEST(circle_of_logs_is_an_error)
{
	bp_page page;

	open_both();
	commit(wal, 0, CHANGED);
	expect_ok(bp_get(wal, 0, BP_WRITE, &page));
	expect_ok(bp_write_after(&page, data));
	expect_ok(bp_put(&page));
	expect_error(bp_checkpoint(test_pool), EDEADLK);
	expect_stored("data", 0, PAGE, ORIGINAL);
	expect_ok(bp_truncate(wal, 0));
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static void keep_committing(void *unused)
{
	(void)unused;
	commit(wal, 0, CHANGED);
	child_pause();
	for (;;)
		commit(wal, 0, CHANGED);
}

START_TEST(hot_page_does_not_starve_a_sync)
{
	open_both();
	struct child committer = child_start_paused(keep_committing, NULL);

	child_resume(&committer);
	while (stat_of("log_syncs") < 50)
		expect_ok(bp_sync(data));
	child_kill(&committer);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(write_after_refuses_bad_input)
{
	bp_pool *other = attach_again();
	bp_file *foreign;
	bp_page page;

	open_both();
	expect_ok(bp_open(other, "wal", BP_RDWR, &foreign));
	expect_ok(bp_get(data, 0, BP_READ, &page));
	expect_error(bp_write_after(&page, wal), EINVAL);
	expect_ok(bp_relock(&page, BP_EDIT));
	expect_error(bp_write_after(&page, NULL), EINVAL);
	expect_error(bp_write_after(&page, data), EINVAL);
	expect_error(bp_write_after(&page, foreign), EINVAL);
	expect_ok(bp_write_after(&page, wal));
	expect_ok(bp_write_after(&page, wal));
	expect_error(bp_write_after(&page, open_pages("second", 1)), EINVAL);
	expect_ok(bp_put(&page));
	expect_error(bp_write_after(&page, wal), EINVAL);
	expect_error(bp_write_after(NULL, wal), EINVAL);
	expect_ok(bp_detach(other));
}
END_TEST

static void change_and_sync(void *number)
{
	change_pages(data, *(uint64_t *)number, 1, CHANGED);
	expect_ok(bp_sync(data));
}

static void change_and_sync_with_a_pin(void *number)
{
	bp_page page;

	expect_ok(bp_get(wal, 0, BP_PIN, &page));
	change_and_sync(number);
	expect_ok(bp_put(&page));
}

/*
 * The test pretends that a sync is under way. Threads that hold pages share only its fsync, not its
 * writes.
 */
START_TEST(concurrent_syncs_share_one_fsync)
{
	struct child syncers[4];

	open_both();
	expect_ok(bp_sync(data));
	expect_ok(bp_stats_reset(test_pool));

	struct lock *lock = _i ? &data->entry->fsync_lock : &data->entry->group_sync_lock;

	expect(lock_try(&current_session->thread, lock) >= 0);
	for (uint64_t number = 0; number < 4; number++) {
		syncers[number] =
			child_start(_i ? change_and_sync_with_a_pin : change_and_sync, &number);
		await_blocked(syncers[number].pid, 1);
	}
	lock_release(&current_session->thread, lock);
	for (int i = 0; i < COUNT_OF(syncers); i++)
		child_join(&syncers[i]);
	expect_eq(stat_of("fsyncs"), 1);
	expect_stored("data", 0, 4 * PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, log_is_synced_for_a_dead_committer, ways);
	add_table_test(tests, page_stays_while_its_log_cannot_be_synced, ways);
	tcase_add_test(tests, only_a_sync_after_the_commit_counts);
	tcase_add_test(tests, undone_change_still_waits_for_the_earlier_log);
	tcase_add_test(tests, second_log_settles_the_first);
	tcase_add_loop_test(tests, closed_log_is_synced_and_deleted_one_is_not, 0, 2);
	tcase_add_test(tests, sync_waits_for_a_holder_of_the_log);
	tcase_add_test(tests, circle_of_logs_is_an_error);
	tcase_add_test(tests, hot_page_does_not_starve_a_sync);
	tcase_add_test(tests, write_after_refuses_bad_input);
	tcase_add_loop_test(tests, concurrent_syncs_share_one_fsync, 0, 2);
}
