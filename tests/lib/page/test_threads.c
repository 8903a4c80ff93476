/* Tests several users in one process: threads, forks and attachments. */
#include "tests/support/support.h"

#include <string.h>
#include <unistd.h>

static void *change_first_page(void *file)
{
	change_pages(file, 0, 1, CHANGED);
	return NULL;
}

START_TEST(threads_exclude_each_other)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_ok(bp_get(file, 0, BP_READ, &page));
	pthread_t writer = thread_start(change_first_page, file);
	await_blocked(getpid(), 1);
	expect_held(&page, ORIGINAL);
	expect_ok(bp_put(&page));
	(void)thread_join(writer);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

static void *put_is_refused(void *page)
{
	expect_error(bp_put(page), EINVAL);
	expect_error(bp_undo(page), EINVAL);
	return NULL;
}

START_TEST(page_and_message_belong_to_a_thread)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_error(bp_unlink(test_pool, "my-own-mistake"), ENOENT);
	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	(void)thread_join(thread_start(put_is_refused, &page));
	expect_message("my-own-mistake");
	expect_ok(bp_put(&page));
}
END_TEST

static void *exit_holding_pages(void *file)
{
	bp_page pages[3];

	expect_ok(bp_get(file, 0, BP_WRITE, &pages[0]));
	expect_held(&pages[0], ORIGINAL);
	fill_page(&pages[0], CHANGED);
	expect_ok(bp_get(file, 1, BP_READ, &pages[1]));
	expect_ok(bp_get(file, 2, BP_PIN, &pages[2]));
	return NULL;
}

START_TEST(exiting_thread_is_undone_and_frees_its_slot)
{
	replace_pool((struct bp_config){.max_threads = 4});
	bp_file *file = open_pages("data", 3);
	for (int i = 0; i < 20; i++)
		(void)thread_join(thread_start(exit_holding_pages, file));
	expect_pages(file, 0, 3, ORIGINAL);
	expect_ok(bp_truncate(file, 0));
}
END_TEST

static void find_no_slot(void *file)
{
	bp_page page;

	expect_error(bp_get(file, 0, BP_READ, &page), EUSERS);
	child_pause();
	expect_pages(file, 0, 1, ORIGINAL);
}

START_TEST(full_slot_table_takes_slots_of_the_dead)
{
	struct child holders[3];

	replace_pool((struct bp_config){.max_threads = 4});
	bp_file *file = open_pages("data", 1);
	expect_pages(file, 0, 1, ORIGINAL);
	for (int i = 0; i < 3; i++)
		holders[i] = start_holder(file, 0, BP_READ);
	struct child extra = child_start_paused(find_no_slot, file);
	child_kill(&holders[0]);
	child_finish(&extra);
	child_finish(&holders[1]);
	child_finish(&holders[2]);
}
END_TEST

static pthread_barrier_t step;

static void *hold_then_linger(void *file)
{
	bp_page page;

	expect_ok(bp_get(file, 0, BP_READ, &page));
	(void)pthread_barrier_wait(&step);
	(void)pthread_barrier_wait(&step);
	expect_ok(bp_put(&page));
	(void)pthread_barrier_wait(&step);
	(void)pthread_barrier_wait(&step);
	return NULL;
}

START_TEST(thread_may_outlive_the_attachment)
{
	expect_ok(pthread_barrier_init(&step, NULL, 2));
	pthread_t thread = thread_start(hold_then_linger, open_pages("data", 1));
	(void)pthread_barrier_wait(&step);
	expect_error(bp_detach(test_pool), EBUSY);
	(void)pthread_barrier_wait(&step);
	(void)pthread_barrier_wait(&step);
	detach_test_pool();
	expect_ok(bp_remove(test_pool_name, 0));
	(void)pthread_barrier_wait(&step);
	(void)thread_join(thread);
}
END_TEST

struct inheritance {
	bp_file *file;
	bp_page page;
};

static void use_inheritance(void *arg)
{
	struct inheritance *inherited = arg;
	bp_page page;

	(void)put_is_refused(&inherited->page);
	expect_ok(bp_get(inherited->file, 1, BP_WRITE, &page));
	(void)put_is_refused(&inherited->page);
	fill_page(&page, 3);
	expect_ok(bp_put(&page));
	expect_error(bp_get(inherited->file, 0, BP_READ | BP_NOWAIT, &page), EAGAIN);
	expect_ok(bp_detach(test_pool));
}

START_TEST(child_inherits_files_but_no_pages)
{
	struct inheritance own = {.file = open_pages("data", 2)};
	bp_pool *other = other_pool("other");
	bp_file *theirs = NULL;

	expect_ok(bp_get(own.file, 0, BP_WRITE, &own.page));
	fill_page(&own.page, CHANGED);
	child_run(use_inheritance, &own);
	expect_ok(bp_put(&own.page));
	expect_pages(own.file, 0, 1, CHANGED);
	expect_pages(own.file, 1, 1, 3);
	expect(info_of("data").open);
	expect_error(bp_open(other, "data", BP_RDONLY, &theirs), EBUSY);
	expect_ok(bp_detach(other));
}
END_TEST

static void change_later_and_close(void *file)
{
	child_pause();
	change_pages(file, 0, 1, CHANGED);
	child_pause();
	expect_ok(bp_close(file));
}

START_TEST(child_has_a_file_open_from_its_first_use)
{
	bp_file *file = open_pages("data", 1);
	struct child child = child_start_paused(change_later_and_close, file);

	expect_ok(bp_close(file));
	expect(!info_of("data").open);
	child_resume(&child);
	child_await(&child);
	expect(info_of("data").open);
	child_finish(&child);
	expect(!info_of("data").open);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(attachments_of_one_process_are_independent)
{
	bp_file *file = open_pages("data", 2);
	bp_pool *second = attach_again();
	bp_file *again = NULL;
	bp_page held;
	bp_page page;

	expect_ok(bp_open(second, "data", BP_RDWR, &again));
	expect_ok(bp_get(file, 0, BP_WRITE, &held));
	fill_page(&held, CHANGED);
	expect_error(bp_get(again, 0, BP_READ, &page), EDEADLK);
	change_pages(again, 1, 1, CHANGED);
	expect_ok(bp_detach(second));
	expect_ok(bp_put(&held));
	expect(info_of("data").open);
	expect_pages(file, 0, 2, CHANGED);
	expect_eq(stat_of("deaths"), 0);
}
END_TEST

static void *attach_and_open_repeatedly(void *arg)
{
	for (unsigned round = 0; round < test_rounds(50); round++) {
		bp_pool *pool = attach_again();

		expect_ok(bp_close(open_file("data", BP_RDONLY)));
		expect_ok(bp_detach(pool));
	}
	return arg;
}

static void open_and_read(void *arg)
{
	(void)arg;
	expect_pages(open_file("data", BP_RDONLY), 0, 1, ORIGINAL);
}

START_TEST(fork_while_other_threads_are_in_the_library)
{
	if (!can_fork_beside_threads())
		return;
	make_file("data", PAGE, ORIGINAL);
	pthread_t threads[] = {thread_start(attach_and_open_repeatedly, NULL),
			       thread_start(attach_and_open_repeatedly, NULL)};
	for (unsigned round = 0; round < test_rounds(30); round++)
		child_run(open_and_read, NULL);
	(void)thread_join(threads[0]);
	(void)thread_join(threads[1]);
}
END_TEST

static void *get_while_cancelled(void *file)
{
	bp_page page;

	/* A thread's very first call would be cancelled before it came to any mutex. */
	expect_ok(bp_checkpoint(test_pool));
	expect_ok(pthread_cancel(pthread_self()));
	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	pthread_testcancel();
	return NULL;
}

START_TEST(cancelled_thread_leaves_no_mutex_locked)
{
	bp_pool *again = attach_again();
	bp_file *file;

	make_file("data", PAGE, ORIGINAL);
	expect_ok(bp_open(again, "data", BP_RDWR, &file));
	expect(thread_join(thread_start(get_while_cancelled, file)) == PTHREAD_CANCELED);
	expect_pages(file, 0, 1, ORIGINAL);
	expect_ok(bp_detach(again));
}
END_TEST

static void *abandon(void *page)
{
	bp_page stale = *(bp_page *)page;

	expect_ok(bp_abandon(page));
	expect_error(bp_abandon(&stale), EINVAL);
	return NULL;
}

START_TEST(another_thread_can_abandon_a_page)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	fill_page(&page, CHANGED);
	(void)thread_join(thread_start(abandon, &page));
	expect_error(bp_put(&page), EINVAL);
	expect_pages(file, 0, 1, ORIGINAL);
	expect_eq(stat_of("dirty"), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, threads_exclude_each_other);
	tcase_add_test(tests, page_and_message_belong_to_a_thread);
	tcase_add_test(tests, exiting_thread_is_undone_and_frees_its_slot);
	tcase_add_test(tests, full_slot_table_takes_slots_of_the_dead);
	tcase_add_test(tests, thread_may_outlive_the_attachment);
	tcase_add_test(tests, child_inherits_files_but_no_pages);
	tcase_add_test(tests, child_has_a_file_open_from_its_first_use);
	tcase_add_test(tests, attachments_of_one_process_are_independent);
	tcase_add_test(tests, fork_while_other_threads_are_in_the_library);
	tcase_add_test(tests, cancelled_thread_leaves_no_mutex_locked);
	tcase_add_test(tests, another_thread_can_abandon_a_page);
}
