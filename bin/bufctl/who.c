/* bufctl who: lists the attached threads, with those that block others first. */
#include "files.h"
#include "snapshot.h"

#include <inttypes.h>
#include <string.h>

enum {
	WHO_PID,
	WHO_TID,
	WHO_SLOT,
	WHO_COMMAND,
	WHO_HITS,
	WHO_MISSES,
	WHO_READS,
	WHO_WRITES,
	WHO_HELD,
	WHO_BLOCKS,
	WHO_BLOCKER,
	WHO_WAIT,
	WHO_WAIT_FOR,
	WHO_WAIT_PAGE,
	WHO_WAIT_PATH,
	WHO_HOLDS,
	WHO_STATE
};

static const struct column thread_columns[] = {
	[WHO_PID] = {"pid", COLUMN_NUMBER, false, "process id, in its own PID namespace"},
	[WHO_TID] = {"tid", COLUMN_NUMBER, true, "thread id"},
	[WHO_SLOT] = {"slot", COLUMN_NUMBER, true, "the thread's place in the pool"},
	[WHO_COMMAND] = {"command", COLUMN_TEXT, false, "the program's name"},
	[WHO_HITS] = {"hits", COLUMN_NUMBER, false, "its gets that found their page"},
	[WHO_MISSES] = {"misses", COLUMN_NUMBER, false, "those that did not"},
	[WHO_READS] = {"reads", COLUMN_NUMBER, true, "pages that it read"},
	[WHO_WRITES] = {"writes", COLUMN_NUMBER, true, "pages that it wrote"},
	[WHO_HELD] = {"held", COLUMN_NUMBER, false, "pages held, pins included"},
	[WHO_BLOCKS] = {"blocks", COLUMN_NUMBER, true, "threads behind it, directly or not"},
	[WHO_BLOCKER] = {"blocker_pid", COLUMN_NUMBER, true, "the process that it waits for"},
	[WHO_WAIT] = {"wait_us", COLUMN_MICROSECONDS, true, "how long it has waited"},
	[WHO_WAIT_FOR] = {"wait_for", COLUMN_TEXT, true, "for what: a page, a sync, a resize..."},
	[WHO_WAIT_PAGE] = {"wait_page", COLUMN_NUMBER, true, "the page that it waits for"},
	[WHO_WAIT_PATH] = {"wait_path", COLUMN_TEXT, true, "that page's file"},
	[WHO_HOLDS] = {"holds", COLUMN_TEXT, true, "each page held, as MODE PATH:PAGE"},
	[WHO_STATE] = {"state", COLUMN_TEXT, false, "its wait and its holds, in short"},
	{NULL, COLUMN_TEXT, false, NULL},
};

enum {
	HOLDS_IN_STATE = 2
};

struct thread {
	struct bp_thread_info info;
	uint32_t blocks;
	uint32_t hold_count;
	char *holds;
	char *first_holds;
};

struct threads {
	struct thread *all; /* In the order of their slots. */
	size_t count;
};

static int compare_slot(const void *slot, const void *thread)
{
	return (int)*(const uint32_t *)slot - (int)((const struct thread *)thread)->info.slot;
}

static struct thread *in_slot(const struct threads *threads, uint32_t slot)
{
	return bsearch(&slot, threads->all, threads->count, sizeof(struct thread), compare_slot);
}

static void append_hold(char **list, const struct bp_hold_info *hold, const char *path)
{
	char *longer = cli_format("%s%s%s %s:%" PRIu64, *list ? *list : "", *list ? ", " : "",
				  mode_name(hold->mode), path, hold->page);

	free(*list);
	*list = longer;
}

static int note_hold(const struct bp_hold_info *hold, void *threads)
{
	struct thread *thread = in_slot(threads, hold->slot);

	if (!thread)
		return 0;
	append_hold(&thread->holds, hold, hold->path);
	if (thread->hold_count++ < HOLDS_IN_STATE)
		append_hold(&thread->first_holds, hold, basename(hold->path));
	return 0;
}

/* The walk is bounded, since a deadlock that has yet to be broken is a cycle. */
static void count_blocked(const struct threads *threads)
{
	for (size_t i = 0; i < threads->count; i++) {
		struct thread *ahead = &threads->all[i];

		for (size_t steps = 1; steps < threads->count; steps++) {
			ahead = in_slot(threads, ahead->info.blocker_slot);
			if (!ahead || ahead == &threads->all[i])
				break;
			ahead->blocks++;
		}
	}
}

static int compare_urgency(const void *left, const void *right)
{
	const struct thread *a = left;
	const struct thread *b = right;

	if (a->blocks != b->blocks)
		return a->blocks > b->blocks ? -1 : 1;
	if (a->info.wait_microseconds != b->info.wait_microseconds)
		return a->info.wait_microseconds > b->info.wait_microseconds ? -1 : 1;
	return compare_slot(&a->info.slot, b);
}

static void print_wait(FILE *stream, const struct bp_thread_info *info)
{
	char duration[FORMAT_MAX];

	fprintf(stream, "waits %s for ", format_duration(duration, info->wait_microseconds));
	if (info->wait_path)
		fprintf(stream, "%s:%" PRIu64, basename(info->wait_path), info->wait_page);
	else
		fputs(info->wait_for, stream);
	if (info->blocker_pid)
		fprintf(stream, " behind %d", (int)info->blocker_pid);
}

static void set_state(struct table *table, const struct thread *thread)
{
	char *text = NULL;
	size_t length = 0;
	FILE *stream = cli_allocated(open_memstream(&text, &length));

	if (thread->blocks)
		fprintf(stream, "BLOCKS %" PRIu32, thread->blocks);
	if (thread->info.wait_for) {
		fputs(ftell(stream) ? "; " : "", stream);
		print_wait(stream, &thread->info);
	}
	if (thread->first_holds)
		fprintf(stream, "%sholds %s%s", ftell(stream) ? "; " : "", thread->first_holds,
			thread->hold_count > HOLDS_IN_STATE ? ", ..." : "");
	fclose(stream);
	table_set_text(table, WHO_STATE, length ? text : NULL);
	free(text);
}

static void add_thread(struct table *table, const struct thread *thread)
{
	const struct bp_thread_info *info = &thread->info;

	table_add_row(table);
	table_set_number(table, WHO_PID, info->pid);
	table_set_number(table, WHO_TID, info->tid);
	table_set_number(table, WHO_SLOT, info->slot);
	table_set_text(table, WHO_COMMAND, info->command);
	table_set_number(table, WHO_HITS, info->hits);
	table_set_number(table, WHO_MISSES, info->misses);
	table_set_number(table, WHO_READS, info->reads);
	table_set_number(table, WHO_WRITES, info->writes);
	table_set_number(table, WHO_HELD, info->held);
	table_set_number(table, WHO_BLOCKS, thread->blocks);
	table_set_text(table, WHO_HOLDS, thread->holds);
	table_set_text(table, WHO_WAIT_FOR, info->wait_for);
	table_set_text(table, WHO_WAIT_PATH, info->wait_path);
	if (info->blocker_pid)
		table_set_number(table, WHO_BLOCKER, info->blocker_pid);
	if (info->wait_for)
		table_set_number(table, WHO_WAIT, info->wait_microseconds);
	if (info->wait_path)
		table_set_number(table, WHO_WAIT_PAGE, info->wait_page);
	set_state(table, thread);
	if (info->wait_for || thread->blocks)
		table_colour_row(table, info->wait_for ? "brown" : "red");
}

static int run_who(const struct request *request)
{
	struct snapshot now;
	int status = cli_status(snapshot_take(request->pool, SNAPSHOT_THREADS, &now));
	struct threads threads = {
		.all = cli_allocated(calloc(now.thread_count + 1, sizeof(struct thread))),
		.count = now.thread_count,
	};

	for (size_t i = 0; i < threads.count; i++)
		threads.all[i].info = now.threads[i];
	if (status == EXIT_SUCCESS)
		status = cli_status(bp_holds(request->pool, note_hold, &threads));
	count_blocked(&threads);
	qsort(threads.all, threads.count, sizeof(struct thread), compare_urgency);
	for (size_t i = 0; i < threads.count; i++) {
		struct thread *thread = &threads.all[i];

		add_thread(request->table, thread);
		free(thread->holds);
		free(thread->first_holds);
	}
	free(threads.all);
	snapshot_free(&now);
	return status;
}

const struct command who_command = {
	.name = "who",
	.summary = "list the attached threads, and who blocks whom",
	.details = "List the attached threads, what they hold, and whom they wait for. Those who "
		   "keep\n"
		   "the most others waiting come first.",
	.columns = thread_columns,
	.json_name = "threads",
	.run = run_who,
};
