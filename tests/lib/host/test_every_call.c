/* Tests what no call may do to its process: take a stream, drop a lock, or act on a cancel. */
#include "tests/support/support.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGES (2 * BUFFERS)

static const unsigned open_flags[] = {0, BP_CHECKSUM, BP_DIRECT, BP_WRITE_THROUGH};
static void (*after_call)(struct site site);

#define try(call) try_at(SITE(#call), (call))

static void try_at(struct site site, int64_t result)
{
	if (result < 0)
		fail_at(site, "is %d", (int)result);
	if (after_call)
		after_call(site);
}

static void use_pages(bp_file *file, bp_file *log)
{
	bp_page page;
	bp_scan *scan;

	try(bp_append(file, &page));
	try(bp_write_after(&page, log));
	try(bp_put_all((bp_page *[]){&page}, 1));
	try(bp_get(file, 1, BP_READ, &page));
	try(bp_relock(&page, BP_EDIT));
	try(bp_edit(&page, 0, 1));
	try(bp_undo(&page));
	for (unsigned mode = BP_WRITE; mode <= BP_OVERWRITE; mode++) {
		try(bp_scan_open(file, 0, PAGES, mode, 8, &scan));
		for (unsigned i = 0; i < PAGES; i++) {
			try(bp_scan_next(scan, &page));
			try(bp_write_after(&page, log));
			try(bp_put(&page));
		}
		try(bp_scan_close(scan));
	}
}

static void use_files(bp_pool *pool, unsigned flags)
{
	static char bytes[PAGES * PAGE];
	bp_file *file;
	bp_file *log;

	try(bp_open(pool, "data", BP_RDWR | BP_CREATE | flags, &file));
	try(bp_open(pool, "log", BP_RDWR | BP_CREATE, &log));
	try(bp_pwrite(log, "x", 1, 0));
	try(bp_pwrite(file, bytes, flags & BP_CHECKSUM ? 1 : sizeof(bytes), 0));
	try(bp_extend(file, 2 * sizeof(bytes)));
	try(bp_truncate(file, sizeof(bytes)));
	try(bp_prefetch(file, 0, 16));
	try(bp_pread(file, bytes, flags & BP_CHECKSUM ? 1 : sizeof(bytes), 0));
	try(bp_size(file));
	try(bp_stale(file));
	if (flags & BP_WRITE_THROUGH) {
		try(bp_vouch(file));
		try(bp_refresh(file));
	} else {
		use_pages(file, log);
	}
	try(bp_sync(file));
	try(bp_pwrite(file, "x", 1, 0));
	try(bp_close(file));
	try(bp_close(log));
	try(bp_rename(pool, "log", "old"));
	try(bp_unlink(pool, "old"));
}

static int ignore_name(const char *name, void *arg)
{
	(void)name;
	(void)arg;
	return 0;
}

/* The copy's fd is the program's own, so bare system calls keep it from the tests' notice. */
static void back_up(bp_pool *pool)
{
	int copy = (int)syscall(SYS_openat, AT_FDCWD, "copy", O_RDWR | O_CREAT | O_TRUNC, 0600);
	int high = fcntl(copy, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	expect(high >= 0 && syscall(SYS_close, copy) == 0);
	try(bp_backup(pool, "data", high, NULL, NULL));
	expect_ok(syscall(SYS_close, high));
}

static void maintain(bp_pool *pool, unsigned flags)
{
	bp_writer *writer;
	bp_trace *trace;
	uint64_t value;

	try(bp_checkpoint(pool));
	try(bp_save(pool, "list"));
	try(bp_evict(pool, "data", NULL));
	try(bp_load(pool, "list", NULL, NULL));
	try(bp_prewarm(pool, "data", flags & ~BP_WRITE_THROUGH));
	try(bp_clear_error(pool, "data"));
	try(bp_recover(".", 0));
	back_up(pool);
	if (flags & BP_CHECKSUM) {
		try(bp_verify(pool, "data", 0, NULL, NULL));
		try(bp_verify(NULL, "data", PAGE, NULL, NULL));
	}
	try(bp_resize(pool, 4 << 20, 0, NULL, NULL));
	try(bp_resize(pool, BUFFERS * PAGE, 0, NULL, NULL));
	try(bp_resize_tier(pool, 0));
	try(bp_set_policy(pool, "lru"));
	try(bp_stat(pool, "bgwriter", &value));
	try(bp_list(ignore_name, NULL));
	try(bp_trace_open(pool, &trace));
	try((bp_trace_close(trace), 0));
	try(bp_writer_open(pool, &writer));
	try((bp_writer_wake(writer), 0));
	try(bp_writer_step(writer));
	try((bp_writer_close(writer), 0));
	try(bp_check(pool, NULL, NULL));
}

static void call_everything(unsigned flags)
{
	const char *name = other_pool_name("own");
	struct bp_config config = {sizeof(config), BUFFERS * PAGE, .page_size = PAGE};
	bp_pool *pool;

	try(bp_create(name, &config, 0));
	try(bp_create(name, &config, BP_IF_MISSING));
	try(bp_attach(name, &pool));
	use_files(pool, flags);
	maintain(pool, flags);
	try(bp_detach(pool));
	try(bp_remove(name, 0));
}

static bool cannot_try(int row)
{
	return open_flags[row] & BP_DIRECT && !direct_works();
}

static void close_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		(void)close(fd);
}

static void expect_streams_closed(struct site site)
{
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			fail_at(site, "left fd %d open", fd);
}

START_TEST(no_call_keeps_a_standard_stream)
{
	if (cannot_try(_i))
		return;
	close_streams();
	after_call = expect_streams_closed;
	call_everything(open_flags[_i]);
}
END_TEST

static int locked_fds[2];

static void lock_whole_file(int which, const char *path)
{
	locked_fds[which] = open(path, O_RDWR | O_CREAT, 0600);
	expect_ok(fcntl(locked_fds[which], F_SETLK, &(struct flock){.l_type = F_WRLCK}));
}

/* The lock of an open file description conflicts with a POSIX lock even of the same process. */
static void expect_locks_kept(struct site site)
{
	for (int i = 0; i < COUNT_OF(locked_fds); i++) {
		struct flock lock = {.l_type = F_WRLCK};

		if (fcntl(locked_fds[i], F_OFD_GETLK, &lock) < 0 || lock.l_type == F_UNLCK)
			fail_at(site, "dropped lock %d", i);
	}
}

START_TEST(no_call_drops_a_posix_lock)
{
	if (cannot_try(_i))
		return;
	lock_whole_file(0, "data");
	lock_whole_file(1, "log");
	after_call = expect_locks_kept;
	call_everything(open_flags[_i]);
}
END_TEST

static bool watching_opens;

/* This yields to widen races, and sees a low fd however briefly it lasts. Only a plug opens "/". */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int open(const char *path, int flags, ...)
{
	va_list args;

	va_start(args, flags);
	mode_t mode =
		flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(args, mode_t) : 0;
	va_end(args);
	if (watching_opens)
		sched_yield();

	int fd = openat(AT_FDCWD, path, flags, mode);

	if (watching_opens && fd >= 0 && strcmp(path, "/") != 0)
		expect(fd > STDERR_FILENO);
	return fd;
}

static void *open_and_close(void *path)
{
	for (unsigned i = 0; i < test_rounds(50); i++) {
		try(bp_close(open_file(path, BP_RDWR)));
		if (i % 8 == 0)
			try(bp_list(ignore_name, NULL));
	}
	return NULL;
}

static void warn_and_expect_locks_kept(struct site site)
{
	expect(write(STDIN_FILENO, "warning", 7) < 0);
	expect_locks_kept(site);
}

#ifdef __SANITIZE_THREAD__
/* The write to a closed stream is meant to race with the library's opens. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
	return "race:warn_and_expect_locks_kept\n";
}
#endif

START_TEST(threads_do_not_free_a_stream_for_each_other)
{
	static char paths[][8] = {"data", "log", "third", "fourth"};
	pthread_t threads[COUNT_OF(paths)];

	for (int i = 0; i < COUNT_OF(paths); i++)
		make_file(paths[i], PAGE, ORIGINAL);
	lock_whole_file(0, "data");
	lock_whole_file(1, "log");
	close_streams();
	watching_opens = true;
	after_call = warn_and_expect_locks_kept;
	for (int i = 0; i < COUNT_OF(paths); i++)
		threads[i] = thread_start(open_and_close, paths[i]);
	for (int i = 0; i < COUNT_OF(paths); i++)
		thread_join(threads[i]);
	expect_streams_closed(SITE("a thread"));
}
END_TEST

static struct site last_call;
static bool finished;

static void note_call(struct site site)
{
	last_call = site;
}

static void *call_with_cancel_pending(void *row)
{
	expect_ok(pthread_cancel(pthread_self()));
	call_everything(open_flags[*(int *)row]);
	finished = true;
	pthread_testcancel();
	return NULL;
}

START_TEST(no_call_is_a_cancellation_point)
{
	if (cannot_try(_i))
		return;
	after_call = note_call;
	expect(thread_join(thread_start(call_with_cancel_pending, &_i)) == PTHREAD_CANCELED);
	if (!finished)
		fail_at(last_call, "was the last call to return");
}
END_TEST

static void *wait_with_cancel_pending(void *file)
{
	bp_page page;

	expect_ok(pthread_cancel(pthread_self()));
	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	finished = true;
	pthread_testcancel();
	return NULL;
}

START_TEST(wait_and_repair_are_no_cancellation_points)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, BP_WRITE);
	pthread_t thread = thread_start(wait_with_cancel_pending, file);

	await_blocked(getpid(), 1);
	child_kill(&holder);
	expect(thread_join(thread) == PTHREAD_CANCELED);
	expect(finished);
	expect_pages(file, 0, 1, ORIGINAL);
}
END_TEST

static void expect_process_unchanged(struct site site)
{
	int death_signal = 0;

	expect_ok(prctl(PR_GET_PDEATHSIG, &death_signal));
	if (death_signal != SIGTERM || prctl(PR_GET_DUMPABLE) != 1)
		fail_at(site, "changed the process");
}

START_TEST(root_in_a_users_pool_stays_as_it_was)
{
	if (geteuid() != 0) {
		report_skip("not root");
		return;
	}
	detach_test_pool();
	expect_ok(chown(segment_path(test_pool_name), NOBODY, NOBODY));
	expect_ok(chmod("..", 0755));
	expect_ok(chmod(".", 0777));
	expect_ok(prctl(PR_SET_PDEATHSIG, SIGTERM));
	after_call = expect_process_unchanged;
	try(bp_attach(test_pool_name, &test_pool));
	use_files(test_pool, 0);
	maintain(test_pool, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, no_call_keeps_a_standard_stream, open_flags);
	add_table_test(tests, no_call_drops_a_posix_lock, open_flags);
	tcase_add_test(tests, threads_do_not_free_a_stream_for_each_other);
	add_table_test(tests, no_call_is_a_cancellation_point, open_flags);
	tcase_add_test(tests, wait_and_repair_are_no_cancellation_points);
	tcase_add_test(tests, root_in_a_users_pool_stays_as_it_was);
}
