/* Reads a trace's requests, in constant memory. bufpool-formats(5) gives the formats. */
#ifndef BUFBENCH_REPLAY_TRACE_H
#define BUFBENCH_REPLAY_TRACE_H

#include "columns.h"
#include "native.h"

struct trace {
	struct lines lines;
	struct native native;
	struct columns *columns; /* NULL if no option names a column. */
};

/* "-" is standard input. Returns 0, or reports and returns 1. */
int trace_open(struct trace *trace, const char *path, const struct layout *layout);
enum trace_result trace_next(struct trace *trace, struct request *request);
void trace_close(struct trace *trace);

#endif
