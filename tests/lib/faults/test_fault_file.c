/* Tests faults of the files, or of the disk under them. */
#include "tests/support/fault.h"
#include "tests/support/sandbox.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OUTSIDERS 3U /* This version is written directly to the file, bypassing the pool. */
/* These are AT_HANDLE_FID and MADV_COLLAPSE, which older headers lack. */
#define HANDLE_FID 0x200
#define COLLAPSE 25

static void find_sync_failed(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	expect_error(bp_sync(open_file("data", BP_RDONLY)), EIO);
	expect_message("/data");
	expect_error(bp_checkpoint(test_pool), EIO);
}

/*
 * The failing fsync is that of the file, or of the folder with its new name. faults.bats covers a
 * restart of bgwriter.
 */
START_TEST(fsync_fails_once)
{
	replace_pool((struct bp_config){.max_files = 3});
	bp_file *healthy = open_pages("healthy", 1);
	bp_file *file = open_pages(_i ? "old" : "data", 1);

	if (_i)
		expect_ok(bp_rename(test_pool, "old", "data"));
	else
		change_pages(file, 0, 1, CHANGED);
	faults()->failing_fsyncs = 1;
	expect_error(bp_sync(file), EIO);
	expect_eq(faults()->failing_fsyncs, 0);
	expect_error(bp_sync(file), EIO);
	expect_ok(bp_close(file));

	/* The error must survive the eviction of the file's pages, and a full file table. */
	for (char name[] = "a"; name[0] < 'g'; name[0]++)
		expect_ok(bp_close(open_pages(name, 1)));
	evict_everything();
	child_run(find_sync_failed, NULL);
	change_pages(healthy, 0, 1, CHANGED);
	expect_ok(bp_sync(healthy));
	expect_eq(info_of("data").sync_error, EIO);

	expect_eq(bp_clear_error(test_pool, "data"), EIO);
	unsigned fsyncs = faults()->fsyncs;
	expect_ok(bp_sync(open_file("data", BP_RDONLY)));
	expect(faults()->fsyncs > fsyncs);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(fsync_fails_and_the_file_is_deleted)
{
	bp_file *file = open_pages("data", 1);

	change_pages(file, 0, 1, CHANGED);
	faults()->failing_fsyncs = 1;
	expect_error(bp_checkpoint(test_pool), EIO);
	expect_ok(bp_close(file));
	expect_ok(unlink("data"));
	expect_error(bp_checkpoint(test_pool), EIO);
	expect_error(bp_clear_error(test_pool, "unknown"), ENOENT);
	expect_eq(bp_clear_error(test_pool, "data"), EIO);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(disk_fills)
{
	const uint64_t pages = BUFFERS / 2;
	struct statvfs space;
	bp_page page;

	expect_ok(mkdir("disk", 0700));
	if (!mount_private("disk", "size=1m"))
		return;
	/* Only in a sparse file can writing an existing page run out of disk space. */
	make_file("disk/data", 0, ZEROS);
	expect_ok(truncate("disk/data", pages * PAGE));
	expect_ok(statvfs("disk", &space));
	make_file("disk/filler", space.f_bfree * space.f_frsize, ZEROS);
	bp_file *file = open_file("disk/data", BP_RDWR);
	bp_file *other = open_pages("other", 4 * BUFFERS);

	change_pages(file, 0, pages, CHANGED);
	expect_error(bp_append(file, &page), ENOSPC);
	expect_eq(bp_size(file), pages * PAGE);
	expect_error(bp_sync(file), ENOSPC);
	expect_message("disk/data");

	/* Evictors do not try the full disk again for each buffer that they need. */
	unsigned writes = faults()->writes;
	expect_pages(other, 0, 4 * BUFFERS, ORIGINAL);
	expect(faults()->writes - writes < pages);
	change_pages(other, 0, 4 * BUFFERS, CHANGED);
	expect_error(bp_checkpoint(test_pool), ENOSPC);
	expect_stored("other", 0, 4 * BUFFERS * PAGE, CHANGED);
	expect_eq(info_of("data").dirty, pages);
	expect_eq(info_of("data").write_error, ENOSPC);

	expect_ok(unlink("disk/filler"));
	expect_ok(bp_sync(file));
	expect_stored("disk/data", 0, pages * PAGE, CHANGED);
	expect_eq(stat_of("unwritable"), 0);
}
END_TEST

START_TEST(writes_are_short_and_interrupted)
{
	const size_t length = (2 * BUFFERS * PAGE) + 100;
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE | (_i ? BP_WRITE_THROUGH : 0));

	faults()->longest_write = 1500;
	write_pattern(file, 0, length, CHANGED);
	expect_ok(bp_sync(file));
	expect(faults()->writes >= 2 * (length / 1500));
	expect_eq(stored_size("data"), length);
	expect_stored("data", 0, length, CHANGED);
}
END_TEST

#define FILES 2000
#define FILES_PER_WORKER 250

static const char *numbered(int number)
{
	static char name[16];

	(void)snprintf(name, sizeof(name), "%d", number);
	return name;
}

static void change_many_files(void *first)
{
	for (int i = 0; i < FILES_PER_WORKER; i++)
		change_pages(open_pages(numbered(*(int *)first + i), 1), 0, 1, CHANGED);
}

static void checkpoint_with_64_fds(void *unused)
{
	(void)unused;
	expect_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
	expect_ok(bp_checkpoint(test_pool));
}

START_TEST(more_files_are_dirty_than_may_be_opened)
{
	use_pool_of(FILES);
	for (int first = 0; first < FILES; first += FILES_PER_WORKER)
		child_run(change_many_files, &first);
	expect_eq(stat_of("dirty"), FILES);
	expect_eq(faults()->fsyncs, 0);
	child_run(checkpoint_with_64_fds, NULL);
	/* No fd is older than the writes, so one syncfs() follows. */
	expect_eq(faults()->fsyncs, FILES + 1);
	for (int i = 0; i < FILES; i++)
		expect_stored(numbered(i), 0, PAGE, CHANGED);
}
END_TEST

/*
 * With bit 0 of _i the file is recreated, which on most file systems reuses the inode. With bit 1 a
 * checkpoint comes first.
 */
START_TEST(file_of_the_dead_is_rewritten_or_recreated)
{
	make_file("data", 3 * PAGE, ORIGINAL);
	leave_changes("data", 2);
	/* Nothing tells a rewrite from the pool's own work within one tick of the file's clock. */
	struct stat before;
	struct stat after;
	expect_ok(stat("data", &before));
	if (_i & 1)
		expect_ok(unlink("data"));
	do {
		make_file("data", 3 * PAGE, OUTSIDERS);
		expect_ok(stat("data", &after));
	} while (!(_i & 1) && after.st_mtim.tv_nsec == before.st_mtim.tv_nsec &&
		 after.st_mtim.tv_sec == before.st_mtim.tv_sec);

	if (_i & 2) {
		expect_error(bp_checkpoint(test_pool), ESTALE);
		expect_message("/data");
	}
	bp_file *file;
	/* A rewrite that keeps the length looks like a touch, so somebody has to decide. */
	if (!(_i & 1)) {
		expect_error(bp_open(test_pool, "data", BP_RDWR, &file), ESTALE);
		expect_eq(info_of("data").doubtful, 1);
		expect_eq(bp_discard(test_pool, "data"), 2);
	}
	file = open_file("data", BP_RDWR);
	expect_pages(file, 0, 3, OUTSIDERS);
	evict_everything();
	expect_ok(bp_sync(file));
	if (_i & 1)
		expect_eq(bp_discard(test_pool, "data"), 2);
	expect_eq(stat_of("pages_discarded"), 2);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, 3 * PAGE, OUTSIDERS);
}
END_TEST

static void checkpoint_in_vain(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	expect_error(bp_checkpoint(test_pool), ESTALE);
	expect_message("/data");
	evict_everything();
}

START_TEST(open_file_is_moved)
{
	bp_file *file = open_pages("data", 2);

	change_pages(file, 0, 2, CHANGED);
	expect_ok(rename("data", "moved"));
	make_file("data", 2 * PAGE, OUTSIDERS);
	child_run(checkpoint_in_vain, NULL);
	expect_ok(bp_sync(file));
	expect_stored("moved", 0, 2 * PAGE, CHANGED);
	expect_stored("data", 0, 2 * PAGE, OUTSIDERS);
}
END_TEST

START_TEST(open_file_is_replaced)
{
	bp_file *file = open_pages("data", 2);

	change_pages(file, 0, 2, CHANGED);
	make_file("new", 2 * PAGE, OUTSIDERS);
	expect_ok(rename("new", "data"));
	child_run(checkpoint_in_vain, NULL);
	expect_error(bp_checkpoint(test_pool), ESTALE);
	expect_message("/data");
	expect_error(bp_sync(file), ESTALE);
	expect_message("/data");
	expect_pages(open_file("data", BP_RDONLY), 0, 2, OUTSIDERS);
	change_pages(file, 0, 1, CHANGED);
	expect_error(bp_close(file), ESTALE);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, 2 * PAGE, OUTSIDERS);
}
END_TEST

/* The lost page is still dirty, or was written out since the last sync. */
START_TEST(open_file_is_truncated)
{
	bp_file *file = open_pages("data", 4);

	change_pages(file, 3, 1, CHANGED);
	if (_i)
		evict_everything();
	expect_ok(truncate("data", PAGE));
	expect_error(try_page(file, 2, BP_READ), ESTALE);
	expect_message("/data");
	expect_error(bp_sync(file), ESTALE);
	expect_message("/data");
	expect_error(bp_checkpoint(test_pool), ESTALE);
	expect_pages(file, 0, 1, ORIGINAL);
	expect_eq(bp_close(file), _i ? 0 : -ESTALE);
	expect_eq(stored_size("data"), PAGE);
	expect_eq(bp_size(open_file("data", BP_RDWR)), PAGE);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

START_TEST(file_is_opened_by_two_paths)
{
	bp_file *file = open_pages("data", 1);

	expect_ok(_i ? link("data", "alias") : symlink("data", "alias"));
	bp_file *alias = open_file("alias", BP_RDWR);
	struct child holder = start_holder(file, 0, BP_WRITE);
	expect_error(try_page(alias, 0, BP_READ), EAGAIN);
	child_finish(&holder);
	expect_pages(alias, 0, 1, CHANGED);
	expect_eq(stat_of("used"), 1);
}
END_TEST

static void checkpoint_afresh(void *unused)
{
	(void)unused;
	expect_ok(bp_checkpoint(attach_again()));
}

/*
 * The first open for writing copies the file to the upper layer, which gives it a new birth time.
 */
START_TEST(file_is_copied_up)
{
	expect_ok(mkdir("layers", 0700));
	if (!mount_private("layers", "size=1m"))
		return;
	expect_ok(chdir("layers"));
	expect_ok(mkdir("lower", 0700) | mkdir("upper", 0700) | mkdir("work", 0700) |
		  mkdir("all", 0700));
	make_file("lower/data", PAGE, ORIGINAL);
	usleep(20000);
	if (mount("none", "all", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work") < 0) {
		report_skip("no overlay file system");
		return;
	}
	bp_file *reader = open_file("all/data", BP_RDONLY);

	change_pages(open_file("all/data", BP_RDWR), 0, 1, CHANGED);
	expect_pages(reader, 0, 1, CHANGED);
	expect_pages(open_file("all/data", BP_RDONLY), 0, 1, CHANGED);
	child_run(checkpoint_afresh, NULL);
	expect_stored("upper/data", 0, PAGE, CHANGED);
}
END_TEST

/* Each row is a feature that older kernels, sandboxes or plainer file systems lack. */
static const struct lack {
	long call;
	unsigned argument;
	uint32_t bits;
	int error;
} lacks[] = {
	{SYS_statx, 0, 0, ENOSYS},
	{SYS_statx, 0, 0, EPERM},
	{SYS_getrandom, 0, 0, ENOSYS},
	{SYS_name_to_handle_at, 0, 0, ENOSYS},
	{SYS_name_to_handle_at, 0, 0, EPERM},
	{SYS_name_to_handle_at, 0, 0, EOPNOTSUPP},
	{SYS_name_to_handle_at, 4, HANDLE_FID, EINVAL},
	{SYS_madvise, 2, COLLAPSE, EINVAL},
	{SYS_openat, 2, O_TMPFILE, EOPNOTSUPP},
	{SYS_openat, 2, O_TMPFILE, EISDIR},
	{SYS_flock, 0, 0, ENOSYS},
};

static void live_a_whole_life(bool tells_inodes_apart)
{
	glob_t found;
	struct bp_config config = {.struct_size = sizeof(config), .size_bytes = 4 << 20};

	replace_pool((struct bp_config){.size_bytes = config.size_bytes});
	expect_error(bp_create(test_pool_name, &config, 0), EEXIST);

	bp_file *file = open_file("old", BP_RDWR | BP_CREATE);
	bp_file *refused;

	write_pattern(file, 0, 3 * PAGE, ORIGINAL);
	expect_error(bp_open(other_pool("second"), "old", BP_RDWR, &refused), EBUSY);
	expect_ok(bp_rename(test_pool, "old", "data"));
	expect_ok(bp_close(file));
	leave_changes("data", 3);
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, 3 * PAGE, CHANGED);
	expect_eq(bp_save(test_pool, "list"), 3);
	expect_eq(glob(".bufpool*", 0, NULL, &found), GLOB_NOMATCH);
	expect_eq(bp_evict(test_pool, "data", NULL), 3);
	expect_eq(bp_load(test_pool, "list", NULL, NULL), 3);

	/* The new file may get the old one's inode number, but never its pages. */
	leave_changes("data", 3);
	usleep(20000);
	expect_ok(unlink("data"));
	make_file("data", 3 * PAGE, OUTSIDERS);
	expect_error(bp_checkpoint(test_pool), ESTALE);
	if (!tells_inodes_apart)
		expect_eq(bp_discard(test_pool, "data"), 3);
	expect_pages(open_file("data", BP_RDWR), 0, 3, OUTSIDERS);
	expect_stored("data", 0, 3 * PAGE, OUTSIDERS);
	expect_sound(test_pool);
}

/* Runs without one feature or, for the index after the last, without all of them. */
static void live_with_lacks(void *arg)
{
	int which = *(int *)arg;

	test_pool = attach_again();
	for (int i = 0; i < COUNT_OF(lacks); i++)
		if ((which == i || which == COUNT_OF(lacks)) &&
		    !refuse_call(lacks[i].call, lacks[i].argument, lacks[i].bits, lacks[i].error))
			return;
	live_a_whole_life(which < COUNT_OF(lacks));
}

START_TEST(system_lacks_newer_calls)
{
	detach_test_pool();
	child_run(live_with_lacks, &_i);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, fsync_fails_once, 0, 2);
	tcase_add_test(tests, fsync_fails_and_the_file_is_deleted);
	tcase_add_test(tests, disk_fills);
	tcase_add_loop_test(tests, writes_are_short_and_interrupted, 0, 2);
	tcase_add_test(tests, more_files_are_dirty_than_may_be_opened);
	tcase_add_loop_test(tests, file_of_the_dead_is_rewritten_or_recreated, 0, 4);
	tcase_add_test(tests, open_file_is_moved);
	tcase_add_test(tests, open_file_is_replaced);
	tcase_add_loop_test(tests, open_file_is_truncated, 0, 2);
	tcase_add_loop_test(tests, file_is_opened_by_two_paths, 0, 2);
	tcase_add_test(tests, file_is_copied_up);
	tcase_add_loop_test(tests, system_lacks_newer_calls, 0, COUNT_OF(lacks) + 1);
}
