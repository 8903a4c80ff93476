/* Parses a trace whose columns the options name. Its first row settles the shape of the rest. */
#include "columns.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "fields.h"

#define MAX_LINE_BYTES 65536
#define MAX_REQUEST_BYTES (UINT64_C(1) << 30)
#define DIGITS "0123456789"
#define FIRST_ROW_HINT "; if this line is a title, give --skip-lines"

struct columns {
	const struct layout *layout;
	struct lines *lines;
	bool by_name; /* An option names a column by its heading. */

	char stated_delimiter; /* By --delimiter or a "sep=" line; '\0' if by neither. */

	/* The first row sets these. */
	uint64_t first_line;
	bool started;
	char delimiter;
	size_t index[MAX_NAMED_COLUMNS]; /* The field of each of the layout's columns. */
	size_t min_fields;
	size_t max_fields;
	char header[MAX_LINE_BYTES + 2]; /* Empty if there is none. */

	char line[MAX_LINE_BYTES + 2];
	char cut[MAX_LINE_BYTES + 2]; /* A copy of the line, into which `fields` points. */
	struct fields fields;
};

struct columns *columns_new(const struct layout *layout, struct lines *lines)
{
	struct columns *columns = cli_allocated(calloc(1, sizeof(*columns)));

	columns->layout = layout;
	columns->lines = lines;
	columns->stated_delimiter = layout->delimiter;
	for (size_t i = 0; i < layout->column_count; i++)
		columns->by_name |= !layout->columns[i].number;
	return columns;
}

/* Splits `text`, a part of the line. Returns NULL, or the fault. */
static const char *split(struct columns *columns, const char *text)
{
	if (!columns->started)
		columns->delimiter = (char)(columns->stated_delimiter ? columns->stated_delimiter
								      : fields_delimiter(text));
	if (!columns->delimiter)
		return "more than one character may separate the fields; give --delimiter";
	memcpy(columns->cut, text, strlen(text) + 1);
	return fields_split(&columns->fields, columns->cut, columns->delimiter);
}

/* Returns how many fields have this name, and the last of them in `index`. */
static size_t find_name(const struct fields *fields, const char *name, size_t *index)
{
	size_t found = 0;

	for (size_t i = 0; i < fields->count; i++) {
		if (strcasecmp(fields->text[i], name) == 0) {
			*index = i;
			found++;
		}
	}
	return found;
}

static int find_columns(struct columns *columns)
{
	const struct layout *layout = columns->layout;

	for (size_t i = 0; i < layout->column_count; i++) {
		const struct named_column *column = &layout->columns[i];
		const char *option = role_option(column->role);
		size_t found = 1;

		if (column->number > columns->fields.count)
			return lines_reject(columns->lines,
					    "there is no column %zu for %s: check that and "
					    "--delimiter" FIRST_ROW_HINT,
					    column->number, option);
		if (column->number)
			columns->index[i] = column->number - 1;
		else
			found = find_name(&columns->fields, column->text, &columns->index[i]);
		if (found != 1)
			return lines_reject(
				columns->lines,
				"%s column is named '%.40s' in '%.80s': give %s a number%s",
				found ? "more than one" : "no", column->text, columns->line, option,
				found ? "" : FIRST_ROW_HINT);
		for (size_t j = 0; j < i; j++)
			if (columns->index[j] == columns->index[i])
				return lines_reject(columns->lines,
						    "%s and %s name the same column",
						    role_option(layout->columns[j].role), option);
	}
	return 0;
}

/* Tells a header from data by the row itself, or gives HEADER_UNSTATED if it could be either. */
static enum header classify(const struct columns *columns)
{
	const struct layout *layout = columns->layout;
	const struct fields *fields = &columns->fields;

	for (size_t i = 0; i < fields->count; i++)
		if (isdigit((unsigned char)fields->text[i][0]))
			return HEADER_NO;
	for (size_t i = 0; i < layout->column_count; i++)
		if (layout->columns[i].role == ROLE_OP &&
		    layout_op(layout, fields->text[columns->index[i]]) != OP_UNKNOWN)
			return HEADER_NO;
	if (layout_has(layout, ROLE_OBJECT))
		return HEADER_UNSTATED;
	for (size_t i = 0; i < layout->column_count; i++)
		if (layout->columns[i].role == ROLE_PAGE || layout->columns[i].role == ROLE_OFFSET)
			return isalpha((unsigned char)fields->text[columns->index[i]][0])
				       ? HEADER_YES
				       : HEADER_NO;
	return HEADER_UNSTATED;
}

static int take_first_row(struct columns *columns)
{
	enum header header = columns->by_name ? HEADER_YES : columns->layout->header;

	if (find_columns(columns))
		return 1;
	if (header == HEADER_UNSTATED)
		header = classify(columns);
	if (header == HEADER_UNSTATED)
		return lines_reject(
			columns->lines,
			"'%.80s' may be a header or a request: give --header yes or --header no",
			columns->line);
	if (header == HEADER_YES)
		memcpy(columns->header, columns->line, sizeof(columns->header));
	columns->started = true;
	columns->first_line = columns->lines->number;
	columns->min_fields = columns->fields.filled;
	columns->max_fields = columns->fields.count;
	for (size_t i = 0; i < columns->layout->column_count; i++)
		if (columns->index[i] >= columns->min_fields)
			columns->min_fields = columns->index[i] + 1;
	return 0;
}

/* Whether `comment` has all the names that the options give. libCacheSim writes such headers. */
static bool holds_header(struct columns *columns, const char *comment)
{
	const struct layout *layout = columns->layout;
	size_t index;

	if (!columns->by_name || split(columns, comment))
		return false;
	for (size_t i = 0; i < layout->column_count; i++)
		if (!layout->columns[i].number &&
		    !find_name(&columns->fields, layout->columns[i].text, &index))
			return false;
	return true;
}

/* Whether `text` starts with what a spreadsheet writes for a cell that it could not compute. */
static bool is_error_cell(const char *text)
{
	static const char *const errors[] = {"#N/A",  "#DIV/0!", "#NAME?", "#NULL!",
					     "#NUM!", "#REF!",	 "#VALUE!"};

	for (size_t i = 0; i < ARRAY_COUNT(errors); i++)
		if (strncmp(text, errors[i], strlen(errors[i])) == 0)
			return true;
	return false;
}

/* Where rows start with an object or a file, "#name" is one of those and not a comment. */
static bool is_comment(const struct columns *columns, const char *text)
{
	const struct layout *layout = columns->layout;

	if (text[0] != '#' || is_error_cell(text))
		return false;
	for (size_t i = 0; i < layout->column_count; i++) {
		const struct named_column *column = &layout->columns[i];
		bool is_first = columns->started ? columns->index[i] == 0 : column->number == 1;

		if (is_first && (column->role == ROLE_OBJECT || column->role == ROLE_FILE))
			return text[1] == '\0' || isblank((unsigned char)text[1]);
	}
	return true;
}

/* Whether a spreadsheet has rounded a long number to the like of 1.30532E+19. */
static bool is_rounded(const char *field)
{
	if (!isdigit((unsigned char)field[0]))
		return false;
	field += strspn(field, DIGITS ".,");
	return strncasecmp(field, "e+", 2) == 0 && field[2 + strspn(field + 2, DIGITS)] == '\0';
}

/* Returns NULL, or the rest of a sentence that starts with the field. */
static const char *check_name(const char *field)
{
	if (*field == '\0')
		return "is empty";
	if (is_error_cell(field))
		return "is a spreadsheet's error";
	return is_rounded(field) ? "is a rounded number, which may stand for several" : NULL;
}

/* The values of one row. */
struct row {
	uint64_t file;
	uint64_t start;
	uint64_t length;
	const char *object;
	enum op op;
};

static const char *take_field(const struct layout *layout, enum role role, const char *field,
			      struct row *row)
{
	switch (role) {
	case ROLE_FILE:
		row->file = XXH64(field, strlen(field), row->file);
		return check_name(field);
	case ROLE_OBJECT:
		row->object = field;
		return check_name(field);
	case ROLE_OP:
		row->op = layout_op(layout, field);
		return row->op == OP_UNKNOWN ? "is no known operation; list it in --op-read, "
					       "--op-write or --op-skip"
					     : NULL;
	case ROLE_LENGTH:
		return parse_field(field, &row->length);
	default:
		return parse_field(field, &row->start);
	}
}

/* A skipped operation may lack the other values, so its faults do not count. */
static int parse_row(const struct columns *columns, struct row *row)
{
	const struct layout *layout = columns->layout;
	const char *fault = NULL;
	size_t at = 0;

	for (size_t i = 0; i < layout->column_count; i++) {
		const char *why = take_field(layout, layout->columns[i].role,
					     columns->fields.text[columns->index[i]], row);

		if (why && !fault) {
			fault = why;
			at = i;
		}
	}
	if (!fault || row->op == OP_SKIP)
		return 0;

	enum role role = layout->columns[at].role;

	return lines_reject(columns->lines, "'%.40s' in column %zu (%s) %s%s%s",
			    columns->fields.text[columns->index[at]], columns->index[at] + 1,
			    role_option(role), fault,
			    role == ROLE_PAGE ? "; --column-object takes any text" : "",
			    columns->lines->number == columns->first_line ? FIRST_ROW_HINT : "");
}

/* Turns a range of bytes into the pages that it touches. */
static int find_pages(const struct columns *columns, const struct row *row, struct request *request)
{
	const struct layout *layout = columns->layout;
	uint64_t bytes = 1;
	uint64_t first;
	uint64_t last;

	if (layout_has(layout, ROLE_LENGTH) &&
	    (__builtin_mul_overflow(row->length, layout->length_unit, &bytes) ||
	     bytes > MAX_REQUEST_BYTES))
		return lines_reject(columns->lines, "the request is longer than the limit of 1 "
						    "GiB; check --column-length and --length-unit");
	if (bytes == 0)
		return 0;
	if (layout->offset_unit == layout->page_size) {
		/* Page numbers have all 64 bits, so they are not turned into bytes. */
		request->page = row->start;
		request->pages = (bytes - 1) / layout->page_size + 1;
		if (!__builtin_add_overflow(request->page, request->pages - 1, &last))
			return 0;
	} else if (!__builtin_mul_overflow(row->start, layout->offset_unit, &first) &&
		   !__builtin_add_overflow(first, bytes - 1, &last)) {
		request->page = first / layout->page_size;
		request->pages = last / layout->page_size - request->page + 1;
		return 0;
	}
	return lines_reject(columns->lines, "the request's end does not fit in 64 bits; check %s",
			    layout_has(layout, ROLE_PAGE) ? "--column-page"
							  : "--column-offset and --offset-unit");
}

static int take_row(const struct columns *columns, struct request *request)
{
	const struct fields *fields = &columns->fields;
	struct row row = {.op = OP_READ};

	/* A stray delimiter, as in 4,096, would otherwise shift the columns unnoticed. */
	if (fields->count < columns->min_fields || fields->filled > columns->max_fields)
		return lines_reject(columns->lines,
				    "the first row has %zu fields, but this one has %zu; check "
				    "--delimiter and --skip-lines",
				    columns->max_fields, fields->count);
	if (parse_row(columns, &row))
		return 1;
	if (row.op == OP_SKIP)
		return 0;
	request->file = row.file;
	request->write = row.op == OP_WRITE;
	if (!row.object)
		return find_pages(columns, &row, request);

	/* An object is known by a hash of 128 bits, so that its text need not be kept. */
	XXH128_hash_t hash = XXH3_128bits_withSeed(row.object, strlen(row.object), row.file);

	request->file = hash.high64;
	request->page = hash.low64;
	request->pages = 1;
	return 0;
}

/* Leaves `request` without pages if the line asks for none. */
static int take_line(struct columns *columns, struct request *request)
{
	const char *text = columns->line + strspn(columns->line, FIELD_BLANKS);

	/* Excel takes the delimiter from a line such as "sep=;". */
	if (!columns->started && strncmp(text, "sep=", 4) == 0 && strlen(text) == 5) {
		if (!columns->stated_delimiter)
			columns->stated_delimiter = text[4];
		return 0;
	}
	if (is_comment(columns, text))
		return !columns->started && holds_header(columns, text + 1)
			       ? take_first_row(columns)
			       : 0;

	const char *fault = split(columns, columns->line);

	if (fault)
		return lines_reject(columns->lines, "%s", fault);
	if (columns->fields.filled == 0)
		return 0;
	if (!columns->started && take_first_row(columns))
		return 1;
	/* The header may come again, since traces get concatenated. */
	return strcmp(columns->line, columns->header) == 0 ? 0 : take_row(columns, request);
}

enum trace_result columns_next(struct columns *columns, struct request *request)
{
	enum trace_result result =
		lines_next(columns->lines, columns->line, sizeof(columns->line), false);

	*request = (struct request){0};
	return result == TRACE_MORE && take_line(columns, request) ? TRACE_FAILED : result;
}
