/* Parses a trace of page accesses, line by line. */
#include "trace.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bin/bufbench/random.h"
#include "bin/common/cli.h"
#include "bin/common/lz4_stream.h"

#define LINE_BYTES 512
#define MAX_FIELDS 3
#define BLANKS " \t"
#define PADDING BLANKS "\""
#define DELIMITERS ",;"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static const struct {
	const char *magic;
	const char *kind;
	const char *filter;
} foreign_formats[] = {
	{"\xfd\x37zXZ", "compressed", "xz -dc"},
	{"\x1f\x8b", "compressed", "gzip -dc"},
	{"\x28\xb5\x2f\xfd", "compressed", "zstd -dc"},
	{"BZh", "compressed", "bzip2 -dc"},
	{"PK\x03\x04", "compressed", "unzip -p"},
	{"\xff\xfe", "UTF-16", "iconv -f UTF-16 -t UTF-8"},
	{"\xfe\xff", "UTF-16", "iconv -f UTF-16 -t UTF-8"},
};

int trace_open(struct trace *trace, const char *path)
{
	*trace = (struct trace){.stream = stdin, .name = "standard input"};
	if (strcmp(path, "-") != 0) {
		trace->name = path;
		trace->stream = fopen(path, "re");
	}
	return trace->stream ? 0 : cli_error("cannot open %s: %s", path, strerror(errno));
}

void trace_close(struct trace *trace)
{
	if (trace->stream != stdin)
		fclose(trace->stream);
}

static int reject(const struct trace *trace, const char *cause)
{
	return cli_error("%s: line %" PRIu64 ": %s", trace->name, trace->line, cause);
}

static int reject_field(const struct trace *trace, const char *field, const char *cause)
{
	return cli_error("%s: line %" PRIu64 ": '%.40s' %s", trace->name, trace->line, field,
			 cause);
}

static int reject_foreign(const struct trace *trace, const char *line)
{
	for (size_t i = 0; i < ARRAY_COUNT(foreign_formats); i++)
		if (strncmp(line, foreign_formats[i].magic, strlen(foreign_formats[i].magic)) == 0)
			return cli_error("%s: line 1: the trace is %s; pipe it in: "
					 "%s FILE | bufbench replay ...",
					 trace->name, foreign_formats[i].kind,
					 foreign_formats[i].filter);
	return 0;
}

/* Gives TRACE_ACCESS for any line, and drops its comment, which may be of any length. */
static enum trace_result read_line(struct trace *trace, char line[LINE_BYTES])
{
	size_t length = 0;
	bool comment = false;
	int c = getc_unlocked(trace->stream);

	if (trace->line == 0 && c == LZ4_STREAM_FIRST_BYTE) {
		ungetc(c, trace->stream);
		trace->stream = lz4_stream_reader(trace->stream);
		c = getc_unlocked(trace->stream);
	}
	if (c == '\n' && trace->after_return)
		c = getc_unlocked(trace->stream);
	if (c == EOF && !ferror(trace->stream))
		return TRACE_END;
	trace->line++;
	for (; c != EOF && c != '\n' && c != '\r' && c != '\0' && length < LINE_BYTES - 1;
	     c = getc_unlocked(trace->stream)) {
		/* A '#' inside a word starts no comment, since that would cut a number short. */
		comment |= c == '#' && (length == 0 || !isalnum((unsigned char)line[length - 1]));
		if (!comment)
			line[length++] = (char)c;
	}
	line[length] = '\0';
	trace->after_return = c == '\r';

	if (stop_signal || (trace->line == 1 && reject_foreign(trace, line)))
		return TRACE_FAILED;
	if (c == EOF && ferror(trace->stream))
		cli_warn("cannot read %s: %s", trace->name,
			 errno == EBADMSG ? "its LZ4 frame is damaged or cut short"
					  : strerror(errno));
	else if (c == '\0')
		reject(trace, "a NUL byte; a trace is plain text");
	else if (length == LINE_BYTES - 1)
		reject(trace, "the line is too long");
	else
		return TRACE_ACCESS;
	return TRACE_FAILED;
}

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

/*
 * A header has names only: a line that has a digit, or starts like an access, is data or a mistake.
 */
static bool is_header(char *const fields[], size_t count)
{
	bool write;

	for (size_t i = 0; i < count; i++)
		if (!isalpha((unsigned char)fields[i][0]) || strpbrk(fields[i], "0123456789"))
			return false;
	return !parse_operation(fields[0], &write);
}

static int parse_number(const struct trace *trace, const char *field, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(field, &end, 10);
	if (!isdigit((unsigned char)field[0]) || *end)
		return reject_field(trace, field, "is not a whole number in decimal digits");
	return errno ? reject_field(trace, field, "does not fit in 64 bits") : 0;
}

static int parse_access(const struct trace *trace, char *const fields[], size_t count,
			struct access *access)
{
	*access = (struct access){0};
	if (count == 1)
		return parse_number(trace, fields[0], &access->page);
	if (!parse_operation(fields[0], &access->write))
		return reject_field(trace, fields[0], "is neither r nor w");
	return parse_number(trace, fields[1], &access->file) ||
	       parse_number(trace, fields[2], &access->page);
}

enum trace_result trace_next(struct trace *trace, struct access *access)
{
	char line[LINE_BYTES];
	char *fields[MAX_FIELDS + 1];
	enum trace_result result;

	while ((result = read_line(trace, line)) == TRACE_ACCESS) {
		/* A byte order mark may start any line, since traces get concatenated. */
		size_t bom_length = strlen(BYTE_ORDER_MARK);
		size_t skip = strncmp(line, BYTE_ORDER_MARK, bom_length) == 0 ? bom_length : 0;
		size_t count = split(line + skip, fields);
		bool first = !trace->past_header;

		if (count == 0)
			continue;
		trace->past_header = true;
		if (count != 1 && count != MAX_FIELDS) {
			reject(trace, "expected 'PAGE', 'r FILE PAGE' or 'w FILE PAGE'");
			return TRACE_FAILED;
		}
		if (!first || !is_header(fields, count))
			return parse_access(trace, fields, count, access) ? TRACE_FAILED : result;
	}
	return result;
}
