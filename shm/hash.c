#include "hash.h"

#include "lock.h"

uint64_t hash_buckets_for(uint32_t buffers)
{
	uint64_t buckets = PARTITIONS;

	while (buckets < 2 * (uint64_t)buffers)
		buckets *= 2;
	return buckets;
}

void hash_format(struct segment *seg)
{
	for (uint32_t i = 0; i < PARTITIONS; i++)
		seg->header->bucket_masks[i] = (uint32_t)hash_buckets_for(buffer_count(seg)) - 1;
}

static struct lock *lock_of(const struct actor *actor, uint64_t tag)
{
	return &actor->seg->header->partitions[hash_of(tag) % PARTITIONS].lock;
}

int hash_lock(struct actor *actor, uint64_t tag)
{
	int result = spin_acquire(actor, lock_of(actor, tag));

	return result < 0 ? result : 0;
}

void hash_unlock(struct actor *actor, uint64_t tag)
{
	lock_release_lightly(actor, lock_of(actor, tag));
}

uint32_t hash_find(const struct segment *seg, uint64_t tag)
{
	uint32_t id = PEEK(*hash_bucket(seg, hash_of(tag)));

	while (id && PEEK(seg->buffers[id].tag) != tag)
		id = PEEK(seg->buffers[id].hash_next);
	return id;
}

void hash_insert(struct segment *seg, uint64_t tag, uint32_t id)
{
	_Atomic uint32_t *bucket = hash_bucket(seg, hash_of(tag));

	atomic_raise(&seg->files[tag_file(tag)].page_limit, tag_page(tag) + 1);
	POKE(seg->links[id].log_file, 0);
	POKE(seg->buffers[id].hash_next, PEEK(*bucket));
	/* A death between these two leaves an empty buffer that nobody finds, until eviction. */
	atomic_store(&seg->buffers[id].tag, tag);
	PUBLISH(*bucket, id);
}

int hash_lookup(struct actor *actor, uint64_t tag)
{
	int err = hash_lock(actor, tag);

	if (err < 0)
		return err;
	uint32_t id = hash_find(actor->seg, tag);

	hash_unlock(actor, tag);
	return (int)id;
}

int hash_remove(struct actor *actor, uint32_t id)
{
	struct segment *seg = actor->seg;
	uint64_t tag = PEEK(seg->buffers[id].tag);
	int err = hash_lock(actor, tag);

	if (err < 0)
		return err;
	_Atomic uint32_t *link = hash_bucket(seg, hash_of(tag));

	while (PEEK(*link) && PEEK(*link) != id)
		link = &seg->buffers[PEEK(*link)].hash_next;
	if (PEEK(*link))
		POKE(*link, PEEK(seg->buffers[id].hash_next));
	PUBLISH(seg->buffers[id].tag, 0);
	hash_unlock(actor, tag);
	return 0;
}
