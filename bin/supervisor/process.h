/* Starts, recognises and signals a process that leads a session and a process group. */
#ifndef BIN_SUPERVISOR_PROCESS_H
#define BIN_SUPERVISOR_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct process {
	pid_t pid;	      /* 0 for none. */
	uint64_t start_ticks; /* Tells it from a later one with its PID. 0 if /proc does not say. */
	bool adopted;	      /* It is not our child, so no wait tells of its end. */
	bool ended;	      /* The rest of its group may still run. */
	int wait_status;      /* Once a child has ended. */
};

/* Whether `command` names a program, as execvp() would look for it. */
bool process_can_run(const char *command);
/*
 * Forks a child that waits at a gate, and returns that fd or a negative errno. When the gate is
 * closed, or we die, the child runs `argv` if process_commit() was called, and otherwise exits.
 * `worker`, unless NULL, becomes its BUFPOOL_WORKER, and `error_fd` its standard error.
 */
int process_fork(struct process *process, char *const *argv, const char *worker, int error_fd);
void process_commit(int gate);
/* Whether the process with this PID and start time runs. */
bool process_lives(const struct process *process);
bool process_group_lives(const struct process *process);
void process_signal_group(const struct process *process, int number);

#endif
