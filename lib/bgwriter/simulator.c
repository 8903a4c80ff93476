/* Simulating a scaled-down pool, for advice. A simulator is private to bgwriter. */
#include "lib/bgwriter/simulator.h"

#include "shm/base/parts.h"
#include "shm/policy/policy.h"
#include "shm/watch/sample.h"

#include <stdlib.h>
#include <string.h>

#define LEARN_EVERY 256 /* Learning is the costly step, and there are many simulators. */

/* A simulator does not prefer clean victims, since bgwriter cleans the real ones in time. */
static const _Atomic uint64_t no_preference;

static void *zeroed(size_t count, size_t size)
{
	size_t bytes = (count * size + 63) / 64 * 64;
	void *memory = aligned_alloc(64, bytes);

	return memory ? memset(memory, 0, bytes) : NULL;
}

int simulator_init(struct simulator *sim, uint32_t size, uint32_t policy)
{
	*sim = (struct simulator){.size = size, .mask = (uint32_t)hash_buckets_for(size) - 1};
	sim->buckets = zeroed(sim->mask + 1, sizeof(uint32_t));
	sim->policy = (struct policy){
		.state = zeroed(1, sizeof(struct policy_state)),
		.buffers = zeroed(size + 1, sizeof(struct buffer)),
		.links = zeroed(size + 1, sizeof(struct buffer_links)),
		.ghosts = zeroed((size_t)size * GHOST_WAYS, sizeof(uint64_t)),
		/* The policy notes the last size / TRIAL_SHARE misses, and at least 2. */
		.filled = zeroed(size / TRIAL_SHARE + 2, sizeof(uint32_t)),
		.preference = &no_preference,
		.learn_every = LEARN_EVERY,
	};
	if (!sim->buckets || !sim->policy.state || !sim->policy.buffers || !sim->policy.links ||
	    !sim->policy.ghosts || !sim->policy.filled)
		return -ENOMEM;
	policy_set_size(&sim->policy, size);
	policy_select(&sim->policy, policy);
	return 0;
}

void simulator_free(struct simulator *sim)
{
	free(sim->buckets);
	free(sim->policy.state);
	free(sim->policy.buffers);
	free(sim->policy.links);
	free((void *)sim->policy.ghosts);
	free((void *)sim->policy.filled);
	*sim = (struct simulator){0};
}

/* A tag here is a sample_hash(), whose two low bits never vary, so they are shifted out. */
static uint32_t *bucket_of(const struct simulator *sim, uint64_t tag)
{
	return &sim->buckets[tag >> 2 & sim->mask];
}

static uint32_t evict(struct simulator *sim)
{
	struct buffer *buffers = sim->policy.buffers;
	uint32_t id = policy_victim(&sim->policy, false);
	uint64_t tag = PEEK(buffers[id].tag);
	uint32_t before = *bucket_of(sim, tag);

	policy_evict(&sim->policy, id, tag);
	sim->writes += PEEK(buffers[id].word) == WORD_DIRTY;
	POKE(buffers[id].word, 0);
	if (before == id) {
		*bucket_of(sim, tag) = PEEK(buffers[id].hash_next);
		return id;
	}
	while (PEEK(buffers[before].hash_next) != id)
		before = PEEK(buffers[before].hash_next);
	POKE(buffers[before].hash_next, PEEK(buffers[id].hash_next));
	return id;
}

static uint32_t admit(struct simulator *sim, uint64_t tag)
{
	bool was_free = sim->used < sim->size;
	uint32_t id = was_free ? ++sim->used : evict(sim);

	POKE(sim->policy.buffers[id].tag, tag);
	POKE(sim->policy.buffers[id].hash_next, *bucket_of(sim, tag));
	*bucket_of(sim, tag) = id;
	policy_admit(&sim->policy, id, tag, was_free);
	return id;
}

void simulator_run(struct simulator *sim, const uint64_t *events, uint32_t count)
{
	struct buffer *buffers = sim->policy.buffers;

	for (uint32_t i = 0; i < count; i++) {
		uint64_t tag = events[i] & ~SAMPLE_WRITE;
		bool write = events[i] & SAMPLE_WRITE;
		uint32_t id = *bucket_of(sim, tag);

		while (id && PEEK(buffers[id].tag) != tag)
			id = PEEK(buffers[id].hash_next);
		/* A write without a get before it is an append, which is no miss. */
		if (!id) {
			id = admit(sim, tag);
			sim->misses += !write;
		} else if (!write) {
			policy_touch(&sim->policy, &buffers[id]);
		}
		if (write)
			POKE(buffers[id].word, WORD_DIRTY);
	}
}
