/* The operations that follow the host process through fork(), exec(), exit() and threads' ends. */
#include "operations.h"
#include "tests/support/sandbox.h"

#undef fail /* Check and the library both define this macro. */
#include "lib/admin/host.h"
#include "lib/base/error.h"
#include "lib/base/session.h"
#include "shm/base/liveness.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gets a page of `a` and makes it that version, without a put. */
static int change(uint64_t number, unsigned version, bp_page *page)
{
	int err = bp_get(file_a, number, BP_WRITE, page);

	if (err == 0)
		memcpy(page->data, cell_bytes(version, 2 * number), PAGE);
	return err;
}

static int write_page(void)
{
	bp_page page;
	int err = change(1, 3, &page);

	return err < 0 ? err : leads_to(1, bp_put(&page));
}

/* The tracer follows one thread only, so that thread calls what the end of a thread calls. */
static int end_thread_holding_page(void)
{
	bp_page page;
	int err = change(1, 5, &page);

	if (err == 0)
		sessions_end_own();
	return err;
}

/* Nobody hears of an error in exit(), so the count of writes tells whether to try again. */
static int exit_process(void)
{
	host_exit();
	return counter_sum(&test_pool->seg, COUNT_writes) ? 0 : fail(-EIO, "exit wrote nothing");
}

/* A SIGCHLD would stop the traced victim, and its child may die of an inherited breakpoint. */
static void ignore_children(void)
{
	expect(signal(SIGCHLD, SIG_IGN) != SIG_ERR);
	expect_ok(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
}

/* The child dies with the record that the fork handlers have made for it. */
static int fork_child(void)
{
	pid_t pid = fork();

	if (pid == 0)
		_exit(0);
	if (pid < 0)
		return fail_errno(-errno, "cannot fork");
	(void)wait(NULL);
	return 0;
}

/* A third process leaves a changed page, which the victim is the first to meet. */

static void hold_page(void *unused)
{
	bp_page page;

	(void)unused;
	file_a = open_file("a", BP_RDWR);
	expect_ok(change(1, 5, &page));
}

/* Has the next fork test this process's record first. */
static void hold_page_before_fork(void *unused)
{
	hold_page(unused);
	test_pool->seg.header->probe_hand = own_process(&test_pool->seg) - 1;
}

static void die_before_fork(void)
{
	child_run(hold_page_before_fork, NULL);
}

/* The process lives on until the next trial, or until Check ends the test's process group. */
static void exec_holding_page(void)
{
	static pid_t pid;
	int status = 0;

	if (pid) {
		expect_ok(kill(pid, SIGKILL));
		expect_eq(waitpid(pid, NULL, 0), pid);
	}
	pid = fork();
	expect(pid >= 0);
	if (pid == 0) {
		hold_page(NULL);
		(void)execl("/bin/sh", "sh", "-c", "kill -STOP $$", (char *)NULL);
		_exit(1);
	}
	expect_eq(waitpid(pid, &status, WUNTRACED), pid);
	expect(WIFSTOPPED(status));
}

static void try_namespace(void *entered)
{
	*(bool *)entered = enter_namespace(CLONE_NEWPID);
}

static bool has_namespaces(void)
{
	bool *entered = shared_memory(sizeof(*entered));

	child_run(try_namespace, entered);
	return *entered;
}

static void hold_page_in_namespace(void *unused)
{
	expect(enter_namespace(CLONE_NEWPID));
	child_run(hold_page, unused);
}

/* The dead process had the id 1, which a living one has out here. */
static void die_in_namespace(void)
{
	child_run(hold_page_in_namespace, NULL);
}

/* clang-format off */
const struct operation host_operations[] = {
	{"end a thread holding a page", end_thread_holding_page, .stored = "a=1111", {"a=1122"},
	 .dies = true, .raises = "deaths"},
	{"exit", exit_process, .stored = "a=1111", {"a=1122"}, .stores = true},
	{"fork", fork_child, .stored = "a=1111 b=11", {"a=1122 b=11"}, .prepare = ignore_children},
	{"fork beside a death", fork_child, .stored = "a=1111", {"a=1122"}, .prepare = ignore_children,
	 .meanwhile = die_before_fork},
	{"use an inherited file", write_page, .stored = "a=1111", {"a=1111", "a=1133"}, .inherits = true},
	{"use an inherited file, shared", write_page, .stored = "a=1111", {"a=1111", "a=1133"},
	 .inherits = true, .shared = true},
	{"repair after an exec", write_page, .stored = "a=1111", {"a=1122", "a=1133"},
	 .meanwhile = exec_holding_page},
	{"repair another namespace", write_page, .stored = "a=1111", {"a=1122", "a=1133"},
	 .meanwhile = die_in_namespace, .permitted = has_namespaces},
};
/* clang-format on */

const int host_operation_count = COUNT_OF(host_operations);
