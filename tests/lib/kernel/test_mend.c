/* Tests that a durable file gets back from its journal what a failed write-back has lost. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/thin_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* The journal has a cut and a growth too, so that its replay shortens the file for a while. */
static bp_file *lose_synced_puts(void)
{
	bp_file *file = open_thin(BP_DURABLE);

	if (!file)
		return NULL;
	change_pages(file, 0, PAGES, 3);
	expect_ok(bp_truncate(file, PAGE));
	expect_ok(bp_extend(file, PAGES * PAGE));
	change_pages(file, 0, PAGES - 1, CHANGED);
	expect_ok(bp_sync(file));
	lose_pages();
	expect_error((int)by_get(file), EIO);
	expect_disk_error(bp_checkpoint(test_pool));
	return file;
}

static void expect_mended(void)
{
	expect(bp_clear_error(test_pool, DATA) > 0);
	forget_cached(DATA);
	expect_stored(DATA, 0, (PAGES - 1) * PAGE, CHANGED);
	expect_stored(DATA, (PAGES - 1) * PAGE, PAGE, ZEROS);
	expect_ok(bp_checkpoint(test_pool));
	expect_pages(open_file(DATA, BP_RDWR | BP_DURABLE), 0, PAGES - 1, CHANGED);
}

static const bool closings[] = {false, true};

START_TEST(clearing_mends_a_durable_file)
{
	bp_file *file = lose_synced_puts();

	if (!file)
		return;
	if (closings[_i])
		expect_disk_error(bp_close(file));
	expect_mended();
}
END_TEST

START_TEST(mend_on_a_disk_that_still_fails_clears_nothing)
{
	bp_file *file = lose_synced_puts();

	if (!file)
		return;
	/* This stores the journal, so that only the file's own writes fail. */
	expect_disk_error(bp_sync(file));
	fill_disk();
	expect_disk_error(bp_clear_error(test_pool, DATA));
	expect_error((int)by_get(file), EIO);
	free_disk();
	expect_mended();
}
END_TEST

START_TEST(copy_of_a_durable_file_has_what_the_disk_lost)
{
	bp_file *file = open_thin(BP_DURABLE);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();
	expect_disk_error(bp_checkpoint(test_pool));
	expect_eq(by_copy(file), 1);
	expect_stored("copy", 0, PAGES * PAGE, CHANGED);
	expect_disk_error(bp_close(file));
}
END_TEST

START_TEST(touch_does_not_cost_the_mend)
{
	bp_file *file = lose_synced_puts();

	if (!file)
		return;
	expect_disk_error(bp_close(file));
	touch_file(DATA);
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ESTALE);
	expect_error(bp_clear_error(test_pool, DATA), ESTALE);
	expect_message("bufctl keep");
	expect_ok(bp_keep(test_pool, DATA));
	expect_mended();
}
END_TEST

static const struct moment {
	enum call call;
	unsigned nth;
} moments[] = {{CALL_PWRITE, 1},
	       {CALL_FTRUNCATE, 1},
	       {CALL_PWRITE, PAGES + 1},
	       {CALL_FTRUNCATE, 2},
	       {CALL_SYNCFS, 1}};

static void pause_in_mend(void *moment)
{
	bp_pool *pool = attach_again();

	pause_after(((struct moment *)moment)->call, ((struct moment *)moment)->nth);
	expect(bp_clear_error(pool, DATA) > 0);
}

START_TEST(killed_mend_hides_the_file_and_can_be_repeated)
{
	bp_file *file = lose_synced_puts();

	if (!file)
		return;
	expect_disk_error(bp_close(file));
	run_and_kill(pause_in_mend, (void *)&moments[_i]);
	file = open_file(DATA, BP_RDWR | BP_DURABLE);
	expect_eq(bp_size(file), PAGES * PAGE);
	expect_error((int)by_get(file), EIO);
	expect_mended();
}
END_TEST

static void put_then_write_back(void *file)
{
	expect_eq(bp_size(file), PAGES * PAGE);
	child_pause();
	write_pattern(file, 0, PAGE, 4);
	evict_everything();
}

START_TEST(mend_does_not_undo_a_newer_write)
{
	bp_file *file = lose_synced_puts();

	if (!file)
		return;
	struct child writer = child_start_paused(put_then_write_back, file);
	struct child mender = child_start_paused(pause_in_mend, (void *)&moments[_i]);

	child_resume(&writer);
	await_blocked(writer.pid, 1);
	child_finish(&mender);
	child_join(&writer);
	expect_pages(file, 0, 1, 4);
	expect_pages(file, 1, PAGES - 2, CHANGED);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(mend_writes_a_block_that_the_kernel_refuses_to_read)
{
	if (!mount_thin_disk(PAGE))
		return;
	expect_ok(mkdir("fs/db", 0755));
	make_thin_file(DATA, 1);

	bp_file *file = open_file(DATA, BP_RDWR | BP_DURABLE);

	write_pattern(file, 0, 100, CHANGED);
	write_pattern(file, 2000, 100, CHANGED);
	expect_ok(bp_sync(file));
	lose_pages();
	expect_disk_error(bp_checkpoint(test_pool));
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_read(file, 0, 100, CHANGED);
	expect_read(file, 100, 1900, ZEROS);
	expect_read(file, 2000, 100, CHANGED);
}
END_TEST

static void pause_in_miss(void *file)
{
	pause_after(CALL_PREAD, 1);
	expect_error(try_page(file, 0, BP_READ), EIO);
}

START_TEST(read_that_a_mend_overtakes_fails)
{
	bp_file *file = lose_synced_puts();

	if (!file)
		return;
	struct child reader = child_start_paused(pause_in_miss, file);

	expect(bp_clear_error(test_pool, DATA) > 0);
	child_finish(&reader);
	expect_pages(file, 0, PAGES - 1, CHANGED);
}
END_TEST

START_TEST(touch_before_anybody_has_heard_does_not_cost_the_mend)
{
	bp_file *file;

	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	touch_file(DATA);
	expect_error(bp_open(test_pool, DATA, BP_RDONLY, &file), ESTALE);
	expect_ok(bp_keep(test_pool, DATA));
	expect_mended();
}
END_TEST

START_TEST(file_that_was_moved_away_is_mended_on_its_return)
{
	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	expect_ok(rename(DATA, "fs/away"));
	expect(bp_checkpoint(test_pool) < 0);
	expect(bp_checkpoint(test_pool) < 0);
	expect_ok(rename("fs/away", DATA));
	expect_mended();
}
END_TEST

START_TEST(removed_file_is_given_up_by_a_discard_and_a_clearing)
{
	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	expect_ok(unlink(DATA));
	expect(bp_checkpoint(test_pool) < 0);
	expect_error(bp_clear_error(test_pool, DATA), ESTALE);
	expect_message("bufctl discard");
	expect_ok(bp_discard(test_pool, DATA));
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(mend_corrects_pages_that_were_read_before_anybody_heard)
{
	bp_page pinned;

	if (!lose_puts_of_the_dead(BP_DURABLE))
		return;
	bp_file *file = open_file(DATA, BP_RDWR | BP_DURABLE);

	/* An outsider has taken the error before this open, and now reads the older bytes in. */
	expect_stored(DATA, 0, PAGES * PAGE, ZEROS);
	expect_pages(file, 0, 1, ZEROS);
	write_pattern(file, PAGE, 100, 3);
	expect_ok(bp_get(file, PAGES - 1, BP_PIN, &pinned));
	expect_disk_error(bp_checkpoint(test_pool));
	write_pattern(file, 2 * PAGE, PAGE, 3);
	write_pattern(file, PAGE + 100, 100, 3);
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_ok(bp_put(&pinned));
	expect_pages(file, 0, 1, CHANGED);
	expect_read(file, PAGE, 200, 3);
	expect_read(file, PAGE + 200, PAGE - 200, CHANGED);
	expect_pages(file, 2, 1, 3);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored(DATA, PAGE + 200, PAGE - 200, CHANGED);
}
END_TEST

static void pause_in_write_back(void *unused)
{
	(void)unused;
	pause_after(CALL_PWRITE, 1);
	(void)bp_evict(attach_again(), DATA, NULL);
}

START_TEST(late_write_back_does_not_make_a_killed_mend_pass_for_an_outsider)
{
	bp_file *file = open_thin(BP_DURABLE);

	if (!file)
		return;
	expect_ok(bp_truncate(file, PAGE));
	expect_ok(bp_extend(file, PAGES * PAGE));
	change_pages(file, 0, PAGES - 1, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES - 1);
	change_pages(file, 2, 1, 3);
	change_pages(file, 2, 1, CHANGED);
	expect_ok(bp_sync(file));

	struct child writer = child_start_paused(pause_in_write_back, NULL);

	lose_writes(DATA);
	forget_cached(DATA);
	expect_disk_error(bp_close(file));

	struct child mender = child_start_paused(pause_in_mend, (void *)&moments[1]);

	child_resume(&writer);
	await_blocked(writer.pid, 1);
	child_kill(&writer);
	child_kill(&mender);
	open_file(DATA, BP_RDWR | BP_DURABLE);
	expect_mended();
}
END_TEST

START_TEST(file_that_lives_on_by_another_link_has_nothing_to_mend_from)
{
	bp_file *file = open_thin(BP_DURABLE);

	if (!file)
		return;
	expect_ok(link(DATA, "fs/link"));
	expect_ok(bp_unlink(test_pool, DATA));
	change_pages(file, 0, PAGES, CHANGED);
	evict_everything();
	lose_writes("fs/link");
	expect_error((int)by_get(file), EIO);
	expect(bp_clear_error(test_pool, "fs/link") > 0);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, clearing_mends_a_durable_file, closings);
	tcase_add_test(tests, mend_on_a_disk_that_still_fails_clears_nothing);
	tcase_add_test(tests, copy_of_a_durable_file_has_what_the_disk_lost);
	tcase_add_test(tests, touch_does_not_cost_the_mend);
	add_table_test(tests, killed_mend_hides_the_file_and_can_be_repeated, moments);
	add_table_test(tests, mend_does_not_undo_a_newer_write, moments);
	tcase_add_test(tests, mend_writes_a_block_that_the_kernel_refuses_to_read);
	tcase_add_test(tests, read_that_a_mend_overtakes_fails);
	tcase_add_test(tests, touch_before_anybody_has_heard_does_not_cost_the_mend);
	tcase_add_test(tests, file_that_was_moved_away_is_mended_on_its_return);
	tcase_add_test(tests, removed_file_is_given_up_by_a_discard_and_a_clearing);
	tcase_add_test(tests, mend_corrects_pages_that_were_read_before_anybody_heard);
	tcase_add_test(tests, late_write_back_does_not_make_a_killed_mend_pass_for_an_outsider);
	tcase_add_test(tests, file_that_lives_on_by_another_link_has_nothing_to_mend_from);
}
