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

#define STOP_PATIENCE_S 60

/* These stay blocked in the parent, so none can slip in between a look and a wait. */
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
	/* SIGHUP is left to its handler, and may come just before the wait. */
	struct timespec limit = {.tv_nsec = (long)(left < NS_PER_S ? left : NS_PER_S - 1)};
	int number = sigtimedwait(&set, NULL, &limit);

	if (number > 0 && number != SIGCHLD)
		stop_signal = number;
}

static _Noreturn void run_member(struct crew *crew, uint32_t member, pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
		_exit(1);
	sigprocmask(SIG_SETMASK, &crew->old_mask, NULL);
	if (crew->gate[0] >= 0) {
		char byte;

		close(crew->gate[1]);
		while (read(crew->gate[0], &byte, 1) < 0 && errno == EINTR && !stop_signal)
			;
		close(crew->gate[0]);
	}
	if (crew->job(member, crew->arg))
		_exit(1);
	stop_raise();
	_exit(0);
}

static int spawn(struct crew *crew, uint32_t member)
{
	pid_t parent = getpid();
	pid_t pid = fork();

	if (pid < 0)
		return cli_error("cannot start worker %u: %s", member, strerror(errno));
	if (pid == 0)
		run_member(crew, member, parent);
	crew->pids[member] = pid;
	crew->running++;
	return 0;
}

int crew_start(struct crew *crew)
{
	struct sigaction reapable = {.sa_handler = SIG_DFL};
	sigset_t set = awaited_signals();
	int failed = 0;

	sigaction(SIGCHLD, &reapable, NULL);
	sigprocmask(SIG_BLOCK, &set, &crew->old_mask);
	crew->gate[0] = crew->gate[1] = -1;
	crew->pids = calloc(crew->size, sizeof(*crew->pids));
	if (!crew->pids || pipe2(crew->gate, O_CLOEXEC) < 0)
		return cli_error("cannot start workers: %s", strerror(errno));
	for (uint32_t member = 0; member < crew->size && !failed; member++)
		failed = spawn(crew, member);
	return failed;
}

void crew_release(struct crew *crew)
{
	for (int end = 0; end < 2; end++) {
		if (crew->gate[end] >= 0)
			close(crew->gate[end]);
		crew->gate[end] = -1;
	}
}

static bool is_crash(int number)
{
	return number == SIGSEGV || number == SIGBUS || number == SIGABRT || number == SIGILL ||
	       number == SIGFPE || number == SIGTRAP || number == SIGSYS;
}

static int member_ended(struct crew *crew, uint32_t member, int status)
{
	crew->pids[member] = 0;
	crew->running--;
	if (WIFEXITED(status))
		return WEXITSTATUS(status) ? cli_error("worker %u failed", member) : 0;

	int number = WTERMSIG(status);

	if (is_crash(number))
		return cli_error("worker %u crashed: %s", member, strsignal(number));
	if (!crew->stopping || number == SIGKILL)
		crew->killed++;
	return crew->stopping || stop_signal ? 0 : spawn(crew, member);
}

static int reap(struct crew *crew)
{
	int failed = 0;
	int status;

	/* Bounded, since replacements may be killed as fast as they come. */
	for (uint32_t left = crew->size; left > 0; left--) {
		pid_t pid = waitpid(-1, &status, WNOHANG);

		if (pid <= 0)
			break;
		for (uint32_t member = 0; member < crew->size; member++)
			if (crew->pids[member] == pid)
				failed |= member_ended(crew, member, status);
	}
	return failed;
}

int crew_tend(struct crew *crew, uint64_t until_ns)
{
	await_signal(until_ns);
	return reap(crew);
}

void crew_signal(struct crew *crew, uint32_t member, int signal_number)
{
	if (crew->pids[member])
		kill(crew->pids[member], signal_number);
}

void crew_signal_one(struct crew *crew, int signal_number, uint64_t *random)
{
	uint64_t skip = crew->running ? random_below(random, crew->running) : 0;

	for (uint32_t member = 0; member < crew->size; member++) {
		if (crew->pids[member] && skip-- == 0) {
			kill(crew->pids[member], signal_number);
			return;
		}
	}
}

static void signal_all(struct crew *crew, int signal_number)
{
	for (uint32_t member = 0; crew->running && member < crew->size; member++)
		crew_signal(crew, member, signal_number);
}

int crew_stop(struct crew *crew)
{
	uint64_t deadline = now_ns() + STOP_PATIENCE_S * NS_PER_S;
	int failed = 0;

	crew->stopping = true;
	signal_all(crew, SIGTERM);
	signal_all(crew, SIGCONT);
	while (crew->running) {
		failed |= crew_tend(crew, deadline);
		if (crew->running && now_ns() >= deadline) {
			failed = cli_error("%u workers did not stop within %d s; killing them",
					   crew->running, STOP_PATIENCE_S);
			deadline = NEVER;
		}
		/* The user does not wait for workers that are stuck behind a stopped process. */
		if (deadline == NEVER || stop_signal)
			signal_all(crew, SIGKILL);
	}
	free(crew->pids);
	crew->pids = NULL;
	sigprocmask(SIG_SETMASK, &crew->old_mask, NULL);
	return failed;
}
