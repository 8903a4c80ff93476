#include "harness.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bin/bufbench/children.h"

#define FILL_PAGES 16

struct trial *trial_add(struct harness *harness, bool direct)
{
	if (harness->trial_count == MAX_TRIALS)
		abort();

	struct trial *trial = &harness->trials[harness->trial_count++];

	*trial = (struct trial){0};
	for (size_t i = 0; i < FIGURE_COUNT; i++)
		trial->figures.number[i] = NAN;
	FIGURE(trial, direct) = direct;
	return trial;
}

unsigned trial_io(const struct trial *trial)
{
	return FIGURE(trial, direct) > 0 ? BP_DIRECT : 0;
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec used;

	clock_gettime(clock, &used);
	return (uint64_t)used.tv_sec * NS_PER_S + (uint64_t)used.tv_nsec;
}

uint64_t cpu_ns(void)
{
	return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

uint64_t thread_cpu_ns(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

int trial_begin(struct trial *trial, bp_pool *pool)
{
	if (bp_stats_reset(pool) < 0)
		return pool_error();
	trial->start_cpu_ns = cpu_ns();
	trial->start_ns = now_ns();
	return 0;
}

int trial_end(struct trial *trial, bp_pool *pool)
{
	FIGURE(trial, seconds) = (double)(now_ns() - trial->start_ns) / (double)NS_PER_S;
	FIGURE(trial, cpu_seconds) = (double)(cpu_ns() - trial->start_cpu_ns) / (double)NS_PER_S;
	for (size_t i = 0; i < COUNTED_FIGURE_COUNT; i++) {
		uint64_t value;

		if (bp_stat(pool, figure_columns[i].name, &value) < 0)
			return pool_error();
		trial->figures.number[i] = (double)value;
	}
	FIGURE(trial, hit_percent) =
		100 * FIGURE(trial, hits) / (FIGURE(trial, hits) + FIGURE(trial, misses));
	FIGURE(trial, mib_per_second) =
		FIGURE(trial, pages) * (double)PAGE_BYTES / (double)MIB / FIGURE(trial, seconds);
	return stop_signal != 0;
}

int fixture_open(struct harness *harness, struct fixture *fixture, uint64_t buffers,
		 const char *policy)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = buffers * PAGE_BYTES,
				   .page_size = PAGE_BYTES,
				   .policy = policy};
	int failed = fixture_close(fixture) || scratch_dir_make(fixture->dir, harness->parent) ||
		     scratch_pool_open(&fixture->scratch, NULL, &config);

	fixture->pool = fixture->scratch.pool;
	return failed;
}

int fixture_close(struct fixture *fixture)
{
	int failed = scratch_dir_remove(fixture->dir, fixture->pool);

	failed |= scratch_pool_close(&fixture->scratch);
	*fixture = (struct fixture){0};
	return failed;
}

int fixture_file(struct fixture *fixture, const char *dir, const char *name, unsigned flags,
		 bp_file **file)
{
	char path[PATH_MAX];

	return path_join(path, dir, name) || cli_status(bp_open(fixture->pool, path, flags, file));
}

void page_set_number(void *data, uint64_t number)
{
	memcpy(data, &number, sizeof(number));
}

int page_verify(const void *data, uint64_t number)
{
	uint64_t found;

	memcpy(&found, data, sizeof(found));
	if (found == number)
		return stop_signal != 0;
	return cli_error("page %" PRIu64 " has the contents of page %" PRIu64, number, found);
}

int page_visit(bp_file *file, uint64_t number)
{
	bp_page page;

	if (bp_get(file, number, BP_READ, &page) < 0)
		return pool_error();

	int failed = page_verify(page.data, number);

	bp_put(&page);
	return failed;
}

int pages_visit(bp_file *file, uint64_t pages, uint64_t gets, uint64_t *random)
{
	for (; gets > 0; gets--)
		if (page_visit(file, random_below(random, pages)))
			return 1;
	return 0;
}

int page_change(bp_page *page)
{
	if (bp_edit(page, sizeof(uint64_t), sizeof(uint64_t)) < 0)
		return pool_error();
	((uint64_t *)page->data)[1]++;
	return page_verify(page->data, page->number);
}

/* Returns 0 or an errno. */
static int write_numbered(int fd, uint64_t pages)
{
	static char piece[FILL_PAGES * PAGE_BYTES];

	for (uint64_t first = 0; first < pages && !stop_signal; first += FILL_PAGES) {
		size_t bytes =
			(pages - first < FILL_PAGES ? pages - first : FILL_PAGES) * PAGE_BYTES;

		for (uint64_t i = 0; i < FILL_PAGES; i++)
			page_set_number(piece + i * PAGE_BYTES, first + i);
		for (size_t done = 0; done < bytes;) {
			ssize_t written = write(fd, piece + done, bytes - done);

			if (written < 0)
				return errno;
			done += (size_t)written;
		}
	}
	/* Or the kernel would write them during a measurement. */
	return !stop_signal && fdatasync(fd) < 0 ? errno : 0;
}

int numbered_file_create(const char *dir, const char *name, uint64_t pages)
{
	char path[PATH_MAX];

	if (path_join(path, dir, name))
		return 1;

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int err = fd < 0 ? errno : write_numbered(fd, pages);

	if (fd >= 0)
		close(fd);
	if (stop_signal)
		return 1;
	return err && err != EEXIST ? cli_error("cannot write %s: %s", path, strerror(err)) : 0;
}

struct child_job {
	bp_pool *pool;
	int (*job)(uint32_t child, void *arg);
	void *arg;
};

static int run_child_job(uint32_t child, void *arg)
{
	const struct child_job *child_job = arg;
	int failed = child_job->job(child, child_job->arg);

	/* To be stopped is no failure of the member's. */
	return cli_status(bp_detach(child_job->pool)) || (failed && !stop_signal);
}

int parallel_run(struct fixture *fixture, struct trial *trial, uint32_t size,
		 int (*job)(uint32_t child, void *arg), void *arg)
{
	struct child_job child_job = {fixture->pool, job, arg};
	struct children children = {.job = run_child_job, .arg = &child_job, .size = size};
	int failed = children_start(&children) || (trial && trial_begin(trial, fixture->pool));

	children_release(&children);
	while (!failed && children.running) {
		failed = children_supervise(&children, NEVER) || stop_signal;
		if (!failed && children.killed)
			failed = cli_error("a worker was killed, which spoils the measurement");
	}
	return children_stop(&children) || failed || (trial && trial_end(trial, fixture->pool));
}

int semaphore_wait(sem_t *semaphore)
{
	/* The limit is for a signal that comes just before the wait. */
	while (!stop_signal) {
		struct timespec limit;

		clock_gettime(CLOCK_REALTIME, &limit);
		limit.tv_sec += 2;
		if (sem_timedwait(semaphore, &limit) == 0)
			return 0;
	}
	return 1;
}
