/* Tests how processes wait for each other's pages. */
#include "lib/base/handle.h"
#include "shm/base/liveness.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/lock/wait.h"
#include "shm/pool/occupy.h"
#include "shm/table/hash.h"
#include "tests/support/support.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static const unsigned all_modes[] = {BP_READ, BP_WRITE, BP_EDIT, BP_OVERWRITE, BP_PIN};
static const unsigned locking_modes[] = {BP_READ, BP_WRITE};

static bool changes(unsigned mode)
{
	return mode != BP_READ && mode != BP_PIN;
}

START_TEST(which_modes_exclude_each_other)
{
	unsigned held = all_modes[_i];
	bp_file *file = open_pages("data", 2);

	expect_pages(file, 0, 1, ORIGINAL);
	struct child holder = start_holder(file, 0, held);
	for (int i = 0; i < COUNT_OF(all_modes); i++) {
		unsigned mode = all_modes[i];
		bp_page page;

		if (held != BP_PIN && mode != BP_PIN && (changes(held) || changes(mode))) {
			expect_error(bp_get(file, 0, mode | BP_NOWAIT, &page), EAGAIN);
		} else {
			expect_ok(bp_get(file, 0, mode | BP_NOWAIT, &page));
			expect_ok(bp_undo(&page));
		}
	}
	change_pages(file, 1, 1, 3);
	child_finish(&holder);
	expect_pages(file, 0, 1, changes(held) ? CHANGED : ORIGINAL);
}
END_TEST

START_TEST(writer_waits_for_every_reader)
{
	bp_file *file = open_pages("data", 1);
	struct child readers[3];
	bp_page page;

	expect_ok(bp_get(file, 0, BP_READ, &page));
	for (int i = 0; i < 3; i++)
		readers[i] = start_holder(file, 0, BP_READ);
	struct child writer = start_waiter(file, 0, BP_WRITE);
	for (int i = 0; i < 3; i++)
		child_finish(&readers[i]);
	/* This second read must not queue behind the writer, which waits for our first. */
	expect_pages(file, 0, 1, ORIGINAL);
	expect_held(&page, ORIGINAL);
	expect_ok(bp_put(&page));
	child_finish(&writer);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

START_TEST(going_from_changing_to_reading_admits_all_readers)
{
	bp_file *file = open_pages("data", 1);
	struct child readers[4];
	bp_page page;

	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	for (int i = 0; i < 4; i++)
		readers[i] = start_waiter(file, 0, BP_READ);
	expect_ok(bp_relock(&page, BP_READ));
	for (int i = 0; i < 4; i++)
		child_await(&readers[i]);
	for (int i = 0; i < 4; i++)
		child_finish(&readers[i]);
	expect_ok(bp_put(&page));
}
END_TEST

START_TEST(failed_relock_leaves_the_page_held)
{
	bp_file *file = open_pages("data", 1);
	struct child reader = start_holder(file, 0, BP_READ);
	bp_page page;

	expect_ok(bp_get(file, 0, BP_READ, &page));
	expect_error(bp_relock(&page, BP_WRITE | BP_NOWAIT), EAGAIN);
	child_finish(&reader);
	struct child writer = start_waiter(file, 0, BP_WRITE);
	expect_ok(bp_relock(&page, BP_PIN));
	child_await(&writer);
	expect_ok(bp_set_timeout(test_pool, 5));
	expect_error(bp_relock(&page, BP_READ), ETIMEDOUT);
	child_finish(&writer);
	expect_ok(bp_relock(&page, BP_READ));
	expect_held(&page, CHANGED);
	expect_ok(bp_put(&page));
}
END_TEST

START_TEST(stopped_holder_keeps_its_page)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	change_pages(file, 0, 1, 3);
	struct child holder = start_holder(file, 0, locking_modes[_i]);
	child_stop(&holder);
	expect_ok(bp_set_timeout(test_pool, 50));
	uint64_t start = clock_milliseconds();
	expect_error(bp_get(file, 0, BP_WRITE, &page), ETIMEDOUT);
	expect(clock_milliseconds() - start >= 49);
	expect_ok(bp_set_timeout(test_pool, 0));
	expect_error(bp_pwrite(file, "x", 1, 0), ETIMEDOUT);
	expect_error(bp_truncate(file, 0), ETIMEDOUT);
	if (locking_modes[_i] == BP_WRITE) {
		expect_error(bp_sync(file), ETIMEDOUT);
		expect_error(bp_checkpoint(test_pool), ETIMEDOUT);
	}
	expect_eq(stat_of("deaths"), 0);
	expect_ok(kill(holder.pid, SIGCONT));
	child_finish(&holder);
	expect_eq(bp_size(file), PAGE);
	expect_pages(file, 0, 1, locking_modes[_i] == BP_WRITE ? CHANGED : 3);
}
END_TEST

struct ring {
	bp_file *file;
	unsigned length;
	unsigned first_mode;
	atomic_uint members;
	atomic_uint deadlocks;
};

static void take_own_then_next(void *arg)
{
	struct ring *ring = arg;
	unsigned own = atomic_fetch_add(&ring->members, 1);
	bp_page first;
	bp_page second;

	expect_ok(bp_get(ring->file, own, ring->first_mode, &first));
	child_pause();
	int result = bp_get(ring->file, (own + 1) % ring->length, BP_WRITE, &second);
	if (result == -EDEADLK)
		atomic_fetch_add(&ring->deadlocks, 1);
	else
		expect_ok(result < 0 ? result : bp_put(&second));
	expect_ok(bp_put(&first));
}

START_TEST(deadlock_fails_exactly_one_party)
{
	struct ring *ring = shared_memory(sizeof(*ring));
	bp_file *file = open_pages("data", 5);
	struct child members[5];

	for (unsigned length = 2; length <= 5; length++) {
		*ring = (struct ring){file, length, locking_modes[_i], 0, 0};
		for (unsigned i = 0; i < length; i++)
			members[i] = child_start_paused(take_own_then_next, ring);
		for (unsigned i = 0; i < length; i++)
			child_resume(&members[i]);
		for (unsigned i = 0; i < length; i++)
			child_join(&members[i]);
		expect_eq(ring->deadlocks, 1);
	}
}
END_TEST

static void hold_and_sync(void *arg)
{
	bp_file **files = arg;
	bp_page page;

	expect_ok(bp_get(files[0], 0, BP_WRITE, &page));
	int result = bp_sync(files[1]);
	expect_ok(bp_put(&page));
	_exit(result == -EDEADLK || result == 0 ? 0 : 1);
}

START_TEST(deadlock_through_a_sync_is_broken)
{
	bp_file *files[] = {open_pages("a", 1), open_pages("b", 1)};
	bp_page held;
	bp_page page;

	change_pages(files[1], 0, 1, CHANGED);
	expect_ok(bp_get(files[1], 0, BP_WRITE, &held));
	struct child syncer = child_start(hold_and_sync, files);
	await_blocked(syncer.pid, 1);
	int result = bp_get(files[0], 0, BP_READ, &page);
	if (result != -EDEADLK)
		expect_ok(result < 0 ? result : bp_put(&page));
	expect_ok(bp_put(&held));
	child_join(&syncer);
}
END_TEST

static void read_then_increment(void *file)
{
	bp_page page;

	expect_ok(bp_get(file, 0, BP_READ, &page));
	child_pause();
	expect_ok(bp_relock(&page, BP_WRITE));
	++*(uint8_t *)page.data;
	expect_ok(bp_put(&page));
}

START_TEST(two_readers_may_both_go_on_to_change)
{
	bp_file *file = open_pages("data", 0);
	uint8_t count = 0;

	expect_ok(bp_truncate(file, PAGE));
	struct child first = child_start_paused(read_then_increment, file);
	struct child second = child_start_paused(read_then_increment, file);
	child_resume(&first);
	await_blocked(first.pid, 1);
	child_finish(&second);
	child_join(&first);
	expect_eq(bp_pread(file, &count, 1, 0), 1);
	expect_eq(count, 2);
}
END_TEST

START_TEST(killed_holder_is_undone)
{
	bp_file *file = open_pages("data", 2);

	change_pages(file, 1, 1, 3);
	for (uint64_t number = 0; number < 2; number++) {
		struct child holder = start_holder(file, number, all_modes[_i]);
		bp_page page;

		child_kill(&holder);
		expect_ok(bp_get(file, number, BP_WRITE, &page));
		expect_held(&page, number == 0 ? ORIGINAL : 3);
		expect_ok(bp_undo(&page));
	}
	expect_sound(test_pool);
	expect_eq(stat_of("deaths"), 2);
	expect_ok(bp_sync(file));
	expect_stored("data", 0, PAGE, ORIGINAL);
	expect_stored("data", PAGE, PAGE, 3);
}
END_TEST

START_TEST(dead_holder_does_not_block_nowait)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, locking_modes[_i]);
	bp_page page;

	child_kill(&holder);
	expect_ok(bp_get(file, 0, BP_WRITE | BP_NOWAIT, &page));
	expect_held(&page, ORIGINAL);
	expect_ok(bp_put(&page));
}
END_TEST

START_TEST(sleepers_outlive_the_holder_and_each_other)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, locking_modes[_i]);
	struct child first = start_waiter(file, 0, BP_WRITE);
	struct child second = start_waiter(file, 0, BP_EDIT);

	child_kill(&first);
	child_kill(&holder);
	child_finish(&second);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

START_TEST(buffers_of_the_dead_come_back)
{
	struct child holders[16];
	bp_page page;

	use_pool_of(16);
	bp_file *file = open_pages("data", 40);
	for (int i = 0; i < 16; i++)
		holders[i] = start_holder(file, i, all_modes[_i]);
	expect_error(bp_get(file, 16, BP_READ, &page), ENOBUFS);
	for (int i = 0; i < 16; i++)
		child_kill(&holders[i]);
	expect_pages(file, 16, 24, ORIGINAL);
	expect_pages(file, 0, 16, ORIGINAL);
}
END_TEST

static void append_and_hold(void *file)
{
	bp_page page;

	expect_ok(bp_append(file, &page));
	fill_page(&page, CHANGED);
	child_pause();
	expect_ok(bp_put(&page));
}

START_TEST(appends_do_not_block_each_other)
{
	bp_file *file = open_pages("data", 0);
	struct child first = child_start_paused(append_and_hold, file);
	struct child second = child_start_paused(append_and_hold, file);

	expect_eq(bp_size(file), 2 * PAGE);
	child_finish(&second);
	child_kill(&first);
	expect_pages(file, 0, 1, ZEROS);
	expect_pages(file, 1, 1, CHANGED);
}
END_TEST

static void cut_to_one_page(void *file)
{
	expect_ok(bp_truncate(file, PAGE));
}

START_TEST(truncate_waits_for_holders)
{
	bp_file *file = open_pages("data", 3);
	struct child holder = start_holder(file, 2, locking_modes[_i]);
	struct child cutter = child_start(cut_to_one_page, file);

	await_blocked(cutter.pid, 1);
	child_finish(&holder);
	child_join(&cutter);
	expect_ok(bp_sync(file));
	expect_eq(stored_size("data"), PAGE);
	expect_ok(bp_truncate(file, 3 * PAGE));
	expect_pages(file, 1, 2, ZEROS);
}
END_TEST

static void read_page(void *file)
{
	expect_pages(file, 0, 1, ORIGINAL);
}

/*
 * Two readers may both see a buffer empty. The one that loses the race to fill it must not wait for
 * the winner's read hold.
 */
START_TEST(reader_that_came_to_fill_does_not_wait_for_readers)
{
	bp_file *file = open_pages("data", 1);
	struct child reader = start_holder(file, 0, BP_READ);
	uint64_t tag = tag_make(file->id, 0);
	struct thread thread;

	expect_ok(slot_occupy(&test_pool->seg, own_process(&test_pool->seg), 1, &thread));
	wait_begin(&thread, 0, true);
	expect_eq(page_lock_empty(&thread, hold_alloc(&thread), hash_peek(thread.seg, tag), tag),
		  PAGE_FILLED);
	child_run(read_page, file);
	hold_free(&thread, 0);
	slot_release(&thread);
	child_finish(&reader);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, which_modes_exclude_each_other, all_modes);
	tcase_add_test(tests, writer_waits_for_every_reader);
	tcase_add_test(tests, going_from_changing_to_reading_admits_all_readers);
	tcase_add_test(tests, failed_relock_leaves_the_page_held);
	add_table_test(tests, stopped_holder_keeps_its_page, locking_modes);
	add_table_test(tests, deadlock_fails_exactly_one_party, locking_modes);
	tcase_add_test(tests, deadlock_through_a_sync_is_broken);
	tcase_add_test(tests, two_readers_may_both_go_on_to_change);
	add_table_test(tests, killed_holder_is_undone, all_modes);
	add_table_test(tests, dead_holder_does_not_block_nowait, locking_modes);
	add_table_test(tests, sleepers_outlive_the_holder_and_each_other, locking_modes);
	add_table_test(tests, buffers_of_the_dead_come_back, all_modes);
	tcase_add_test(tests, appends_do_not_block_each_other);
	add_table_test(tests, truncate_waits_for_holders, locking_modes);
	tcase_add_test(tests, reader_that_came_to_fill_does_not_wait_for_readers);
}
