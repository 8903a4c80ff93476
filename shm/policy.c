/* The clock sweep. A history is a usage count: 1 on load, raised by hits, lowered by the hand. */
#include "policy.h"

#include <string.h>

#define MAX_USAGE 5

int policy_by_name(const char *name)
{
	return !name || strcmp(name, "clock") == 0 ? 0 : -1;
}

const char *policy_name(uint32_t kind)
{
	return kind == 0 ? "clock" : NULL;
}

void policy_select(struct segment *seg, uint32_t kind)
{
	POKE(seg->header->policy.kind, kind);
	POKE(seg->header->policy.settled, MAX_USAGE);
}

void policy_record_use(struct segment *seg, struct buffer *buffer)
{
	uint64_t usage = PEEK(buffer->history);

	(void)seg;
	POKE(buffer->history, usage < MAX_USAGE ? usage + 1 : MAX_USAGE);
}

void policy_admit(struct segment *seg, uint32_t id)
{
	POKE(seg->buffers[id].history, 1);
}

uint32_t policy_victim(struct segment *seg)
{
	uint32_t buffers = buffer_count(seg);

	/* Hits could outrun the hand for ever. */
	for (uint64_t left = (uint64_t)buffers * (MAX_USAGE + 1);; left--) {
		uint32_t id = atomic_fetch_add(&seg->header->policy.hand, 1) % buffers + 1;
		uint64_t usage = PEEK(seg->buffers[id].history);

		if (usage == 0 || left == 0)
			return id;
		POKE(seg->buffers[id].history, usage <= MAX_USAGE ? usage - 1 : 0);
	}
}

uint32_t policy_upcoming(const struct segment *seg, uint32_t *ids, uint32_t wanted)
{
	uint32_t buffers = buffer_count(seg);
	uint64_t hand = PEEK(seg->header->policy.hand);
	uint32_t found = 0;

	for (uint32_t step = 0; step < buffers && found < wanted; step++) {
		uint32_t id = (hand + step) % buffers + 1;

		if (PEEK(seg->buffers[id].history) == 0)
			ids[found++] = id;
	}
	return found;
}
