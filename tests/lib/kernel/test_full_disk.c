/* Tests that a sync sees each failed write-back on a disk that fills up, and what that costs. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define DATA "fs/data"
#define PAGES 4

static bool set_up_disk(void)
{
	if (!mount_thin_disk(PAGE))
		return false;
	make_thin_file(DATA, PAGES);
	return true;
}

/* The pages reach the kernel with no fsync, as by any eviction. */
static bp_file *open_and_write_back(const char *path)
{
	bp_file *file = open_file(path, BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, path, NULL), PAGES);
	return file;
}

static void write_and_die(void *path)
{
	test_pool = attach_again();
	open_and_write_back(path);
	_exit(0);
}

static void leave_unsynced(const char *path)
{
	child_run(write_and_die, (void *)path);
}

static void checkpoint_fails(void *unused)
{
	(void)unused;
	expect_disk_error(bp_checkpoint(attach_again()));
}

static void open_and_fail_to_sync(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	expect_disk_error(bp_sync(open_file(DATA, BP_RDWR)));
	expect_message("clear-error");
}

static void (*const latecomers[])(void *) = {checkpoint_fails, open_and_fail_to_sync};

static void take_file_system_error(void)
{
	int fd = open("fs", O_RDONLY | O_CLOEXEC);

	expect_eq(syncfs(fd), -1);
	expect_ok(close(fd));
}

START_TEST(witness_sees_the_error_that_an_outsider_took)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	lose_writes(DATA);
	expect_disk_error(bp_sync(file));
	expect_message("clear-error");
	expect_disk_error(bp_sync(file));
	expect_disk_error(bp_checkpoint(test_pool));
	expect(info_of("data").sync_error != 0);
}
END_TEST

START_TEST(latecomer_sees_the_error_while_the_witness_lives)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	lose_writes(DATA);
	child_run(latecomers[_i], NULL);
	expect_disk_error(bp_sync(file));
}
END_TEST

START_TEST(latecomer_sees_the_error_after_the_witness_died)
{
	if (!set_up_disk())
		return;
	leave_unsynced(DATA);
	lose_writes(DATA);
	child_run(latecomers[_i], NULL);
	child_run(latecomers[1 - _i], NULL);
}
END_TEST

START_TEST(witness_is_asked_after_a_checkpoint_that_could_not_know)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	lose_writes(DATA);
	take_file_system_error();
	child_run(attach_and_checkpoint, NULL);
	expect_disk_error(bp_sync(file));
	child_run(checkpoint_fails, NULL);
}
END_TEST

START_TEST(close_reports_and_records_the_error)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	lose_writes(DATA);
	take_file_system_error();
	expect_disk_error(bp_close(file));
	child_run(latecomers[_i], NULL);
}
END_TEST

static void die_in_fsync(void *file)
{
	fill_disk();
	pause_after(CALL_FDATASYNC, 1);
	(void)bp_sync(file);
}

static void write_and_die_in_fsync(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	die_in_fsync(open_and_write_back(DATA));
}

START_TEST(error_outlives_a_witness_killed_in_its_fsync)
{
	if (!set_up_disk())
		return;
	run_and_kill(write_and_die_in_fsync, NULL);
	free_disk();
	child_run(latecomers[_i], NULL);
}
END_TEST

static const bool repairs[] = {false, true};

START_TEST(error_outlives_a_killed_child_that_shared_the_witness)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	run_and_kill(die_in_fsync, file);
	free_disk();
	if (repairs[_i])
		expect_sound(test_pool);
	expect_disk_error(bp_sync(file));
}
END_TEST

static void sync_and_die(void *file)
{
	pause_after(CALL_FDATASYNC, 1);
	(void)bp_sync(file);
}

START_TEST(death_in_a_good_fsync_is_no_error)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	run_and_kill(sync_and_die, file);
	expect_ok(bp_sync(file));
	(void)calls_made(CALL_SYNCFS);
	change_pages(file, 0, 1, 3);
	expect_ok(bp_sync(file));
	expect_eq(calls_made(CALL_SYNCFS), 0);
}
END_TEST

static void wait_then_write_and_sync(void *path)
{
	test_pool = attach_again();
	bp_file *file = open_file(path, BP_RDWR);

	child_pause();
	change_pages(file, 0, PAGES, 3);
	expect_ok(bp_sync(file));
	expect_ok(bp_close(file));
}

START_TEST(every_process_syncs_again_after_the_error_is_cleared)
{
	if (!set_up_disk())
		return;
	struct child idle = child_start_paused(wait_then_write_and_sync, (void *)DATA);
	bp_file *file = open_and_write_back(DATA);

	lose_writes(DATA);
	child_run(latecomers[_i], NULL);
	expect_disk_error(bp_sync(file));
	expect(bp_clear_error(test_pool, DATA) > 0);

	child_finish(&idle);
	change_pages(file, 0, PAGES, 4);
	expect_ok(bp_sync(file));
	leave_unsynced(DATA);
	child_run(attach_and_checkpoint, NULL);
	expect_ok(bp_close(file));
	expect_stored(DATA, 0, PAGES * PAGE, CHANGED);
}
END_TEST

START_TEST(new_error_right_after_a_cleared_one_is_seen)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	lose_writes(DATA);
	expect_disk_error(bp_sync(file));
	expect(bp_clear_error(test_pool, DATA) > 0);
	/* The clearing has stored the old pages, so only new ones lack backing store. */
	write_pattern(file, PAGES * PAGE, PAGES * PAGE, 3);
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
	lose_writes(DATA);
	expect_disk_error(bp_sync(file));
}
END_TEST

static void fail_an_unrelated_write(void)
{
	make_thin_file("fs/unrelated", PAGES);
	write_stored("fs/unrelated", "x", 0, 1);
	lose_writes("fs/unrelated");
}

START_TEST(witness_is_not_blamed_for_another_file)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	fail_an_unrelated_write();
	expect_ok(bp_sync(file));
	child_run(attach_and_checkpoint, NULL);
}
END_TEST

START_TEST(removed_file_is_not_blamed_for_good)
{
	if (!set_up_disk())
		return;
	leave_unsynced(DATA);
	expect_ok(unlink(DATA));
	fail_an_unrelated_write();
	/* The first cannot tell a removed file from a moved one, and may fail. */
	(void)bp_checkpoint(test_pool);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(moved_file_is_blamed_under_its_new_name)
{
	if (!set_up_disk())
		return;
	leave_unsynced(DATA);
	lose_writes(DATA);
	expect_ok(rename(DATA, "fs/moved"));
	child_run(checkpoint_fails, NULL);
	bp_file *file = open_file("fs/moved", BP_RDWR);

	expect_disk_error(bp_sync(file));
	expect(bp_clear_error(test_pool, "fs/moved") > 0);
	expect_ok(bp_sync(file));
}
END_TEST

START_TEST(one_syncfs_error_counts_against_each_file_without_a_witness)
{
	if (!set_up_disk())
		return;
	make_thin_file("fs/second", PAGES);
	leave_unsynced(DATA);
	leave_unsynced("fs/second");
	lose_writes("fs/second");
	/* This sync takes the file system's only report of the other file's error. */
	child_run(open_and_fail_to_sync, NULL);
	expect_disk_error(bp_sync(open_file("fs/second", BP_RDWR)));
}
END_TEST

START_TEST(cleared_error_is_not_blamed_on_a_neighbour)
{
	if (!set_up_disk())
		return;
	make_thin_file("fs/second", PAGES);
	leave_unsynced("fs/second");
	bp_file *second = open_file("fs/second", BP_RDWR);
	bp_file *file = open_and_write_back(DATA);

	expect_ok(fsync(open("fs/second", O_RDONLY | O_CLOEXEC)));
	lose_writes(DATA);
	expect_disk_error(bp_sync(file));
	expect(bp_clear_error(test_pool, DATA) > 0);
	/* Nobody can tell that this file was spared. Its error must not come back on the first. */
	expect_disk_error(bp_sync(second));
	expect(bp_clear_error(test_pool, "fs/second") > 0);
	change_pages(file, 0, PAGES, 3);
	change_pages(second, 0, PAGES, 3);
	expect_ok(bp_sync(second));
	expect_ok(bp_sync(file));
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

/* An overlay's syncfs tells nothing of the errors below it, so this may succeed. */
static void try_checkpoint(void *unused)
{
	(void)unused;
	(void)bp_checkpoint(attach_again());
}

START_TEST(witness_on_an_overlay_is_asked_after_a_checkpoint)
{
	if (!mount_thin_overlay(PAGES))
		return;
	bp_file *file = open_and_write_back("merged/data");

	lose_writes("merged/data");
	child_run(try_checkpoint, NULL);
	expect_disk_error(bp_sync(file));
}
END_TEST

static void read_then_try_sync(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("merged/data", BP_RDONLY);

	child_pause();
	(void)bp_sync(file);
}

START_TEST(reader_from_before_a_copy_up_is_no_witness)
{
	if (!mount_thin_overlay(PAGES))
		return;
	struct child reader = child_start_paused(read_then_try_sync, NULL);
	bp_file *file = open_and_write_back("merged/data");

	lose_writes("merged/data");
	child_finish(&reader);
	expect_disk_error(bp_sync(file));
}
END_TEST

static void expect_syncs(unsigned fdatasyncs, unsigned syncfses)
{
	expect_eq(calls_made(CALL_FDATASYNC), fdatasyncs);
	expect_eq(calls_made(CALL_SYNCFS), syncfses);
	expect_eq(calls_made(CALL_FSYNC), 0);
}

static void forget_syncs(void)
{
	(void)calls_made(CALL_FDATASYNC);
	(void)calls_made(CALL_SYNCFS);
	(void)calls_made(CALL_FSYNC);
}

START_TEST(cleared_error_on_an_overlay_hides_no_new_one)
{
	if (!mount_thin_overlay(PAGES))
		return;
	struct child idle = child_start_paused(wait_then_write_and_sync, (void *)"merged/data");

	/* The folders of the copy-up get their backing store, so that only data fails. */
	make_thin_file("fs/other", 1);
	bp_file *file = open_and_write_back("merged/data");

	fill_disk();
	expect_disk_error(bp_sync(file));
	expect_disk_error(bp_clear_error(test_pool, "merged/data"));
	free_disk();
	expect(bp_clear_error(test_pool, "merged/data") > 0);
	expect_ok(bp_extend(file, 2 * PAGES * PAGE));
	write_pattern(file, PAGES * PAGE, PAGES * PAGE, 3);
	fill_disk();
	expect_disk_error(bp_sync(file));
	free_disk();
	expect(bp_clear_error(test_pool, "merged/data") > 0);
	child_finish(&idle);
	change_pages(file, 0, PAGES, 4);
	expect_ok(bp_sync(file));
}
END_TEST

START_TEST(writer_on_an_overlay_is_a_witness_beside_an_older_reader)
{
	if (!mount_thin_overlay(PAGES))
		return;
	open_file("merged/data", BP_RDONLY);
	bp_file *file = open_and_write_back("merged/data");

	forget_syncs();
	expect_ok(bp_sync(file));
	expect_syncs(1, 0);
	change_pages(file, 0, PAGES, 3);
	expect_ok(bp_extend(file, 2 * PAGES * PAGE));
	change_pages(file, PAGES, PAGES, 3);
	expect_eq(bp_evict(test_pool, "merged/data", NULL), 2 * PAGES);
	lose_writes("merged/data");
	expect_disk_error(bp_sync(file));
}
END_TEST

START_TEST(sync_with_a_witness_costs_one_fdatasync)
{
	if (!set_up_disk())
		return;
	bp_file *file = open_and_write_back(DATA);

	forget_syncs();
	for (unsigned round = 0; round < 3; round++) {
		change_pages(file, 0, PAGES, CHANGED + round);
		write_pattern(file, (PAGES + round) * PAGE, 100, CHANGED);
		expect_ok(bp_sync(file));
		expect_syncs(1, 0);
	}
	expect_ok(bp_sync(file));
	expect_syncs(0, 0);
}
END_TEST

START_TEST(checkpoint_costs_one_syncfs_for_a_file_system)
{
	static const char *const paths[] = {DATA, "other/a", "fs/b", "other/c", "fs/d"};

	if (!set_up_disk() || !mount_new("tmpfs", "other", NULL))
		return;
	for (int i = 0; i < COUNT_OF(paths); i++) {
		make_thin_file(paths[i], PAGES);
		leave_unsynced(paths[i]);
	}
	forget_syncs();
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(calls_made(CALL_SYNCFS), 2);
	forget_syncs();
	expect_ok(bp_checkpoint(test_pool));
	expect_syncs(0, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, witness_sees_the_error_that_an_outsider_took);
	add_table_test(tests, latecomer_sees_the_error_while_the_witness_lives, latecomers);
	add_table_test(tests, latecomer_sees_the_error_after_the_witness_died, latecomers);
	tcase_add_test(tests, witness_is_asked_after_a_checkpoint_that_could_not_know);
	add_table_test(tests, close_reports_and_records_the_error, latecomers);
	add_table_test(tests, error_outlives_a_witness_killed_in_its_fsync, latecomers);
	add_table_test(tests, error_outlives_a_killed_child_that_shared_the_witness, repairs);
	tcase_add_test(tests, death_in_a_good_fsync_is_no_error);
	add_table_test(tests, every_process_syncs_again_after_the_error_is_cleared, latecomers);
	tcase_add_test(tests, new_error_right_after_a_cleared_one_is_seen);
	tcase_add_test(tests, witness_is_not_blamed_for_another_file);
	tcase_add_test(tests, removed_file_is_not_blamed_for_good);
	tcase_add_test(tests, moved_file_is_blamed_under_its_new_name);
	tcase_add_test(tests, one_syncfs_error_counts_against_each_file_without_a_witness);
	tcase_add_test(tests, cleared_error_is_not_blamed_on_a_neighbour);
	tcase_add_test(tests, witness_on_an_overlay_is_asked_after_a_checkpoint);
	tcase_add_test(tests, reader_from_before_a_copy_up_is_no_witness);
	tcase_add_test(tests, cleared_error_on_an_overlay_hides_no_new_one);
	tcase_add_test(tests, writer_on_an_overlay_is_a_witness_beside_an_older_reader);
	tcase_add_test(tests, sync_with_a_witness_costs_one_fdatasync);
	tcase_add_test(tests, checkpoint_costs_one_syncfs_for_a_file_system);
}
