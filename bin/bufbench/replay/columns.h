/* Parses a trace whose columns the options name. */
#ifndef BUFBENCH_REPLAY_COLUMNS_H
#define BUFBENCH_REPLAY_COLUMNS_H

#include "layout.h"
#include "lines.h"

/* Both arguments must outlive the result, which the caller frees. */
struct columns *columns_new(const struct layout *layout, struct lines *lines);
enum trace_result columns_next(struct columns *columns, struct request *request);

#endif
