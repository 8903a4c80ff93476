/*
 * The traffic that advice is computed from: the uses of the pages whose hash is sampled, in a queue
 * that workers fill and the background writer drains. All of it is hints.
 *
 * A sampled page is reported once an epoch, and an epoch ends after a few reports. What is left out
 * would hit in any pool, so a hot page costs nothing more for being sampled.
 */
#ifndef SHM_WATCH_SAMPLE_H
#define SHM_WATCH_SAMPLE_H

#include "shm/base/segment.h"

#define NOT_SAMPLED UINT32_MAX
#define SAMPLE_WRITE UINT64_C(1) /* In an event, whose other bits are the page's hash. */

static inline uint64_t sample_hash(uint64_t tag)
{
	uint64_t hash = (tag ^ tag >> 31) * UINT64_C(0xff51afd7ed558ccd);

	hash = (hash ^ hash >> 33) * UINT64_C(0xc4ceb9fe1a85ec53);
	return ((hash ^ hash >> 29) | 2) & ~SAMPLE_WRITE;
}

/*
 * One page, chosen by hash, of each 2^shift neighbours. Independent choices would be a few percent
 * too many or too few, and every prediction with them.
 */
static inline bool sample_wanted(const struct sampling *sampling, uint64_t tag)
{
	uint32_t shift = PEEK(sampling->shift) % 32;

	return ((tag ^ sample_hash(tag >> shift) >> 32) & ((UINT64_C(1) << shift) - 1)) == 0;
}

/* The buffer was just given to a page, or the rate has changed. */
static inline void sample_choose(struct segment *seg, uint32_t id, uint64_t tag)
{
	POKE(seg->buffers[id].sampled,
	     sample_wanted(&seg->header->sampling, tag) ? 0 : NOT_SAMPLED);
}

void sample_report(struct segment *seg, struct buffer *buffer, bool write);

/* Epochs are even, and 0 while nobody listens. A buffer has its last one, plus 1 after a write. */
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

/* For the listener. Samples one page in 2^shift from now on. */
void sample_start(struct segment *seg, uint32_t shift, uint32_t epoch_length);
void sample_resume(struct segment *seg);
/* Also done by a worker that finds the queue full. */
void sample_stop(struct segment *seg);
/* How many events are in the queue. */
uint32_t sample_backlog(const struct segment *seg);
/* Takes up to `room` events off the queue. */
uint32_t sample_drain(struct segment *seg, uint64_t *events, uint32_t room);
/* All the gets there have been. */
uint64_t sample_gets(const struct segment *seg);

#endif
