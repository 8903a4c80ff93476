/*
 * Child processes, each with a number and a job, that are replaced when they are killed.
 * One that crashes, or whose job fails, fails the crew. Functions return 0, or report and return 1.
 */
#ifndef BUFBENCH_CHILDREN_H
#define BUFBENCH_CHILDREN_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct children {
	/* Set by the caller. A job runs in the child, and returns soon after stop_signal is set. */
	int (*job)(uint32_t child, void *arg);
	void *arg;
	uint32_t size;

	uint32_t running;
	uint64_t killed; /* By anybody. */
	pid_t *pids;	 /* 0 for a member that has ended. */
	sigset_t old_mask;
	int gate[2]; /* A pipe that holds the first members back until all are there. */
	bool stopping;
};

/* Whatever the result, follow it with children_release(), which lets the jobs begin, and
 * children_stop().
 */
int children_start(struct children *children);
void children_release(struct children *children);
/* Replaces the killed. Returns at that time, or before if a member ends or stop_signal is set. */
int children_supervise(struct children *children, uint64_t until_ns);
/* Does nothing if the member has ended. */
void children_signal(struct children *children, uint32_t child, int signal_number);
/* Signals a running member, chosen at random. */
void children_signal_one(struct children *children, int signal_number, uint64_t *random);
int children_stop(struct children *children);

#endif
