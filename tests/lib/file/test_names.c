/* Tests changes of a file's name, made through the pool or bypassing it. */
#include "tests/support/support.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

START_TEST(unlinked_file_lasts_while_open)
{
	bp_file *file = open_pages("data", 8);
	bp_file *gone = NULL;

	change_pages(file, 0, 4, CHANGED);
	expect_eq(bp_stale(file), 0);
	expect_ok(bp_unlink(test_pool, "data"));
	expect_eq(bp_stale(file), 1);
	expect_eq(stored_size("data"), -ENOENT);
	expect_error(bp_open(test_pool, "data", BP_RDWR, &gone), ENOENT);

	bp_file *successor = open_pages("data", 8);
	write_pattern(file, 8 * PAGE, PAGE, 3);
	evict_everything();
	expect_pages(file, 0, 4, CHANGED);
	expect_pages(file, 4, 4, ORIGINAL);
	expect_pages(file, 8, 1, 3);
	expect_ok(bp_sync(file));
	expect_ok(bp_close(file));
	expect_eq(bp_stale(successor), 0);
	expect_pages(successor, 0, 8, ORIGINAL);
	expect_stored("data", 0, 8 * PAGE, ORIGINAL);
}
END_TEST

START_TEST(unlink_frees_the_buffers)
{
	bp_file *closed = open_pages("closed", 4);
	bp_file *open = open_pages("open", 3);

	change_pages(closed, 0, 4, CHANGED);
	change_pages(open, 0, 3, CHANGED);
	expect_ok(bp_close(closed));
	expect_ok(bp_unlink(test_pool, "closed"));
	expect_ok(bp_unlink(test_pool, "open"));
	expect_eq(stat_of("used"), 3);
	expect_ok(bp_close(open));
	expect_eq(stat_of("used"), 0);
	expect_eq(stat_of("dirty"), 0);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static void attach_evict_and_checkpoint(void *arg)
{
	attach_and_evict(arg);
	expect_ok(bp_checkpoint(test_pool));
}

START_TEST(unlinked_file_survives_eviction_by_others)
{
	bp_file *file = open_pages("data", 8);

	change_pages(file, 0, 8, CHANGED);
	expect_ok(bp_unlink(test_pool, "data"));
	child_run(attach_evict_and_checkpoint, NULL);
	expect_pages(file, 0, 8, CHANGED);
}
END_TEST

START_TEST(rename_carries_dirty_pages)
{
	bp_file *file = open_pages("old", 2);

	change_pages(file, 0, 2, CHANGED);
	expect_ok(mkdir("folder", 0700));
	expect_ok(bp_rename(test_pool, "old", "folder/new"));
	expect_eq(bp_stale(file), 0);
	expect_eq(stored_size("old"), -ENOENT);
	expect(info_of("new").open);
	make_file("old", 2 * PAGE, 3);
	child_run(attach_and_checkpoint, NULL);
	expect_stored("folder/new", 0, 2 * PAGE, CHANGED);
	expect_stored("old", 0, 2 * PAGE, 3);
}
END_TEST

START_TEST(rename_over_an_open_file)
{
	bp_file *source = open_pages("source", 2);
	bp_file *target = open_pages("target", 3);

	change_pages(source, 0, 2, CHANGED);
	change_pages(target, 0, 3, 3);
	expect_ok(bp_rename(test_pool, "source", "target"));
	expect_eq(bp_stale(source), 0);
	expect_eq(bp_stale(target), 1);
	expect_pages(open_file("target", BP_RDONLY), 0, 2, CHANGED);
	evict_everything();
	expect_pages(target, 0, 3, 3);
	expect_ok(bp_close(target));
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stored_size("target"), 2 * PAGE);
	expect_stored("target", 0, 2 * PAGE, CHANGED);
}
END_TEST

START_TEST(failed_or_idle_name_change_loses_nothing)
{
	bp_file *file = open_pages("data", 1);

	change_pages(file, 0, 1, CHANGED);
	expect_ok(mkdir("folder", 0700));
	expect_ok(bp_rename(test_pool, "data", "./data"));
	expect_error(bp_rename(test_pool, "missing", "data"), ENOENT);
	expect_error(bp_rename(test_pool, "data", "missing/data"), ENOENT);
	expect_error(bp_rename(test_pool, "data", "folder"), EISDIR);
	expect_error(bp_rename(test_pool, "data", NULL), EINVAL);
	expect_error(bp_rename(test_pool, NULL, "data"), EINVAL);
	expect_error(bp_rename(NULL, "data", "new"), EINVAL);
	expect_error(bp_unlink(test_pool, "missing"), ENOENT);
	expect_message("missing");
	expect_error(bp_unlink(test_pool, "folder"), EISDIR);
	expect_error(bp_unlink(test_pool, NULL), EINVAL);
	expect_error(bp_unlink(NULL, "data"), EINVAL);
	expect_eq(bp_stale(file), 0);
	child_run(attach_and_checkpoint, NULL);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(file_that_the_pool_never_saw)
{
	make_file("old", 10, ORIGINAL);
	expect_ok(bp_rename(test_pool, "old", "new"));
	expect_stored("new", 0, 10, ORIGINAL);
	expect_ok(bp_unlink(test_pool, "new"));
	expect_eq(stored_size("new"), -ENOENT);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(unlinking_a_symbolic_link_spares_its_target)
{
	make_file("data", PAGE, ORIGINAL);
	expect_ok(symlink("data", "soft"));
	bp_file *file = open_file("soft", BP_RDWR);
	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_unlink(test_pool, "soft"));
	expect_eq(bp_stale(file), 0);
	child_run(attach_and_checkpoint, NULL);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(unlinking_one_hard_link_keeps_the_changes)
{
	bp_file *file = open_pages("data", 1);

	expect_ok(link("data", "hard"));
	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_unlink(test_pool, "data"));
	expect_ok(bp_close(file));
	expect_stored("hard", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(file_of_another_pool_keeps_its_name)
{
	bp_pool *other = other_pool("other");

	(void)open_pages("data", 1);
	make_file("new", 1, CHANGED);
	expect_error(bp_unlink(other, "data"), EBUSY);
	expect_error(bp_rename(other, "data", "moved"), EBUSY);
	expect_error(bp_rename(other, "new", "data"), EBUSY);
	expect_stored("data", 0, PAGE, ORIGINAL);
	expect_ok(bp_detach(other));
}
END_TEST

START_TEST(pages_of_a_replaced_file_wait_for_its_return)
{
	make_file("data", 3 * PAGE, ORIGINAL);
	leave_changes("data", 2);
	expect_ok(rename("data", "moved"));
	make_file("data", 3 * PAGE, 3);
	expect(bp_checkpoint(test_pool) < 0);
	expect_message("data");
	evict_everything();
	expect_stored("data", 0, 3 * PAGE, 3);
	expect_ok(rename("moved", "data"));
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, 2 * PAGE, CHANGED);
}
END_TEST

START_TEST(discard_drops_only_what_cannot_be_written)
{
	make_file("data", 3 * PAGE, ORIGINAL);
	leave_changes("data", 2);
	expect_error(bp_discard(test_pool, "data"), EEXIST);
	expect_ok(unlink("data"));
	expect_eq(bp_discard(test_pool, "data"), 2);
	expect_eq(stat_of("dirty"), 0);
	expect_ok(bp_checkpoint(test_pool));

	(void)open_pages("open", 1);
	expect_ok(unlink("open"));
	expect_error(bp_discard(test_pool, "open"), EBUSY);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, unlinked_file_lasts_while_open);
	tcase_add_test(tests, unlink_frees_the_buffers);
	tcase_add_test(tests, unlinked_file_survives_eviction_by_others);
	tcase_add_test(tests, rename_carries_dirty_pages);
	tcase_add_test(tests, rename_over_an_open_file);
	tcase_add_test(tests, failed_or_idle_name_change_loses_nothing);
	tcase_add_test(tests, file_that_the_pool_never_saw);
	tcase_add_test(tests, unlinking_a_symbolic_link_spares_its_target);
	tcase_add_test(tests, unlinking_one_hard_link_keeps_the_changes);
	tcase_add_test(tests, file_of_another_pool_keeps_its_name);
	tcase_add_test(tests, pages_of_a_replaced_file_wait_for_its_return);
	tcase_add_test(tests, discard_drops_only_what_cannot_be_written);
}
