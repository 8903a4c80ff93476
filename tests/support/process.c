/* What a test asks about its own process: the time, its fds, its build tree, its PATH. */
#include "tests/support/support.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

uint64_t clock_milliseconds(void)
{
	struct timespec now;

	expect_ok(clock_gettime(CLOCK_MONOTONIC, &now));
	return ((uint64_t)now.tv_sec * 1000) + ((uint64_t)now.tv_nsec / 1000000);
}

int count_fds(void)
{
	DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (folder && readdir(folder))
		count++;
	expect(folder && closedir(folder) == 0);
	return count;
}

const char *build_path(const char *relative)
{
	static char path[2 * PATH_MAX];
	char self[PATH_MAX];
	int top = 0;

	expect(realpath("/proc/self/exe", self) != NULL);
	for (const char *at = strstr(self, "/tests/"); at; at = strstr(at + 1, "/tests/"))
		top = (int)(at - self);
	(void)snprintf(path, sizeof(path), "%.*s/%s", top, self, relative);
	return path;
}

bool require_program(const char *name)
{
	char text[128];

	(void)snprintf(text, sizeof(text), "command -v %s >/dev/null", name);
	if (system(text) == 0) /* NOLINT */
		return true;
	(void)snprintf(text, sizeof(text), "%s is missing", name);
	report_skip(text);
	return false;
}
