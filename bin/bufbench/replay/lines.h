/* Reads the lines of a trace, plain or in LZ4 frames, and reports faults by line. */
#ifndef BUFBENCH_REPLAY_LINES_H
#define BUFBENCH_REPLAY_LINES_H

#include "bin/common/cli.h"
#include "request.h"

struct lines {
	FILE *stream;
	const char *name;
	uint64_t number;
	uint64_t skip;	   /* So many lines at the start are read as empty. */
	bool after_return; /* The last line ended in CR, so an LF may belong to it. */
};

/* "-" is standard input. Returns 0, or reports and returns 1. */
int lines_open(struct lines *lines, const char *path);
/* A comment that is dropped does not count against `size`. */
enum trace_result lines_next(struct lines *lines, char *line, size_t size, bool drop_comment);
/* Reports a fault in the line that was read last, and returns 1. */
CLI_PRINTF(2) int lines_reject(const struct lines *lines, const char *format, ...);
void lines_close(struct lines *lines);

/* Parses a number. Returns NULL, or the rest of a sentence that starts with the field. */
const char *parse_field(const char *field, uint64_t *value);

#endif
