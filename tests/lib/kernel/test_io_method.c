/* Tests the choice between io_uring and single calls, and a ring's life in its host process. */
#include "tests/lib/kernel/rings.h"
#include "tests/support/sandbox.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LISTED 8U

static bp_file *file;
static uint64_t *next_page;

static bool set_up(void)
{
	if (!require_rings())
		return false;
	next_page = shared_memory(sizeof(*next_page));
	make_file("data", PAGE * 8 * LISTED, ORIGINAL);
	file = open_file("data", BP_RDWR | BP_DIRECT);
	return true;
}

/* Reads and writes scattered pages that are new. Returns how many requests went through a ring. */
static unsigned use_batches(void)
{
	unsigned before = rings.requests;
	uint64_t numbers[LISTED];

	for (unsigned i = 0; i < LISTED; i++, *next_page += 2)
		numbers[i] = *next_page;
	expect_ok(bp_prefetch_pages(file, numbers, LISTED));
	for (unsigned i = 0; i < LISTED; i++) {
		expect_pages(file, numbers[i], 1, ORIGINAL);
		change_pages(file, numbers[i], 1, CHANGED);
	}
	expect_ok(bp_sync(file));
	for (unsigned i = 0; geteuid() != NOBODY && i < LISTED; i++)
		expect_stored("data", numbers[i] * PAGE, PAGE, CHANGED);
	return rings.requests - before;
}

static void expect_method(const char *method)
{
	char command[4200];
	char line[256];
	bool found = false;

	(void)snprintf(command, sizeof(command), "BUFPOOL_NAME=%s '%s' stat", test_pool_name,
		       build_path("bin/bufctl/bufctl"));

	FILE *output = popen(command, "r"); /* NOLINT(cert-env33-c) */

	expect(output != NULL);
	while (fgets(line, sizeof(line), output))
		found |= strstr(line, "io_method") && strstr(line, method);
	expect_ok(pclose(output));
	expect(found);
}

START_TEST(ring_is_used_unless_turned_off)
{
	if (!set_up())
		return;
	allow_rings(_i);
	expect_eq(use_batches(), _i ? 2 * LISTED : 0);
	/* The pool tells what its workers got, not what bufctl would get. */
	allow_rings(!_i);
	expect_method(_i ? "io_uring" : "single");
}
END_TEST

static const long ring_calls[] = {SYS_io_uring_setup, SYS_io_uring_register, SYS_io_uring_enter};

START_TEST(seccomp_refusal_leaves_single_calls)
{
	if (!set_up() || !refuse_call(ring_calls[_i], 0, 0, EPERM))
		return;
	expect_eq(use_batches(), 0);
	expect_eq(use_batches(), 0);
	expect_method("single");
}
END_TEST

START_TEST(filter_may_come_after_the_ring)
{
	if (!set_up())
		return;
	expect_eq(use_batches(), 2 * LISTED);
	if (!refuse_call(SYS_io_uring_enter, 0, 0, EPERM))
		return;
	expect_eq(use_batches(), 0);
	expect_method("single");
}
END_TEST

static void use_ring(void *unused)
{
	(void)unused;
	expect_eq(use_batches(), 2 * LISTED);
}

START_TEST(parent_and_child_have_a_ring_each)
{
	if (!set_up())
		return;
	use_ring(NULL);
	child_run(use_ring, NULL);
	use_ring(NULL);
}
END_TEST

static void *use_ring_in_thread(void *unused)
{
	use_ring(unused);
	return NULL;
}

START_TEST(ring_ends_with_its_thread)
{
	if (!set_up())
		return;
	use_ring(NULL);

	int fds = count_fds();

	(void)thread_join(thread_start(use_ring_in_thread, NULL));
	expect_eq(count_fds(), fds);
}
END_TEST

static void close_all_and_go_on(void *unused)
{
	use_ring(unused);
	closefrom(3);
	for (int fd = 3; fd < 40; fd++)
		expect_eq(open("/dev/null", O_RDONLY | O_CLOEXEC), fd);
	use_ring(unused);
	expect_ok(bp_detach(test_pool));
	for (int fd = 3; fd < 40; fd++)
		expect_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

static void close_streams_and_go_on(void *unused)
{
	for (int fd = 0; fd < 3; fd++)
		(void)close(fd);
	use_ring(unused);
	for (int fd = 0; fd < 3; fd++)
		expect_eq(fcntl(fd, F_GETFD), -1);
}

START_TEST(closed_fds_stay_the_programs)
{
	if (set_up())
		child_run(_i ? close_streams_and_go_on : close_all_and_go_on, NULL);
}
END_TEST

static void drop_root(void *has_ring)
{
	if (*(int *)has_ring)
		use_ring(NULL);
	expect_ok(setuid(NOBODY));
	/* A new ring would need to open the segment again. */
	expect_eq(use_batches(), *(int *)has_ring ? 2 * LISTED : 0);
}

START_TEST(batches_go_on_after_setuid)
{
	if (geteuid() != 0)
		report_skip("setuid needs root");
	else if (set_up())
		child_run(drop_root, &(int){_i});
	if (file)
		expect_stored("data", (*next_page - 2) * PAGE, PAGE, CHANGED);
}
END_TEST

START_TEST(ring_comes_after_a_shortage_of_fds)
{
	struct rlimit limit;

	if (!set_up())
		return;
	expect_ok(getrlimit(RLIMIT_NOFILE, &limit));
	expect_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, limit.rlim_max}));
	expect_ok(bp_prefetch_pages(file, (uint64_t[]){61, 63}, 2));
	expect_ok(setrlimit(RLIMIT_NOFILE, &limit));
	expect_eq(rings.requests, 0);
	expect_eq(use_batches(), 2 * LISTED);
}
END_TEST

START_TEST(page_past_the_size_limit_fails_alone)
{
	struct rlimit limit;

	if (!set_up())
		return;
	for (uint64_t number = 0; number <= 40; number += 20)
		change_pages(file, number, 1, CHANGED);
	expect_ok(getrlimit(RLIMIT_FSIZE, &limit));
	expect_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){30 * PAGE, limit.rlim_max}));
	expect_error(bp_sync(file), EFBIG);
	expect_ok(setrlimit(RLIMIT_FSIZE, &limit));
	expect_eq(stat_of("dirty"), 1);
	expect_stored("data", 20 * PAGE, PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, ring_is_used_unless_turned_off, 0, 2);
	add_table_test(tests, seccomp_refusal_leaves_single_calls, ring_calls);
	tcase_add_test(tests, filter_may_come_after_the_ring);
	tcase_add_test(tests, parent_and_child_have_a_ring_each);
	tcase_add_test(tests, ring_ends_with_its_thread);
	tcase_add_loop_test(tests, closed_fds_stay_the_programs, 0, 2);
	tcase_add_loop_test(tests, batches_go_on_after_setuid, 0, 2);
	tcase_add_test(tests, ring_comes_after_a_shortage_of_fds);
	tcase_add_test(tests, page_past_the_size_limit_fails_alone);
}
