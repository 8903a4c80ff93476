/* Commands that only look, and wait for nobody: stat, files, who. */
#include "bufctl.h"

#include <string.h>
#include <time.h>

struct stat_output {
	struct table *record;
	bool json;
};

static void add_time(struct table *record, const char *key, time_t seconds)
{
	char text[FORMAT_MAX] = "never";
	struct tm local;

	if (seconds != 0 && localtime_r(&seconds, &local))
		strftime(text, sizeof(text), "%FT%T%z", &local);
	record_add_text(record, key, text);
}

enum column_type column_type_of(enum bp_unit unit)
{
	switch (unit) {
	case BP_UNIT_BYTES:
		return COLUMN_BYTES;
	case BP_UNIT_MICROSECONDS:
		return COLUMN_MICROSECONDS;
	case BP_UNIT_BOOLEAN:
		return COLUMN_BOOLEAN;
	default:
		return COLUMN_NUMBER;
	}
}

static int add_stat(const struct bp_stat_info *stat, void *arg)
{
	const struct stat_output *output = arg;

	if (stat->unit == BP_UNIT_TEXT)
		record_add_text(output->record, stat->name, stat->text);
	else if (stat->unit == BP_UNIT_TIME && !output->json)
		add_time(output->record, stat->name, (time_t)stat->value);
	else
		record_add_number(output->record, stat->name, column_type_of(stat->unit),
				  stat->value);
	return 0;
}

static int run_stat(const struct request *request)
{
	bool json = request->options[OPT_JSON] != NULL;
	struct stat_output output = {record_new(json), json};
	int status = cli_status(bp_stats(request->pool, add_stat, &output));

	if (status == EXIT_SUCCESS)
		status = table_print(output.record);
	table_free(output.record);
	/* Counts that could not be shown are kept; cli_finish() reports the failed write. */
	if (status == EXIT_SUCCESS && request->options[OPT_RESET] && fflush(stdout) == 0 &&
	    !ferror(stdout))
		status = cli_status(bp_stats_reset(request->pool));
	return status;
}

const struct command stat_command = {
	.name = "stat",
	.summary = "show a pool's state and counters",
	.details = "Show a pool's state and counters; with --json, as one flat object.",
	.options = TAKES(OPT_JSON) | TAKES(OPT_RESET),
	.run = run_stat,
};

enum {
	FILE_PATH,
	FILE_SIZE,
	FILE_DIRTY,
	FILE_OPEN,
	FILE_UNLINKED,
	FILE_DIRECT,
	FILE_CHECKSUM,
	FILE_WRITE_THROUGH,
	FILE_WRITE_ERROR,
	FILE_SYNC_ERROR
};

static const struct column file_columns[] = {
	[FILE_PATH] = {"path", COLUMN_TEXT, false, "the file's path"},
	[FILE_SIZE] = {"size_bytes", COLUMN_BYTES, false, "its length, unwritten pages included"},
	[FILE_DIRTY] = {"dirty", COLUMN_NUMBER, false, "pages with unwritten changes"},
	[FILE_OPEN] = {"open", COLUMN_BOOLEAN, false, "a live process has it open"},
	[FILE_UNLINKED] = {"unlinked", COLUMN_BOOLEAN, false, "it was unlinked or renamed over"},
	[FILE_DIRECT] = {"direct", COLUMN_BOOLEAN, true, "it bypasses the kernel's cache"},
	[FILE_CHECKSUM] = {"checksum", COLUMN_BOOLEAN, true, "its pages carry checksums"},
	[FILE_WRITE_THROUGH] = {"write_through", COLUMN_BOOLEAN, true, "changes reach it at once"},
	[FILE_WRITE_ERROR] = {"write_error", COLUMN_TEXT, false, "why its last write-back failed"},
	[FILE_SYNC_ERROR] = {"sync_error", COLUMN_TEXT, false,
			     "why an fsync failed; see clear-error"},
	{NULL, COLUMN_TEXT, false, NULL},
};

static int add_file(const struct bp_file_info *file, void *table)
{
	table_add_row(table);
	table_set_text(table, FILE_PATH, file->path);
	table_set_number(table, FILE_SIZE, file->size_bytes);
	table_set_number(table, FILE_DIRTY, file->dirty);
	table_set_number(table, FILE_OPEN, file->open);
	table_set_number(table, FILE_UNLINKED, file->unlinked);
	table_set_number(table, FILE_DIRECT, file->flags & BP_DIRECT);
	table_set_number(table, FILE_CHECKSUM, file->flags & BP_CHECKSUM);
	table_set_number(table, FILE_WRITE_THROUGH, file->flags & BP_WRITE_THROUGH);
	if (file->write_error)
		table_set_text(table, FILE_WRITE_ERROR, strerror(file->write_error));
	if (file->sync_error)
		table_set_text(table, FILE_SYNC_ERROR, strerror(file->sync_error));
	return 0;
}

static int run_files(const struct request *request)
{
	return cli_status(bp_files(request->pool, add_file, request->table));
}

const struct command files_command = {
	.name = "files",
	.summary = "list the files in a pool, and their troubles",
	.details = "List the files that a pool knows, open or closed, and their troubles.",
	.columns = file_columns,
	.json_name = "files",
	.run = run_files,
};

enum {
	WHO_PID,
	WHO_TID,
	WHO_SLOT,
	WHO_COMMAND,
	WHO_HELD,
	WHO_BLOCKER,
	WHO_WAIT,
	WHO_WAIT_PAGE,
	WHO_WAIT_PATH
};

static const struct column thread_columns[] = {
	[WHO_PID] = {"pid", COLUMN_NUMBER, false, "process id, in its own PID namespace"},
	[WHO_TID] = {"tid", COLUMN_NUMBER, false, "thread id"},
	[WHO_SLOT] = {"slot", COLUMN_NUMBER, true, "the thread's place in the pool"},
	[WHO_COMMAND] = {"command", COLUMN_TEXT, false, "the program's name"},
	[WHO_HELD] = {"held", COLUMN_NUMBER, false, "pages held, pins included"},
	[WHO_BLOCKER] = {"blocker_pid", COLUMN_NUMBER, false, "the process that it waits for"},
	[WHO_WAIT] = {"wait_us", COLUMN_MICROSECONDS, false, "how long it has waited"},
	[WHO_WAIT_PAGE] = {"wait_page", COLUMN_NUMBER, false, "the page that it waits for"},
	[WHO_WAIT_PATH] = {"wait_path", COLUMN_TEXT, false, "that page's file"},
	{NULL, COLUMN_TEXT, false, NULL},
};

static int add_thread(const struct bp_thread_info *thread, void *table)
{
	table_add_row(table);
	table_set_number(table, WHO_PID, thread->pid);
	table_set_number(table, WHO_TID, thread->tid);
	table_set_number(table, WHO_SLOT, thread->slot);
	table_set_text(table, WHO_COMMAND, thread->command);
	table_set_number(table, WHO_HELD, thread->held);
	if (thread->blocker_pid)
		table_set_number(table, WHO_BLOCKER, thread->blocker_pid);
	if (thread->wait_microseconds)
		table_set_number(table, WHO_WAIT, thread->wait_microseconds);
	if (thread->wait_path) {
		table_set_number(table, WHO_WAIT_PAGE, thread->wait_page);
		table_set_text(table, WHO_WAIT_PATH, thread->wait_path);
	}
	return 0;
}

static int run_who(const struct request *request)
{
	return cli_status(bp_threads(request->pool, add_thread, request->table));
}

const struct command who_command = {
	.name = "who",
	.summary = "list the attached threads, and who blocks whom",
	.details = "List the attached threads, what they hold, and whom they wait for.",
	.columns = thread_columns,
	.json_name = "threads",
	.run = run_who,
};
