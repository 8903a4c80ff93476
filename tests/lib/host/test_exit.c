/* Tests that exit() closes a process's files, whatever its threads are doing. */
#include "tests/support/support.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#define PAGES 8U

static _Atomic unsigned rounds;

static bp_file *change_data(void)
{
	bp_file *file = open_file("data", BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	return file;
}

static void exit_at_once(void *unused)
{
	(void)unused;
	change_data();
	exit(0);
}

static void *hold_last_page(void *file)
{
	bp_page page;

	expect_ok(bp_get(file, PAGES, BP_WRITE, &page));
	fill_page(&page, CHANGED);
	rounds++;
	return NULL;
}

static void *hold_for_ever(void *file)
{
	hold_last_page(file);
	pause();
	return NULL;
}

static void exit_holding_a_page(void *unused)
{
	(void)unused;
	hold_last_page(change_data());
	exit(0);
}

static void exit_beside_a_holder(void *unused)
{
	(void)unused;
	thread_start(hold_for_ever, change_data());
	while (rounds == 0)
		sched_yield();
	exit(0);
}

static void *churn(void *unused)
{
	for (;; rounds++) {
		bp_file *file = open_file("busy", BP_RDWR | BP_CREATE);

		write_pattern(file, 0, PAGES * PAGE, CHANGED);
		expect_ok(bp_close(file));
		expect_ok(bp_detach(attach_again()));
	}
	return unused;
}

static void exit_beside_busy_threads(void *unused)
{
	change_data();
	for (int i = 0; i < 3; i++)
		thread_start(churn, unused);
	while (rounds < 4)
		sched_yield();
	exit(0);
}

static void exit_in_handler(int signal_number)
{
	(void)signal_number;
	exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): daemons do this. */
}

static void exit_from_a_signal(void *unused)
{
	bp_file *file = change_data();
	bp_page page;

	(void)unused;
	expect(signal(SIGVTALRM, exit_in_handler) != SIG_ERR);
	expect_ok(setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 1}, NULL));
	for (;;) {
		expect_ok(bp_get(file, PAGES, BP_WRITE, &page));
		expect_ok(bp_put(&page));
	}
}

static void exit_after_a_child(void *unused)
{
	change_data();
	child_run(exit_at_once, unused);
	exit(0);
}

static void (*const exits[])(void *) = {exit_at_once,	      exit_holding_a_page,
					exit_beside_a_holder, exit_beside_busy_threads,
					exit_from_a_signal,   exit_after_a_child};

#ifdef __SANITIZE_THREAD__
/* One case calls exit() in a signal handler, as real programs do. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
	return "signal:host_exit\n";
}
#endif

START_TEST(exit_stores_what_was_put)
{
	for (unsigned round = 0; round < test_rounds(10); round++) {
		make_file("data", (PAGES + 1) * PAGE, ORIGINAL);
		child_run(exits[_i], NULL);
		expect_stored("data", 0, PAGES * PAGE, CHANGED);
		expect_stored("data", PAGES * PAGE, PAGE, ORIGINAL);
		expect_sound(test_pool);
		expect_ok(bp_unlink(test_pool, "data"));
	}
}
END_TEST

static void change_after_the_parent_closed(void *file)
{
	child_pause();
	change_pages(file, 0, PAGES, CHANGED);
	exit(0);
}

START_TEST(exit_closes_an_inherited_handle)
{
	bp_file *file = open_pages("data", PAGES);
	struct child child = child_start_paused(change_after_the_parent_closed, file);

	expect_ok(bp_close(file));
	child_finish(&child);
	expect_stored("data", 0, PAGES * PAGE, CHANGED);
}
END_TEST

static void just_exit(void *unused)
{
	(void)unused;
	exit(0);
}

START_TEST(exit_of_a_child_leaves_the_parents_pages_held)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	fill_page(&page, CHANGED);
	child_run(just_exit, NULL);
	expect_held(&page, CHANGED);
	expect_ok(bp_put(&page));
	expect_eq(info_of("data").open, 1);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, exit_stores_what_was_put, exits);
	tcase_add_test(tests, exit_closes_an_inherited_handle);
	tcase_add_test(tests, exit_of_a_child_leaves_the_parents_pages_held);
}
