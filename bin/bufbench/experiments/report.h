/* The tables in which experiments report their figures. */
#ifndef BUFBENCH_EXPERIMENTS_REPORT_H
#define BUFBENCH_EXPERIMENTS_REPORT_H

#include "bin/common/table.h"

/* X(name, type, decimals). These are the pool's counters of the same names. */
#define COUNTED_FIGURES(X)                                                                         \
	X(hits, NUMBER, 0)                                                                         \
	X(misses, NUMBER, 0)                                                                       \
	X(evictions, NUMBER, 0)                                                                    \
	X(reads, NUMBER, 0)                                                                        \
	X(read_calls, NUMBER, 0)                                                                   \
	X(writes, NUMBER, 0)                                                                       \
	X(write_calls, NUMBER, 0)                                                                  \
	X(fsyncs, NUMBER, 0)                                                                       \
	X(fsync_time_us, MICROSECONDS, 0)                                                          \
	X(log_syncs, NUMBER, 0)                                                                    \
	X(ring_reuses, NUMBER, 0)                                                                  \
	X(ring_log_syncs, NUMBER, 0)                                                               \
	X(ring_growths, NUMBER, 0)                                                                 \
	X(scans_joined, NUMBER, 0)                                                                 \
	X(compress_hits, NUMBER, 0)                                                                \
	X(checkpoints_timed, NUMBER, 0)                                                            \
	X(checkpoints_req, NUMBER, 0)                                                              \
	X(buffers_checkpoint, NUMBER, 0)                                                           \
	X(buffers_clean, NUMBER, 0)                                                                \
	X(maxwritten_clean, NUMBER, 0)                                                             \
	X(buffers_backend, NUMBER, 0)                                                              \
	X(buffers_backend_fsync, NUMBER, 0)                                                        \
	X(buffers_alloc, NUMBER, 0)

#define FIGURES(X)                                                                                 \
	COUNTED_FIGURES(X)                                                                         \
	X(part, TEXT, 0)                                                                           \
	X(method, TEXT, 0)                                                                         \
	X(policy, TEXT, 0)                                                                         \
	X(ring, TEXT, 0)                                                                           \
	X(bar, TEXT, 0)                                                                            \
	X(direct, BOOLEAN, 0)                                                                      \
	X(fsync, BOOLEAN, 0)                                                                       \
	X(pin, BOOLEAN, 0)                                                                         \
	X(bgwriter, BOOLEAN, 0)                                                                    \
	X(size_bytes, BYTES, 0)                                                                    \
	X(compress_bytes, BYTES, 0)                                                                \
	X(compress_ratio, NUMBER, 2)                                                               \
	X(memory_percent, NUMBER, 0)                                                               \
	X(buffers, NUMBER, 0)                                                                      \
	X(processes, NUMBER, 0)                                                                    \
	X(clean_preference, NUMBER, 0)                                                             \
	X(rows, NUMBER, 0)                                                                         \
	X(pages, NUMBER, 0)                                                                        \
	X(calls, NUMBER, 0)                                                                        \
	X(commits, NUMBER, 0)                                                                      \
	X(transactions, NUMBER, 0)                                                                 \
	X(system_calls, NUMBER, 0)                                                                 \
	X(repeated_pages, NUMBER, 0)                                                               \
	X(wrong_lengths, NUMBER, 0)                                                                \
	X(seconds, NUMBER, 3)                                                                      \
	X(cpu_seconds, NUMBER, 3)                                                                  \
	X(call_ns, NUMBER, 1)                                                                      \
	X(row_us, NUMBER, 2)                                                                       \
	X(row_without_fsync_us, NUMBER, 2)                                                         \
	X(mib_per_second, NUMBER, 0)                                                               \
	X(tps, NUMBER, 0)                                                                          \
	X(commits_per_fsync, NUMBER, 1)                                                            \
	X(writes_per_transaction, NUMBER, 3)                                                       \
	X(hit_percent, NUMBER, 1)                                                                  \
	X(backend_percent, NUMBER, 1)                                                              \
	X(from_bytes, BYTES, 0)                                                                    \
	X(adviser_bytes, BYTES, 0)                                                                 \
	X(longest_pause_us, MICROSECONDS, 0)                                                       \
	X(quiet_pause_us, MICROSECONDS, 0)                                                         \
	X(gets_per_second, NUMBER, 0)                                                              \
	X(rate_percent, NUMBER, 1)                                                                 \
	X(watched_gets, NUMBER, 0)                                                                 \
	X(off_ns, NUMBER, 2)                                                                       \
	X(on_ns, NUMBER, 2)                                                                        \
	X(cost_percent, NUMBER, 1)                                                                 \
	X(bgwriter_cpu_seconds, NUMBER, 3)                                                         \
	X(predicted_miss_ratio, NUMBER, 4)                                                         \
	X(miss_ratio, NUMBER, 4)                                                                   \
	X(error_points, NUMBER, 2)                                                                 \
	X(relative, NUMBER, 2)

enum figure {
#define X(name, type, decimals) FIG_##name,
	FIGURES(X)
#undef X
	FIGURE_COUNT
};

#define COUNTED_FIGURE_COUNT FIG_part

extern const struct column figure_columns[FIGURE_COUNT + 1];

/* One row of a table. A figure that has no value is NAN, or NULL. */
struct figures {
	double number[FIGURE_COUNT];
	const char *text[FIGURE_COUNT];
};

/* One table of an experiment. */
struct section {
	const char *name;
	const char *title;
	const char *columns; /* Names of figures, with commas. */
	enum figure bar;     /* What the bars show, and `relative` compares. */
};

/* People get a table for each section at once; JSON is one array, at the end. */
struct report {
	struct table *json;
	bool begun;
};

/* `columns` lists the columns of all the sections. */
void report_open_json(struct report *report, const char *name, const char *columns);
/* These return an exit status. */
int report_section(struct report *report, const struct section *section, const struct figures *rows,
		   size_t count);
/* Prints nothing more if the run has failed. */
int report_close(struct report *report, int failed);

#endif
