/* Tests that nobody reads the older bytes that a failed write-back leaves. */
#include "tests/lib/kernel/calls.h"
#include "tests/lib/kernel/thin_file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static int64_t by_edit(bp_file *file)
{
	return try_page(file, 1, BP_EDIT);
}

static int64_t by_pread(bp_file *file)
{
	static char bytes[PAGES * PAGE];

	return bp_pread(file, bytes, sizeof(bytes), 0);
}

static int64_t by_partial_write(bp_file *file)
{
	return bp_pwrite(file, "x", 1, PAGE);
}

static int64_t by_prefetch(bp_file *file)
{
	return bp_prefetch_pages(file, (const uint64_t[]){3, 1}, 2);
}

static int64_t by_scan(bp_file *file)
{
	bp_scan *scan;
	bp_page page;

	expect_ok(bp_scan_open(file, 0, PAGES, BP_READ, 0, &scan));

	int result = bp_scan_next(scan, &page);

	expect(result < 0);
	expect_ok(bp_scan_close(scan));
	return result;
}

static int64_t by_backup(bp_file *file)
{
	(void)file;
	expect_ok(mkdir("copy", 0755));
	return copy_from("fs/db", O_RDONLY);
}

static int64_t (*const readers[])(bp_file *) = {by_get,	     by_edit, by_pread, by_partial_write,
						by_prefetch, by_scan, by_copy,	by_backup};

START_TEST(read_after_a_lost_write_fails)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();
	expect_error((int)readers[_i](file), EIO);
	expect_message("older bytes");
	/* The reader has taken the error from the fd, and must not have hidden it from the sync. */
	expect_disk_error(bp_sync(file));
}
END_TEST

static void fail_to_read(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	expect_error((int)by_get(open_file(DATA, BP_RDONLY)), EIO);
}

START_TEST(hits_and_puts_go_on_and_reads_return_with_the_clearing)
{
	bp_file *file = open_thin(0);
	bp_page page;

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	expect_ok(bp_get(file, 0, BP_PIN, &page));
	lose_pages();
	expect_disk_error(bp_sync(file));
	expect_ok(bp_put(&page));
	child_run(fail_to_read, NULL);
	expect_pages(file, 0, 1, CHANGED);
	write_pattern(file, 2 * PAGE, PAGE, 3);
	write_pattern(file, PAGES * PAGE, 10, 3);
	expect_pages(file, 2, 1, 3);

	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_pages(file, 1, 1, ZEROS);
	expect_ok(bp_sync(file));
}
END_TEST

static void read_around_a_clearing(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDONLY);

	child_pause();
	expect_pages(file, 1, 1, 3);
	child_pause();
	expect_error((int)by_get(file), EIO);
}

START_TEST(idle_reader_tells_a_new_error_from_a_cleared_one)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	struct child reader = child_start_paused(read_around_a_clearing, NULL);

	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();
	expect_disk_error(bp_sync(file));
	expect(bp_clear_error(test_pool, DATA) > 0);
	change_pages(file, 1, 1, 3);
	expect_eq(bp_evict(test_pool, DATA, NULL), 1);
	child_resume(&reader);
	child_await(&reader);
	change_pages(file, 3, 1, 3);
	lose_pages();
	child_finish(&reader);
}
END_TEST

static const bool closings[] = {false, true};

START_TEST(dead_syncer_keeps_nobody_from_asking)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	bp_file *other = open_file(DATA, BP_RDONLY);

	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();
	run_and_kill(pause_in_checkpoint, NULL);
	expect_disk_error(closings[_i] ? bp_close(other) : (int)by_get(other));
}
END_TEST

static void pause_in_sync(void *file)
{
	pause_before(CALL_FDATASYNC);
	expect_disk_error(bp_sync(file));
}

/* The syncer shares the reader's description, from which the reader takes the error. */
START_TEST(miss_hears_of_the_error_during_an_fsync)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();

	struct child syncer = child_start_paused(pause_in_sync, file);

	expect_error((int)by_get(file), EIO);
	child_finish(&syncer);
}
END_TEST

static void pause_with_the_error(void *file)
{
	pause_after(CALL_SYNC_FILE_RANGE, 1);
	expect_error((int)by_get(file), EIO);
}

static void fail_to_sync(void *file)
{
	expect_disk_error(bp_sync(file));
}

static const bool kills[] = {false, true};

START_TEST(sync_waits_for_a_reader_that_has_taken_the_error)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();

	struct child reader = child_start_paused(pause_with_the_error, file);
	struct child syncer = child_start(fail_to_sync, file);

	await_blocked(syncer.pid, 1);
	if (kills[_i])
		child_kill(&reader);
	else
		child_finish(&reader);
	child_join(&syncer);
}
END_TEST

START_TEST(close_does_not_wait_for_a_stopped_reader)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	bp_file *other = open_file(DATA, BP_RDONLY);

	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();

	struct child reader = child_start_paused(pause_with_the_error, file);

	expect_ok(bp_close(other));
	child_finish(&reader);
	expect_disk_error(bp_sync(file));
}
END_TEST

static const bool only_in_pool[] = {false, true};

START_TEST(clearing_stores_what_memory_still_has)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	fill_disk();
	expect_disk_error(bp_sync(file));
	free_disk();
	if (only_in_pool[_i])
		forget_cached(DATA);
	else
		expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_ok(bp_sync(file));
	forget_cached(DATA);
	expect_stored(DATA, 0, PAGES * PAGE, CHANGED);
}
END_TEST

START_TEST(clearing_leaves_a_restored_file_alone)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	fill_disk();
	expect_disk_error(bp_sync(file));
	free_disk();
	if (closings[_i])
		expect_ok(bp_close(file));
	make_file(DATA, PAGES * PAGE, 3);
	touch_file(DATA);
	expect(bp_clear_error(test_pool, DATA) > 0);
	expect_stored(DATA, 0, PAGES * PAGE, 3);
	if (!closings[_i])
		expect_ok(bp_close(file));
	expect_pages(open_file(DATA, BP_RDONLY), 0, PAGES, 3);
}
END_TEST

START_TEST(file_with_lost_writes_does_not_become_durable)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();
	expect_disk_error(bp_close(file));
	expect_disk_error(bp_open(test_pool, DATA, BP_RDWR | BP_DURABLE, &file));
	expect_eq(info_of("a").flags & BP_DURABLE, 0);
}
END_TEST

START_TEST(late_opener_reads_no_older_bytes)
{
	if (!lose_puts_of_the_dead(0))
		return;
	expect_error((int)readers[_i](open_file(DATA, BP_RDWR)), EIO);
	expect_message("older bytes");
}
END_TEST

START_TEST(late_direct_opener_reads_no_older_bytes)
{
	if (lose_puts_of_the_dead(0))
		expect_error((int)by_get(open_file(DATA, BP_RDWR | BP_DIRECT)), EIO);
}
END_TEST

/* Returns the handle that wrote them, or NULL after a skip. */
static bp_file *lose_pages_on_an_overlay(void)
{
	if (!mount_thin_overlay(PAGES))
		return NULL;
	bp_file *file = open_file("merged/data", BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, "merged/data", NULL), PAGES);
	lose_writes("merged/data");
	forget_cached("merged/data");
	return file;
}

START_TEST(miss_on_an_overlay_reads_no_older_bytes)
{
	bp_file *file = lose_pages_on_an_overlay();

	if (!file)
		return;
	expect_error((int)by_get(file), EIO);
	expect_message("older bytes");
}
END_TEST

static void pause_after_fsync(void *file)
{
	pause_after(CALL_FDATASYNC, 1);
	expect_disk_error(bp_sync(file));
}

START_TEST(sync_on_the_same_description_hides_no_older_error)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	lose_pages();

	struct child syncer = child_start_paused(pause_after_fsync, file);

	expect_error((int)by_get(file), EIO);
	child_finish(&syncer);
}
END_TEST

START_TEST(miss_hears_of_the_error_that_a_killed_relative_took)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
	fill_disk();
	run_and_kill(pause_after_fsync, file);
	free_disk();
	forget_cached(DATA);
	expect_error((int)by_get(file), EIO);
}
END_TEST

static const struct late_read {
	unsigned flags;
	bool cold;
	unsigned syncs;
} late_reads[] = {{0, false, 0}, {0, true, 1}, {BP_DIRECT, true, 0}};

START_TEST(late_opener_syncs_once_and_only_for_a_page_that_could_be_lost)
{
	struct late_read read = late_reads[_i];

	if (!make_thin())
		return;
	child_run(put_and_evict, &read.flags);

	bp_file *file = open_file(DATA, BP_RDWR | read.flags);
	int fd = open(DATA, O_RDONLY | O_CLOEXEC);

	(void)calls_made(CALL_SYNCFS);
	for (unsigned version = CHANGED; version < CHANGED + 3; version++) {
		if (read.cold) {
			expect_ok(fsync(fd));
			forget_cached(DATA);
		}
		expect_pages(file, 0, PAGES - 1, version);
		change_pages(file, 0, PAGES - 1, version + 1);
		expect_eq(bp_evict(test_pool, DATA, NULL), PAGES - 1);
	}
	expect_eq(calls_made(CALL_SYNCFS), read.syncs);
	expect_eq(stat_of("fsyncs"), 0);
	expect_ok(close(fd));
}
END_TEST

START_TEST(miss_on_an_overlay_syncs_for_no_cached_page)
{
	if (!mount_thin_overlay(PAGES))
		return;
	bp_file *file = open_file("merged/data", BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, "merged/data", NULL), PAGES);
	(void)calls_made(CALL_FDATASYNC);
	expect_pages(file, 0, PAGES, CHANGED);
	expect_eq(calls_made(CALL_FDATASYNC), 0);
}
END_TEST

static void read_without_the_right_to_write(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDONLY);

	expect_ok(setuid(NOBODY));
	expect_error((int)by_get(file), EIO);
}

START_TEST(reader_whom_the_kernel_tells_nothing_reads_no_older_bytes)
{
	if (lose_puts_of_the_dead(0))
		child_run(read_without_the_right_to_write, NULL);
}
END_TEST

static void read_around_a_sync(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file(DATA, BP_RDONLY);

	expect_error((int)by_get(file), EIO);
	child_pause();
	expect_pages(file, 0, PAGES, CHANGED);
}

START_TEST(late_miss_blames_no_witness_for_another_file)
{
	bp_file *file = open_thin(0);

	if (!file)
		return;
	int fd = open(DATA, O_RDONLY | O_CLOEXEC);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, DATA, NULL), PAGES);
	expect_ok(fsync(fd));
	expect_ok(close(fd));
	forget_cached(DATA);
	make_thin_file("fs/unrelated", PAGES);
	write_stored("fs/unrelated", "x", 0, 1);
	lose_writes("fs/unrelated");

	struct child reader = child_start_paused(read_around_a_sync, NULL);

	expect_ok(bp_sync(file));
	child_finish(&reader);
}
END_TEST

static void pause_before_fsync(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	pause_before(CALL_FDATASYNC);
	(void)bp_checkpoint(test_pool);
}

static void fail_to_get(void *file)
{
	expect_error((int)by_pread(file), EIO);
	expect_message("older bytes");
}

START_TEST(miss_on_an_overlay_waits_for_a_sync_to_check_its_own_fd)
{
	bp_file *file = lose_pages_on_an_overlay();

	if (!file)
		return;

	struct child syncer = child_start_paused(pause_before_fsync, NULL);
	struct child reader = child_start(fail_to_get, file);

	await_blocked(reader.pid, 1);
	child_kill(&syncer);
	child_join(&reader);
}
END_TEST

static void read_cold_after_each_write(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("merged/data", BP_RDONLY);

	for (unsigned version = CHANGED; version < CHANGED + 3; version++) {
		child_pause();
		(void)calls_made(CALL_FDATASYNC);
		(void)calls_made(CALL_SYNCFS);
		for (uint64_t page = 0; page < PAGES; page++) {
			forget_cached("merged/data");
			expect_pages(file, page, 1, version);
		}
		expect_eq(calls_made(CALL_FDATASYNC), 1);
		expect_eq(calls_made(CALL_SYNCFS), 0);
	}
	child_pause();
}

START_TEST(reader_on_an_overlay_syncs_once_for_each_write_back)
{
	if (!mount_thin_overlay(PAGES))
		return;
	bp_file *file = open_file("merged/data", BP_RDWR);
	int fd = open("merged/data", O_RDONLY | O_CLOEXEC);
	struct child reader = child_start_paused(read_cold_after_each_write, NULL);

	for (unsigned version = CHANGED; version < CHANGED + 3; version++) {
		change_pages(file, 0, PAGES, version);
		expect_eq(bp_evict(test_pool, "merged/data", NULL), PAGES);
		expect_ok(fsync(fd));
		child_resume(&reader);
		child_await(&reader);
	}
	child_finish(&reader);
	expect_ok(close(fd));
}
END_TEST

static void read_around_a_change_of_user(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("merged/data", BP_RDWR);

	change_pages(file, 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, "merged/data", NULL), PAGES);
	expect_pages(file, 0, 1, CHANGED);
	child_pause();
	expect_ok(setuid(NOBODY));
	expect_error((int)by_get(file), EIO);
	expect_message("older bytes");
}

START_TEST(worker_that_drops_root_on_an_overlay_reads_no_older_bytes)
{
	if (!mount_thin_overlay(PAGES))
		return;
	struct child worker = child_start_paused(read_around_a_change_of_user, NULL);

	lose_writes("merged/data");
	forget_cached("merged/data");
	child_finish(&worker);
}
END_TEST

static void read_the_lower_file_first(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	bp_file *file = open_file("merged/data", BP_RDONLY);

	expect_pages(file, 0, PAGES, ZEROS);
	child_pause();
	fail_to_get(file);
}

START_TEST(reader_from_before_the_copy_up_reads_no_older_bytes)
{
	if (!mount_thin_overlay(PAGES))
		return;
	struct child reader = child_start_paused(read_the_lower_file_first, NULL);

	change_pages(open_file("merged/data", BP_RDWR), 0, PAGES, CHANGED);
	expect_eq(bp_evict(test_pool, "merged/data", NULL), PAGES);
	fill_disk();
	/* This takes the file system's report of the error, and leaves the file's. */
	int disk = open("fs", O_RDONLY | O_CLOEXEC);

	expect_eq(syncfs(disk), -1);
	expect_ok(close(disk));
	free_disk();
	forget_cached("merged/data");
	child_finish(&reader);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, read_after_a_lost_write_fails, readers);
	tcase_add_test(tests, hits_and_puts_go_on_and_reads_return_with_the_clearing);
	tcase_add_test(tests, idle_reader_tells_a_new_error_from_a_cleared_one);
	add_table_test(tests, dead_syncer_keeps_nobody_from_asking, closings);
	tcase_add_test(tests, miss_hears_of_the_error_during_an_fsync);
	add_table_test(tests, sync_waits_for_a_reader_that_has_taken_the_error, kills);
	tcase_add_test(tests, close_does_not_wait_for_a_stopped_reader);
	add_table_test(tests, clearing_stores_what_memory_still_has, only_in_pool);
	add_table_test(tests, clearing_leaves_a_restored_file_alone, closings);
	tcase_add_test(tests, file_with_lost_writes_does_not_become_durable);
	add_table_test(tests, late_opener_reads_no_older_bytes, readers);
	tcase_add_test(tests, late_direct_opener_reads_no_older_bytes);
	tcase_add_test(tests, miss_on_an_overlay_reads_no_older_bytes);
	tcase_add_test(tests, sync_on_the_same_description_hides_no_older_error);
	tcase_add_test(tests, miss_hears_of_the_error_that_a_killed_relative_took);
	tcase_add_test(tests, miss_on_an_overlay_syncs_for_no_cached_page);
	add_table_test(tests, late_opener_syncs_once_and_only_for_a_page_that_could_be_lost,
		       late_reads);
	tcase_add_test(tests, reader_whom_the_kernel_tells_nothing_reads_no_older_bytes);
	tcase_add_test(tests, late_miss_blames_no_witness_for_another_file);
	tcase_add_test(tests, miss_on_an_overlay_waits_for_a_sync_to_check_its_own_fd);
	tcase_add_test(tests, reader_on_an_overlay_syncs_once_for_each_write_back);
	tcase_add_test(tests, worker_that_drops_root_on_an_overlay_reads_no_older_bytes);
	tcase_add_test(tests, reader_from_before_the_copy_up_reads_no_older_bytes);
}
