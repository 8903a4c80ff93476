/* Fails each system call of each operation in turn, and expects an error but no damage. */
#include "operation_suite.h"
#include "snapshot.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * The linker sends the library's allocations here. Each first makes a system call that nothing else
 * makes, so the tracer counts and fails it like any other.
 */
#define SYS_ALLOCATION SYS_getppid
#define WRAP(type, name, failure, parameters, arguments)                                           \
	type __real_##name parameters;                                                             \
	type __wrap_##name parameters;                                                             \
	type __wrap_##name parameters                                                              \
	{                                                                                          \
		return syscall(SYS_ALLOCATION) < 0 ? (failure) : __real_##name arguments;          \
	}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(int, vasprintf, -1, (char **text, const char *format, va_list args), (text, format, args))
/* NOLINTEND(bugprone-macro-parentheses) */

enum fault {
	FAULT_ONCE,	/* One call fails, with the errno that is most likely for it. */
	FAULT_UNSEEN,	/* One call fails with EIO, and is retried before others can clean up. */
	FAULT_FROM_NOW, /* All later calls fail too, those that clean up included. */
	FAULT_COUNT
};

struct damage {
	bool any;
	bool fsync;
	bool lseek;
	bool give_back;
};

static bool syncs_list;

/* Returns 0 for the calls that cannot fail. */
static int likely_errno(const struct system_call *call)
{
	switch (call->number) {
	case SYS_brk:
	case SYS_clock_gettime:
	case SYS_clock_nanosleep:
	case SYS_close:
	case SYS_futex:
	case SYS_getegid:
	case SYS_geteuid:
	case SYS_getpid:
	case SYS_gettid:
	case SYS_munmap:
	case SYS_sched_yield:
		return 0;
	case SYS_mmap:
		/* A sanitizer gives up if it cannot have memory of its own. */
		return SANITIZED && (int)call->fifth_argument < 0 ? 0 : ENOMEM;
	case SYS_openat:
		return EMFILE;
	case SYS_fcntl:
		return call->unlocks ? 0 : ENOLCK;
	case SYS_fallocate:
	case SYS_fdatasync:
	case SYS_fsync:
	case SYS_ftruncate:
	case SYS_linkat:
	case SYS_pwrite64:
	case SYS_pwritev:
		return ENOSPC;
	default:
		return ENOMEM;
	}
}

static struct damage run_with_fault(pid_t victim, unsigned nth, enum fault fault)
{
	struct damage damage = {0};
	struct system_call call;
	unsigned calls = 0;

	while (tracee_run_to_call(victim, &call)) {
		int error = likely_errno(&call);

		calls += error != 0;
		if (error == 0 || calls < nth || (calls > nth && fault != FAULT_FROM_NOW)) {
			tracee_end_call(victim, 0);
			continue;
		}
		if (calls == nth)
			describe_trial("at call %u, which is system call %ld, with fault %d", nth,
				       call.number, fault);
		tracee_end_call(victim, fault == FAULT_UNSEEN ? EIO : error);
		damage.any = true;
		damage.fsync |= call.number == SYS_fsync || call.number == SYS_fdatasync ||
				call.number == SYS_sync_file_range || call.number == SYS_syncfs;
		damage.lseek |= call.number == SYS_lseek;
		damage.give_back |= call.number == SYS_fallocate || call.number == SYS_lseek;
	}
	return damage;
}

/* Returns how many files had an error. */
static int clear_errors(void)
{
	int cleared = bp_clear_error(test_pool, JOURNAL) > 0;

	for (const char *name = FILE_NAMES; *name; name++)
		cleared += bp_clear_error(test_pool, (const char[]){*name, '\0'}) > 0;
	return cleared;
}

static void clear_failed_fsyncs(void)
{
	expect(bp_checkpoint(test_pool) < 0);
	expect_message("fsync");
	expect(clear_errors() > 0);
}

/* Returns false if the operation makes fewer than `nth` calls. */
static bool try_fault(unsigned nth, enum fault fault)
{
	pid_t victim = trial_begin();
	struct damage damage = run_with_fault(victim, nth, fault);
	bool failed = victim_result() < 0;

	expect(damage.any || !failed);
	if (damage.fsync && syncs_list)
		expect(failed);
	/* A journal that is being made or recovered has no entry that could remember an error. */
	else if (damage.fsync && trial_is_durable())
		expect(clear_errors() > 0 || failed);
	else if (damage.fsync)
		clear_failed_fsyncs();
	if (fault != FAULT_UNSEEN) {
		survivor_look();
		expect_sound(test_pool);
		expect_eq(stat_of("held"), 0);
	}
	if (failed)
		tracee_run(victim);
	victim_expect_success();
	/*
	 * The library recognizes its fds by lseek(), so it rightly leaves one open if that fails.
	 */
	victim_dismiss(victim, !damage.lseek);
	/* Undo space that could not be given back waits for the next user of its slot. */
	trial_end(!damage.give_back);
	return damage.any;
}

/* A durable trial is slow, so outside the long mode the further faults come only now and then. */
static bool is_due(unsigned nth, enum fault fault)
{
	return !trial_is_durable() || long_mode() || (test_seed() + nth) % 4 == fault;
}

START_TEST(a_failed_call_costs_nothing)
{
	unsigned calls = 0;

	if (!operation_begin(_i))
		return;
	syncs_list = operation_at(_i)->syncs_list;
	while (try_fault(calls + 1, FAULT_ONCE)) {
		calls++;
		for (enum fault fault = FAULT_ONCE + 1; fault < FAULT_COUNT; fault++)
			if (is_due(calls, fault))
				try_fault(calls, fault);
	}
	operation_end(calls, calls);
}
END_TEST

void add_tests(TCase *tests)
{
	add_operation_tests(tests, a_failed_call_costs_nothing, "calls failed", false);
}
