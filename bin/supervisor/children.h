/* Keeps the bgwriter and the workers running: restarts, replacement, and stopping in time. */
#ifndef BIN_SUPERVISOR_CHILDREN_H
#define BIN_SUPERVISOR_CHILDREN_H

#include "process.h"

enum {
	MAX_WORKERS = 99999,
	/* A child's place, here and in the roster. Worker N has FIRST_WORKER + N. */
	BGWRITER = 0,
	FIRST_WORKER = 1
};

struct plan {
	const char *pool;
	char *const *worker_command;
	char *const *bgwriter_command;
	uint64_t workers;
	uint64_t max_restarts;
	uint64_t min_uptime_ms;
	uint64_t stop_timeout_ms;
	bool once;
};

struct child {
	struct process process;
	char name[24];
	uint64_t due_ms, started_ms, stopped_ms;
	uint64_t failures; /* Early ends in a row. */
	bool due;	   /* It is to be started at due_ms. */
	bool delayed;	   /* The log has said why it cannot be started yet. */
	bool on_trial;	   /* It has yet to last for --min-uptime. */
	bool outdated;	   /* It has been running since before a SIGHUP. */
	bool dismissed;	   /* We asked it to end, so that is no failure. */
	bool stopped;	   /* We sent SIGTERM at stopped_ms. */
	bool killed;	   /* We sent SIGKILL. */
	bool given_up;
};

struct children {
	struct plan plan;
	struct child *all;
	uint32_t count;	  /* Removed workers keep their places. */
	int bgwriter_log; /* The bgwriter's standard error. */
	const char *news; /* To announce once all have settled, or NULL. */
	bool stopping;
	int once_status; /* The exit status of the first worker to fail under --once. */
};

/* Adopts the survivors of a killed supervisor, and makes all others due. */
void children_init(struct children *children);
/* Starts at most one child, so that the caller sees signals in between. Returns whether it did. */
bool children_start_next(struct children *children);
/* Notices ends, and sends SIGKILL to those whose time is up. */
void children_watch(struct children *children);
/* Once no child is on trial or leaving, replaces the next outdated worker or announces `news`. */
void children_advance(struct children *children);
/* Whether anything can happen without a signal, so that the caller must look again soon. */
bool children_need_polling(const struct children *children);
bool children_have_workers(const struct children *children);
uint32_t children_given_up(const struct children *children);

void children_replace_workers(struct children *children);
void children_add_worker(struct children *children);
void children_remove_worker(struct children *children);
/* Stops the workers, and then the bgwriter. Call it until it returns true: all are gone. */
bool children_stop(struct children *children);

#endif
