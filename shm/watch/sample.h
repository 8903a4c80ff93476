/*
 * The sample of traffic that advice is computed from. It has the uses of the pages chosen by their
 * hash, in a queue that workers fill and bgwriter drains. All of it is hints.
 *
 * A sampled page is reported once an epoch, and an epoch ends after a few reports. What is left out
 * would hit in any pool, so a hot page costs nothing more for being sampled.
 */
#ifndef SHM_WATCH_SAMPLE_H
#define SHM_WATCH_SAMPLE_H

#include "shm/base/segment.h"

#define NOT_SAMPLED UINT32_MAX
/* Set in the event of a write. An event's other bits are the page's hash. */
#define SAMPLE_WRITE UINT64_C(1)

static inline uint64_t sample_hash(uint64_t tag)
{
	uint64_t hash = (tag ^ tag >> 31) * UINT64_C(0xff51afd7ed558ccd);

	hash = (hash ^ hash >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
	return ((hash ^ hash >> 29) | 2) & ~SAMPLE_WRITE;
}

/*
 * Returns whether the page is sampled. One of each 2^shift neighbours is, chosen by hash.
 * Independent choices would be a few percent too many or too few, and every prediction with them.
 */
static inline bool sample_wanted(const struct sampling *sampling, uint64_t tag)
{
	uint32_t shift = PEEK(sampling->shift) % 32;

	return ((tag ^ sample_hash(tag >> shift) >> 32) & ((UINT64_C(1) << shift) - 1)) == 0;
}

/* Decides whether a buffer is sampled, when it is given to a page or the rate has changed. */
static inline void sample_choose(struct segment *seg, uint32_t id, uint64_t tag)
{
	POKE(seg->buffers[id].sampled,
	     sample_wanted(&seg->header->sampling, tag) ? 0 : NOT_SAMPLED);
}

/* Queues a use of the buffer's page. If the queue is full, it stops the sampling instead. */
void sample_report(struct segment *seg, struct buffer *buffer, bool write);

/*
 * Returns whether a use has to be reported. Epochs are even, and 0 while sampling is stopped. A
 * buffer's `sampled` has the epoch of its last report, plus 1 if that was of a write.
 */
static inline bool sample_is_due(const struct header *header, const struct buffer *buffer)
{
	return PEEK(buffer->sampled) < PEEK(header->policy.sample_epoch);
}

static inline void sample_use(struct segment *seg, struct buffer *buffer)
{
	if (unlikely(sample_is_due(seg->header, buffer)))
		sample_report(seg, buffer, false);
}

static inline bool sample_write_is_due(const struct header *header, const struct buffer *buffer)
{
	return PEEK(buffer->sampled) <= PEEK(header->policy.sample_epoch);
}

static inline void sample_write(struct segment *seg, struct buffer *buffer)
{
	if (sample_write_is_due(seg->header, buffer))
		sample_report(seg, buffer, true);
}

/* Empties the queue, and samples one page in 2^shift from now on. Only bgwriter calls it. */
void sample_start(struct segment *seg, uint32_t shift, uint32_t epoch_length);
void sample_resume(struct segment *seg);
/* Stops the sampling. bgwriter calls it, and so does a worker that finds the queue full. */
void sample_stop(struct segment *seg);
/* How many events are in the queue. */
uint32_t sample_backlog(const struct segment *seg);
/* Takes up to `capacity` events off the queue, and returns how many. */
uint32_t sample_drain(struct segment *seg, uint64_t *events, uint32_t capacity);
/* Returns the number of all gets so far, sampled or not. */
uint64_t sample_gets(const struct segment *seg);

#endif
