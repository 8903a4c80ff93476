/*
 * Child processes, each with a number and a job, that are replaced when they are killed.
 * One that crashes, or whose job fails, fails the crew. Functions return 0, or report and return 1.
 */
#ifndef BUFBENCH_CREW_H
#define BUFBENCH_CREW_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct crew {
	/* Set by the caller. A job runs in the child, and returns soon after stop_signal is set. */
	int (*job)(uint32_t member, void *arg);
	void *arg;
	uint32_t size;

	uint32_t running;
	uint64_t killed; /* By anybody. */
	pid_t *pids;	 /* 0 for a member that has ended. */
	sigset_t old_mask;
	int gate[2]; /* A pipe that holds the first members back until all are there. */
	bool stopping;
};

/* Whatever the result, follow it with crew_release(), which lets the jobs begin, and crew_stop().
 */
int crew_start(struct crew *crew);
void crew_release(struct crew *crew);
/* Replaces the killed. Returns at that time, or before if a member ends or stop_signal is set. */
int crew_tend(struct crew *crew, uint64_t until_ns);
/* Does nothing if the member has ended. */
void crew_signal(struct crew *crew, uint32_t member, int signal_number);
/* Signals a running member, chosen at random. */
void crew_signal_one(struct crew *crew, int signal_number, uint64_t *random);
int crew_stop(struct crew *crew);

#endif
