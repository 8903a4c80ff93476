/* Words the warnings about conditions that need an operator. */
#include "snapshot.h"

#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>

enum {
	LONG_WAIT_US = 1000000,
	/* Workers write a few pages in any pool, so a warning needs both a number and a share. */
	WORKER_WRITES_LEAST = 100,
	WORKER_WRITES_PERCENT = 33
};

struct sink {
	void (*visit)(const char *text, void *arg);
	void *arg;
	bool brief;
};

static const char *shown_path(const struct sink *sink, const char *path)
{
	return sink->brief ? file_name_of(path) : path;
}

CLI_PRINTF(2) static void warn(const struct sink *sink, const char *format, ...)
{
	char text[PATH_MAX + 256];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	sink->visit(text, sink->arg);
}

static void warn_of_wait(const struct sink *sink, const struct bp_thread_info *thread)
{
	char time[FORMAT_MAX];
	char blocker[FORMAT_MAX] = "";

	format_duration(time, thread->wait_microseconds / 100000 * 100000);
	if (thread->blocker_pid)
		snprintf(blocker, sizeof(blocker), " behind pid %d", thread->blocker_pid);
	if (thread->wait_path)
		warn(sink, "pid %d has waited %s%s for page %" PRIu64 " of %s; see 'bufctl who'",
		     thread->pid, time, blocker, thread->wait_page,
		     shown_path(sink, thread->wait_path));
	else
		warn(sink, "pid %d has waited %s%s (%s); see 'bufctl who'", thread->pid, time,
		     blocker, thread->wait_for);
}

static void warn_of_doubt(const struct sink *sink, const struct bp_file_info *file)
{
	/* The commands come first, since top cuts a long line. */
	if (file->doubtful)
		warn(sink,
		     "%" PRIu64 " changed page%s for 'bufctl keep' or 'bufctl discard': the "
		     "modification time of %s changed while nobody had it open; keep if it was "
		     "only touched, discard if it was restored or rewritten",
		     file->dirty, file->dirty == 1 ? " waits" : "s wait",
		     shown_path(sink, file->path));
}

void doubt_warning(const struct bp_file_info *file, void (*visit)(const char *text, void *arg),
		   void *arg)
{
	warn_of_doubt(&(struct sink){visit, arg, false}, file);
}

void print_warning(const char *text, void *count)
{
	if ((*(int *)count)++ == 0)
		putchar('\n');
	fputs(cli_colour() ? "\033[1;31mwarning:\033[0m " : "warning: ", stdout);
	cli_print_text(stdout, text);
	putchar('\n');
}

void each_warning(const struct snapshot *before, const struct snapshot *now, bool brief,
		  void (*visit)(const char *text, void *arg), void *arg)
{
	const struct sink sink = {visit, arg, brief};
	const struct bp_thread_info *waiter = snapshot_longest_wait(now);
	uint64_t sync_errors = snapshot_value(now, "sync_errors");
	uint64_t unwritable = snapshot_value(now, "unwritable");
	uint64_t by_workers = snapshot_growth(before, now, "buffers_backend");
	double share = percent_of(by_workers, snapshot_growth(before, now, "writes"));

	if (sync_errors)
		warn(&sink,
		     "an fsync failed on %" PRIu64
		     " file%s, and changes may be lost; see 'bufctl files'",
		     sync_errors, plural((int64_t)sync_errors));
	for (size_t i = 0; i < now->file_count; i++)
		warn_of_doubt(&sink, &now->files[i]);
	if (unwritable)
		warn(&sink, "%" PRIu64 " dirty page%s cannot be written; see 'bufctl files'",
		     unwritable, plural((int64_t)unwritable));
	if (waiter && waiter->wait_microseconds >= LONG_WAIT_US)
		warn_of_wait(&sink, waiter);
	if (!snapshot_value(now, "bgwriter"))
		warn(&sink, "no bgwriter is running: nobody cleans buffers or checkpoints on time");
	if (by_workers >= WORKER_WRITES_LEAST && share >= WORKER_WRITES_PERCENT)
		warn(&sink,
		     "workers did %.0f%% of the writing, to free buffers; see 'bufctl advise'",
		     share);
}
