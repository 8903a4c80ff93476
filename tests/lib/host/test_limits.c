/* Tests pools under locked memory and resource limits, and on a /dev/shm that cannot work. */
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB (INT64_C(1) << 20)

static const struct bp_config small = {sizeof(small), .size_bytes = MIB};

static bool skips_for_sanitizer(void)
{
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
	report_skip("a sanitizer maps terabytes");
	return true;
#else
	return false;
#endif
}

static void set_limit(int resource, rlim_t value)
{
	struct rlimit limit;

	expect_ok(getrlimit(resource, &limit));
	limit.rlim_cur = value;
	expect_ok(setrlimit(resource, &limit));
}

static const struct {
	int before_attach;
	int after_each_step;
} lockings[] = {{MCL_CURRENT | MCL_FUTURE, 0}, {0, MCL_CURRENT}, {MCL_FUTURE, MCL_CURRENT}};

#define expect_memory(row, mib) expect_memory_at(SITE("the segment"), row, mib)

static void expect_memory_at(struct site site, int row, int64_t mib)
{
	if (lockings[row].after_each_step)
		expect_ok(mlockall(lockings[row].after_each_step | lockings[row].before_attach));
	if (segment_bytes() > (mib + 6) * MIB)
		fail_at(site, "takes %d MiB", (int)(segment_bytes() / MIB));
}

START_TEST(locked_pool_takes_only_its_own_memory)
{
	bp_trace *trace;

	detach_test_pool();
	if (skips_for_sanitizer() || !mount_new("tmpfs", "/dev/shm", "size=128m"))
		return;
	if (lockings[_i].before_attach)
		expect_ok(mlockall(lockings[_i].before_attach));
	use_pool_of(BUFFERS);
	expect_memory(_i, 1);
	expect_ok(bp_resize(test_pool, 32 * MIB, 0, NULL, NULL));
	expect_memory(_i, 33);
	expect_ok(bp_resize(test_pool, BUFFERS * PAGE, 0, NULL, NULL));
	expect_memory(_i, 2);
	change_pages(open_pages("data", 2 * BUFFERS), 0, 2 * BUFFERS, CHANGED);
	expect_memory(_i, 2);
	expect_ok(bp_trace_open(test_pool, &trace));
	evict_everything();
	expect_memory(_i, 10);
	bp_trace_close(trace);
	expect(segment_bytes() <= 8 * MIB);
	if (bp_resize_tier(test_pool, 16 * MIB) == -EOPNOTSUPP)
		return;
	evict_everything();
	expect_memory(_i, 26);
	expect_ok(bp_resize_tier(test_pool, 0));
	expect(segment_bytes() <= 16 * MIB);
}
END_TEST

START_TEST(default_maximum_fits_the_address_limit)
{
	bp_pool *pool;

	if (skips_for_sanitizer())
		return;
	replace_pool((struct bp_config){.max_size_bytes = 4096 * MIB});
	detach_test_pool();
	set_limit(RLIMIT_AS, 512 * MIB);
	expect_error(bp_attach(test_pool_name, &pool), ENOMEM);
	expect_message("ulimit -v");
	expect(bp_remove(test_pool_name, BP_FORCE) >= 0);
	use_pool_of(BUFFERS);
	expect_ok(bp_resize(test_pool, 8 * MIB, 0, NULL, NULL));
}
END_TEST

/* SIGXFSZ keeps its default action, which would end the test. */
START_TEST(file_size_limit_is_an_error_and_no_signal)
{
	bp_file *file = open_pages("data", 1);

	set_limit(RLIMIT_FSIZE, MIB);
	expect_error(bp_create(other_pool_name("new"), &small, 0), EFBIG);
	expect_message("ulimit -f");
	expect_error(bp_resize(test_pool, 8 * MIB, 0, NULL, NULL), EFBIG);
	expect_message("ulimit -f");
	expect_error(bp_extend(file, 2 * MIB), EFBIG);
	expect_error(bp_truncate(file, 2 * MIB), EFBIG);
	expect_ok(bp_resize(test_pool, BUFFERS / 2 * PAGE, 0, NULL, NULL));
	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_close(file));
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

static int attach_and_write(void)
{
	bp_pool *pool;
	bp_file *file;
	int err = bp_attach(test_pool_name, &pool);

	if (err < 0)
		return err;
	err = bp_open(pool, "data", BP_RDWR | BP_CREATE, &file);
	if (err == 0)
		expect_eq(bp_pwrite(file, "x", 1, 0), 1);
	expect_ok(bp_detach(pool));
	return err;
}

START_TEST(lack_of_fds_is_an_error_and_leaks_none)
{
	int fds = count_fds();
	int err = -EMFILE;

	for (rlim_t limit = 3; err != 0; limit++) {
		expect_eq(err, -EMFILE);
		set_limit(RLIMIT_NOFILE, limit);
		err = attach_and_write();
		set_limit(RLIMIT_NOFILE, 256);
		expect_eq(count_fds(), fds);
	}
	expect_eq(stored_size("data"), 1);
}
END_TEST

START_TEST(shm_on_an_overlay_is_refused_or_works)
{
	detach_test_pool();
	expect_ok(mkdir("lower", 0755));
	if (!mount_overlay())
		return;
	expect_ok(mount("merged", "/dev/shm", NULL, MS_BIND, NULL));

	int err = bp_create(test_pool_name, &small, 0);

	if (err < 0) {
		expect_failed(err, EOPNOTSUPP);
		expect_message("overlay");
		expect_eq(stored_size(segment_path(test_pool_name)), -ENOENT);
		return;
	}
	test_pool = attach_again();

	bp_file *file = open_pages("data", 2);
	struct child holder = start_holder(file, 0, BP_WRITE);

	expect_sound(test_pool);
	expect_eq(try_page(file, 0, BP_WRITE), -EAGAIN);
	child_finish(&holder);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, locked_pool_takes_only_its_own_memory, lockings);
	tcase_add_test(tests, default_maximum_fits_the_address_limit);
	tcase_add_test(tests, file_size_limit_is_an_error_and_no_signal);
	tcase_add_test(tests, lack_of_fds_is_an_error_and_leaks_none);
	tcase_add_test(tests, shm_on_an_overlay_is_refused_or_works);
}
