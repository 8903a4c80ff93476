/* bufctl files: lists the files that a pool knows. */
#include "files.h"

#include "snapshot.h"

#include <string.h>

enum {
	FILE_SIZE,
	FILE_CACHED,
	FILE_SHARE,
	FILE_DIRTY,
	FILE_HITS,
	FILE_MISSES,
	FILE_OPEN,
	FILE_TROUBLE,
	FILE_UNLINKED,
	FILE_DIRECT,
	FILE_CHECKSUM,
	FILE_WRITE_THROUGH,
	FILE_DURABLE,
	FILE_WRITE_ERROR,
	FILE_SYNC_ERROR,
	FILE_DOUBTFUL,
	FILE_PATH
};

static const struct column file_columns[] = {
	[FILE_SIZE] = {"size_bytes", COLUMN_BYTES, false, "its length, unwritten pages included"},
	[FILE_CACHED] = {"cached", COLUMN_NUMBER, true, "pages in buffers"},
	[FILE_SHARE] = {"cached_percent", COLUMN_NUMBER, false, "their share of its pages"},
	[FILE_DIRTY] = {"dirty", COLUMN_NUMBER, false, "pages with unwritten changes"},
	[FILE_HITS] = {"hits", COLUMN_NUMBER, false, "gets that found their page; sampled"},
	[FILE_MISSES] = {"misses", COLUMN_NUMBER, false, "gets that did not"},
	[FILE_OPEN] = {"open", COLUMN_BOOLEAN, false, "a live process has it open"},
	[FILE_TROUBLE] = {"trouble", COLUMN_TEXT, false, "its errors, or doubtful or unlinked"},
	[FILE_UNLINKED] = {"unlinked", COLUMN_BOOLEAN, true, "it was unlinked or renamed over"},
	[FILE_DIRECT] = {"direct", COLUMN_BOOLEAN, true, "it bypasses the kernel's cache"},
	[FILE_CHECKSUM] = {"checksum", COLUMN_BOOLEAN, true, "its pages carry checksums"},
	[FILE_WRITE_THROUGH] = {"write_through", COLUMN_BOOLEAN, true, "changes reach it at once"},
	[FILE_DURABLE] = {"durable", COLUMN_BOOLEAN, true, "its changes go through a journal"},
	[FILE_WRITE_ERROR] = {"write_error", COLUMN_TEXT, true, "why its last write-back failed"},
	[FILE_SYNC_ERROR] = {"sync_error", COLUMN_TEXT, true,
			     "why an fsync failed; see clear-error"},
	[FILE_DOUBTFUL] = {"doubtful", COLUMN_BOOLEAN, true, "its pages wait for keep or discard"},
	[FILE_PATH] = {"path", COLUMN_TEXT, false, "the file's path"},
	{NULL, COLUMN_TEXT, false, NULL},
};

/* Warnings are kept here, since they are printed under the table, after the detach. */
static struct {
	char **texts;
	size_t count;
} warnings;

static void keep_warning(const char *text, void *unused)
{
	(void)unused;
	warnings.texts =
		cli_allocated(reallocarray(warnings.texts, warnings.count + 1, sizeof(char *)));
	warnings.texts[warnings.count++] = cli_allocated(strdup(text));
}

static void set_trouble(struct table *table, const struct bp_file_info *file)
{
	int error = file->sync_error ? file->sync_error : file->write_error;
	char text[128];

	if (file->write_error)
		table_set_text(table, FILE_WRITE_ERROR, strerror(file->write_error));
	if (file->sync_error)
		table_set_text(table, FILE_SYNC_ERROR, strerror(file->sync_error));
	if (file->doubtful && !file->sync_error) {
		table_set_text(table, FILE_TROUBLE, "doubtful");
		table_colour_row(table, "red");
	} else if (error) {
		snprintf(text, sizeof(text), "%s: %s", file->sync_error ? "fsync" : "write",
			 strerror(error));
		table_set_text(table, FILE_TROUBLE, text);
		table_colour_row(table, "red");
	} else if (file->unlinked) {
		table_set_text(table, FILE_TROUBLE, "unlinked");
	}
}

static int add_file(const struct bp_file_info *file, void *arg)
{
	const struct request *request = arg;
	struct table *table = request->table;
	uint64_t pages = file_pages(request->pool, file->size_bytes);

	table_add_row(table);
	table_set_text(table, FILE_PATH, file->path);
	table_set_number(table, FILE_SIZE, file->size_bytes);
	table_set_number(table, FILE_CACHED, file->cached);
	table_set_real(table, FILE_SHARE, percent_of(file->cached, pages), 1);
	table_set_number(table, FILE_DIRTY, file->dirty);
	table_set_number(table, FILE_HITS, file->hits);
	table_set_number(table, FILE_MISSES, file->misses);
	table_set_number(table, FILE_OPEN, file->open);
	table_set_number(table, FILE_UNLINKED, file->unlinked);
	table_set_number(table, FILE_DIRECT, file->flags & BP_DIRECT);
	table_set_number(table, FILE_CHECKSUM, file->flags & BP_CHECKSUM);
	table_set_number(table, FILE_WRITE_THROUGH, file->flags & BP_WRITE_THROUGH);
	table_set_number(table, FILE_DURABLE, file->flags & BP_DURABLE);
	table_set_number(table, FILE_DOUBTFUL, file->doubtful);
	set_trouble(table, file);
	doubt_warning(file, keep_warning, NULL);
	return 0;
}

static int run_files(const struct request *request)
{
	return cli_status(bp_files(request->pool, add_file, (void *)request));
}

static void print_warnings(void)
{
	int printed = 0;

	for (size_t i = 0; i < warnings.count; i++)
		print_warning(warnings.texts[i], &printed);
}

const struct command files_command = {
	.name = "files",
	.summary = "list the files in a pool: cached share, hits and troubles",
	.details =
		"List the files that a pool knows, open or closed: how much of each is cached and\n"
		"dirty, its hits and misses, and its troubles.",
	.columns = file_columns,
	.json_name = "files",
	.run = run_files,
	.print_footer = print_warnings,
};
