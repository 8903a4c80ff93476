/* Joins a trace's lines to the parser for its layout. */
#include "trace.h"

#include <stdlib.h>

int trace_open(struct trace *trace, const char *path, const struct layout *layout)
{
	*trace = (struct trace){0};
	if (lines_open(&trace->lines, path))
		return 1;
	trace->lines.skip = layout->skip_lines;
	if (layout->column_count > 0)
		trace->columns = columns_new(layout, &trace->lines);
	return 0;
}

enum trace_result trace_next(struct trace *trace, struct request *request)
{
	if (trace->columns)
		return columns_next(trace->columns, request);
	return native_next(&trace->native, &trace->lines, request);
}

void trace_close(struct trace *trace)
{
	free(trace->columns);
	lines_close(&trace->lines);
}
