/* A hit makes no system call. */
#include "support.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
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

	/* The first round loads the pages and claims the slot and its undo space. */
	use_every_mode(file);
	expect_ok(bp_sync(file));
	trap_all_calls_but_exit();
	use_every_mode(file);
	if (*(bool *)miss)
		expect_pages(cold, 0, 1, ORIGINAL);
	outcome->finished = true;
	/* Not _exit(), before which a sanitizer makes calls of its own. */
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

void add_tests(TCase *tests)
{
	add_table_test(tests, only_a_miss_makes_a_system_call, with_a_miss);
}
