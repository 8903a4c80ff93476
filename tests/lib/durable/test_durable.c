/* Tests the puts, syncs and closes of durable files in a live pool. */
#include "tests/lib/durable/folder.h"
#include "tests/lib/kernel/calls.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define WAITERS 6

static void hold_changed(bp_file *file, bp_page *page)
{
	expect_ok(bp_get(file, 0, BP_WRITE, page));
	fill_page(page, CHANGED);
}

static void expect_let_go(bp_file *file, unsigned version)
{
	expect_ok(try_page(file, 0, BP_WRITE));
	expect_pages(file, 0, 1, version);
}

START_TEST(put_across_two_folders_is_refused_and_undone)
{
	bp_file *files[] = {open_durable("db/a", 1), open_durable("other/a", 1),
			    open_pages("plain", 1)};
	bp_page pages[3];

	for (int i = 0; i < 3; i++)
		hold_changed(files[i], &pages[i]);
	expect_error(bp_put_all((bp_page *[]){&pages[0], &pages[1], &pages[2]}, 3), EXDEV);
	expect_message("two folders");
	for (int i = 0; i < 3; i++)
		expect_let_go(files[i], ORIGINAL);
}
END_TEST

START_TEST(put_may_include_plain_pages_and_read_pages_of_other_folders)
{
	bp_file *a = open_durable("db/a", 1);
	bp_file *plain = open_pages("plain", 1);
	bp_page pages[3];

	hold_changed(a, &pages[0]);
	hold_changed(plain, &pages[1]);
	expect_ok(bp_get(open_durable("other/a", 1), 0, BP_READ, &pages[2]));
	expect_ok(bp_put_all((bp_page *[]){&pages[0], &pages[1], &pages[2]}, 3));
	expect_let_go(plain, CHANGED);
	expect_ok(bp_sync(a));
	expect_recoverable("db", 1, CHANGED);
}
END_TEST

START_TEST(undo_all_leaves_no_record)
{
	bp_file *a = open_durable("db/a", 1);
	bp_file *b = open_durable("db/b", 1);
	uint64_t written = stat_of("journal_written_bytes");
	bp_page pages[3];

	hold_changed(a, &pages[0]);
	hold_changed(b, &pages[1]);
	expect_ok(bp_append(a, &pages[2]));
	expect_ok(bp_undo_all((bp_page *[]){&pages[0], &pages[1]}, 2));
	expect_let_go(a, ORIGINAL);
	expect_let_go(b, ORIGINAL);
	expect_ok(bp_undo_all((bp_page *[]){&pages[2]}, 1));
	expect_ok(bp_sync(a));
	expect_recoverable("db", 1, ORIGINAL);
	expect_eq(stored_size("copy1/a"), bp_size(a));
	expect(stat_of("journal_written_bytes") - written <= 512);
}
END_TEST

START_TEST(writers_agree_on_the_flag)
{
	bp_file *file = open_durable("db/a", 1);
	bp_file *other;

	expect_error(bp_open(test_pool, "db/a", BP_RDWR, &other), EINVAL);
	expect_message("BP_DURABLE");
	change_pages(file, 0, 1, CHANGED);
	other = open_file("db/a", BP_RDONLY);
	expect_pages(other, 0, 1, CHANGED);
	expect_ok(bp_close(other));
	expect_ok(bp_close(file));
	file = open_file("db/a", BP_RDWR);
	expect_error(bp_open(test_pool, "db/a", DURABLE, &other), EINVAL);
	expect_ok(bp_close(file));
	expect_error(bp_open(test_pool, "db/a", DURABLE | BP_WRITE_THROUGH, &other), EINVAL);
}
END_TEST

START_TEST(caller_cannot_touch_the_journal)
{
	bp_file *file = open_durable("db/a", 1);

	make_file("db/plain", 1, ORIGINAL);
	expect_error(bp_open(test_pool, JOURNAL, BP_RDWR, &file), EINVAL);
	expect_error(bp_unlink(test_pool, JOURNAL), EINVAL);
	expect_error(bp_rename(test_pool, JOURNAL, "db/x"), EINVAL);
	expect_error(bp_rename(test_pool, "db/plain", JOURNAL), EINVAL);
	expect_error(bp_recover("db", BP_FORCE), EBUSY);
	expect_error(bp_open(other_pool("second"), "db/a", BP_RDONLY, &file), EBUSY);
	expect_recoverable("db", 1, ORIGINAL);
}
END_TEST

static unsigned syncs_made(void)
{
	expect_eq(calls_made(CALL_FSYNC) + calls_made(CALL_SYNCFS), 0);
	return calls_made(CALL_FDATASYNC);
}

START_TEST(sync_costs_one_fdatasync_for_the_whole_folder)
{
	bp_file *a = open_durable("db/a", FILE_PAGES);
	bp_file *b = open_durable("db/b", FILE_PAGES);

	for (unsigned version = CHANGED; version < CHANGED + 3; version++) {
		for (enum call call = 0; call < CALLS; call++)
			(void)calls_made(call);
		change_pages(a, 0, FILE_PAGES, version);
		write_pattern(b, version * FILE_PAGES * PAGE, 100, version);
		expect_eq(syncs_made(), 0);
		expect_ok(bp_sync(b));
		expect_eq(syncs_made(), 1);
		expect_ok(bp_sync(a));
		expect_eq(syncs_made(), 0);
		expect_recoverable("db", FILE_PAGES, version);
	}
}
END_TEST

static void pause_in_sync(void *file)
{
	pause_after(CALL_FDATASYNC, 1);
	expect_ok(bp_sync(file));
}

START_TEST(waiting_syncs_share_one_fdatasync)
{
	bp_file *file = open_durable("db/a", WAITERS);
	struct child waiters[WAITERS];
	uint64_t before = stat_of("journal_syncs");

	change_pages(file, 0, 1, 3);

	struct child leader = child_start_paused(pause_in_sync, file);

	for (int i = 0; i < WAITERS; i++) {
		change_pages(file, (uint64_t)i, 1, CHANGED);
		waiters[i] = child_start(sync_file, file);
	}
	await_blocked(0, WAITERS);
	child_finish(&leader);
	for (int i = 0; i < WAITERS; i++)
		child_join(&waiters[i]);
	expect_eq(stat_of("journal_syncs") - before, 2);
	expect_recoverable("db", WAITERS, CHANGED);
}
END_TEST

START_TEST(bgwriter_syncs_what_nobody_else_does)
{
	bp_file *file = open_durable("db/a", 1);
	bp_writer *writer;

	expect_ok(bp_writer_open(test_pool, &writer));
	change_pages(file, 0, 1, CHANGED);
	expect(stat_of("journal_lag_bytes") >= PAGE);
	/* While records wait, a step sleeps for 10 ms, so these are about a second's. */
	for (int steps = 0; steps < 100 && stat_of("journal_lag_bytes"); steps++)
		expect(bp_writer_step(writer) >= 0);
	expect_eq(stat_of("journal_lag_bytes"), 0);
	expect_recoverable("db", 1, CHANGED);
	bp_writer_close(writer);
}
END_TEST

START_TEST(last_close_stores_the_files_and_removes_the_journal)
{
	bp_file *a = open_durable("db/a", FILE_PAGES);
	bp_file *again = open_file("db/a", DURABLE);
	bp_file *b = open_durable("db/b", FILE_PAGES);

	change_pages(a, 0, FILE_PAGES, CHANGED);
	change_pages(b, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_close(a));
	expect_ok(bp_close(b));
	expect(stored_size(JOURNAL) > 0);
	expect_ok(bp_close(again));
	expect_eq(stored_size(JOURNAL), -ENOENT);
	expect_eq(stat_of("journals"), 0);
	expect_stored("db/a", 0, FILE_PAGES * PAGE, CHANGED);
	expect_stored("db/b", 0, FILE_PAGES * PAGE, CHANGED);
}
END_TEST

START_TEST(plain_reader_that_closes_last_removes_the_journal)
{
	bp_file *a = open_durable("db/a", 1);
	bp_file *reader = open_file("db/a", BP_RDONLY);

	change_pages(a, 0, 1, CHANGED);
	expect_ok(bp_close(a));
	expect_ok(bp_close(reader));
	expect_eq(stored_size(JOURNAL), -ENOENT);
	expect_stored("db/a", 0, PAGE, CHANGED);
}
END_TEST

static void change_and_end(void *cleanly)
{
	test_pool = attach_again();
	change_pages(open_durable("db/a", FILE_PAGES), 0, FILE_PAGES, CHANGED);
	if (cleanly)
		exit(0);
}

START_TEST(exit_removes_the_journal)
{
	child_run(change_and_end, &(bool){true});
	expect_eq(stored_size(JOURNAL), -ENOENT);
	expect_stored("db/a", 0, FILE_PAGES * PAGE, CHANGED);
}
END_TEST

static void wait_and_close(void *file)
{
	child_pause();
	expect_ok(bp_close(file));
}

static void wait_and_exit(void *file)
{
	(void)file;
	child_pause();
	exit(0);
}

static void (*const idlers[])(void *) = {wait_and_close, wait_and_exit};

START_TEST(journal_lasts_as_long_as_an_inherited_handle)
{
	bp_file *file = open_durable("db/a", 1);
	struct child idler = child_start_paused(idlers[_i], file);

	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_close(file));
	expect_stored("db/a", 0, PAGE, CHANGED);
	expect_ok(bp_checkpoint(test_pool));
	expect(stored_size(JOURNAL) > 0);
	child_finish(&idler);
	expect_eq(stored_size(JOURNAL), -ENOENT);
}
END_TEST

static void checkpoint(void)
{
	expect_ok(bp_checkpoint(test_pool));
}

static void open_as_plain(void)
{
	expect_ok(bp_close(open_file("db/a", BP_RDWR)));
}

static void remove_pool(void)
{
	use_pool_of(BUFFERS);
}

static void (*const cleanups[])(void) = {checkpoint, open_as_plain, remove_pool};

START_TEST(journal_of_a_dead_process_is_stored_and_removed)
{
	child_run(change_and_end, NULL);
	expect(stored_size(JOURNAL) > 0);
	cleanups[_i]();
	expect_eq(stored_size(JOURNAL), -ENOENT);
	expect_stored("db/a", 0, FILE_PAGES * PAGE, CHANGED);
}
END_TEST

START_TEST(folder_may_move_while_its_files_are_open)
{
	bp_file *file = open_durable("db/a", FILE_PAGES);

	expect_ok(rename("db", "moved"));
	change_pages(file, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_sync(file));
	expect_ok(bp_checkpoint(test_pool));
	expect_recoverable("moved", FILE_PAGES, CHANGED);
	expect_ok(bp_close(file));
	file = open_file("moved/a", DURABLE);
	expect_pages(file, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_close(file));
	expect_eq(stored_size("moved/bufpool.journal"), -ENOENT);
}
END_TEST

START_TEST(sync_tells_of_a_removed_journal)
{
	bp_file *file = open_durable("db/a", 1);

	change_pages(file, 0, 1, CHANGED);
	expect_ok(unlink(JOURNAL));
	expect_error(bp_sync(file), ESTALE);
	(void)bp_close(file);
	file = open_file("db/a", DURABLE);
	change_pages(file, 0, 1, 3);
	expect_ok(bp_sync(file));
	expect_recoverable("db", 1, 3);
}
END_TEST

START_TEST(plain_neighbour_adds_no_record)
{
	open_durable("db/a", 1);

	bp_file *plain = open_pages("db/plain", FILE_PAGES);
	uint64_t written = stat_of("journal_written_bytes");

	change_pages(plain, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_sync(plain));
	expect_stored("db/plain", 0, FILE_PAGES * PAGE, CHANGED);
	expect_eq(stat_of("journal_lag_bytes"), 0);
	expect_eq(stat_of("journal_written_bytes"), written);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, put_across_two_folders_is_refused_and_undone);
	tcase_add_test(tests, put_may_include_plain_pages_and_read_pages_of_other_folders);
	tcase_add_test(tests, undo_all_leaves_no_record);
	tcase_add_test(tests, writers_agree_on_the_flag);
	tcase_add_test(tests, caller_cannot_touch_the_journal);
	tcase_add_test(tests, sync_costs_one_fdatasync_for_the_whole_folder);
	tcase_add_test(tests, waiting_syncs_share_one_fdatasync);
	tcase_add_test(tests, bgwriter_syncs_what_nobody_else_does);
	tcase_add_test(tests, last_close_stores_the_files_and_removes_the_journal);
	tcase_add_test(tests, plain_reader_that_closes_last_removes_the_journal);
	tcase_add_test(tests, exit_removes_the_journal);
	add_table_test(tests, journal_lasts_as_long_as_an_inherited_handle, idlers);
	add_table_test(tests, journal_of_a_dead_process_is_stored_and_removed, cleanups);
	tcase_add_test(tests, folder_may_move_while_its_files_are_open);
	tcase_add_test(tests, sync_tells_of_a_removed_journal);
	tcase_add_test(tests, plain_neighbour_adds_no_record);
}
