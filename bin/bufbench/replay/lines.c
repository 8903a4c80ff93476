/* Reads the lines of a trace, and reports faults by line. */
#include "lines.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "bin/common/lz4_stream.h"
#include "bin/common/stop.h"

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

int lines_open(struct lines *lines, const char *path)
{
	*lines = (struct lines){.stream = stdin, .name = "standard input"};
	if (strcmp(path, "-") != 0) {
		lines->name = path;
		lines->stream = fopen(path, "re");
	}
	return lines->stream ? 0 : cli_error("cannot open %s: %s", path, strerror(errno));
}

void lines_close(struct lines *lines)
{
	if (lines->stream != stdin)
		fclose(lines->stream);
}

int lines_reject(const struct lines *lines, const char *format, ...)
{
	char cause[512];
	va_list args;

	va_start(args, format);
	vsnprintf(cause, sizeof(cause), format, args);
	va_end(args);
	return cli_error("%s: line %" PRIu64 ": %s", lines->name, lines->number, cause);
}

static int reject_foreign(const struct lines *lines, const char *line)
{
	for (size_t i = 0; i < ARRAY_COUNT(foreign_formats); i++)
		if (strncmp(line, foreign_formats[i].magic, strlen(foreign_formats[i].magic)) == 0)
			return lines_reject(lines,
					    "the trace is %s; pipe it in: "
					    "%s FILE | bufbench replay ...",
					    foreign_formats[i].kind, foreign_formats[i].filter);
	return 0;
}

enum trace_result lines_next(struct lines *lines, char *line, size_t size, bool drop_comment)
{
	size_t length = 0;
	bool comment = false;
	int c = getc_unlocked(lines->stream);

	if (lines->number == 0 && c == LZ4_STREAM_FIRST_BYTE) {
		ungetc(c, lines->stream);
		lines->stream = lz4_stream_reader(lines->stream);
		c = getc_unlocked(lines->stream);
	}
	if (c == '\n' && lines->after_return)
		c = getc_unlocked(lines->stream);
	if (c == EOF && !ferror(lines->stream))
		return TRACE_END;
	lines->number++;
	for (; c != EOF && c != '\n' && c != '\r' && c != '\0' && length < size - 1;
	     c = getc_unlocked(lines->stream)) {
		/* A '#' inside a word starts no comment, since that would cut a number short. */
		comment |= drop_comment && c == '#' &&
			   (length == 0 || !isalnum((unsigned char)line[length - 1]));
		if (!comment)
			line[length++] = (char)c;
	}
	line[length] = '\0';
	lines->after_return = c == '\r';

	if (stop_signal || (lines->number == 1 && reject_foreign(lines, line)))
		return TRACE_FAILED;
	if (c == EOF && ferror(lines->stream)) {
		cli_warn("cannot read %s: %s", lines->name,
			 errno == EBADMSG ? "its LZ4 frame is damaged or cut short"
					  : strerror(errno));
		return TRACE_FAILED;
	}
	if (c == '\0') {
		lines_reject(lines, "a NUL byte; a trace is plain text");
		return TRACE_FAILED;
	}
	if (length == size - 1) {
		lines_reject(lines, "the line is too long: the limit is %zu bytes", size - 2);
		return TRACE_FAILED;
	}

	if (lines->number <= lines->skip)
		line[0] = '\0';

	/* A byte order mark may start any line, since traces get concatenated. */
	size_t skip = strlen(BYTE_ORDER_MARK);

	if (strncmp(line, BYTE_ORDER_MARK, skip) == 0)
		memmove(line, line + skip, length - skip + 1);
	return TRACE_MORE;
}

const char *parse_field(const char *field, uint64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoull(field, &end, 10);
	if (!isdigit((unsigned char)field[0]) || *end)
		return "is not a whole number in decimal digits";
	return errno ? "does not fit in 64 bits" : NULL;
}
