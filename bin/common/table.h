/* Prints listings as text or JSON. Running out of memory exits. */
#ifndef BIN_COMMON_TABLE_H
#define BIN_COMMON_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum column_type {
	COLUMN_TEXT,
	COLUMN_NUMBER,
	COLUMN_BYTES,	     /* "16 MiB" for people, a number in JSON. */
	COLUMN_MICROSECONDS, /* "250 ms" for people, a number in JSON. */
	COLUMN_RATE,	     /* "hits_per_second" in JSON is headed "HITS/S". */
	COLUMN_BOOLEAN,
	COLUMN_MIXED /* Numbers by table_set_as(), and text. */
};

/* An array of these, ended by a NULL name, feeds the table, --json, --output and --help. */
struct column {
	const char *name; /* The JSON key; in capitals and without its unit, the heading. */
	enum column_type type;
	bool extra; /* Shown only in JSON, or when asked for. */
	const char *help;
};

struct table_options {
	const char *output; /* "a,b"; "+a" adds to the usual columns; NULL for those alone. */
	bool json;
	bool no_headings;
};

struct table;

/* `name` is the key of the JSON array. Returns NULL after a usage error about options->output. */
struct table *table_new(const char *name, const struct column *columns,
			const struct table_options *options);
bool table_shows(const struct table *table, size_t column);
void table_add_row(struct table *table);
/* These fill the last row; `column` is an index into `columns`. An unset cell is null in JSON. */
void table_set_text(struct table *table, size_t column, const char *text);
void table_set_number(struct table *table, size_t column, uint64_t value);
void table_set_as(struct table *table, size_t column, enum column_type type, uint64_t value);
void table_set_real(struct table *table, size_t column, double value, int decimals);
/* Colours the last row "red", "brown" or the like, on a terminal that wants colour. */
void table_colour_row(struct table *table, const char *colour);
/* Prints rows as they come, in bounded memory. `widths` has the least width of each column. */
void table_stream(struct table *table, const size_t *widths);
/* Prints to stdout, and returns an exit status. */
int table_print(struct table *table);
/* Prints the one row and forgets it; in JSON, as an object on a line of its own. */
int table_print_row(struct table *table);
/* Returns the table as uncoloured text, which the caller frees. The last column is cut to fit. */
char *table_render(struct table *table, size_t width);
void table_free(struct table *table);
/* Prints the list of columns for --help. */
void table_print_help(const struct column *columns);

/* A record is one flat JSON object or, for people, a line for each key. It prints as a table. */
struct table *record_new(bool json);
void record_add_text(struct table *record, const char *key, const char *text);
void record_add_number(struct table *record, const char *key, enum column_type type,
		       uint64_t value);
void record_add_real(struct table *record, const char *key, double value, int decimals);

#endif
