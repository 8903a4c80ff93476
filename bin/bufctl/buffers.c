/* bufctl buffers: streams a listing with one row for each buffer. */
#include "files.h"

enum {
	BUFFER_NUMBER,
	BUFFER_PAGE,
	BUFFER_HITS,
	BUFFER_DIRTY,
	BUFFER_DIRTY_FOR,
	BUFFER_HOLDERS,
	BUFFER_MODE,
	BUFFER_HOLDER,
	BUFFER_PATH,
	BUFFER_COLUMNS
};

static const struct column buffer_columns[] = {
	[BUFFER_NUMBER] = {"buffer", COLUMN_NUMBER, false, "its number, from 1"},
	[BUFFER_PAGE] = {"page", COLUMN_NUMBER, false, "the number of the page in it"},
	[BUFFER_HITS] = {"recent_hits", COLUMN_NUMBER, false, "sampled, and halved every 16 s"},
	[BUFFER_DIRTY] = {"dirty", COLUMN_BOOLEAN, false, "it has unwritten changes"},
	[BUFFER_DIRTY_FOR] = {"dirty_for_us", COLUMN_MICROSECONDS, true, "the age of the oldest"},
	[BUFFER_HOLDERS] = {"holders", COLUMN_NUMBER, true, "holds on it, pins included"},
	[BUFFER_MODE] = {"mode", COLUMN_TEXT, false, "the strongest: write, read or pin"},
	[BUFFER_HOLDER] = {"holder_pid", COLUMN_NUMBER, false, "a process that has that mode"},
	[BUFFER_PATH] = {"path", COLUMN_TEXT, false, "the page's file"},
	{NULL, COLUMN_TEXT, false, NULL},
};

struct selection {
	const struct request *request;
	uint64_t file_id; /* 0 selects every file. */
	uint64_t min_hits;
};

static bool is_selected(const struct selection *selection, const struct bp_buffer_info *buffer)
{
	const char *const *options = selection->request->options;

	return (!selection->file_id || buffer->file_id == selection->file_id) &&
	       (buffer->path || !options[OPT_USED]) &&
	       (buffer->dirty_microseconds || !options[OPT_DIRTY]) &&
	       (buffer->holders || !options[OPT_HELD]) &&
	       buffer->recent_hits >= selection->min_hits;
}

static int add_buffer(const struct bp_buffer_info *buffer, void *arg)
{
	const struct selection *selection = arg;
	struct table *table = selection->request->table;

	if (!is_selected(selection, buffer))
		return 0;
	table_add_row(table);
	table_set_number(table, BUFFER_NUMBER, buffer->buffer);
	table_set_number(table, BUFFER_DIRTY, buffer->dirty_microseconds != 0);
	table_set_number(table, BUFFER_HOLDERS, buffer->holders);
	if (buffer->path) {
		table_set_text(table, BUFFER_PATH, buffer->path);
		table_set_number(table, BUFFER_PAGE, buffer->page);
		table_set_number(table, BUFFER_HITS, buffer->recent_hits);
	}
	if (buffer->dirty_microseconds)
		table_set_number(table, BUFFER_DIRTY_FOR, buffer->dirty_microseconds);
	if (buffer->holders) {
		table_set_text(table, BUFFER_MODE, mode_name(buffer->mode));
		table_set_number(table, BUFFER_HOLDER, buffer->holder_pid);
	}
	return ferror(stdout);
}

static int run_buffers(const struct request *request)
{
	static const size_t widths[BUFFER_COLUMNS] = {
		[BUFFER_NUMBER] = 7,
		[BUFFER_PAGE] = 9,
		[BUFFER_MODE] = 5,
	};
	struct selection selection = {.request = request};
	const char *path = request->options[OPT_FILE];
	const char *hits = request->options[OPT_MIN_HITS];

	if (hits && !option_count("--min-hits", hits, 0, UINT64_MAX, &selection.min_hits))
		return EXIT_USAGE;
	if (path && find_file(request, path, &selection.file_id))
		return EXIT_FAILURE;
	table_stream(request->table, widths);
	return cli_status(bp_buffers(request->pool, add_buffer, &selection));
}

const struct command buffers_command = {
	.name = "buffers",
	.summary = "list the buffers, and the page in each",
	.details = "List the buffers, and the page in each. A row must pass every filter given.",
	.options = TAKES(OPT_FILE) | TAKES(OPT_USED) | TAKES(OPT_DIRTY) | TAKES(OPT_HELD) |
		   TAKES(OPT_MIN_HITS),
	.columns = buffer_columns,
	.json_name = "buffers",
	.run = run_buffers,
};
