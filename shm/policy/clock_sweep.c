/*
 * The clock sweep. A history is a usage count: 1 when the page is read in, raised by hits, lowered
 * by the hand. With a preference for clean pages, a dirty one is spared for one lap if a cheaper
 * one is due just ahead.
 */
#include "shm/policy/methods.h"

#define MAX_USAGE 5
#define LOOK_AHEAD 16
#define SPARED (UINT64_C(1) << 49) /* In a history: the page was spared once for being dirty. */

static uint32_t usage_of(uint64_t history)
{
	return (uint32_t)history <= MAX_USAGE ? (uint32_t)history : 1;
}

static void clock_select(const struct policy *policy)
{
	POKE(policy->state->hit_clock, MAX_USAGE);
}

static void clock_use(const struct policy *policy, struct buffer *buffer)
{
	uint32_t usage = usage_of(PEEK(buffer->history));

	/* A miss under the previous policy may have moved `hit_clock` just after the switch. */
	if (PEEK(policy->state->hit_clock) != MAX_USAGE)
		clock_select(policy);
	POKE(buffer->history, usage + (usage < MAX_USAGE));
}

static void clock_admit(const struct policy *policy, uint32_t id, uint64_t tag, bool was_free)
{
	(void)tag;
	(void)was_free;
	POKE(policy->buffers[id].history, 1);
}

static uint64_t clock_ring_history(const struct policy *policy, bool done)
{
	(void)policy;
	return done ? 0 : HISTORY_RING_ONLY | 1;
}

static void clock_evict(const struct policy *policy, uint32_t id, uint64_t tag)
{
	(void)policy;
	(void)id;
	(void)tag;
}

static float clock_value(const struct policy *policy, uint32_t id)
{
	return (float)usage_of(PEEK(policy->buffers[id].history));
}

static uint32_t next_unused(const struct policy *policy)
{
	uint32_t size = policy_size(policy);

	/* The sweep is bounded, since hits could outrun the hand for ever. */
	for (uint64_t left = (uint64_t)size * (MAX_USAGE + 1);; left--) {
		uint32_t id = atomic_fetch_add(&policy->state->hand, 1) % size + 1;
		uint64_t history = PEEK(policy->buffers[id].history);

		if (usage_of(history) == 0 || left == 0)
			return id;
		POKE(policy->buffers[id].history,
		     (history & HISTORY_RING_ONLY) | (usage_of(history) - 1));
	}
}

/*
 * Proposes the page that is due, or a cheaper one just ahead. The hand does not move for that
 * search, so no page loses usage for a clean one's sake.
 */
static uint32_t clock_victim(const struct policy *policy, bool again)
{
	uint32_t size = policy_size(policy);
	uint32_t due = next_unused(policy);
	uint64_t history = PEEK(policy->buffers[due].history);
	bool may_spare = !again && PEEK(*policy->preference) && !(history & SPARED);
	uint32_t cheapest = may_spare ? policy_write_cost(policy, due) : 0;
	uint32_t best = due;

	for (uint32_t step = 0; cheapest > 0 && step < LOOK_AHEAD; step++) {
		uint32_t id = (due + step) % size + 1;

		if (usage_of(PEEK(policy->buffers[id].history)) == 0 &&
		    policy_write_cost(policy, id) < cheapest) {
			cheapest = policy_write_cost(policy, id);
			best = id;
		}
	}
	if (best != due)
		POKE(policy->buffers[due].history, history | SPARED);
	return best;
}

static uint32_t clock_upcoming(const struct policy *policy, uint32_t misses, uint32_t *ids,
			       uint32_t capacity)
{
	uint32_t size = policy_size(policy);
	uint64_t hand = PEEK(policy->state->hand);
	uint32_t wanted = misses < capacity ? misses : capacity;
	uint32_t found = 0;

	for (uint32_t lap = 0; lap <= 1; lap++)
		for (uint32_t step = 0; step < size && found < wanted; step++) {
			uint32_t id = (hand + step) % size + 1;

			if (usage_of(PEEK(policy->buffers[id].history)) == lap)
				ids[found++] = id;
		}
	return found;
}

const struct policy_methods clock_methods = {
	.select = clock_select,
	.use = clock_use,
	.admit = clock_admit,
	.ring_history = clock_ring_history,
	.evict = clock_evict,
	.value = clock_value,
	.pass_time = clock_select, /* The clock counts hits without any time. */
	.victim = clock_victim,
	.upcoming = clock_upcoming,
};
