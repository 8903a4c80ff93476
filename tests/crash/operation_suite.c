/* Runs one test for each operation, and prints how much of each was covered. */
#include "operation_suite.h"

#include <fnmatch.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

struct coverage {
	unsigned tried;
	unsigned total;
	char trial[200]; /* This describes the failed trial, or is empty. */
};

static struct coverage *coverages;
static struct coverage *current;
static const char *coverage_units;
static const char *obstacle;

bool long_mode(void)
{
	return test_rounds(1) > 1;
}

/* Thousands of trials sync their files. Only the long mode has the time for a disk. */
__attribute__((constructor)) static void keep_files_in_memory(void)
{
	if (!long_mode())
		(void)setenv("TMPDIR", "/dev/shm", 1);
}

/*
 * Creators of pools take turns, machine-wide. A halted victim would hold up other suites, and its
 * own crash points would depend on them. So the linker sends flock() here, which takes no lock.
 */
int __real_flock(int fd, int request);
int __wrap_flock(int fd, int request);

int __wrap_flock(int fd, int request)
{
	(void)request;
	return __real_flock(fd, LOCK_UN);
}

static void print_tallies(void)
{
	struct coverage sum = {0};

	for (int i = 0; i < operation_count(); i++) {
		const struct coverage *coverage = &coverages[i];

		if (coverage->trial[0])
			printf("%-28s FAILED %s\n", operation_at(i)->name, coverage->trial);
		else if (coverage->total)
			printf("%-28s %5u of %5u\n", operation_at(i)->name, coverage->tried,
			       coverage->total);
		sum.tried += coverage->tried;
		sum.total += coverage->total;
	}
	printf("%-28s %5u of %5u %s\n", "in all", sum.tried, sum.total, coverage_units);
}

START_TEST(skip)
{
	report_skip(obstacle);
}
END_TEST

void add_operation_tests(TCase *tests, const TTest *test, const char *units, bool stepping)
{
	const char *only = getenv("BUFPOOL_TEST_OPERATION");
	int added = 0;

	obstacle = stepping && SANITIZED ? "a sanitized library has too many instructions to step"
					 : tracee_obstacle();
	if (obstacle) {
		tcase_add_test(tests, skip);
		return;
	}
	coverages = shared_memory((size_t)operation_count() * sizeof(*coverages));
	coverage_units = units;
	tcase_add_unchecked_fixture(tests, NULL, print_tallies);
	for (int i = 0; i < operation_count(); i++)
		if (!only || !*only || fnmatch(only, operation_at(i)->name, 0) == 0) {
			tcase_add_loop_test(tests, test, i, i + 1);
			added++;
		}
	if (added == 0) {
		(void)fprintf(stderr, "no operation is named \"%s\"\n", only);
		exit(2);
	}
}

/* Tracer and victim take turns, which is much quicker if neither has to wake another core. */
static void stay_on_this_core(void)
{
	int core = sched_getcpu();
	cpu_set_t cores;

	CPU_ZERO(&cores);
	CPU_SET(core < 0 ? 0 : core, &cores);
	(void)sched_setaffinity(0, sizeof(cores), &cores);
}

bool operation_begin(int index)
{
	if (operation_at(index)->permitted && !operation_at(index)->permitted())
		return false;
	current = &coverages[index];
	describe_trial("before any interruption");
	stay_on_this_core();
	trial_select(operation_at(index));
	return true;
}

void operation_end(unsigned tried, unsigned total)
{
	*current = (struct coverage){.tried = tried, .total = total};
}

void describe_trial(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(current->trial, sizeof(current->trial), format, args);
	va_end(args);
}
