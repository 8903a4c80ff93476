/* Reads a trace of page accesses, in constant memory. bufbench(1) gives the format. */
#ifndef BUFBENCH_REPLAY_TRACE_H
#define BUFBENCH_REPLAY_TRACE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct access {
	uint64_t file;
	uint64_t page;
	bool write;
};

struct trace {
	FILE *stream;
	const char *name;
	uint64_t line;
	bool after_return; /* The last line ended in CR, so an LF may belong to it. */
	bool past_header;
};

enum trace_result {
	TRACE_ACCESS,
	TRACE_END,
	TRACE_FAILED /* The error was reported, unless the cause was stop_signal. */
};

/* "-" is standard input. Returns 0, or reports and returns 1. */
int trace_open(struct trace *trace, const char *path);
enum trace_result trace_next(struct trace *trace, struct access *access);
void trace_close(struct trace *trace);

#endif
