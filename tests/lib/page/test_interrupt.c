/* Tests the waits that a signal may end, and the calls that can then be made again. */
#include "tests/support/support.h"

#include "lib/file/journal_table.h"
#include "lib/file/locks.h"
#include "lib/journal/append.h"
#include "shm/base/futex.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

static void ignore_signal(int number)
{
	(void)number;
}

START_TEST(signal_ends_a_wait_only_on_request)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, BP_WRITE);
	bp_page page;

	expect(signal(SIGALRM, ignore_signal) != SIG_ERR);
	expect_ok(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL));
	expect_ok(bp_set_timeout(test_pool, _i ? -1 : 30));
	expect_ok(bp_interruptible(_i));
	expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
	expect_eq(bp_interruptible(0), _i);
	expect_ok(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
	child_finish(&holder);
}
END_TEST

static void hold_file_table(void *unused)
{
	struct session *session;

	(void)unused;
	expect_ok(session_enter(test_pool, &session));
	expect_ok(table_lock(session));
	child_pause();
	table_unlock(session);
}

START_TEST(no_signal_ends_an_exclusive_open_that_has_made_its_file)
{
	struct child holder = child_start_paused(hold_file_table, NULL);
	bp_file *file;

	expect(signal(SIGALRM, ignore_signal) != SIG_ERR);
	expect_ok(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL));
	expect_ok(bp_set_timeout(test_pool, 50));
	expect_ok(bp_interruptible(1));
	expect_error(bp_open(test_pool, "new", BP_RDWR | BP_CREATE | BP_EXCL, &file), ETIMEDOUT);
	expect_ok(bp_set_timeout(test_pool, -1));
	expect_eq(bp_interruptible(1), 0);
	expect_error(bp_open(test_pool, "other", BP_RDWR | BP_CREATE, &file), ETIMEDOUT);
	expect_eq(bp_interruptible(0), 1);
	expect_ok(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL));
	child_finish(&holder);
}
END_TEST

static int note_wait(const struct bp_event_info *event, void *microseconds)
{
	if (strcmp(event->kind, "wait") == 0) {
		expect_eq(*(uint64_t *)microseconds, 0);
		*(uint64_t *)microseconds = event->microseconds;
	}
	return 0;
}

START_TEST(interruptible_wait_pauses_and_counts_as_one)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, BP_WRITE);
	uint64_t microseconds = 0;
	bp_page page;

	expect_ok(bp_set_timeout(test_pool, -1));
	expect_ok(bp_interruptible(1));
	for (int i = 0; i < 2; i++) {
		expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
		expect_eq(bp_interruptible(1), 1);
	}
	expect_ok(bp_set_timeout(test_pool, 1));
	expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
	expect_eq(bp_interruptible(0), 0);
	expect_ok(bp_events(test_pool, 0, note_wait, &microseconds));
	expect(microseconds >= 500000);
	child_finish(&holder);
}
END_TEST

START_TEST(pauses_of_a_wait_add_up_to_its_time_limit)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, BP_WRITE);
	uint64_t microseconds = 0;
	bp_page page;

	expect_ok(bp_set_timeout(test_pool, 600));
	expect_ok(bp_interruptible(1));
	/* The wait is recorded when it has ended, and a pause does not end it. */
	for (int calls = 0; !microseconds; calls++) {
		expect(calls < 3);
		expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
		(void)bp_interruptible(1);
		expect_ok(bp_events(test_pool, 0, note_wait, &microseconds));
	}
	expect(microseconds >= 600000);
	child_finish(&holder);
}
END_TEST

static void hold_file_lock(void *file)
{
	struct session *session;

	expect_ok(session_enter(test_pool, &session));
	expect_ok(file_lock(session, ((bp_file *)file)->id));
	child_pause();
	file_unlock(session, ((bp_file *)file)->id);
}

static void hold_journal(void *file)
{
	uint32_t journal = ((bp_file *)file)->entry->journal;
	struct session *session;

	expect_ok(session_enter(test_pool, &session));
	expect_ok(append_begin(session, journal, 0));
	child_pause();
	append_cancel(session, journal);
}

START_TEST(interrupted_close_can_be_made_again)
{
	bp_pool *pool = attach_again();
	bp_file *file;

	expect_ok(bp_open(pool, "data", BP_RDWR | BP_CREATE | BP_DURABLE, &file));
	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(bp_set_timeout(pool, -1));

	struct child holder = child_start_paused(hold_file_lock, file);

	expect_ok(bp_interruptible(1));
	expect_error(_i ? bp_detach(pool) : bp_close(file), EINTR);
	expect_eq(bp_interruptible(0), 1);
	expect_eq(info_of("data").dirty, 1);
	child_finish(&holder);
	if (!_i)
		expect_ok(bp_close(file));
	expect_ok(bp_detach(pool));
	expect_stored("data", 0, PAGE, CHANGED);
	expect_eq(stored_size("bufpool.journal"), -ENOENT);
}
END_TEST

START_TEST(close_that_gives_up_loses_nothing)
{
	bp_file *file = open_pages("data", 1);

	change_pages(file, 0, 1, CHANGED);

	struct child holder = child_start_paused(hold_file_lock, file);

	expect_ok(bp_set_timeout(test_pool, -1));
	expect_ok(bp_interruptible(-1));
	expect_error(bp_close(file), ETIMEDOUT);
	(void)bp_interruptible(0);
	child_finish(&holder);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(interrupted_put_keeps_its_pages)
{
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | BP_DURABLE);
	bp_page page;

	write_pattern(file, 0, 10, ORIGINAL);
	expect_ok(bp_get(file, 0, BP_EDIT, &page));
	expect_ok(bp_edit(&page, 0, 100));
	fill_pattern(page.data, 0, 100, CHANGED);

	struct child holder = child_start_paused(hold_journal, file);

	expect_ok(bp_set_timeout(test_pool, -1));
	expect_ok(bp_interruptible(1));
	expect_error(bp_put(&page), EINTR);
	expect_eq(bp_interruptible(0), 1);
	child_finish(&holder);
	expect_ok(bp_edit(&page, 100, 28));
	fill_pattern(page.data, 0, 128, CHANGED);
	expect_ok(_i ? bp_put(&page) : bp_undo(&page));
	expect_eq(bp_size(file), _i ? 128 : 10);
	expect_read(file, 0, _i ? 128 : 10, _i ? CHANGED : ORIGINAL);
}
END_TEST

static int by_sync(bp_file *file)
{
	return bp_sync(file);
}

static int by_checkpoint(bp_file *file)
{
	(void)file;
	return bp_checkpoint(test_pool);
}

static const struct writer {
	int (*call)(bp_file *file);
	int error;
} writers[] = {{by_sync, ETIMEDOUT}, {by_checkpoint, ETIMEDOUT}, {bp_close, EINTR}};

START_TEST(long_write_back_pauses_and_goes_on)
{
	bp_file *file = open_pages("data", BUFFERS);

	change_pages(file, 0, BUFFERS, CHANGED);
	expect_ok(bp_interruptible(1));
	/* The time counts from that call, as if the first writes had been slow. */
	sleep_ns(260 * MILLISECOND_NS);
	expect_error(writers[_i].call(file), writers[_i].error);
	expect_eq(bp_interruptible(0), 2);
	expect(info_of("data").dirty > 0 && info_of("data").dirty < BUFFERS);
	expect_ok(writers[_i].call(file));
	expect_stored("data", 0, BUFFERS * PAGE, CHANGED);
}
END_TEST

START_TEST(giving_up_outlasts_a_change_of_name)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, BP_WRITE);
	bp_page page;

	make_file("other", 0, ZEROS);
	expect_ok(bp_set_timeout(test_pool, -1));
	expect_ok(bp_interruptible(-1));
	expect_ok(bp_unlink(test_pool, "other"));
	expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
	(void)bp_interruptible(0);
	child_finish(&holder);
}
END_TEST

static void hold_members(void *file)
{
	uint32_t journal = ((bp_file *)file)->entry->journal;
	struct session *session;

	expect_ok(session_enter(test_pool, &session));
	expect_ok(members_lock(session, journal));
	child_pause();
	members_unlock(session, journal);
}

START_TEST(interrupted_close_still_tells_of_lost_pages)
{
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | BP_DURABLE);

	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(unlink("data"));

	struct child holder = child_start_paused(hold_members, file);

	expect_ok(bp_set_timeout(test_pool, -1));
	expect_ok(bp_interruptible(1));
	expect_error(bp_close(file), ESTALE);
	(void)bp_interruptible(0);
	child_finish(&holder);
}
END_TEST

static void by_forced_removal(void)
{
	expect_ok(bp_remove(other_pool_name("other"), BP_FORCE));
}

static void by_exit(void)
{
	exit(0);
}

static void (*const endings[])(void) = {by_forced_removal, by_exit};

static void change_and_end(void *ending)
{
	bp_file *file;

	expect_ok(bp_open(other_pool("other"), "data", BP_RDWR, &file));
	change_pages(file, 0, BUFFERS, CHANGED);
	expect_ok(bp_interruptible(1));
	sleep_ns(260 * MILLISECOND_NS);
	(*(void (*const *)(void))ending)();
}

START_TEST(write_back_that_cannot_go_on_does_not_pause)
{
	make_file("data", BUFFERS * PAGE, ORIGINAL);
	child_run(change_and_end, (void *)&endings[_i]);
	expect_stored("data", 0, BUFFERS * PAGE, CHANGED);
}
END_TEST

START_TEST(detach_with_an_error_to_tell_does_not_pause)
{
	bp_pool *pool = attach_again();
	bp_file *kept;
	bp_file *removed;

	expect_ok(bp_open(pool, "kept", BP_RDWR | BP_CREATE, &kept));
	expect_ok(bp_open(pool, "removed", BP_RDWR | BP_CREATE, &removed));
	for (uint64_t number = 0; number < BUFFERS * 3 / 4; number++)
		write_pattern(kept, number * PAGE, PAGE, CHANGED);
	write_pattern(removed, 0, PAGE, CHANGED);
	expect_ok(unlink("removed"));
	expect_ok(bp_interruptible(1));
	sleep_ns(260 * MILLISECOND_NS);
	expect_error(bp_detach(pool), ESTALE);
	expect_message("removed");
	(void)bp_interruptible(0);
	expect_stored("kept", 0, BUFFERS * 3 / 4 * PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, signal_ends_a_wait_only_on_request, 0, 2);
	tcase_add_test(tests, no_signal_ends_an_exclusive_open_that_has_made_its_file);
	tcase_add_test(tests, interruptible_wait_pauses_and_counts_as_one);
	tcase_add_test(tests, pauses_of_a_wait_add_up_to_its_time_limit);
	tcase_add_loop_test(tests, interrupted_close_can_be_made_again, 0, 2);
	tcase_add_test(tests, close_that_gives_up_loses_nothing);
	tcase_add_loop_test(tests, interrupted_put_keeps_its_pages, 0, 2);
	add_table_test(tests, long_write_back_pauses_and_goes_on, writers);
	tcase_add_test(tests, giving_up_outlasts_a_change_of_name);
	tcase_add_test(tests, interrupted_close_still_tells_of_lost_pages);
	add_table_test(tests, write_back_that_cannot_go_on_does_not_pause, endings);
	tcase_add_test(tests, detach_with_an_error_to_tell_does_not_pause);
}
