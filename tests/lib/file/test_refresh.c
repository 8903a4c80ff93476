/* Tests write-through files that other programs also write, under POSIX locks. */
#include "tests/support/sandbox.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define THROUGH (BP_RDWR | BP_WRITE_THROUGH)

static struct flock first_byte = {.l_type = F_WRLCK, .l_len = 1};

static bp_file *open_cached(uint64_t pages)
{
	make_file("data", pages * PAGE, ORIGINAL);

	bp_file *file = open_file("data", THROUGH);

	expect(bp_refresh(file) >= 0);
	expect_read(file, 0, pages * PAGE, ORIGINAL);
	return file;
}

static void write_outside(uint64_t offset, size_t length, unsigned version)
{
	char bytes[PAGE];
	int fd = open("data", O_WRONLY);

	fill_pattern(bytes, offset, length, version);
	expect_eq(pwrite(fd, bytes, length, (off_t)offset), length);
	close(fd);
}

START_TEST(refresh_drops_the_pages_only_after_a_change)
{
	bp_file *file = open_cached(4);

	expect_eq(bp_refresh(file), 0);
	expect_eq(info_of("data").cached, 4);
	for (uint64_t pages = 3; pages < 6; pages++) {
		make_file("data", pages * PAGE + 7, CHANGED + pages);
		expect_eq(bp_refresh(file), 1);
		expect_eq(bp_size(file), pages * PAGE + 7);
		expect_read(file, 0, pages * PAGE + 7, CHANGED + pages);
		expect_eq(bp_refresh(file), 0);
	}
}
END_TEST

START_TEST(vouching_keeps_the_pages_and_adopts_the_length)
{
	bp_file *file = open_cached(4);

	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(bp_vouch(file));
	expect_eq(bp_refresh(file), 0);
	expect_ok(truncate("data", 2 * PAGE + 10));
	expect_ok(bp_vouch(file));
	expect_eq(bp_size(file), 2 * PAGE + 10);
	expect_eq(info_of("data").cached, 2);
	expect_ok(truncate("data", 4 * PAGE));
	expect_ok(bp_vouch(file));
	expect_read(file, 2 * PAGE, 10, ORIGINAL);
	expect_read(file, 2 * PAGE + 10, 2 * PAGE - 10, ZEROS);
	expect_ok(bp_close(file));
	expect_eq(bp_refresh(open_file("data", THROUGH)), 0);
	expect_eq(info_of("data").cached, 4);
}
END_TEST

START_TEST(a_write_that_nobody_vouched_for_drops_the_pages)
{
	bp_file *file = open_cached(4);

	write_pattern(file, 0, PAGE, CHANGED);
	expect_eq(bp_refresh(file), 1);
}
END_TEST

START_TEST(a_warm_start_survives_unless_a_writer_may_have_been_at_work)
{
	make_file("data", 4 * PAGE, ORIGINAL);
	/* This open and close last beyond the current tick of the file's clock. */
	expect_ok(bp_close(open_file("data", BP_RDONLY)));
	use_pool_of(BUFFERS);
	if (_i)
		expect_ok(fcntl(open("data", O_RDWR), F_OFD_SETLK, &first_byte));
	expect_eq(bp_prewarm(test_pool, "data", 0), 4);
	expect_eq(bp_refresh(open_file("data", THROUGH)), _i);
}
END_TEST

START_TEST(a_plain_reader_opens_onto_what_an_outsider_wrote)
{
	open_cached(4);
	expect_ok(bp_close(open_file("data", BP_RDONLY)));
	expect_eq(info_of("data").cached, 4);
	make_file("data", 5 * PAGE, CHANGED);
	expect_read(open_file("data", BP_RDONLY), 0, 5 * PAGE, CHANGED);
}
END_TEST

static bp_file *write_after_an_outsider(void)
{
	bp_file *file = open_cached(2);

	write_outside(0, PAGE, CHANGED);
	write_pattern(file, PAGE, PAGE, CHANGED);
	return file;
}

static void write_and_end(void *unused)
{
	(void)unused;
	write_after_an_outsider();
}

/* The writer still has the file open, has closed it, or has ended without a close. */
START_TEST(a_write_through_does_not_hide_an_outsiders_write)
{
	if (_i == 0)
		write_after_an_outsider();
	else if (_i == 1)
		expect_ok(bp_close(write_after_an_outsider()));
	else
		child_run(write_and_end, NULL);
	expect_read(open_file("data", BP_RDONLY), 0, 2 * PAGE, CHANGED);
}
END_TEST

/* ramfs has the clock of older kernels, on which many writes get the same time. */
START_TEST(writes_within_one_tick_of_the_clock_are_noticed)
{
	expect_ok(mkdir("coarse", 0777));
	if (!mount_private("coarse", "size=1m"))
		return;
	expect_ok(mount("none", "coarse", "ramfs", 0, NULL));
	expect_ok(chdir("coarse"));

	bp_file *file = open_cached(1);

	for (unsigned round = 0; round < 100; round++) {
		write_outside(0, PAGE, CHANGED);
		expect_eq(bp_refresh(file), 1);
		expect_read(file, 0, PAGE, CHANGED);
		if (round % 2)
			continue;
		write_pattern(file, 0, PAGE, ORIGINAL);
		expect_ok(bp_vouch(file));
		expect_eq(bp_refresh(file), 0);
	}
}
END_TEST

START_TEST(only_a_write_through_handle_may_refresh)
{
	bp_file *file = open_pages("data", 1);

	expect_error(bp_refresh(file), EINVAL);
	expect_message("BP_WRITE_THROUGH");
	expect_error(bp_vouch(file), EINVAL);
	expect_error(bp_refresh(NULL), EINVAL);
}
END_TEST

START_TEST(write_through_touches_only_its_own_bytes)
{
	bp_file *file = open_cached(3);

	write_outside(0, 100, CHANGED + 1);
	write_outside(2 * PAGE - 100, 100, CHANGED + 1);
	write_pattern(file, 100, 2 * PAGE - 200, CHANGED);
	expect_stored("data", 0, 100, CHANGED + 1);
	expect_stored("data", 100, 2 * PAGE - 200, CHANGED);
	expect_stored("data", 2 * PAGE - 100, 100, CHANGED + 1);
}
END_TEST

static void expect_locked(void *unused)
{
	(void)unused;
	expect_eq(fcntl(open("data", O_RDWR), F_SETLK, &first_byte), -1);
	expect(errno == EAGAIN || errno == EACCES);
}

START_TEST(the_programs_locks_outlast_whatever_the_pool_closes)
{
	bp_pool *second = other_pool("b");
	bp_file *refused;
	int before = count_fds();

	make_file("data", PAGE, ORIGINAL);

	int fd = open("data", O_RDWR);

	expect_ok(fcntl(fd, F_SETLK, &first_byte));
	for (int round = 0; round < 20; round++) {
		bp_file *file = open_file("data", THROUGH);

		write_pattern(file, 0, PAGE, CHANGED);
		expect_error(bp_open(second, "data", THROUGH, &refused), EBUSY);
		expect_ok(bp_close(file));
		expect_ok(bp_checkpoint(test_pool));
		expect_eq(bp_save(test_pool, "list"), 1);
		expect(bp_load(test_pool, "list", NULL, NULL) >= 0);
	}
	expect(count_fds() <= before + 5);
	child_run(expect_locked, NULL);

	/*
	 * An fd whose close is deferred keeps no other pool out, and is closed after the program's
	 * own.
	 */
	expect_ok(bp_open(second, "data", THROUGH, &refused));
	close(fd);
	expect_ok(bp_close(refused));
	expect_eq(count_fds(), before);
	expect_ok(bp_detach(second));
}
END_TEST

static void use_and_wait(void *file)
{
	expect_ok(try_page(file, 0, BP_READ));
	child_pause();
}

START_TEST(deferred_close_leaves_a_forked_childs_claim)
{
	bp_pool *second = other_pool("b");
	bp_file *file = open_cached(1);
	int fd = open("data", O_RDONLY);
	struct child child = child_start_paused(use_and_wait, file);

	expect_ok(bp_close(file));
	expect_ok(bp_close(open_file("data", THROUGH)));
	expect_error(bp_open(second, "data", THROUGH, &file), EBUSY);
	child_finish(&child);
	expect_ok(bp_close(open_file("data", THROUGH)));
	expect_ok(bp_open(second, "data", THROUGH, &file));
	close(fd);
	expect_ok(bp_detach(second));
}
END_TEST

/*
 * These come from an old kernel, an old sandbox, and a failure that leaves the pool unable to tell.
 */
static const int statx_errors[] = {ENOSYS, EPERM, EIO};

static void close_without_statx(void *error)
{
	bp_file *file = open_cached(1);

	expect_ok(fcntl(open("data", O_RDWR), F_SETLK, &first_byte));
	if (!refuse_call(SYS_statx, 2, AT_STATX_DONT_SYNC, *(int *)error))
		return;
	expect_ok(bp_close(file));
	child_run(expect_locked, NULL);
}

START_TEST(the_programs_locks_outlast_a_close_without_statx)
{
	child_run(close_without_statx, &(int){statx_errors[_i]});
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, refresh_drops_the_pages_only_after_a_change);
	tcase_add_test(tests, vouching_keeps_the_pages_and_adopts_the_length);
	tcase_add_test(tests, a_write_that_nobody_vouched_for_drops_the_pages);
	tcase_add_loop_test(tests, a_warm_start_survives_unless_a_writer_may_have_been_at_work, 0,
			    2);
	tcase_add_test(tests, a_plain_reader_opens_onto_what_an_outsider_wrote);
	tcase_add_loop_test(tests, a_write_through_does_not_hide_an_outsiders_write, 0, 3);
	tcase_add_test(tests, writes_within_one_tick_of_the_clock_are_noticed);
	tcase_add_test(tests, only_a_write_through_handle_may_refresh);
	tcase_add_test(tests, write_through_touches_only_its_own_bytes);
	tcase_add_test(tests, the_programs_locks_outlast_whatever_the_pool_closes);
	add_table_test(tests, the_programs_locks_outlast_a_close_without_statx, statx_errors);
	tcase_add_test(tests, deferred_close_leaves_a_forked_childs_claim);
}
