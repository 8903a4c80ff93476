/* The length experiment: compares ways to ask the length of a growing file. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "harness.h"

#define PROCESSES 16
#define MAX_APPENDS 8192
#define TRAPPED_CALLS 1000

enum method {
	BY_POOL,
	BY_LSEEK,
	BY_FSTAT
};

struct totals {
	_Atomic uint64_t cpu_ns;
	_Atomic uint64_t wrong_lengths;
	_Atomic uint64_t system_calls;
	_Atomic uint32_t finished;
	_Atomic bool trapped;
	_Atomic uint8_t claims[MAX_APPENDS]; /* How often each page was handed out. */
};
_Static_assert(sizeof(struct totals) <= TRIAL_SHARED_BYTES, "the totals fit");

struct growing {
	bp_file *file;
	int fd;
	enum method method;
	uint64_t turns; /* For each process. */
	struct totals *totals;
};

static int64_t ask(const struct growing *growing)
{
	struct stat status;

	if (growing->method == BY_POOL)
		return bp_size(growing->file);
	if (growing->method == BY_LSEEK)
		return lseek(growing->fd, 0, SEEK_END);
	return fstat(growing->fd, &status) < 0 ? -1 : status.st_size;
}

static int append(const struct growing *growing)
{
	bp_page page;

	if (bp_append(growing->file, &page) < 0)
		return pool_error();
	if (page.number < MAX_APPENDS)
		growing->totals->claims[page.number]++;
	/* An appended page counts in the length at once, before anybody commits it. */
	if (bp_size(growing->file) < (int64_t)((page.number + 1) * PAGE_BYTES))
		growing->totals->wrong_lengths++;
	page_set_number(page.data, page.number);
	bp_put(&page);
	return stop_signal != 0;
}

/* The last child makes the file grow while the others ask its length. */
static int ask_or_grow(uint32_t child, void *arg)
{
	const struct growing *growing = arg;
	struct totals *totals = growing->totals;
	uint64_t start = cpu_ns();
	int64_t last = 0;

	if (child == PROCESSES) {
		for (; totals->finished < PROCESSES; sleep_until(now_ns() + NS_PER_MS))
			if (append(growing))
				return 1;
		return 0;
	}
	for (uint64_t i = 0; i < growing->turns; i++) {
		int64_t length = ask(growing);

		if (length < last)
			totals->wrong_lengths++;
		last = length;
	}
	totals->cpu_ns += cpu_ns() - start;
	totals->finished++;
	return 0;
}

static struct totals *trap_totals;

static void count_trap(int number)
{
	(void)number;
	trap_totals->system_calls++;
}

/* The kernel turns each system call of this process into a signal, for the rest of its life. */
static int count_system_calls(uint32_t child, void *arg)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = {ARRAY_COUNT(filter), filter};
	const struct growing *growing = arg;

	(void)child;
	/* The first use of an inherited handle is its open. */
	(void)ask(growing);
	trap_totals = growing->totals;
	sigaction(SIGSYS, &(struct sigaction){.sa_handler = count_trap}, NULL);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
		return 0;
	for (int i = 0; i < TRAPPED_CALLS; i++)
		(void)ask(growing);
	trap_totals->trapped = true;
	return (int)syscall(SYS_exit_group, 0);
}

static int plan_ask(struct harness *harness)
{
	static const char *const names[] = {"bp_size", "lseek", "fstat"};

	for (int method = BY_POOL; method <= BY_FSTAT; method++) {
		struct trial *trial = trial_add(harness, false);

		trial->choice = method;
		trial->base = harness->trials;
		LABEL(trial, method) = names[method];
		FIGURE(trial, processes) = PROCESSES;
		FIGURE(trial, calls) = TRAPPED_CALLS;
	}
	return 0;
}

static int open_growing(struct harness *harness, const struct trial *trial, struct growing *growing)
{
	growing->totals = harness->shared;
	return fixture_open(harness, harness->fixtures, harness->quick ? 256 : 2048, NULL) ||
	       fixture_file(harness->fixtures, harness->fixtures->dir, "growing",
			    BP_RDWR | BP_CREATE | trial_io(trial), &growing->file);
}

static int run_ask(struct harness *harness, struct trial *trial)
{
	struct growing growing = {.method = trial->choice, .turns = harness->quick ? 5000 : 200000};
	char path[PATH_MAX];

	if (open_growing(harness, trial, &growing) ||
	    path_join(path, harness->fixtures->dir, "growing"))
		return 1;
	growing.fd = open(path, O_RDONLY | O_CLOEXEC);
	if (growing.fd < 0)
		return cli_error("cannot open %s: %s", path, strerror(errno));

	struct totals *totals = growing.totals;
	int failed = parallel_run(harness->fixtures, trial, PROCESSES + 1, ask_or_grow, &growing) ||
		     parallel_run(harness->fixtures, NULL, 1, count_system_calls, &growing);

	close(growing.fd);
	FIGURE(trial, call_ns) = (double)totals->cpu_ns / (double)(PROCESSES * growing.turns);
	FIGURE(trial, system_calls) = totals->trapped ? (double)totals->system_calls : NAN;
	FIGURE(trial, wrong_lengths) = (double)totals->wrong_lengths;
	return failed;
}

static int plan_append(struct harness *harness)
{
	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (int processes = 1; processes <= PROCESSES; processes *= 4) {
			struct trial *trial = trial_add(harness, direct);

			FIGURE(trial, processes) = processes;
			FIGURE(trial, pages) =
				harness->quick ? 512 : MAX_APPENDS / (direct ? 2 : 1);
		}
	}
	return 0;
}

static int append_many(uint32_t child, void *arg)
{
	const struct growing *growing = arg;

	(void)child;
	for (uint64_t i = 0; i < growing->turns; i++)
		if (append(growing))
			return 1;
	return 0;
}

static int run_append(struct harness *harness, struct trial *trial)
{
	uint64_t pages = (uint64_t)FIGURE(trial, pages);
	uint32_t processes = (uint32_t)FIGURE(trial, processes);
	struct growing growing = {.turns = pages / processes};
	uint64_t repeated = 0;

	if (open_growing(harness, trial, &growing) ||
	    parallel_run(harness->fixtures, trial, processes, append_many, &growing))
		return 1;
	for (uint64_t i = 0; i < pages; i++)
		repeated += growing.totals->claims[i] > 1;
	growing.totals->wrong_lengths += bp_size(growing.file) != (int64_t)(pages * PAGE_BYTES);
	FIGURE(trial, repeated_pages) = (double)repeated;
	FIGURE(trial, wrong_lengths) = (double)growing.totals->wrong_lengths;
	return 0;
}

static const struct part asking = {
	{"ask", "processes ask the length of a file that another extends",
	 "method,processes,calls,system_calls,wrong_lengths,call_ns,relative", FIG_call_ns},
	5,
	plan_ask,
	run_ask,
};

static const struct part appending = {
	{"append", "processes append to one file",
	 "direct,processes,pages,repeated_pages,wrong_lengths,mib_per_second", FIG_mib_per_second},
	3,
	plan_append,
	run_append,
};

const struct part *const length_parts[] = {&asking, &appending, NULL};
