/* Runs a trial's job in several processes at once. */
#include "harness.h"

#include <time.h>

#include "bin/bufbench/children.h"

struct child_job {
	bp_pool *pool;
	int (*job)(uint32_t child, void *arg);
	void *arg;
};

static int run_child_job(uint32_t child, void *arg)
{
	const struct child_job *child_job = arg;
	int failed = child_job->job(child, child_job->arg);

	/* A job that ends because of stop_signal has not failed. */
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
	/* The wait is bounded, because a signal may come just before it. */
	while (!stop_signal) {
		struct timespec limit;

		clock_gettime(CLOCK_REALTIME, &limit);
		limit.tv_sec += 2;
		if (sem_timedwait(semaphore, &limit) == 0)
			return 0;
	}
	return 1;
}
