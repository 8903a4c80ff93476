/*
 * The interface to the replacement policies. All of a policy's state is hints: whatever a death, a
 * race or another policy leaves in it, a victim is still proposed. A proposal may be held or dirty;
 * the evictor then asks again.
 */
#ifndef SHM_POLICY_POLICY_H
#define SHM_POLICY_POLICY_H

#include "shm/policy/methods.h"

#define POLICY_NAMES "density, clock, lru or lru2"

static inline const struct policy_methods *policy_methods(const struct policy *policy)
{
	return PEEK(policy->state->kind) == POLICY_CLOCK ? &clock_methods : &scored_methods;
}

/* Returns the policy's number, or -1. NULL names the default. */
int policy_by_name(const char *name);
/* Returns the policy's name, or NULL if there is no such policy. */
const char *policy_name(uint32_t kind);
/* Switches the policy. This needs no lock, since each policy accepts whatever another has left. */
void policy_select(const struct policy *policy, uint32_t kind);
/* The caller holds resize_lock, unless nobody else can see the policy. */
void policy_set_size(const struct policy *policy, uint32_t buffers);

/*
 * A hit stores to its buffer's history only when that changes something. hit_clock is what the
 * history's low half would settle at: the present time for a scored policy, and the highest usage
 * count for clock.
 */
static inline bool policy_is_due(const struct policy_state *state, const struct buffer *buffer)
{
	return (uint32_t)PEEK(buffer->history) != PEEK(state->hit_clock);
}

static inline void policy_touch(const struct policy *policy, struct buffer *buffer)
{
	if (unlikely(policy_is_due(policy->state, buffer)))
		policy_methods(policy)->use(policy, buffer);
}

/* Records that the buffer was just given to a page. `was_free`: no victim was sought for it. */
static inline void policy_admit(const struct policy *policy, uint32_t id, uint64_t tag,
				bool was_free)
{
	policy_methods(policy)->admit(policy, id, tag, was_free);
}

/*
 * Gives a page the history of a scan's ring: it is kept for a while, and the model learns nothing
 * from it. With `done` the scan no longer needs it, and it is evicted first.
 */
static inline void policy_set_ring(const struct policy *policy, uint32_t id, bool done)
{
	POKE(policy->buffers[id].history, policy_methods(policy)->ring_history(policy, done));
}

static inline bool policy_is_ring_only(const struct policy *policy, uint32_t id)
{
	return PEEK(policy->buffers[id].history) & HISTORY_RING_ONLY;
}

/* Records that the page is leaving the buffer. */
static inline void policy_evict(const struct policy *policy, uint32_t id, uint64_t tag)
{
	policy_methods(policy)->evict(policy, id, tag);
}

/* Returns what keeping the page is worth in comparison with others, which is never negative. */
static inline float policy_value(const struct policy *policy, uint32_t id)
{
	return policy_methods(policy)->value(policy, id);
}

/* Has the next hit of each page count as a new use, even though nothing has missed. */
static inline void policy_pass_time(const struct policy *policy)
{
	policy_methods(policy)->pass_time(policy);
}

/* Has the CPU fetch what admitting or evicting that page will touch. */
static inline void policy_prefetch(const struct policy *policy, uint64_t tag)
{
	const struct policy_methods *methods = policy_methods(policy);

	if (methods->prefetch)
		methods->prefetch(policy, tag);
}

/* Proposes a buffer to evict. `again` says that the caller could not use the last proposal. */
static inline uint32_t policy_victim(const struct policy *policy, bool again)
{
	return policy_methods(policy)->victim(policy, again);
}

/* Lists likely victims of the next so many misses, soonest first, and changes nothing. */
static inline uint32_t policy_upcoming(const struct policy *policy, uint32_t misses, uint32_t *ids,
				       uint32_t capacity)
{
	return policy_methods(policy)->upcoming(policy, misses, ids, capacity);
}

#endif
