/* Parses a trace in the format that bufctl records. */
#include "native.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define LINE_BYTES 512
#define MAX_FIELDS 3
#define BLANKS " \t"
#define PADDING BLANKS "\""
#define DELIMITERS ",;"

/* Drops the characters of `before` from the start, and those of `after` from the end. */
static char *trim(char *text, const char *before, const char *after)
{
	text += strspn(text, before);

	size_t length = strlen(text);

	while (length > 0 && strchr(after, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

/* A line has one kind of separator, so that "r 1,234" is not taken for three fields. */
static size_t split(char *line, char *fields[MAX_FIELDS + 1])
{
	size_t count = 0;

	line = trim(line, PADDING, PADDING DELIMITERS);

	const char *found = strpbrk(line, DELIMITERS);
	const char delimiter[] = {*(found ? found : ""), '\0'};

	while (line && *line && count <= MAX_FIELDS) {
		fields[count++] = trim(strsep(&line, found ? delimiter : BLANKS), PADDING, PADDING);
		if (line)
			line += strspn(line, BLANKS);
	}
	return count;
}

static bool parse_operation(const char *field, bool *write)
{
	*write = strcasecmp(field, "w") == 0;
	return *write || strcasecmp(field, "r") == 0;
}

/* A header has names only: a line with a digit, or that starts like an access, is no header. */
static bool is_header(char *const fields[], size_t count)
{
	bool write;

	for (size_t i = 0; i < count; i++)
		if (!isalpha((unsigned char)fields[i][0]) || strpbrk(fields[i], "0123456789"))
			return false;
	return !parse_operation(fields[0], &write);
}

static int parse_number(const struct lines *lines, const char *field, uint64_t *value)
{
	const char *why = parse_field(field, value);

	return why ? lines_reject(lines, "'%.40s' %s", field, why) : 0;
}

static int parse_access(const struct lines *lines, char *const fields[], size_t count,
			struct request *request)
{
	*request = (struct request){.pages = 1};
	if (count != 1 && count != MAX_FIELDS)
		return lines_reject(lines, "expected 'PAGE', 'r FILE PAGE' or 'w FILE PAGE'");
	if (count == 1)
		return parse_number(lines, fields[0], &request->page);
	if (!parse_operation(fields[0], &request->write))
		return lines_reject(lines, "'%.40s' is neither r nor w", fields[0]);
	return parse_number(lines, fields[1], &request->file) ||
	       parse_number(lines, fields[2], &request->page);
}

enum trace_result native_next(struct native *native, struct lines *lines, struct request *request)
{
	char line[LINE_BYTES];
	char *fields[MAX_FIELDS + 1];
	enum trace_result result;

	while ((result = lines_next(lines, line, sizeof(line), true)) == TRACE_MORE) {
		size_t count = split(line, fields);
		bool first = !native->past_header;

		if (count == 0)
			continue;
		native->past_header = true;
		if (first && (count == 1 || count == MAX_FIELDS) && is_header(fields, count))
			continue;
		if (parse_access(lines, fields, count, request) == 0) {
			native->past_first_access = true;
			return TRACE_MORE;
		}
		if (!native->past_first_access)
			cli_warn("for another layout, give --column-page, --column-offset or "
				 "--column-object; for a title, --skip-lines");
		return TRACE_FAILED;
	}
	return result;
}
