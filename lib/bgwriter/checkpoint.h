/* A timed checkpoint: the pages dirty at its start, sorted, and written a few at a time. */
#ifndef LIB_BGWRITER_CHECKPOINT_H
#define LIB_BGWRITER_CHECKPOINT_H

#include "lib/base/session.h"
#include "shm/table/dirty.h"

struct checkpoint {
	struct dirty_page *pages; /* NULL unless a checkpoint is under way. */
	uint32_t count;
	uint32_t done;
	uint32_t written;
	int err; /* The last error of any of its steps. */
	uint32_t started_ms;
	uint64_t started_ns; /* The start of this checkpoint, or of the last. */
};

/* Returns the time until checkpoint_step() has something to do, or UINT64_MAX for never. */
uint64_t checkpoint_due_in_ns(const struct segment *seg, const struct checkpoint *checkpoint);
/* Starts, continues or ends a checkpoint, as is due. Returns the pages written, or an error. */
int checkpoint_step(struct session *session, struct checkpoint *checkpoint);

#endif
