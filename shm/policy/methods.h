/* What a replacement policy implements. */
#ifndef SHM_POLICY_METHODS_H
#define SHM_POLICY_METHODS_H

#include "shm/base/logrule.h"

enum policy_kind {
	POLICY_DENSITY,
	POLICY_CLOCK,
	POLICY_LRU,
	POLICY_LRU2,
	POLICY_COUNT,
};

/* In a history: a scan brought the page in for its ring, and nobody else has used it. */
#define HISTORY_RING_ONLY (UINT64_C(1) << 48)

/* What differs between the clock and the scored policies. policy.h describes each method. */
struct policy_methods {
	void (*select)(const struct policy *policy);
	void (*use)(const struct policy *policy, struct buffer *buffer);
	void (*admit)(const struct policy *policy, uint32_t id, uint64_t tag, bool was_free);
	uint64_t (*ring_history)(const struct policy *policy, bool done);
	void (*evict)(const struct policy *policy, uint32_t id, uint64_t tag);
	float (*value)(const struct policy *policy, uint32_t id);
	void (*pass_time)(const struct policy *policy);
	void (*prefetch)(const struct policy *policy, uint64_t tag);
	uint32_t (*victim)(const struct policy *policy, bool again);
	uint32_t (*upcoming)(const struct policy *policy, uint32_t misses, uint32_t *ids,
			     uint32_t capacity);
};

static inline uint32_t policy_size(const struct policy *policy)
{
	return PEEK(policy->state->size);
}

/* Returns 0 for a clean page, 1 for a dirty one, 2 if its log would have to be synced too. */
static inline uint32_t policy_write_cost(const struct policy *policy, uint32_t id)
{
	uint64_t word = PEEK(policy->buffers[id].word);

	if (!(word & WORD_DIRTY))
		return 0;
	return word & WORD_LOGGED && log_owed(&policy->links[id], policy->files) ? 2 : 1;
}

extern const struct policy_methods clock_methods;
extern const struct policy_methods scored_methods;

#endif
