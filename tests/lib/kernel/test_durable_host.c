/* Tests durable files on disks that are full, fail or are read-only, and in confined workers. */
#include "tests/lib/durable/folder.h"
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#define THIN_JOURNAL "fs/" JOURNAL

static void drop_root(void)
{
	expect_ok(setgid(NOBODY));
	expect_ok(setuid(NOBODY));
}

START_TEST(read_only_mount_refuses_members_until_it_is_writable)
{
	bp_file *file;

	if (!enter_private_mounts())
		return;
	leave_journal();
	make_file("db/plain", PAGE, ORIGINAL);
	expect_ok(mount("db", "db", NULL, MS_BIND, NULL));
	expect_ok(mount(NULL, "db", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL));
	expect_error(bp_open(test_pool, "db/a", BP_RDONLY, &file), EROFS);
	expect_message(JOURNAL);
	expect_error(bp_recover("db", BP_FORCE), EROFS);
	expect_pages(open_file("db/plain", BP_RDONLY), 0, 1, ORIGINAL);
	expect_ok(mount(NULL, "db", NULL, MS_REMOUNT | MS_BIND, NULL));
	expect_pages(open_file("db/a", BP_RDONLY), 0, FILE_PAGES, CHANGED);
}
END_TEST

static void recover_as_nobody(void *unused)
{
	(void)unused;
	drop_root();
	expect_error(bp_recover("db", 0), EACCES);
	expect_message(JOURNAL);
}

START_TEST(user_who_may_not_write_is_told_why)
{
	if (!enter_private_mounts())
		return;
	leave_journal();
	expect_ok(chmod(".", 0755));
	child_run(recover_as_nobody, NULL);
	expect_eq(bp_recover("db", 0), 2);
}
END_TEST

static void change_root(void)
{
	expect_ok(chroot("jail"));
	expect_ok(chdir("/"));
}

static void do_both(void)
{
	change_root();
	drop_root();
}

static void (*const confinements[])(void) = {drop_root, change_root, do_both};
static void (*confine)(void);

static void be_worker(void *file)
{
	child_pause();
	confine();
	for (unsigned version = 6; version >= CHANGED; version--)
		change_pages(file, 0, 2 * BUFFERS, version);
	expect_ok(bp_extend(file, 3 * BUFFERS * PAGE));
	expect_ok(bp_truncate(file, 2 * BUFFERS * PAGE));
	expect_ok(bp_sync(file));
	child_pause();
	change_pages(file, 0, 1, 3);
	exit(0);
}

START_TEST(confined_worker_journals_checkpoints_and_stores)
{
	if (!enter_private_mounts())
		return;
	confine = confinements[_i];
	expect_ok(mkdir("jail", 0755));
	expect_ok(bp_set(test_pool, "journal_size", 1 << 20));

	bp_file *file = open_durable("db/a", 2 * BUFFERS);
	struct child worker = child_start_paused(be_worker, file);

	expect_ok(bp_close(file));
	child_resume(&worker);
	child_await(&worker);
	expect(stored_size(JOURNAL) <= (1 << 20) + 4096);
	expect_recoverable("db", 2 * BUFFERS, CHANGED);
	child_finish(&worker);
	expect_stored("db/a", 0, PAGE, 3);
	/* The worker could not remove the journal, so the next who can does. */
	expect_ok(bp_close(open_file("db/a", BP_RDONLY)));
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stored_size(JOURNAL), -ENOENT);
}
END_TEST

/* The worker has inherited only one of the files that a checkpoint must store. */
START_TEST(confined_worker_goes_on_beside_a_file_that_it_cannot_reach)
{
	if (!enter_private_mounts())
		return;
	confine = do_both;
	expect_ok(mkdir("jail", 0755));
	expect_ok(bp_set(test_pool, "journal_size", 1 << 20));

	bp_file *file = open_durable("db/a", 2 * BUFFERS);
	struct child worker = child_start_paused(be_worker, file);
	bp_file *late = open_durable("db/late", 1);

	change_pages(late, 0, 1, CHANGED);
	child_resume(&worker);
	child_await(&worker);
	expect_recoverable("db", 2 * BUFFERS, CHANGED);
	expect_stored("copy1/late", 0, PAGE, CHANGED);
	child_finish(&worker);
	expect_ok(bp_checkpoint(test_pool));
	expect_ok(bp_checkpoint(test_pool));
	expect(stored_size(JOURNAL) <= (1 << 20) + 4096);
}
END_TEST

static void use_up_room(void)
{
	int fd = open("fs/filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	off_t end = 0;

	for (off_t step = 1 << 20; step >= (off_t)PAGE; step /= 2)
		while (fallocate(fd, 0, end, step) == 0)
			end += step;
	expect_eq(errno, ENOSPC);
	expect_ok(close(fd));
}

START_TEST(put_on_a_full_disk_is_undone_and_let_go)
{
	if (!mount_thin_disk(PAGE))
		return;
	bp_file *file = open_durable("fs/db/a", 1);
	unsigned version = ORIGINAL;
	bp_page page;
	int err = 0;

	use_up_room();
	while (err == 0) {
		expect(++version < 1000);
		expect_ok(bp_get(file, 0, BP_WRITE, &page));
		fill_page(&page, version);
		err = bp_put(&page);
	}
	expect_failed(err, ENOSPC);
	expect_message(JOURNAL);
	expect_ok(try_page(file, 0, BP_WRITE));
	expect_pages(file, 0, 1, version - 1);
	expect_error(bp_sync(file), ENOSPC);
	expect_recoverable("fs/db", 1, ORIGINAL);
	expect_ok(unlink("fs/filler"));
	expect_ok(bp_sync(file));
	expect_recoverable("fs/db", 1, version - 1);
}
END_TEST

START_TEST(open_on_a_full_disk_leaves_no_journal)
{
	bp_file *file;

	if (!mount_thin_disk(PAGE))
		return;
	expect_ok(bp_close(open_durable("fs/db/a", 1)));
	use_up_room();
	expect_error(bp_open(test_pool, "fs/db/a", DURABLE, &file), ENOSPC);
	expect_eq(stored_size(THIN_JOURNAL), -ENOENT);
	expect_ok(unlink("fs/filler"));
	open_file("fs/db/a", DURABLE);
}
END_TEST

/* The block that lists the journal's extents gets its backing store, so that only data fails. */
static void store_extent_block(void)
{
	int fd = open(THIN_JOURNAL, O_RDWR | O_CLOEXEC);

	for (off_t i = 1; i <= 8; i++)
		expect_ok(fallocate(fd, FALLOC_FL_KEEP_SIZE, i << 20, PAGE));
	expect_ok(syncfs(fd));
	expect_ok(close(fd));
}

static bp_file *fail_a_sync(void)
{
	bp_file *file = open_durable("fs/db/a", FILE_PAGES);
	bp_page page;

	store_extent_block();
	change_pages(file, 0, FILE_PAGES, 3);
	expect_ok(bp_sync(file));
	change_pages(file, 0, FILE_PAGES, CHANGED);
	fill_disk();
	expect_disk_error(bp_sync(file));
	expect_message("clear-error");
	free_disk();
	expect_disk_error(bp_sync(file));
	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	fill_page(&page, 4);
	expect_disk_error(bp_put(&page));
	expect_pages(file, 0, FILE_PAGES, CHANGED);
	expect_disk_error(bp_checkpoint(test_pool));
	expect_stored("fs/db/a", 0, FILE_PAGES * PAGE, ORIGINAL);
	return file;
}

START_TEST(failed_sync_of_the_journal_stays_until_it_is_cleared)
{
	if (!mount_thin_disk(PAGE))
		return;
	bp_file *file = fail_a_sync();

	expect(bp_clear_error(test_pool, THIN_JOURNAL) > 0);
	expect_ok(bp_sync(file));
	forget_cached(THIN_JOURNAL);
	expect_recoverable("fs/db", FILE_PAGES, CHANGED);
	expect_ok(bp_close(file));
	expect_eq(stored_size(THIN_JOURNAL), -ENOENT);
}
END_TEST

static void lose_records(void *unused)
{
	(void)unused;
	bp_file *file = fail_a_sync();

	forget_cached(THIN_JOURNAL);
	expect_error(bp_clear_error(test_pool, THIN_JOURNAL), EIO);
	expect_message("lost records");
	expect_error(bp_sync(file), EIO);
}

START_TEST(records_that_the_kernel_dropped_are_not_called_synced)
{
	if (!mount_thin_disk(PAGE))
		return;
	child_run(lose_records, NULL);
	lose_segment();
	/* Some kernels refuse to read the blocks that they could not write. */
	expect_eq(bp_recover("fs/db", BP_FORCE), 1);
	expect_pages(open_file("fs/db/a", BP_RDONLY), 0, FILE_PAGES, 3);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, read_only_mount_refuses_members_until_it_is_writable);
	tcase_add_test(tests, user_who_may_not_write_is_told_why);
	add_table_test(tests, confined_worker_journals_checkpoints_and_stores, confinements);
	tcase_add_test(tests, confined_worker_goes_on_beside_a_file_that_it_cannot_reach);
	tcase_add_test(tests, put_on_a_full_disk_is_undone_and_let_go);
	tcase_add_test(tests, open_on_a_full_disk_leaves_no_journal);
	tcase_add_test(tests, failed_sync_of_the_journal_stays_until_it_is_cleared);
	tcase_add_test(tests, records_that_the_kernel_dropped_are_not_called_synced);
}
