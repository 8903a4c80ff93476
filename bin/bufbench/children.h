/*
 * Supervises numbered child processes.
 *
 * A child that is killed is replaced. One that crashes, or whose job fails, is an error. Functions
 * return 0, or report and return 1.
 */
#ifndef BUFBENCH_CHILDREN_H
#define BUFBENCH_CHILDREN_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct children {
	/*
	 * The caller sets these three. A job runs in the child, and returns soon after stop_signal
	 * is set.
	 */
	int (*job)(uint32_t child, void *arg);
	void *arg;
	uint32_t size;
	bool endless; /* If the caller sets this, a child that exits with 0 is replaced too. */

	uint32_t running;
	uint64_t killed; /* How many were killed, by anybody. */
	pid_t *pids;	 /* 0 for a child that has ended. */
	sigset_t old_mask;
	int gate[2]; /* A pipe that holds the first children back until all are forked. */
	bool stopping;
};

/*
 * Forks the children. Whatever the result, the caller follows with children_release(), which lets
 * the jobs begin, and children_stop().
 */
int children_start(struct children *children);
void children_release(struct children *children);
/* Replaces killed children. Returns by `until_ns`, or when a child ends or stop_signal is set. */
int children_supervise(struct children *children, uint64_t until_ns);
/* Whether a child has ended, and has yet to be replaced. */
bool children_has_ended(const struct children *children, uint32_t child);
/* Signals a child, unless it has ended. */
void children_signal(struct children *children, uint32_t child, int signal_number);
/* Signals a running child, chosen at random. */
void children_signal_one(struct children *children, int signal_number, uint64_t *random);
int children_stop(struct children *children);

#endif
