/* Tests who recovers a folder's durable files after the loss of their pool, and who refuses to. */
#include "tests/lib/durable/folder.h"
#include "tests/lib/kernel/calls.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTES (FILE_PAGES * PAGE)

static int is_recovery(const struct bp_event_info *event, void *unused)
{
	(void)unused;
	return strcmp(event->kind, "recovery") == 0 && strstr(event->text, "recovered 2 files");
}

static void open_to_read(void)
{
	expect_pages(open_file("db/a", BP_RDONLY), 0, FILE_PAGES, CHANGED);
	expect_eq(stat_of("journal_recoveries"), 1);
	expect_eq(bp_events(test_pool, 0, is_recovery, NULL), 1);
}

static void open_with_larger_pages(void)
{
	replace_pool((struct bp_config){.page_size = 4 * PAGE});
	expect_read(open_file("db/a", BP_RDWR), 0, BYTES, CHANGED);
}

static void open_in_another_pool(void)
{
	bp_pool *pool = other_pool("second");
	bp_file *file;

	expect_ok(bp_open(pool, "db/a", DURABLE, &file));
	expect_read(file, 0, BYTES, CHANGED);
	expect_ok(bp_detach(pool));
}

static void open_by_a_symbolic_link(void)
{
	expect_ok(symlink("db/a", "link"));
	expect_pages(open_file("link", BP_RDONLY), 0, FILE_PAGES, CHANGED);
}

static void unlink_one(void)
{
	expect_ok(bp_unlink(test_pool, "db/a"));
	expect_eq(stored_size("db/a"), -ENOENT);
}

static void rename_one_away(void)
{
	expect_ok(bp_rename(test_pool, "db/a", "away"));
	expect_stored("away", 0, BYTES, CHANGED);
}

static void rename_over_one(void)
{
	make_file("new", BYTES, 3);
	expect_ok(bp_rename(test_pool, "new", "db/a"));
	expect_stored("db/a", 0, BYTES, 3);
}

static void prewarm_one(void)
{
	expect_eq(bp_prewarm(test_pool, "db/a", 0), FILE_PAGES);
}

static void recover_without_a_pool(void)
{
	expect_eq(bp_recover("db", 0), 2);
	expect_eq(bp_recover("db", 0), 0);
}

static void force_without_need(void)
{
	expect_eq(bp_recover("db", BP_FORCE), 2);
	expect_eq(stored_size(JOURNAL ".damaged"), -ENOENT);
}

static void (*const first_uses[])(void) = {open_to_read,
					   open_with_larger_pages,
					   open_in_another_pool,
					   open_by_a_symbolic_link,
					   unlink_one,
					   rename_one_away,
					   rename_over_one,
					   prewarm_one,
					   recover_without_a_pool,
					   force_without_need};

START_TEST(first_use_recovers_the_whole_folder)
{
	leave_journal();
	first_uses[_i]();
	expect_stored("db/b", 0, BYTES, CHANGED);
	expect_eq(stored_size(JOURNAL), -ENOENT);
}
END_TEST

static void pause_in_replay(void *unused)
{
	(void)unused;
	pause_after(CALL_PWRITE, 3);
	expect_eq(bp_recover("db", 0), 2);
}

static void open_and_read(void *unused)
{
	(void)unused;
	expect_pages(open_file("db/b", DURABLE), 0, FILE_PAGES, CHANGED);
}

static void (*const endings[])(struct child *) = {child_finish, child_kill};

START_TEST(openers_wait_for_a_recovery_and_take_over_a_killed_one)
{
	struct child openers[3];
	bp_file *file;

	leave_journal();

	struct child first = child_start_paused(pause_in_replay, NULL);

	expect_ok(bp_set_timeout(test_pool, 20));
	expect_error(bp_open(test_pool, "db/b", BP_RDONLY, &file), ETIMEDOUT);
	expect_message("recovering");
	expect_ok(bp_set_timeout(test_pool, -1));
	for (int i = 0; i < COUNT_OF(openers); i++)
		openers[i] = child_start(open_and_read, NULL);
	await_blocked(0, COUNT_OF(openers));
	endings[_i](&first);
	for (int i = 0; i < COUNT_OF(openers); i++)
		child_join(&openers[i]);
	expect_stored("db/a", 0, BYTES, CHANGED);
}
END_TEST

START_TEST(moved_and_copied_folders_recover)
{
	leave_journal();
	copy_folder("db", "copy");
	expect_ok(rename("db", "moved"));
	expect_pages(open_file("copy/a", BP_RDONLY), 0, FILE_PAGES, CHANGED);
	expect_stored("moved/a", 0, BYTES, ORIGINAL);
	expect_pages(open_file("moved/a", BP_RDONLY), 0, FILE_PAGES, CHANGED);
}
END_TEST

static void lose_b(void)
{
	expect_ok(unlink("db/b"));
}

/* The new file most likely gets the number of the old one's inode. */
static void make_b_anew(void)
{
	lose_b();
	make_file("db/b", BYTES, 3);
}

static void link_b_elsewhere(void)
{
	lose_b();
	make_file("elsewhere", BYTES, 3);
	expect_ok(symlink("../elsewhere", "db/b"));
}

static void restore_shorter_b_in_place(void)
{
	make_file("db/b", BYTES - PAGE, 3);
}

static void backdate_b(void)
{
	/* The change of status must get a later time than the journal has recorded. */
	touch_file("db/b");
	expect_ok(utimensat(AT_FDCWD, "db/b", (struct timespec[]){{1000000, 0}, {1000000, 0}}, 0));
}

static void restore_b_with_its_time(void)
{
	make_file("db/b", BYTES, 3);
	backdate_b();
}

static void (*const mishaps[])(void) = {lose_b, make_b_anew, link_b_elsewhere,
					restore_shorter_b_in_place, restore_b_with_its_time};

START_TEST(missing_or_replaced_file_needs_force)
{
	bp_file *file;

	leave_journal();
	mishaps[_i]();
	expect_error(bp_open(test_pool, "db/a", BP_RDONLY, &file), ESTALE);
	expect_message(_i == 0 ? "missing" : "replaced");
	expect_message("bufctl recover --force");
	expect(bp_open(test_pool, "db/b", DURABLE, &file) < 0 || _i == 2);
	expect_error(bp_recover("db", 0), ESTALE);
	expect_stored("db/a", 0, BYTES, ORIGINAL);

	uint64_t journal = digest_of(JOURNAL);

	expect_eq(bp_recover("db", BP_FORCE), 1);
	expect_eq(digest_of(JOURNAL ".damaged"), journal);
	expect_pages(open_file("db/a", DURABLE), 0, FILE_PAGES, CHANGED);
	if (_i == 0)
		expect_eq(stored_size("db/b"), -ENOENT);
	else
		expect_stored("db/b", 0, _i == 3 ? BYTES - PAGE : BYTES, 3);
}
END_TEST

START_TEST(file_that_is_put_back_recovers)
{
	leave_journal();
	expect_ok(rename("db/b", "aside"));
	expect_error(bp_recover("db", 0), ESTALE);
	expect_ok(rename("aside", "db/b"));
	expect_pages(open_file("db/b", BP_RDONLY), 0, FILE_PAGES, CHANGED);
}
END_TEST

START_TEST(recover_checks_its_arguments)
{
	make_file("file", 1, ORIGINAL);
	expect_error(bp_recover(NULL, 0), EINVAL);
	expect_error(bp_recover(".", BP_RELATIVE), EINVAL);
	expect_error(bp_recover("missing", 0), ENOENT);
	expect_error(bp_recover("file", 0), ENOTDIR);
}
END_TEST

static void change_names_and_lengths(void *unused)
{
	(void)unused;
	bp_file *a = open_durable("db/a", FILE_PAGES);
	bp_file *fresh = open_file("db/fresh", DURABLE);

	change_pages(open_durable("db/b", FILE_PAGES), 0, FILE_PAGES, 3);
	change_pages(open_durable("db/gone", 1), 0, 1, 3);
	change_pages(a, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_truncate(a, PAGE + 5));
	expect_ok(bp_extend(a, 3 * PAGE + 1));
	write_pattern(fresh, 0, 100, CHANGED);
	expect_ok(bp_rename(test_pool, "db/fresh", "db/b"));
	expect_ok(bp_unlink(test_pool, "db/gone"));
	write_pattern(fresh, 100, 100, CHANGED);
	expect_ok(bp_sync(a));
}

START_TEST(names_and_lengths_are_recovered)
{
	child_run(change_names_and_lengths, NULL);
	lose_segment();
	expect_eq(bp_recover("db", 0), 2);
	expect_eq(stored_size("db/a"), 3 * PAGE + 1);
	expect_stored("db/a", 0, PAGE + 5, CHANGED);
	expect_stored("db/a", PAGE + 5, 2 * PAGE - 4, ZEROS);
	expect_eq(stored_size("db/b"), 200);
	expect_stored("db/b", 0, 200, CHANGED);
}
END_TEST

static void edit_checksummed(void *sync)
{
	bp_file *file = open_file("db/a", DURABLE | BP_CHECKSUM);
	bp_page page;

	expect_ok(bp_extend(file, 4 * PAGE));
	for (uint64_t number = 0; number < 4; number++) {
		expect_ok(bp_get(file, number, BP_EDIT, &page));
		expect_ok(bp_edit(&page, 0, 1));
		++*(char *)page.data;
		expect_ok(bp_put(&page));
	}
	expect_ok(sync ? bp_sync(file) : bp_close(file));
}

START_TEST(recovery_mends_a_torn_page_and_blesses_no_damaged_one)
{
	unsigned bad = 0;

	expect_ok(mkdir("db", 0755));
	child_run(edit_checksummed, NULL);
	child_run(edit_checksummed, &(bool){true});
	lose_segment();
	write_stored("db/a", "\2", PAGE, 1);
	write_stored("db/a", "rot", 2 * PAGE + PAGE / 2, 3);
	expect_eq(bp_recover("db", 0), 1);
	expect_eq(bp_verify(NULL, "db/a", PAGE, note_bad_page, &bad), 1);
	expect_eq(bad, 1U << 2);
}
END_TEST

START_TEST(verify_does_not_take_a_torn_page_for_a_damaged_one)
{
	expect_ok(mkdir("db", 0755));
	child_run(edit_checksummed, NULL);
	child_run(edit_checksummed, &(bool){true});
	lose_segment();
	write_stored("db/a", "\2", PAGE, 1);
	expect_eq(bp_verify(_i ? NULL : test_pool, "db/a", _i ? PAGE : 0, NULL, NULL), 0);
}
END_TEST

START_TEST(listing_gives_a_journal_its_size)
{
	expect_ok(bp_sync(open_durable("db/a", 1)));
	expect(stat_of("journal_bytes") > 0);
	expect_eq(info_of("bufpool.journal").size_bytes, stat_of("journal_bytes"));
}
END_TEST

static void close_up_to_the_unlink(void *unused)
{
	(void)unused;
	bp_file *file = open_durable("db/a", 1);

	pause_after(CALL_UNLINK, 1);
	expect_ok(bp_close(file));
}

START_TEST(joiner_takes_over_from_a_closer_that_died_after_removing_the_journal)
{
	expect_ok(mkdir("db", 0755));
	make_file("db/b", BYTES, ORIGINAL);
	/* Only a file's first open examines the folder, so the durable open below does not. */
	open_file("db/b", BP_RDONLY);
	run_and_kill(close_up_to_the_unlink, NULL);
	expect_eq(stored_size(JOURNAL), -ENOENT);

	bp_file *file = open_file("db/b", DURABLE);

	change_pages(file, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_sync(file));
	copy_folder("db", "copy");
	expect_eq(bp_recover("copy", 0), 1);
	expect_stored("copy/b", 0, BYTES, CHANGED);
}
END_TEST

static void extend_and_begin_a_cut(void *unused)
{
	(void)unused;
	bp_file *file = open_durable("db/a", 1);

	expect_ok(bp_extend(file, 8 * PAGE));
	pause_before(CALL_FTRUNCATE);
	expect_ok(bp_truncate(file, 4 * PAGE));
}

START_TEST(checkpoint_stores_the_length_of_a_file_that_is_being_cut)
{
	expect_ok(bp_set(test_pool, "journal_size", 1 << 20));

	bp_file *file = open_durable("db/b", FILE_PAGES);

	run_and_kill(extend_and_begin_a_cut, NULL);
	for (unsigned version = CHANGED; !stat_of("journal_checkpoints"); version++)
		change_pages(file, 0, FILE_PAGES, version);
	copy_folder("db", "copy");
	expect_eq(bp_recover("copy", 0), 2);
	expect_eq(stored_size("copy/a"), 4 * PAGE);
}
END_TEST

START_TEST(refused_creation_leaves_the_file_to_the_other_pool)
{
	bp_pool *second = other_pool("second");
	bp_file *file;

	(void)open_durable("db/a", 1);
	expect_error(bp_open(second, "db/new", DURABLE, &file), EBUSY);
	expect_eq(stored_size("db/new"), 0);
	expect_ok(bp_detach(second));
}
END_TEST

START_TEST(file_that_was_only_backdated_recovers_after_a_touch)
{
	leave_journal();
	backdate_b();
	expect_error(bp_recover("db", 0), ESTALE);
	expect_message("touch it");
	touch_file("db/b");
	expect_ok(chmod("db/a", 0600));
	expect_eq(bp_recover("db", 0), 2);
	expect_stored("db/b", 0, BYTES, CHANGED);
}
END_TEST

static void change_b(void *unused)
{
	(void)unused;
	bp_file *file = open_file("db/b", DURABLE);

	change_pages(file, 0, FILE_PAGES, CHANGED);
	expect_ok(bp_sync(file));
}

/* A time in the future is no measure, since the next write takes it back. */
START_TEST(restore_is_noticed_in_a_file_that_was_dated_ahead)
{
	expect_ok(mkdir("db", 0755));
	make_file("db/b", BYTES, ORIGINAL);
	expect_ok(utimensat(AT_FDCWD, "db/b", (struct timespec[]){{0, 0}, {INT32_MAX, 0}}, 0));
	child_run(change_b, NULL);
	lose_segment();
	restore_b_with_its_time();
	expect_error(bp_recover("db", 0), ESTALE);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, first_use_recovers_the_whole_folder, first_uses);
	add_table_test(tests, openers_wait_for_a_recovery_and_take_over_a_killed_one, endings);
	tcase_add_test(tests, moved_and_copied_folders_recover);
	add_table_test(tests, missing_or_replaced_file_needs_force, mishaps);
	tcase_add_test(tests, file_that_is_put_back_recovers);
	tcase_add_test(tests, recover_checks_its_arguments);
	tcase_add_test(tests, names_and_lengths_are_recovered);
	tcase_add_test(tests, recovery_mends_a_torn_page_and_blesses_no_damaged_one);
	tcase_add_loop_test(tests, verify_does_not_take_a_torn_page_for_a_damaged_one, 0, 2);
	tcase_add_test(tests, listing_gives_a_journal_its_size);
	tcase_add_test(tests, checkpoint_stores_the_length_of_a_file_that_is_being_cut);
	tcase_add_test(tests, joiner_takes_over_from_a_closer_that_died_after_removing_the_journal);
	tcase_add_test(tests, refused_creation_leaves_the_file_to_the_other_pool);
	tcase_add_test(tests, file_that_was_only_backdated_recovers_after_a_touch);
	tcase_add_test(tests, restore_is_noticed_in_a_file_that_was_dated_ahead);
}
