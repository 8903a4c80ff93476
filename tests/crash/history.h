/*
 * Running workloads on durable files under the recorder, beside a model of what the files hold.
 *
 * Each commit is a moment. After a power cut the files must be as at a moment that had begun by
 * then, and that is no older than the last one for which a sync had returned.
 */
#ifndef TESTS_HISTORY_H
#define TESTS_HISTORY_H

#include "power_cut.h"

#define HISTORY_PAGES 48U /* No file gets longer. */
#define HISTORY_MOST 20000

enum {
	A, /* Only this file may have checksums. It keeps its name. */
	B,
	C,
	FILES
};

/* A call first opens its files as durable, and creates those that are missing. */
enum call {
	END,
	OPEN,
	PUT,	   /* Changes page `at`. */
	OVERWRITE, /* Replaces page `at`, unread. */
	PUT_ALL,   /* Edits page `at`, and changes page `count` of the next file. */
	RELOCK,	   /* Changes page `at` twice in one hold. */
	PWRITE,	   /* Writes `count` bytes at `at`. */
	APPEND,
	CHANGE,	  /* Scans `count` pages from `at`, and changes them. */
	LOAD,	  /* Likewise, as a bulk load. */
	EXTEND,	  /* To `at` bytes. */
	TRUNCATE, /* Likewise. */
	RENAME,	  /* From B to C, or from C to B. */
	UNLINK,
	SYNC,
	CHECKPOINT,
	CLOSE,
	PLAIN, /* Closes the file, and writes its first sector as plain; `count` says to sync. */
	DIE,   /* The process is to die after `count` more events of kind `at`, or at once for 0. */
	LOSE,  /* Likewise, and the segment is lost with it. */
	RECOVER, /* No script has this. It is what the next process does first. */
	CALLS
};

struct action {
	enum call call;
	int file;
	uint64_t at;
	uint64_t count;
};

struct setup {
	unsigned flags; /* Beside BP_DURABLE. */
	uint64_t buffers;
	uint64_t journal_size; /* 0 leaves the default. */
	bool rival;	       /* Another process runs checkpoints meanwhile. */
};

struct moment {
	uint64_t digest;
	size_t begun_at;  /* No earlier cut can have it. */
	size_t synced_at; /* No cut from this on may have an earlier one (or SIZE_MAX). */
};

struct history {
	struct setup setup;
	struct power_record record;
	struct moment moments[HISTORY_MOST];
	size_t moment_count;
	struct {
		enum call call;
		size_t begun_at;
	} calls[HISTORY_MOST];
	size_t call_count;
	/* The rest tells each process where the last one left off. */
	const struct action *next;
	size_t settled; /* The pool has this moment or a later one. */
	bool lost;
};

/* Runs a script up to its END, in a new folder. In its record, a syncfs() stores nothing. */
struct history *history_run(const struct setup *setup, const struct action *script);
/* Returns the call that made an event. */
enum call history_call_at(const struct history *history, size_t event);
/* Opens the files in `folder` with test_pool. Returns why they are wrong for the cut, or NULL. */
const char *history_judge(const struct history *history, size_t cut, const char *folder);

#endif
