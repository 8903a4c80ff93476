/* A snapshot is a copy of what a pool's listings gave at one moment. */
#ifndef BIN_BUFCTL_SNAPSHOT_H
#define BIN_BUFCTL_SNAPSHOT_H

#include "bufctl.h"

#include <string.h>

enum {
	SNAPSHOT_STATS = 1,
	SNAPSHOT_THREADS = 2, /* In the order of their slots. */
	SNAPSHOT_FILES = 4,   /* This looks at every buffer. */
	SNAPSHOT_ALL = SNAPSHOT_STATS | SNAPSHOT_THREADS | SNAPSHOT_FILES,
	SNAPSHOT_EVENTS = 8,
	LATEST_EVENTS = 2
};

/* A snapshot owns copies of its strings. */
struct snapshot {
	uint64_t time_ns;
	struct bp_stat_info *stats;
	struct bp_thread_info *threads;
	struct bp_file_info *files;
	size_t stat_count;
	size_t thread_count;
	size_t file_count;
	char *events[LATEST_EVENTS]; /* The newest first, each with its time; NULL for none. */
};

/* Both return a result for cli_status(), and leave something for snapshot_free() in any case. */
int snapshot_take(bp_pool *pool, unsigned parts, struct snapshot *snapshot);
/* Attaches for just that moment, so that watching a pool does not keep it in use. */
int snapshot_visit(const char *name, unsigned parts, struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

const struct bp_stat_info *snapshot_stat(const struct snapshot *snapshot, const char *name);
uint64_t snapshot_value(const struct snapshot *snapshot, const char *name);
/* Returns NULL if no thread waits. */
const struct bp_thread_info *snapshot_longest_wait(const struct snapshot *snapshot);

static inline const char *file_name_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* A counter that went back was reset. */
static inline uint64_t growth(uint64_t before, uint64_t now)
{
	return now >= before ? now - before : now;
}

/* Returns a counter's growth since `before` or, if that is NULL, since the last reset. */
uint64_t snapshot_growth(const struct snapshot *before, const struct snapshot *now,
			 const char *name);
uint64_t per_second(const struct snapshot *before, const struct snapshot *now, uint64_t count);
uint64_t snapshot_rate(const struct snapshot *before, const struct snapshot *now, const char *name);
/* Returns NAN if there were no gets. */
double snapshot_hit_percent(const struct snapshot *before, const struct snapshot *now);

/*
 * Visits each warning for the operator (warnings.c). `before` may be NULL; `now` must include
 * SNAPSHOT_THREADS, and SNAPSHOT_FILES if there are doubtful pages. With `brief`, files are
 * named without their folders.
 */
void each_warning(const struct snapshot *before, const struct snapshot *now, bool brief,
		  void (*visit)(const char *text, void *arg), void *arg);
/* Visits the warning about the file's doubtful pages, if it has any. */
void doubt_warning(const struct bp_file_info *file, void (*visit)(const char *text, void *arg),
		   void *arg);
/* A visitor that prints to stdout. `count` points to an int that starts at 0. */
void print_warning(const char *text, void *count);

/* overview.c. `now` is as for each_warning(). */
void print_overview(const struct snapshot *now, bool all);
const char *format_time(char buffer[FORMAT_MAX], uint64_t since_epoch);

#endif
