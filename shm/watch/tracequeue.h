/*
 * The queue that carries every get from the workers to a tracer. Workers never wait for it: what
 * does not fit is counted as dropped. The queue has memory only during a trace.
 */
#ifndef SHM_WATCH_TRACEQUEUE_H
#define SHM_WATCH_TRACEQUEUE_H

#include "shm/base/slot.h"

/*
 * Set in the event of a write, which is otherwise a tag. A page whose number has this bit counts as
 * dropped.
 */
#define TRACE_WRITE (UINT64_C(1) << (TAG_PAGE_BITS - 1))

void trace_report(struct thread *thread, uint64_t tag, bool write);
/* Ends the trace of a dead tracer, and frees what any tracer had to leave. Never waits. */
void trace_stop_if_abandoned(struct segment *seg);

/* Only the holder of ROLE_TRACER calls the functions below. */
int trace_start(struct segment *seg);
void trace_stop(struct segment *seg);
/* Takes the oldest event off the queue. Returns 0 if there is none. */
uint64_t trace_take(struct segment *seg);

#endif
