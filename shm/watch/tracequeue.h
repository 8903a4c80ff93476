/*
 * Every get, on its way from the workers to a tracer. Workers never wait for it: what does not fit
 * is counted. The queue has memory only during a trace.
 */
#ifndef SHM_WATCH_TRACEQUEUE_H
#define SHM_WATCH_TRACEQUEUE_H

#include "shm/base/slot.h"

/* In an event, which is otherwise a tag. Pages with such numbers count as dropped. */
#define TRACE_WRITE (UINT64_C(1) << (TAG_PAGE_BITS - 1))

void trace_report(struct thread *thread, uint64_t tag, bool write);
/* Ends the trace of a dead tracer, and frees what any tracer had to leave. Never waits. */
void trace_stop_if_abandoned(struct segment *seg);

/* These are for the holder of LIVENESS_TRACER. */
int trace_start(struct segment *seg);
void trace_stop(struct segment *seg);
/* The oldest event, or 0. */
uint64_t trace_take(struct segment *seg);

#endif
