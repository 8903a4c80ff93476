/* What the segment keeps of the pool's past: a ring of events, and histograms of durations. */
#ifndef SHM_BASE_EVENT_LAYOUT_H
#define SHM_BASE_EVENT_LAYOUT_H

#include <assert.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
	EVENT_RING = 1024,
	EVENT_WORDS = 32,
	COMMAND_BYTES = 16,
	/* Bucket n counts the durations up to 2^n microseconds, and the last all the rest. */
	HISTOGRAM_BUCKETS = 27,
	HISTOGRAM_SHARDS = 16,
};

enum event_kind {
	EVENT_WAIT = 1,
	EVENT_DEADLOCK,
	EVENT_DEATH,
	EVENT_SLOW_IO,
	EVENT_IO_ERROR,
	EVENT_CHECKPOINT,
	EVENT_RESIZE,
	EVENT_RECOVERY,
	EVENT_SETTING,
	EVENT_MISUSE,
	EVENT_KINDS,
};

/* What is timed. In an event of I/O it is the `detail`. */
enum timing {
	TIMING_LOCK_WAIT,
	TIMING_READ,
	TIMING_WRITE,
	TIMING_SYNC,
	TIMINGS,
};

#define NO_PAGE UINT64_MAX

struct party {
	int32_t pid; /* 0 for nobody. */
	char command[COMMAND_BYTES];
};

/* lib/admin/list_events.c shows what `detail`, `value` and `before` mean for each kind. */
struct event {
	/* A checksum of all that follows, since a writer that was lapped may still be storing. */
	uint64_t sum;
	uint64_t time_ns; /* Since the epoch. */
	uint64_t duration_ns;
	uint64_t page;
	uint64_t value;
	uint64_t before;
	uint32_t ticket;
	int32_t error;
	struct party actor;
	struct party holder;
	uint8_t kind;
	uint8_t detail;
	uint8_t serious;
	char path[157]; /* A longer one keeps its end. */
};
static_assert(sizeof(struct event) == EVENT_WORDS * sizeof(uint64_t), "no padding");

/* No lock guards any of this; see event_ring.c. */
struct event_ring {
	alignas(64) _Atomic uint32_t tickets; /* Each ticket names a cell. */
	_Atomic uint64_t latest;	      /* The last event's number, or a little less. */
	_Atomic uint64_t order[EVENT_RING];   /* An event's number, above its ticket's low bits. */
	_Atomic uint64_t cells[EVENT_RING][EVENT_WORDS];
};

/* Threads add to the shard of their slot, so that few share a cache line. All of it is hints. */
struct histogram {
	alignas(64) _Atomic uint64_t sum_ns;
	_Atomic uint64_t counts[HISTOGRAM_BUCKETS];
};

#endif
