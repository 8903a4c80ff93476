/*
 * Prints listings as text or JSON.
 *
 * libsmartcols holds the cells, lays out the text and escapes strings. It has no flat JSON objects
 * and no streams, and its empty lists differ by version. So a cell of a JSON table holds a finished
 * JSON value, and a heading holds a finished key.
 */
#include "table.h"

#include "cli.h"

#include <ctype.h>
#include <inttypes.h>
#include <libsmartcols.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>

enum {
	SHOWN_MAX = 64,
	BATCH_ROWS = 1024
};

struct table {
	struct libscols_table *scols;
	struct libscols_line *row;
	char *name;		      /* The key of the JSON array, quoted. */
	const struct column *columns; /* NULL in a record. */
	size_t shown[SHOWN_MAX];      /* Indexes into columns, from left to right. */
	size_t widths[SHOWN_MAX];     /* The least width at each place, when streaming. */
	size_t shown_count;
	bool json;
	bool streaming;
	bool begun; /* A batch of rows has been printed. */
	int error;  /* The error from printing a batch. */
};

static struct table *table_alloc(bool json, bool no_headings)
{
	struct table *table = cli_allocated(calloc(1, sizeof(*table)));

	table->scols = cli_allocated(scols_new_table());
	table->json = json;
	scols_table_enable_noheadings(table->scols, no_headings);
	scols_table_enable_colors(table->scols, !json && cli_colour());
	/* A narrow terminal folds long lines; it must not hide or cut a value. */
	scols_table_set_termforce(table->scols, SCOLS_TERMFORCE_NEVER);
	return table;
}

void table_free(struct table *table)
{
	if (!table)
		return;
	scols_unref_table(table->scols);
	free(table->name);
	free(table);
}

/*
 * Returns the text, which is not empty, as a JSON string that the caller frees. libsmartcols
 * escapes only whole documents. In one of a single cell, whatever its layout, the value runs from
 * the fifth quote to the last.
 */
static char *json_quote(const char *text)
{
	struct libscols_table *scols = cli_allocated(scols_new_table());
	char *document = NULL;

	scols_table_enable_json(scols, true);
	scols_table_set_name(scols, "a");
	cli_allocated(scols_table_new_column(scols, "b", 0, 0));
	scols_line_refer_data(cli_allocated(scols_table_new_line(scols, NULL)), 0,
			      cli_valid_utf8(text));
	scols_print_table_to_string(scols, &document);
	scols_unref_table(scols);

	const char *start = strchr(cli_allocated(document), '"');

	for (int quotes = 1; quotes < 5; quotes++)
		start = strchr(start + 1, '"');

	char *quoted = cli_format("%.*s", (int)(strrchr(start, '"') + 1 - start), start);

	free(document);
	return quoted;
}

/* Returns the length of a column's name without its unit, which people see in the values. */
static size_t shown_length(const char *name, enum column_type type)
{
	static const char *const units[COLUMN_MIXED + 1] = {
		[COLUMN_BYTES] = "_bytes",
		[COLUMN_MICROSECONDS] = "_us",
		[COLUMN_RATE] = "_per_second",
	};

	return strlen(name) -
	       (units[type] && ends_with(name, units[type]) ? strlen(units[type]) : 0);
}

static char *heading_of(const char *name, enum column_type type)
{
	char *heading = cli_format("%.*s%s", (int)shown_length(name, type), name,
				   type == COLUMN_RATE ? "/s" : "");

	for (char *c = heading; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	return heading;
}

static void add_column(struct table *table, const char *name, enum column_type type)
{
	bool numeric = type != COLUMN_TEXT && type != COLUMN_BOOLEAN;
	char *heading = table->json ? json_quote(name) : heading_of(name, type);

	cli_allocated(
		scols_table_new_column(table->scols, heading, 0, numeric ? SCOLS_FL_RIGHT : 0));
	free(heading);
}

/* Returns the column's place from the left, or shown_count if it is not shown. */
static size_t place_of(const struct table *table, size_t column)
{
	size_t place = 0;

	while (place < table->shown_count && table->shown[place] != column)
		place++;
	return place;
}

bool table_shows(const struct table *table, size_t column)
{
	return place_of(table, column) < table->shown_count;
}

static void show(struct table *table, size_t column)
{
	if (table_shows(table, column) || table->shown_count == SHOWN_MAX)
		return;
	table->shown[table->shown_count++] = column;
	add_column(table, table->columns[column].name, table->columns[column].type);
}

static bool show_named(struct table *table, const char *name, size_t length)
{
	for (size_t i = 0; table->columns[i].name; i++) {
		const char *known = table->columns[i].name;
		size_t heading = shown_length(known, table->columns[i].type);

		if ((length == strlen(known) || length == heading) &&
		    strncasecmp(known, name, length) == 0) {
			show(table, i);
			return true;
		}
	}
	cli_usage_error("unknown column '%.*s'", (int)length, name);
	return false;
}

static bool choose_columns(struct table *table, const char *list)
{
	if (!list || *list == '+') {
		for (size_t i = 0; table->columns[i].name; i++)
			if (table->json || !table->columns[i].extra)
				show(table, i);
		if (!list)
			return true;
		list++;
	}
	for (;;) {
		size_t length = strcspn(list, ",");

		if (!show_named(table, list, length))
			return false;
		if (list[length] == '\0')
			return true;
		list += length + 1;
	}
}

struct table *table_new(const char *name, const struct column *columns,
			const struct table_options *options)
{
	struct table *table = table_alloc(options->json, options->no_headings);

	table->columns = columns;
	table->name = json_quote(name);
	if (choose_columns(table, options->output))
		return table;
	table_free(table);
	return NULL;
}

void table_stream(struct table *table, const size_t *widths)
{
	table->streaming = true;
	for (size_t place = 0; place < table->shown_count; place++) {
		struct libscols_column *column = scols_table_get_column(table->scols, place);
		const char *heading = scols_cell_get_data(scols_column_get_header(column));

		table->widths[place] = MAX(widths[table->shown[place]], strlen(heading));
	}
}

/*
 * Padding one row gives a batch's columns their least widths. Some versions of libsmartcols ignore
 * width hints in a pipe, and the widths of headings that are not printed.
 */
static void pad_last_row(struct table *table)
{
	for (size_t place = 0; place < table->shown_count; place++) {
		bool right = scols_column_is_right(scols_table_get_column(table->scols, place));
		struct libscols_cell *cell = scols_line_get_cell(table->row, place);
		const char *text = scols_cell_get_data(cell) ? scols_cell_get_data(cell) : "";
		size_t length = MIN(mbstowcs(NULL, text, 0), strlen(text));

		if (length >= table->widths[place] || (!right && place == table->shown_count - 1))
			continue;

		int gap = (int)(table->widths[place] - length);

		scols_cell_refer_data(cell, cli_format("%*s%s%*s", right ? gap : 0, "", text,
						       right ? 0 : gap, ""));
	}
}

static void print_text_batch(struct table *table)
{
	if (table->streaming && scols_table_get_nlines(table->scols) > 0)
		pad_last_row(table);

	int err = scols_print_table(table->scols);

	if (err)
		table->error = err;
}

/* Prints a row as an object, with the given white space before each key and before the end. */
static void print_json_row(struct table *table, struct libscols_line *row, const char *before_key,
			   const char *before_end)
{
	putchar('{');
	for (size_t place = 0; place < scols_table_get_ncols(table->scols); place++) {
		struct libscols_column *column = scols_table_get_column(table->scols, place);
		const char *value = scols_cell_get_data(scols_line_get_cell(row, place));

		printf("%s%s%s: %s", place ? "," : "", before_key,
		       scols_cell_get_data(scols_column_get_header(column)),
		       value ? value : "null");
	}
	printf("%s}", before_end);
}

static void print_json_batch(struct table *table, bool last)
{
	struct libscols_iter *rows = cli_allocated(scols_new_iter(SCOLS_ITER_FORWARD));
	struct libscols_line *row;

	if (!table->begun)
		printf("{\n   %s: [\n", table->name);
	for (bool any = table->begun; scols_table_next_line(table->scols, rows, &row) == 0;
	     any = true) {
		fputs(any ? "," : "      ", stdout);
		print_json_row(table, row, "\n         ", "\n      ");
	}
	if (last)
		puts("\n   ]\n}");
	scols_free_iter(rows);
}

/* Prints the rows so far and forgets them. */
static void print_batch(struct table *table)
{
	if (table->json)
		print_json_batch(table, false);
	else
		print_text_batch(table);
	cli_flush();
	table->begun = true;
	scols_table_enable_noheadings(table->scols, true);
	scols_table_remove_lines(table->scols);
}

void table_colour_row(struct table *table, const char *colour)
{
	scols_line_set_color(table->row, colour);
}

/* In JSON, a value of COLUMN_TEXT is a string, or null if it is empty. Others stand as they are. */
static void set_cell(struct table *table, size_t place, enum column_type type, const char *text)
{
	if (!text)
		return;

	char *data = table->json && type == COLUMN_TEXT ? (*text ? json_quote(text) : NULL)
							: cli_allocated(strdup(text));

	if (scols_line_refer_data(table->row, place, data) != 0)
		exit(cli_error("cannot fill the table"));
}

void table_add_row(struct table *table)
{
	if (table->streaming && scols_table_get_nlines(table->scols) == BATCH_ROWS)
		print_batch(table);
	table->row = cli_allocated(scols_table_new_line(table->scols, NULL));
}

static const char *format_number(const struct table *table, char buffer[FORMAT_MAX],
				 enum column_type type, uint64_t value)
{
	if (type == COLUMN_BOOLEAN && table->json)
		return value ? "true" : "false";
	if (type == COLUMN_BOOLEAN)
		return value ? "yes" : "no";
	if (type == COLUMN_BYTES && !table->json)
		return format_size(buffer, value);
	if (type == COLUMN_MICROSECONDS && !table->json)
		return format_duration(buffer, value);
	snprintf(buffer, FORMAT_MAX, "%" PRIu64, value);
	return buffer;
}

/* Returns NULL for a value that JSON has no number for. */
static const char *format_real(char buffer[FORMAT_MAX], double value, int decimals)
{
	if (!isfinite(value))
		return NULL;
	if (snprintf(buffer, FORMAT_MAX, "%.*f", decimals, value) >= FORMAT_MAX)
		snprintf(buffer, FORMAT_MAX, "%g", value);
	return buffer;
}

static void set_column(struct table *table, size_t column, enum column_type type, const char *text)
{
	size_t place = place_of(table, column);

	if (place < table->shown_count)
		set_cell(table, place, type, text);
}

void table_set_text(struct table *table, size_t column, const char *text)
{
	set_column(table, column, COLUMN_TEXT, text);
}

void table_set_as(struct table *table, size_t column, enum column_type type, uint64_t value)
{
	char buffer[FORMAT_MAX];

	/* The JSON of a mixed column has only numbers and strings. */
	if (table->json && type == COLUMN_BOOLEAN && table->columns[column].type == COLUMN_MIXED) {
		type = COLUMN_NUMBER;
		value = value != 0;
	}
	if (table_shows(table, column))
		set_column(table, column, type, format_number(table, buffer, type, value));
}

void table_set_number(struct table *table, size_t column, uint64_t value)
{
	table_set_as(table, column, table->columns[column].type, value);
}

void table_set_real(struct table *table, size_t column, double value, int decimals)
{
	char buffer[FORMAT_MAX];

	set_column(table, column, table->columns[column].type,
		   format_real(buffer, value, decimals));
}

static int print_status(int err)
{
	cli_flush();
	return err ? cli_error("cannot print the table: %s", strerror(-err)) : EXIT_SUCCESS;
}

int table_print(struct table *table)
{
	if (table->json && !table->columns) {
		print_json_row(table, table->row, "\n   ", "\n");
		putchar('\n');
	} else if (table->json) {
		print_json_batch(table, true);
	} else {
		print_text_batch(table);
	}
	return print_status(table->error);
}

static int print_json_lines(struct table *table)
{
	struct libscols_iter *rows = cli_allocated(scols_new_iter(SCOLS_ITER_FORWARD));
	struct libscols_line *row;

	while (scols_table_next_line(table->scols, rows, &row) == 0) {
		print_json_row(table, row, "", "");
		putchar('\n');
	}
	scols_free_iter(rows);
	scols_table_remove_lines(table->scols);
	return print_status(0);
}

int table_print_row(struct table *table)
{
	if (table->json)
		return print_json_lines(table);
	print_batch(table);
	return print_status(table->error);
}

char *table_render(struct table *table, size_t width)
{
	char *text = NULL;

	scols_table_enable_colors(table->scols, false);
	scols_table_enable_nowrap(table->scols, true);
	scols_table_set_termforce(table->scols, SCOLS_TERMFORCE_ALWAYS);
	scols_table_set_termwidth(table->scols, width);
	scols_column_set_flags(scols_table_get_column(table->scols, table->shown_count - 1),
			       SCOLS_FL_TRUNC);
	scols_print_table_to_string(table->scols, &text);
	return cli_allocated(text);
}

void table_print_help(const struct column *columns)
{
	int width = 22; /* The list of options has this width too. */

	for (const struct column *column = columns; column->name; column++)
		width = MAX(width, (int)strlen(column->name));
	puts("\nColumns:");
	for (; columns->name; columns++)
		printf("  %-*s %s\n", width, columns->name, columns->help);
}

struct table *record_new(bool json)
{
	struct table *record = table_alloc(json, true);

	if (json) {
		table_add_row(record);
	} else {
		add_column(record, "key", COLUMN_TEXT);
		add_column(record, "value", COLUMN_TEXT);
	}
	return record;
}

static void record_add(struct table *record, const char *key, enum column_type type,
		       const char *text)
{
	if (record->json) {
		add_column(record, key, type);
	} else {
		/* A label keeps "bytes", but drops a time's unit: the value may be "2 ms". */
		size_t length = type == COLUMN_MICROSECONDS ? shown_length(key, type) : strlen(key);
		char *label = cli_allocated(strndup(key, length));

		table_add_row(record);
		set_cell(record, 0, COLUMN_TEXT, label);
		free(label);
	}
	set_cell(record, scols_table_get_ncols(record->scols) - 1, type, text);
}

void record_add_text(struct table *record, const char *key, const char *text)
{
	record_add(record, key, COLUMN_TEXT, text);
}

void record_add_number(struct table *record, const char *key, enum column_type type, uint64_t value)
{
	char buffer[FORMAT_MAX];

	record_add(record, key, type, format_number(record, buffer, type, value));
}

void record_add_real(struct table *record, const char *key, double value, int decimals)
{
	char buffer[FORMAT_MAX];

	record_add(record, key, COLUMN_NUMBER, format_real(buffer, value, decimals));
}
