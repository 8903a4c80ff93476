/* Supervises numbered child processes. */
#include "children.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bin/common/cli.h"
#include "random.h"

#define STOP_TIMEOUT_S 60

/* These signals stay blocked in the parent, so none can arrive between a check and a wait. */
static sigset_t awaited_signals(void)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	return set;
}

static void await_signal(uint64_t until_ns)
{
	sigset_t set = awaited_signals();
	uint64_t now = now_ns();
	uint64_t left = until_ns > now ? until_ns - now : 0;
	/* The wait is bounded, because SIGHUP's handler may run just before it begins. */
	struct timespec limit = {.tv_nsec = (long)(left < NS_PER_S ? left : NS_PER_S - 1)};
	int number = sigtimedwait(&set, NULL, &limit);

	if (number > 0 && number != SIGCHLD)
		stop_signal = number;
}

static _Noreturn void run_child(struct children *children, uint32_t child, pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
		_exit(1);
	sigprocmask(SIG_SETMASK, &children->old_mask, NULL);
	if (children->gate[0] >= 0) {
		char byte;

		close(children->gate[1]);
		while (read(children->gate[0], &byte, 1) < 0 && errno == EINTR && !stop_signal)
			;
		close(children->gate[0]);
	}
	if (children->job(child, children->arg))
		_exit(1);
	stop_raise();
	_exit(0);
}

static int spawn(struct children *children, uint32_t child)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid < 0)
		return cli_error("cannot start worker %u: %s", child, strerror(errno));
	if (pid == 0)
		run_child(children, child, parent);
	children->pids[child] = pid;
	children->running++;
	return 0;
}

int children_start(struct children *children)
{
	struct sigaction reapable = {.sa_handler = SIG_DFL};
	sigset_t set = awaited_signals();
	int failed = 0;

	sigaction(SIGCHLD, &reapable, NULL);
	sigprocmask(SIG_BLOCK, &set, &children->old_mask);
	children->gate[0] = children->gate[1] = -1;
	children->pids = calloc(children->size, sizeof(*children->pids));
	if (!children->pids || pipe2(children->gate, O_CLOEXEC) < 0)
		return cli_error("cannot start workers: %s", strerror(errno));
	for (uint32_t child = 0; child < children->size && !failed; child++)
		failed = spawn(children, child);
	return failed;
}

void children_release(struct children *children)
{
	for (int end = 0; end < 2; end++) {
		if (children->gate[end] >= 0)
			close(children->gate[end]);
		children->gate[end] = -1;
	}
}

static bool is_crash(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL ||
	       number == SIGFPE || number == SIGTRAP || number == SIGSYS;
}

static int replace(struct children *children, uint32_t child)
{
	return children->stopping || stop_signal ? 0 : spawn(children, child);
}

static int child_ended(struct children *children, uint32_t child, int status)
{
	children->pids[child] = 0;
	children->running--;
	if (WIFEXITED(status) && WEXITSTATUS(status))
		return cli_error("worker %u failed", child);
	if (WIFEXITED(status))
		return children->endless ? replace(children, child) : 0;

	int number = WTERMSIG(status);

	if (is_crash(number))
		return cli_error("worker %u crashed: %s", child, strsignal(number));
	if (!children->stopping || number == SIGKILL)
		children->killed++;
	return replace(children, child);
}

static int reap(struct children *children)
{
	int failed = 0;
	int status;

	/* The loop is bounded, since replacements may be killed as fast as they come. */
	for (uint32_t left = children->size; left > 0; left--) {
		pid_t pid = waitpid(-1, &status, WNOHANG);

		if (pid <= 0)
			break;
		for (uint32_t child = 0; child < children->size; child++)
			if (children->pids[child] == pid)
				failed |= child_ended(children, child, status);
	}
	return failed;
}

int children_supervise(struct children *children, uint64_t until_ns)
{
	await_signal(until_ns);
	return reap(children);
}

bool children_has_ended(const struct children *children, uint32_t child)
{
	siginfo_t info = {0};

	return waitid(P_PID, (id_t)children->pids[child], &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
	       info.si_pid != 0;
}

void children_signal(struct children *children, uint32_t child, int signal_number)
{
	if (children->pids[child])
		kill(children->pids[child], signal_number);
}

void children_signal_one(struct children *children, int signal_number, uint64_t *random)
{
	uint64_t skip = children->running ? random_below(random, children->running) : 0;

	for (uint32_t child = 0; child < children->size; child++) {
		if (children->pids[child] && skip-- == 0) {
			kill(children->pids[child], signal_number);
			return;
		}
	}
}

static void signal_all(struct children *children, int signal_number)
{
	for (uint32_t child = 0; children->running && child < children->size; child++)
		children_signal(children, child, signal_number);
}

int children_stop(struct children *children)
{
	uint64_t deadline = now_ns() + STOP_TIMEOUT_S * NS_PER_S;
	int failed = 0;

	children->stopping = true;
	signal_all(children, SIGTERM);
	signal_all(children, SIGCONT);
	while (children->running) {
		failed |= children_supervise(children, deadline);
		if (children->running && now_ns() >= deadline) {
			failed = cli_error("%u workers did not stop within %d s; killing them",
					   children->running, STOP_TIMEOUT_S);
			deadline = NEVER;
		}
		/* The user does not wait for workers that are stuck behind a stopped process. */
		if (deadline == NEVER || stop_signal)
			signal_all(children, SIGKILL);
	}
	free(children->pids);
	children->pids = NULL;
	sigprocmask(SIG_SETMASK, &children->old_mask, NULL);
	return failed;
}
