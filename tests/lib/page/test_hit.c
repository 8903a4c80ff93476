/* Tests that the fast path for hits behaves like the general path, without a system call. */
#include "tests/support/support.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGES 100U

static struct outcome {
	bool filtered;
	bool finished;
	int first_call; /* The number of the system call that was trapped, or -1. */
} * outcome;

static void note_call(int signal, siginfo_t *info, void *context)
{
	(void)signal;
	(void)context;
	outcome->first_call = info->si_syscall;
	(void)syscall(SYS_exit_group, 0);
}

static void trap_all_calls_but_exit(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
	};
	struct sock_fprog program = {COUNT_OF(code), code};
	struct sigaction action = {.sa_sigaction = note_call, .sa_flags = SA_SIGINFO};

	expect_ok(sigaction(SIGSYS, &action, NULL));
	outcome->filtered = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
			    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static void use_every_mode(bp_file *file)
{
	for (uint64_t number = 0; number < PAGES; number++) {
		uint64_t word = 0;
		bp_page page;

		for (unsigned mode = BP_READ; mode <= BP_PIN; mode++) {
			expect_ok(bp_get(file, number, mode, &page));
			expect_ok(bp_put(&page));
		}
		expect_ok(bp_get(file, number, BP_READ, &page));
		expect_ok(bp_relock(&page, BP_EDIT));
		expect_ok(bp_edit(&page, 8, 8));
		expect_ok(bp_undo(&page));
		expect_eq(bp_pread(file, &word, 8, number * PAGE), 8);
		expect_eq(bp_pwrite(file, &word, 8, number * PAGE), 8);
		expect_eq(bp_size(file), PAGES * PAGE);
	}
}

static const bool with_a_miss[] = {false, true};

static void work_under_the_filter(void *miss)
{
	bp_file *file = open_pages("data", PAGES);
	bp_file *cold = open_pages("cold", 1);

	/* The first round reads the pages in, and claims the slot and its undo space. */
	use_every_mode(file);
	expect_ok(bp_sync(file));
	trap_all_calls_but_exit();
	use_every_mode(file);
	if (*(bool *)miss)
		expect_pages(cold, 0, 1, ORIGINAL);
	outcome->finished = true;
	/* This avoids _exit(), before which a sanitizer makes calls of its own. */
	(void)syscall(SYS_exit_group, 0);
}

/* The miss shows that the filter does notice a call. */
START_TEST(only_a_miss_makes_a_system_call)
{
	bool miss = with_a_miss[_i];

	outcome = shared_memory(sizeof(*outcome));
	outcome->first_call = -1;
	child_run(work_under_the_filter, &miss);
	if (!outcome->filtered) {
		report_skip("seccomp filters are not available");
		return;
	}
	if (miss)
		expect(outcome->first_call >= 0);
	else
		expect_eq(outcome->first_call, -1);
	expect_eq(outcome->finished, !miss);
}
END_TEST

START_TEST(a_huge_page_number_reaches_no_other_file)
{
	/* With 256 files between, the page's offset wraps around to 0 too. */
	uint64_t apart = _i ? 256 : 1;
	const uint64_t numbers[] = {apart << 44, -(apart << 44), -(UINT64_C(1) << 44)};
	bp_file *files[2] = {open_pages("first", 1)};
	char name[16];
	bp_page page;
	char byte;

	for (unsigned i = 0; i < apart; i++) {
		(void)snprintf(name, sizeof(name), "%u", i);
		files[1] = open_pages(name, 1);
	}
	for (int i = 0; i < 2 * COUNT_OF(numbers); i++) {
		change_pages(files[0], 0, 1, CHANGED);
		change_pages(files[1], 0, 1, CHANGED);
		expect_error(bp_get(files[i % 2], numbers[i / 2], BP_EDIT, &page), ENXIO);
		expect_pages(files[1 - i % 2], 0, 1, CHANGED);
		expect_error(bp_get(files[i % 2], numbers[i / 2], BP_READ, &page), ENXIO);
		expect_eq(bp_pread(files[i % 2], &byte, 1, PAGE << 44), 0);
	}
}
END_TEST

START_TEST(a_small_edit_of_a_dirty_page_is_undone_whatever_else_is_held)
{
	uint64_t random = test_seed();
	bp_page other;
	bp_page page;

	replace_pool((struct bp_config){.page_size = PAGE << _i, .size_bytes = 16 * PAGE << _i});

	size_t size = bp_page_size(test_pool);
	bp_file *file = open_pages("data", 2);

	expect_ok(bp_truncate(file, 0));
	write_pattern(file, 0, 2 * size, CHANGED);
	for (int round = 0; round < 2000; round++) {
		size_t offset = random_below(&random, size);
		size_t length =
			1 + random_below(&random, size - offset < 100 ? size - offset : 100);

		if (round == 1000)
			expect_ok(bp_get(file, 1, BP_WRITE, &other));
		expect_ok(bp_get(file, 0, BP_EDIT, &page));
		expect_error(bp_edit(&page, offset, SIZE_MAX - round % 2 * offset), EINVAL);
		expect_ok(bp_edit(&page, offset, length));
		memset((char *)page.data + offset, 0, length);
		expect_ok(bp_undo(&page));
		expect_ok(bp_get(file, 0, BP_EDIT, &page));
		expect_pattern((char *)page.data + offset, offset, length, CHANGED);
		expect_ok(bp_put(&page));
	}
	expect_ok(bp_undo(&other));
	expect_read(file, 0, 2 * size, CHANGED);
}
END_TEST

START_TEST(an_edit_past_the_end_of_a_dirty_last_page_is_kept)
{
	bp_file *file = open_pages("data", 0);
	bp_page page;

	write_pattern(file, 0, 100, CHANGED);
	expect_ok(bp_get(file, 0, BP_EDIT, &page));
	expect_ok(bp_edit(&page, 200, 8));
	fill_pattern((char *)page.data + 200, 200, 8, CHANGED);
	expect_ok(bp_put(&page));
	expect_eq(bp_size(file), 208);
	expect_ok(bp_truncate(file, PAGE));
	expect_read(file, 100, 100, ZEROS);
	expect_read(file, 200, 8, CHANGED);
	expect_read(file, 208, PAGE - 208, ZEROS);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_huge_page_number_reaches_no_other_file, 0, 2);
	tcase_add_loop_test(tests, a_small_edit_of_a_dirty_page_is_undone_whatever_else_is_held, 0,
			    5);
	tcase_add_test(tests, an_edit_past_the_end_of_a_dirty_last_page_is_kept);
	add_table_test(tests, only_a_miss_makes_a_system_call, with_a_miss);
}
