/* What a line of a trace asks for, in any layout. */
#ifndef BUFBENCH_REPLAY_REQUEST_H
#define BUFBENCH_REPLAY_REQUEST_H

#include <stdbool.h>
#include <stdint.h>

/* One access to each of `pages` adjacent pages, which may be none. */
struct request {
	uint64_t file;
	uint64_t page;
	uint64_t pages;
	bool write;
};

enum trace_result {
	TRACE_MORE,
	TRACE_END,
	TRACE_FAILED /* The error was reported, unless the cause was stop_signal. */
};

#endif
