/* Selecting and sizing a pool's replacement policy. */
#include "shm/policy/policy.h"

#include <string.h>

static const char *const names[POLICY_COUNT] = {
	[POLICY_DENSITY] = "density",
	[POLICY_CLOCK] = "clock",
	[POLICY_LRU] = "lru",
	[POLICY_LRU2] = "lru2",
};

int policy_by_name(const char *name)
{
	for (int kind = 0; kind < POLICY_COUNT; kind++)
		if (!name || strcmp(name, names[kind]) == 0)
			return kind;
	return -1;
}

const char *policy_name(uint32_t kind)
{
	return kind < POLICY_COUNT ? names[kind] : NULL;
}

void policy_select(const struct policy *policy, uint32_t kind)
{
	POKE(policy->state->kind, kind);
	policy_methods(policy)->select(policy);
}

void policy_set_size(const struct policy *policy, uint32_t buffers)
{
	/* With scale, a multiplication turns an age in misses into a share of the pool's size. */
	POKE(policy->state->scale, (uint32_t)((UINT64_C(1) << 32) / buffers));
	POKE(policy->state->size, buffers);
}
