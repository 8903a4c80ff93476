/* Parses a trace in the format that bufctl records. Start from a zeroed struct. */
#ifndef BUFBENCH_REPLAY_NATIVE_H
#define BUFBENCH_REPLAY_NATIVE_H

#include "lines.h"

struct native {
	bool past_header;
	bool past_first_access;
};

enum trace_result native_next(struct native *native, struct lines *lines, struct request *request);

#endif
