/* Prints listings as text or JSON, through libsmartcols. */
#include "table.h"

#include "cli.h"

#include <ctype.h>
#include <errno.h>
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
	const struct column *columns; /* NULL in a record. */
	size_t shown[SHOWN_MAX];      /* Indexes into columns, from left to right. */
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
	scols_table_enable_json(table->scols, json);
	scols_table_enable_noheadings(table->scols, no_headings);
	scols_table_enable_colors(table->scols, !json && cli_colour());
	/* A narrow terminal folds long lines; it must not hide or cut a value. */
	scols_table_set_termforce(table->scols, SCOLS_TERMFORCE_NEVER);
	return table;
}

void table_free(struct table *table)
{
	if (table)
		scols_unref_table(table->scols);
	free(table);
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

static void add_column(struct table *table, const char *name, enum column_type type)
{
	bool numeric = type != COLUMN_TEXT && type != COLUMN_BOOLEAN;
	char *heading = cli_format("%.*s%s", (int)shown_length(name, type), name,
				   type == COLUMN_RATE ? "/s" : "");

	for (char *c = heading; *c; c++)
		*c = (char)toupper((unsigned char)*c);

	struct libscols_column *column = cli_allocated(scols_table_new_column(
		table->scols, table->json ? name : heading, 0, numeric ? SCOLS_FL_RIGHT : 0));

	if (type != COLUMN_TEXT)
		scols_column_set_json_type(column,
					   numeric ? SCOLS_JSON_NUMBER : SCOLS_JSON_BOOLEAN);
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
	scols_table_set_name(table->scols, name);
	if (choose_columns(table, options->output))
		return table;
	table_free(table);
	return NULL;
}

void table_stream(struct table *table, const size_t *widths)
{
	table->streaming = true;
	for (size_t place = 0; place < table->shown_count && !table->json; place++) {
		struct libscols_column *column = scols_table_get_column(table->scols, place);
		struct libscols_cell *heading = scols_column_get_header(column);
		int width = (int)widths[table->shown[place]];

		/*
		 * libsmartcols ignores the width hint while the values are narrower than the
		 * heading.
		 */
		scols_column_set_whint(column, width);
		scols_cell_refer_data(
			heading, cli_format("%*s", scols_column_is_right(column) ? width : -width,
					    scols_cell_get_data(heading)));
	}
}

/* libsmartcols prints whole documents only, so a batch is cut out of one. */
static int print_json_batch(struct table *table, bool last)
{
	char *text = NULL;
	int err = scols_print_table_to_string(table->scols, &text);

	if (err)
		return err;

	const char *start = table->begun ? strchr(strchr(text, '['), '{') : text;
	char *end = strrchr(text, ']');

	if (!last)
		((char *)memrchr(text, '}', (size_t)(end - text)))[1] = '\0';
	printf("%s%s%s", table->begun ? "," : "", start, last ? "\n" : "");
	free(text);
	return 0;
}

/* A batch goes out only when another row follows it, so the last is never empty. */
static void print_batch(struct table *table, bool last)
{
	int err = table->json ? print_json_batch(table, last) : scols_print_table(table->scols);

	if (err)
		table->error = err;
	cli_flush();
	table->begun = true;
	scols_table_enable_noheadings(table->scols, true);
	scols_table_remove_lines(table->scols);
}

void table_colour_row(struct table *table, const char *colour)
{
	scols_line_set_color(table->row, colour);
}

void table_add_row(struct table *table)
{
	if (table->streaming && scols_table_get_nlines(table->scols) == BATCH_ROWS)
		print_batch(table, false);
	table->row = cli_allocated(scols_table_new_line(table->scols, NULL));
}

/* libsmartcols escapes for terminals and for JSON, but lets invalid UTF-8 into JSON. */
static void set_cell(struct table *table, size_t place, const char *text)
{
	if (!text)
		return;

	char *data = table->json ? cli_valid_utf8(text) : cli_allocated(strdup(text));

	if (scols_line_refer_data(table->row, place, data) != 0)
		exit(cli_error("cannot fill the table"));
}

static const char *format_number(const struct table *table, char buffer[FORMAT_MAX],
				 enum column_type type, uint64_t value)
{
	if (type == COLUMN_BOOLEAN && table->json)
		return value ? "1" : "0";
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

void table_set_text(struct table *table, size_t column, const char *text)
{
	size_t place = place_of(table, column);
	char quoted[FORMAT_MAX];

	/* libsmartcols prints a mixed column unquoted, like numbers, so we quote its words. */
	if (text && table->json && table->columns[column].type == COLUMN_MIXED) {
		snprintf(quoted, sizeof(quoted), "\"%.*s\"", FORMAT_MAX - 3, text);
		text = quoted;
	}
	if (place < table->shown_count)
		set_cell(table, place, text);
}

void table_set_as(struct table *table, size_t column, enum column_type type, uint64_t value)
{
	size_t place = place_of(table, column);
	char buffer[FORMAT_MAX];

	if (place < table->shown_count)
		set_cell(table, place, format_number(table, buffer, type, value));
}

void table_set_number(struct table *table, size_t column, uint64_t value)
{
	table_set_as(table, column, table->columns[column].type, value);
}

void table_set_real(struct table *table, size_t column, double value, int decimals)
{
	char buffer[FORMAT_MAX];

	table_set_text(table, column, format_real(buffer, value, decimals));
}

/* libsmartcols wraps every table in {"name": [...]}; print the one row from inside that. */
static int print_flat_object(struct table *record, bool one_line)
{
	char *text = NULL;
	int err = scols_print_table_to_string(record->scols, &text);

	if (err)
		return err;

	const char *start = strchr(text, '[');
	char *end = strrchr(text, ']');

	if (!start || !end) {
		free(text);
		return -EINVAL;
	}
	*end = '\0';
	for (const char *line = start + 1; *(line += strspn(line, " \n"));) {
		int length = (int)strcspn(line, "\n");

		if (one_line)
			printf("%.*s%s", length, line, *line == '}' ? "\n" : "");
		else
			printf("%s%.*s\n", *line == '"' ? "   " : "", length, line);
		line += length;
	}
	free(text);
	return 0;
}

static int print_status(int err)
{
	cli_flush();
	return err ? cli_error("cannot print the table: %s", strerror(-err)) : EXIT_SUCCESS;
}

int table_print(struct table *table)
{
	int err;

	if (table->begun) {
		print_batch(table, true);
		err = table->error;
	} else if (table->json && !table->columns) {
		err = print_flat_object(table, false);
	} else {
		err = scols_print_table(table->scols);
	}
	return print_status(err);
}

int table_print_row(struct table *table)
{
	int err = table->json ? print_flat_object(table, true) : scols_print_table(table->scols);

	scols_table_enable_noheadings(table->scols, true);
	scols_table_remove_lines(table->scols);
	return print_status(err);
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
		scols_table_set_name(record->scols, "record");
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
		/*
		 * A label keeps "bytes" but drops "microseconds", since a time may be shown as "2
		 * ms".
		 */
		size_t length = type == COLUMN_MICROSECONDS ? shown_length(key, type) : strlen(key);
		char *label = cli_allocated(strndup(key, length));

		table_add_row(record);
		set_cell(record, 0, label);
		free(label);
	}
	set_cell(record, scols_table_get_ncols(record->scols) - 1, text);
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
