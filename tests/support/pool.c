/* Making pools for tests, and looking into them. */
#include "tests/support/support.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bp_pool *create_and_attach(const char *name, struct bp_config config)
{
	bp_pool *pool = NULL;

	config.struct_size = sizeof(config);
	if (config.page_size == 0)
		config.page_size = PAGE;
	if (config.size_bytes == 0)
		config.size_bytes = (uint64_t)BUFFERS * config.page_size;
	expect_ok(bp_create(name, &config, 0));
	expect_ok(bp_attach(name, &pool));
	return pool;
}

void replace_pool(struct bp_config config)
{
	if (test_pool != NULL) {
		detach_test_pool();
		expect_ok(bp_remove(test_pool_name, 0));
	}
	test_pool = create_and_attach(test_pool_name, config);
}

void use_pool_of(uint64_t buffers)
{
	replace_pool((struct bp_config){.size_bytes = buffers * PAGE});
}

const char *other_pool_name(const char *suffix)
{
	static char name[128];

	(void)snprintf(name, sizeof(name), "%s-%s", test_pool_name, suffix);
	return name;
}

bp_pool *other_pool(const char *suffix)
{
	return create_and_attach(other_pool_name(suffix), (struct bp_config){0});
}

bp_pool *attach_again(void)
{
	bp_pool *pool = NULL;

	expect_ok(bp_attach(test_pool_name, &pool));
	return pool;
}

uint64_t stat_of(const char *name)
{
	uint64_t value = 0;

	expect_ok(bp_stat(test_pool, name, &value));
	return value;
}

void fail_on_problem(const char *problem, void *arg)
{
	(void)arg;
	fail_at(SITE("bp_check()"), "found: %s", problem);
}

void expect_sound(bp_pool *pool)
{
	expect_ok(bp_check(pool, fail_on_problem, NULL));
}

void detach_test_pool(void)
{
	if (test_pool == NULL)
		return;
	expect_ok(bp_set_timeout(test_pool, -1));
	expect_sound(test_pool);
	expect_ok(bp_detach(test_pool));
	test_pool = NULL;
}

struct sleepers {
	pid_t pid;
	int missing;
};

static int count_sleeper(const struct bp_thread_info *thread, void *arg)
{
	struct sleepers *sleepers = arg;

	if (thread->wait_microseconds > 0 && (sleepers->pid == 0 || sleepers->pid == thread->pid))
		sleepers->missing--;
	return 0;
}

void await_blocked(pid_t pid, int count)
{
	uint64_t deadline = clock_milliseconds() + 30000;

	for (;;) {
		struct sleepers sleepers = {pid, count};

		expect_ok(bp_threads(test_pool, count_sleeper, &sleepers));
		if (sleepers.missing <= 0)
			return;
		if (clock_milliseconds() > deadline)
			fail_at(SITE("await_blocked()"), "still lacks %d", sleepers.missing);
		(void)usleep(500);
	}
}

static int match_file(const struct bp_file_info *file, void *arg)
{
	struct bp_file_info *wanted = arg;
	const char *slash = strrchr(file->path, '/');

	if (slash == NULL || strcmp(slash + 1, wanted->path) != 0)
		return 0;
	*wanted = *file;
	wanted->path = NULL;
	return 1;
}

struct bp_file_info info_of(const char *name)
{
	struct bp_file_info info = {.path = name};

	if (bp_files(test_pool, match_file, &info) != 1)
		fail_at(SITE("bp_files()"), "does not list %s", name);
	return info;
}

const char *segment_path(const char *name)
{
	static char path[PATH_MAX];

	(void)snprintf(path, sizeof(path), "/dev/shm/bufpool.%s", name);
	return path;
}

int64_t segment_bytes(void)
{
	struct stat status;

	expect_ok(stat(segment_path(test_pool_name), &status));
	return status.st_blocks * 512;
}
