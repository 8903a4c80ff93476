#include "lib/bgwriter/simulator.h"

#include "shm/policy/policy.h"
#include "shm/watch/sample.h"

#include <stdlib.h>
#include <string.h>

#define LEARN_EVERY 256 /* Learning is the costly step, and there are many miniatures. */

/* bgwriter cleans the real victims in time, so that their dirt plays no part in the choice. */
static const _Atomic uint64_t no_preference;

static void *zeroed(size_t count, size_t size)
{
	size_t bytes = (count * size + 63) / 64 * 64;
	void *memory = aligned_alloc(64, bytes);

	return memory ? memset(memory, 0, bytes) : NULL;
}

int miniature_init(struct miniature *mini, uint32_t size, uint32_t policy)
{
	*mini = (struct miniature){.size = size, .mask = (uint32_t)hash_buckets_for(size) - 1};
	mini->buckets = zeroed(mini->mask + 1, sizeof(uint32_t));
	mini->policy = (struct policy){
		.state = zeroed(1, sizeof(struct policy_state)),
		.buffers = zeroed(size + 1, sizeof(struct buffer)),
		.links = zeroed(size + 1, sizeof(struct buffer_links)),
		.ghosts = zeroed((size_t)size * GHOST_WAYS, sizeof(uint64_t)),
		.filled = zeroed(size / TRIAL_SHARE + 2, sizeof(uint32_t)),
		.preference = &no_preference,
		.learn_every = LEARN_EVERY,
	};
	if (!mini->buckets || !mini->policy.state || !mini->policy.buffers || !mini->policy.links ||
	    !mini->policy.ghosts || !mini->policy.filled)
		return -ENOMEM;
	policy_set_size(&mini->policy, size);
	policy_select(&mini->policy, policy);
	return 0;
}

void miniature_free(struct miniature *mini)
{
	free(mini->buckets);
	free(mini->policy.state);
	free(mini->policy.buffers);
	free(mini->policy.links);
	free((void *)mini->policy.ghosts);
	free((void *)mini->policy.filled);
	*mini = (struct miniature){0};
}

static uint32_t *bucket_of(const struct miniature *mini, uint64_t tag)
{
	return &mini->buckets[tag >> 2 & mini->mask];
}

static uint32_t evict(struct miniature *mini)
{
	struct buffer *buffers = mini->policy.buffers;
	uint32_t id = policy_victim(&mini->policy, false);
	uint64_t tag = PEEK(buffers[id].tag);
	uint32_t before = *bucket_of(mini, tag);

	policy_evict(&mini->policy, id, tag);
	mini->writes += PEEK(mini->policy.links[id].dirty_file);
	POKE(mini->policy.links[id].dirty_file, 0);
	if (before == id) {
		*bucket_of(mini, tag) = PEEK(buffers[id].hash_next);
		return id;
	}
	while (PEEK(buffers[before].hash_next) != id)
		before = PEEK(buffers[before].hash_next);
	POKE(buffers[before].hash_next, PEEK(buffers[id].hash_next));
	return id;
}

static uint32_t admit(struct miniature *mini, uint64_t tag)
{
	bool was_free = mini->used < mini->size;
	uint32_t id = was_free ? ++mini->used : evict(mini);

	POKE(mini->policy.buffers[id].tag, tag);
	POKE(mini->policy.buffers[id].hash_next, *bucket_of(mini, tag));
	*bucket_of(mini, tag) = id;
	policy_admit(&mini->policy, id, tag, was_free);
	return id;
}

void miniature_run(struct miniature *mini, const uint64_t *events, uint32_t count)
{
	struct buffer *buffers = mini->policy.buffers;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t tag = events[i] & ~SAMPLE_WRITE;
		bool write = events[i] & SAMPLE_WRITE;
		uint32_t id = *bucket_of(mini, tag);

		while (id && PEEK(buffers[id].tag) != tag)
			id = PEEK(buffers[id].hash_next);
		/* A write without a get before it is an append, which is no miss. */
		if (!id) {
			id = admit(mini, tag);
			mini->misses += !write;
		} else if (!write) {
			policy_touch(&mini->policy, &buffers[id]);
		}
		if (write)
			POKE(mini->policy.links[id].dirty_file, 1);
	}
}
