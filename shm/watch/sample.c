/*
 * The sample of traffic that advice is computed from. No lock guards the queue, so a race or a
 * death may lose an event.
 */
#include "shm/watch/sample.h"

#include "shm/base/slot.h"
#include "shm/base/wakeup.h"
#include "shm/policy/policy.h"

static uint32_t epoch_at(const struct sampling *sampling, uint32_t head)
{
	return 2 * (head / (PEEK(sampling->epoch_length) | 1)) + 2;
}

uint64_t sample_gets(const struct segment *seg)
{
	return counter_sum(seg, COUNT_hits) + counter_sum(seg, COUNT_misses);
}

void sample_stop(struct segment *seg)
{
	if (PEEK(seg->header->policy.sample_epoch)) {
		POKE(seg->header->sampling.gets_at_stop, sample_gets(seg));
		atomic_store(&seg->header->policy.sample_epoch, 0);
	}
}

void sample_report(struct segment *seg, struct buffer *buffer, bool write)
{
	struct header *header = seg->header;
	struct sampling *sampling = &header->sampling;
	uint32_t epoch = PEEK(header->policy.sample_epoch);
	uint64_t tag = PEEK(buffer->tag);

	if (epoch == 0)
		return;
	/* The buffer was chosen at another rate of sampling. */
	if (!sample_wanted(sampling, tag)) {
		POKE(buffer->sampled, NOT_SAMPLED);
		return;
	}
	if (PEEK(sampling->head) - PEEK(sampling->tail) >= SAMPLE_QUEUE) {
		sample_stop(seg);
		return;
	}
	uint32_t head = atomic_fetch_add(&sampling->head, 1);

	POKE(sampling->queue[head % SAMPLE_QUEUE], sample_hash(tag) | (write ? SAMPLE_WRITE : 0));
	POKE(buffer->sampled, epoch + write);
	if (epoch_at(sampling, head + 1) > epoch)
		atomic_compare_exchange_strong(&header->policy.sample_epoch, &epoch,
					       epoch_at(sampling, head + 1));
	wakeup_if_wanted(header, head - PEEK(sampling->tail) < SAMPLE_QUEUE / 8 ? WAKE_ON_SAMPLE
										: WAKE_ON_BACKLOG);
}

void sample_resume(struct segment *seg)
{
	struct sampling *sampling = &seg->header->sampling;

	atomic_store(&seg->header->policy.sample_epoch, epoch_at(sampling, PEEK(sampling->head)));
}

void sample_start(struct segment *seg, uint32_t shift, uint32_t epoch_length)
{
	struct sampling *sampling = &seg->header->sampling;

	sample_stop(seg);
	POKE(sampling->shift, shift);
	POKE(sampling->epoch_length, epoch_length);
	POKE(sampling->head, 0);
	POKE(sampling->tail, 0);
	for (uint32_t id = buffer_top(seg); id > 0; id--)
		if (!policy_is_ring_only(&seg->policy, id))
			sample_choose(seg, id, PEEK(seg->buffers[id].tag));
	sample_resume(seg);
}

uint32_t sample_backlog(const struct segment *seg)
{
	const struct sampling *sampling = &seg->header->sampling;

	return PEEK(sampling->head) - PEEK(sampling->tail);
}

uint32_t sample_drain(struct segment *seg, uint64_t *events, uint32_t capacity)
{
	struct sampling *sampling = &seg->header->sampling;
	uint32_t tail = PEEK(sampling->tail);
	uint32_t head = PEEK(sampling->head);
	uint32_t count = 0;

	if (head - tail > 2 * SAMPLE_QUEUE)
		tail = head;
	/* An entry that is still 0 has a slow or dead reporter. */
	for (; tail != head && count < capacity; tail++) {
		events[count] = PEEK(sampling->queue[tail % SAMPLE_QUEUE]);
		POKE(sampling->queue[tail % SAMPLE_QUEUE], 0);
		count += events[count] != 0;
	}
	PUBLISH(sampling->tail, tail);
	return count;
}
