/*
 * The ring of events, which any death leaves readable.
 *
 * A writer fills a cell first, and then gives it the next number by one swap. So a writer that
 * stops or dies leaves no gap in the numbers, and a gap always means that events were overwritten.
 */
#include "shm/base/event_ring.h"

#include "shm/base/primitives.h"

#include <string.h>

#define TICKET_BITS 20
#define TICKET_MASK ((UINT32_C(1) << TICKET_BITS) - 1)

static uint64_t sum_of(const uint64_t *words)
{
	uint64_t sum = 1;

	for (uint32_t i = 1; i < EVENT_WORDS; i++)
		sum = (sum ^ sum >> 29 ^ words[i]) * UINT64_C(0xbf58476d1ce4e5b9);
	return sum;
}

void event_ring_add(struct event_ring *ring, struct event *event)
{
	uint64_t words[EVENT_WORDS];

	event->ticket = atomic_fetch_add(&ring->tickets, 1) & TICKET_MASK;
	memcpy(words, event, sizeof(words));
	words[0] = sum_of(words);
	for (uint32_t i = 0; i < EVENT_WORDS; i++)
		POKE(ring->cells[event->ticket % EVENT_RING][i], words[i]);
	for (bool listed = false; !listed;) {
		uint64_t number = atomic_load(&ring->latest) + 1;
		_Atomic uint64_t *place = &ring->order[number % EVENT_RING];
		uint64_t seen = atomic_load(place);

		/* The swap pairs with the load in event_ring_next(): the cell before its number. */
		listed = seen >> TICKET_BITS < number &&
			 atomic_compare_exchange_strong(place, &seen,
							number << TICKET_BITS | event->ticket);
		atomic_raise(&ring->latest, number);
	}
}

uint64_t event_ring_next(const struct event_ring *ring, uint64_t after, struct event *event)
{
	uint64_t latest = atomic_load(&ring->latest);
	uint64_t words[EVENT_WORDS];

	if (latest > EVENT_RING && after < latest - EVENT_RING)
		after = latest - EVENT_RING;
	for (uint64_t number = after + 1; number > after; number++) {
		uint64_t place = atomic_load(&ring->order[number % EVENT_RING]);

		if (place >> TICKET_BITS < number)
			break;
		for (uint32_t i = 0; i < EVENT_WORDS; i++)
			words[i] = PEEK(ring->cells[place % EVENT_RING][i]);
		memcpy(event, words, sizeof(words));
		if (place == (number << TICKET_BITS | event->ticket) && event->sum == sum_of(words))
			return number;
	}
	return 0;
}
