/* The main() of every Check suite, which runs each test in a fresh fixture. */
#include "tests/support/support.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT_SECONDS 60
#define LONG_FACTOR 30U

bp_pool *test_pool;
char test_pool_name[64];

static char run_folder[PATH_MAX];
static char run_name[40]; /* Starts the name of each pool of this run. */
static uint64_t seed = 1;

uint64_t test_seed(void)
{
	return seed;
}

unsigned test_rounds(unsigned count)
{
	const char *value = getenv("BUFPOOL_TEST_LONG");

	if (value == NULL || value[0] == '\0' || strcmp(value, "0") == 0)
		return count;
	return count * LONG_FACTOR;
}

/* This is SplitMix64, for which neighbouring seeds are as good as any. */
uint64_t random_below(uint64_t *state, uint64_t limit)
{
	uint64_t bits = *state += 0x9e3779b97f4a7c15U;

	bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
	bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
	return (bits ^ (bits >> 31)) % limit;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status;
	(void)type;
	(void)walk;
	(void)remove(path);
	return 0;
}

/* This avoids the library, which may be what is broken. */
static void remove_leftovers(const char *folder)
{
	char pattern[128];
	glob_t found;

	(void)snprintf(pattern, sizeof(pattern), "/dev/shm/bufpool.%s*", run_name);
	if (glob(pattern, 0, NULL, &found) == 0) {
		for (size_t i = 0; i < found.gl_pathc; i++)
			(void)remove(found.gl_pathv[i]);
		globfree(&found);
	}
	(void)nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static void set_up(void)
{
	expect_ok(chdir(run_folder));
	remove_leftovers("scratch");
	expect_ok(mkdir("scratch", 0700));
	expect_ok(chdir("scratch"));
	(void)snprintf(test_pool_name, sizeof(test_pool_name), "%s-%d", run_name, (int)getpid());
	use_pool_of(BUFFERS);
}

/*
 * Forks a process that cleans up when told to, or when the end of the pipe shows that the run was
 * killed.
 */
static pid_t start_cleaner(int *done_fd)
{
	int ends[2];

	if (pipe(ends) < 0)
		return -1;
	pid_t pid = fork();
	if (pid == 0) {
		char byte;

		(void)setsid();
		(void)close(ends[1]);
		while (read(ends[0], &byte, 1) < 0 && errno == EINTR)
			;
		remove_leftovers(run_folder);
		_exit(0);
	}
	(void)close(ends[0]);
	*done_fd = ends[1];
	return pid;
}

static bool read_seed(void)
{
	const char *text = getenv("BUFPOOL_TEST_SEED");
	char *end = NULL;

	if (text == NULL || text[0] == '\0')
		return true;
	errno = 0;
	seed = strtoull(text, &end, 10);
	return errno == 0 && *end == '\0';
}

static bool make_run_folder(void)
{
	const char *parent = getenv("TMPDIR");
	char template[PATH_MAX];

	(void)snprintf(template, sizeof(template), "%s/bufpool-test.XXXXXX",
		       parent != NULL && parent[0] != '\0' ? parent : "/tmp");
	if (mkdtemp(template) == NULL || realpath(template, run_folder) == NULL)
		return false;
	(void)snprintf(run_name, sizeof(run_name), "test-%.6s", strrchr(template, '.') + 1);
	return true;
}

static int run_suite(void)
{
	Suite *suite = suite_create(program_invocation_short_name);
	TCase *tests = tcase_create("all");

	tcase_add_checked_fixture(tests, set_up, detach_test_pool);
	tcase_set_timeout(tests, test_rounds(TIMEOUT_SECONDS));
	add_tests(tests);
	suite_add_tcase(suite, tests);

	SRunner *runner = srunner_create(suite);
	srunner_run_all(runner, CK_ENV);
	int failed = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(void)
{
	int done_fd = -1;

	if (!read_seed()) {
		(void)fputs("BUFPOOL_TEST_SEED is not a number\n", stderr);
		return 2;
	}
	(void)unsetenv("BUFPOOL_NAME");
	(void)umask(022);
	pid_t cleaner = make_run_folder() ? start_cleaner(&done_fd) : -1;
	if (cleaner < 0) {
		perror("cannot set up a scratch folder");
		return EXIT_FAILURE;
	}
	int status = run_suite();
	if (write(done_fd, "", 1) != 1 || waitpid(cleaner, NULL, 0) != cleaner)
		return EXIT_FAILURE;
	return status;
}
