/* Tests files on mounts that a process cannot see, and on unusual file systems. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static void hide_volume(void)
{
	expect(mount_new("tmpfs", "volume", NULL));
}

static void unmount_volume(void)
{
	expect(enter_private_mounts());
	expect_ok(umount2("volume", MNT_DETACH));
}

static void put_decoy_in_volume(void)
{
	hide_volume();
	make_file("volume/data", PAGE, ORIGINAL);
}

static void (*const blinds[])(void) = {hide_volume, unmount_volume, put_decoy_in_volume};

static void checkpoint_blindly(void *row)
{
	blinds[*(int *)row]();
	bp_pool *pool = attach_again();

	expect_error(bp_checkpoint(pool), ESTALE);
	expect_message("volume");
	expect_error(bp_checkpoint(pool), ESTALE);
	if (stored_size("volume/data") >= 0)
		expect_stored("volume/data", 0, PAGE, ORIGINAL);
}

START_TEST(checkpoint_without_the_mount_marks_nothing_synced)
{
	if (!mount_new("tmpfs", "volume", NULL))
		return;
	bp_file *file = open_pages("volume/data", 1);

	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_close(file));
	child_run(checkpoint_blindly, &_i);
	(void)calls_made(CALL_FDATASYNC);
	expect_ok(bp_sync(open_file("volume/data", BP_RDWR)));
	expect_eq(calls_made(CALL_FDATASYNC), 1);
}
END_TEST

static void put_and_pause(void *path)
{
	change_pages(open_file(path, BP_RDWR), 0, 1, CHANGED);
	child_pause();
}

START_TEST(checkpoint_without_the_mount_drops_no_page)
{
	if (!mount_new("tmpfs", "volume", NULL))
		return;
	make_file("volume/data", PAGE, ORIGINAL);
	run_and_kill(put_and_pause, (void *)"volume/data");
	child_run(checkpoint_blindly, &_i);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("volume/data", 0, PAGE, CHANGED);
}
END_TEST

static void die_in_rename(void *unused)
{
	(void)unused;
	change_pages(open_file("volume/data", BP_RDWR), 0, 1, CHANGED);
	pause_after(CALL_RENAME, 1);
	(void)bp_rename(test_pool, "volume/data", "volume/renamed");
}

START_TEST(interrupted_rename_waits_for_a_process_with_the_mount)
{
	if (!mount_new("tmpfs", "volume", NULL))
		return;
	make_file("volume/data", PAGE, ORIGINAL);
	run_and_kill(die_in_rename, NULL);
	child_run(checkpoint_blindly, &_i);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("volume/renamed", 0, PAGE, CHANGED);
	expect_eq(stat_of("pages_discarded"), 0);
}
END_TEST

static void die_in_unlink(void *unused)
{
	(void)unused;
	change_pages(open_file("volume/data", BP_RDWR), 0, 1, CHANGED);
	pause_after(CALL_UNLINK, 1);
	(void)bp_unlink(test_pool, "volume/data");
}

START_TEST(interrupted_unlink_waits_for_a_process_with_the_mount)
{
	if (!mount_new("tmpfs", "volume", NULL))
		return;
	make_file("volume/data", PAGE, ORIGINAL);
	run_and_kill(die_in_unlink, NULL);
	child_run(checkpoint_blindly, &_i);
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stat_of("dirty"), 0);
}
END_TEST

static bool set_up_overlay(bool linked)
{
	expect_ok(mkdir("lower", 0755));
	make_file("lower/data", 2 * PAGE, ORIGINAL);
	if (linked)
		expect_ok(link("lower/data", "lower/link"));
	return mount_overlay();
}

static const bool links[] = {false, true};

START_TEST(copy_up_after_a_reader_keeps_what_was_put)
{
	if (!set_up_overlay(links[_i]))
		return;
	bp_file *reader = open_file("merged/data", BP_RDONLY);

	expect_pages(reader, 0, 2, ORIGINAL);
	bp_file *writer = open_file("merged/data", BP_RDWR);

	change_pages(writer, 0, 1, CHANGED);
	expect_pages(open_file("merged/data", BP_RDONLY), 0, 1, CHANGED);
	/* The copy-up parts a file from its links, and the kernel leaves the reader with them. */
	expect_pages(links[_i] ? open_file("merged/link", BP_RDONLY) : reader, 0, 1,
		     links[_i] ? ORIGINAL : CHANGED);
	expect_ok(bp_sync(writer));
	child_run(attach_and_checkpoint, NULL);
	expect_stored("upper/data", 0, PAGE, CHANGED);
	expect_stored("upper/data", PAGE, PAGE, ORIGINAL);
	expect_stored("lower/data", 0, 2 * PAGE, ORIGINAL);
}
END_TEST

START_TEST(pages_of_the_dead_reach_a_copied_up_file)
{
	if (!set_up_overlay(links[_i]))
		return;
	run_and_kill(put_and_pause, (void *)"merged/data");
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("upper/data", 0, PAGE, CHANGED);
	expect_eq(stored_size("upper/link"), -ENOENT);
}
END_TEST

START_TEST(reader_copies_nothing_up)
{
	if (!set_up_overlay(links[_i]))
		return;
	bp_file *file = open_file("merged/data", BP_RDONLY | BP_WRITE_THROUGH);

	expect(bp_refresh(file) >= 0);
	expect_pages(file, 0, 2, ORIGINAL);
	expect_ok(bp_sync(file));
	expect_ok(bp_close(file));
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stored_size("upper/data"), -ENOENT);
}
END_TEST

static bool same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

START_TEST(refresh_sees_each_write_and_sets_no_time)
{
	if (!set_up_overlay(false))
		return;
	make_file("merged/data", 2 * PAGE, ORIGINAL);
	bp_file *file = open_file("merged/data", BP_RDWR | BP_WRITE_THROUGH);

	for (unsigned version = CHANGED; version < 20; version++) {
		struct stat before;
		struct stat after;
		char page[PAGE];

		fill_pattern(page, 0, PAGE, version);
		write_stored("merged/data", page, 0, PAGE);
		expect_ok(stat("merged/data", &before));
		expect_eq(bp_refresh(file), 1);
		expect_pages(file, 0, 1, version);
		expect_ok(bp_vouch(file));
		expect_ok(stat("merged/data", &after));
		expect(same_time(before.st_mtim, after.st_mtim));
		expect(same_time(before.st_ctim, after.st_ctim));
	}
}
END_TEST

START_TEST(growth_without_fallocate_writes_no_byte)
{
	bp_page page;

	if (!mount_new("ramfs", "volume", NULL))
		return;
	make_file("volume/data", 100, ORIGINAL);
	bp_file *file = open_file("volume/data", BP_RDWR);

	(void)calls_made(CALL_PWRITE);
	expect_ok(bp_extend(file, PAGE + 1));
	expect_ok(bp_truncate(file, 3 * PAGE));
	expect_ok(bp_append(file, &page));
	expect_eq(page.number, 3);
	fill_page(&page, CHANGED);
	expect_ok(bp_put(&page));
	write_pattern(file, 4 * PAGE, 7, CHANGED);
	expect_eq(calls_made(CALL_PWRITE), 0);

	expect_ok(bp_sync(file));
	expect(calls_made(CALL_PWRITE) > 0);
	expect_eq(stored_size("volume/data"), 4 * PAGE + 7);
	expect_stored("volume/data", 0, 100, ORIGINAL);
	expect_stored("volume/data", 100, 3 * PAGE - 100, ZEROS);
	expect_stored("volume/data", 3 * PAGE, PAGE + 7, CHANGED);
}
END_TEST

START_TEST(growth_on_a_full_file_system_changes_nothing)
{
	bp_page page;

	if (!mount_new("tmpfs", "volume", "size=16k"))
		return;
	bp_file *file = open_pages("volume/data", 4);

	expect_error(bp_extend(file, 8 * PAGE), ENOSPC);
	expect_error(bp_truncate(file, 8 * PAGE), ENOSPC);
	expect_error(bp_append(file, &page), ENOSPC);
	expect_error(bp_pwrite(file, "x", 1, 6 * PAGE), ENOSPC);
	expect_eq(bp_size(file), 4 * PAGE);
	expect_ok(bp_close(file));
	expect_eq(stored_size("volume/data"), 4 * PAGE);
	expect_stored("volume/data", 0, 4 * PAGE, ORIGINAL);
}
END_TEST

START_TEST(direct_io_needs_pages_as_large_as_sectors)
{
	const uint32_t sector = 4 * PAGE;
	bp_file *file;

	if (!mount_thin_disk(sector))
		return;
	make_file("fs/data", 2 * sector, ORIGINAL);
	expect_error(bp_open(test_pool, "fs/data", BP_RDWR | BP_DIRECT, &file), EINVAL);
	expect_message("--page-size");
	file = open_file("fs/data", BP_RDWR);
	change_pages(file, 1, 1, CHANGED);
	expect_ok(bp_sync(file));
	expect_stored("fs/data", PAGE, PAGE, CHANGED);

	replace_pool((struct bp_config){.page_size = sector});
	file = open_file("fs/data", BP_RDWR | BP_DIRECT);
	expect_pages(file, 1, 1, ORIGINAL);
	write_pattern(file, sector, sector + 5, CHANGED);
	expect_ok(bp_sync(file));
	expect_eq(stored_size("fs/data"), 2 * sector + 5);
	expect_stored("fs/data", sector, sector + 5, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, checkpoint_without_the_mount_marks_nothing_synced, blinds);
	add_table_test(tests, checkpoint_without_the_mount_drops_no_page, blinds);
	add_table_test(tests, interrupted_rename_waits_for_a_process_with_the_mount, blinds);
	add_table_test(tests, interrupted_unlink_waits_for_a_process_with_the_mount, blinds);
	add_table_test(tests, copy_up_after_a_reader_keeps_what_was_put, links);
	add_table_test(tests, pages_of_the_dead_reach_a_copied_up_file, links);
	add_table_test(tests, reader_copies_nothing_up, links);
	tcase_add_test(tests, refresh_sees_each_write_and_sets_no_time);
	tcase_add_test(tests, growth_without_fallocate_writes_no_byte);
	tcase_add_test(tests, growth_on_a_full_file_system_changes_nothing);
	tcase_add_test(tests, direct_io_needs_pages_as_large_as_sectors);
}
