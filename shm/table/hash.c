/*
 * The hash table from tags to buffers. A partition's spinlock guards its chains and its bucket
 * mask. A split goes in short steps, and each owner of the lock first takes the next one. That also
 * finishes a step that a death has interrupted.
 */
#include "shm/table/hash.h"

#include "shm/base/parts.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#define SPLIT_STEP (64 * PARTITIONS) /* So far apart are the first buckets of two steps. */

void hash_format(struct segment *seg)
{
	for (uint32_t i = 0; i < PARTITIONS; i++)
		seg->header->bucket_masks[i] = (uint32_t)hash_buckets_for(buffer_count(seg)) - 1;
}

static struct lock *lock_of(const struct thread *thread, uint64_t tag)
{
	return &thread->seg->header->partitions[hash_of(tag) % PARTITIONS].lock;
}

_Atomic uint32_t *hash_chain(const struct segment *seg, uint64_t tag)
{
	uint32_t hash = hash_of(tag);
	const struct partition *partition = &seg->header->partitions[hash % PARTITIONS];
	uint32_t mask = PEEK(seg->header->bucket_masks[hash % PARTITIONS]);

	if (unlikely(PEEK(partition->next_mask) > mask) &&
	    (hash & mask) < PEEK(partition->split_at))
		mask = PEEK(partition->next_mask);
	return &seg->buckets[hash & mask];
}

/* Returns the link in a chain that names the buffer, or else the one that ends the chain. */
static _Atomic uint32_t *link_to(const struct segment *seg, _Atomic uint32_t *link, uint32_t id)
{
	while (PEEK(*link) && PEEK(*link) != id)
		link = &seg->buffers[PEEK(*link)].hash_next;
	return link;
}

static void unchain(const struct segment *seg, _Atomic uint32_t *bucket, uint32_t id)
{
	_Atomic uint32_t *link = link_to(seg, bucket, id);

	if (PEEK(*link))
		PUBLISH(*link, PEEK(seg->buffers[id].hash_next));
}

/* Moves a buffer to its chain under the new mask. It can be repeated from any point. */
static void change_chain(const struct segment *seg, uint32_t id, uint32_t next_mask)
{
	uint32_t hash = hash_of(PEEK(seg->buffers[id].tag));
	_Atomic uint32_t *bucket = &seg->buckets[hash & next_mask];

	unchain(seg, hash_bucket(seg, hash), id);
	if (!PEEK(*link_to(seg, bucket, id))) {
		PUBLISH(seg->buffers[id].hash_next, PEEK(*bucket));
		PUBLISH(*bucket, id);
	}
}

/*
 * Splits the next few chains of a partition, under its lock. Lookups without the lock may miss
 * until the last step, as they always may.
 */
static void split_some(struct segment *seg, uint32_t index)
{
	struct partition *partition = &seg->header->partitions[index];
	uint32_t mask = PEEK(seg->header->bucket_masks[index]);
	uint32_t next_mask = PEEK(partition->next_mask);
	uint32_t end = (uint32_t)least(PEEK(partition->split_at) + SPLIT_STEP, mask + 1);

	if (PEEK(partition->moving))
		change_chain(seg, PEEK(partition->moving), next_mask);
	for (uint32_t bucket = PEEK(partition->split_at) + index; bucket < end;
	     bucket += PARTITIONS)
		for (uint32_t id = PEEK(seg->buckets[bucket]), next; id; id = next) {
			next = PEEK(seg->buffers[id].hash_next);
			if ((hash_of(PEEK(seg->buffers[id].tag)) & next_mask) == bucket)
				continue;
			PUBLISH(partition->moving, id);
			change_chain(seg, id, next_mask);
		}
	PUBLISH(partition->moving, 0);
	PUBLISH(partition->split_at, end);
	if (end > mask)
		PUBLISH(seg->header->bucket_masks[index], next_mask);
}

static bool is_splitting(const struct segment *seg, uint32_t index)
{
	return PEEK(seg->header->partitions[index].next_mask) >
	       PEEK(seg->header->bucket_masks[index]);
}

int hash_lock_partition(struct thread *thread, uint32_t partition)
{
	int err = spin_acquire(thread, &thread->seg->header->partitions[partition].lock);

	if (err >= 0 && unlikely(is_splitting(thread->seg, partition)))
		split_some(thread->seg, partition);
	return err < 0 ? err : 0;
}

int hash_grow(struct thread *thread, uint32_t buffers)
{
	struct segment *seg = thread->seg;
	uint32_t mask = (uint32_t)hash_buckets_for(buffers) - 1;

	/* Take the page faults now, not under a lock. */
	for (uint32_t bucket = 0; bucket <= mask; bucket += MIN_PAGE_SIZE / sizeof(uint32_t))
		atomic_fetch_or(&seg->buckets[bucket], 0);
	for (uint32_t index = 0; index < PARTITIONS; index++)
		while (PEEK(seg->header->bucket_masks[index]) < mask) {
			struct partition *partition = &seg->header->partitions[index];
			int err = hash_lock_partition(thread, index);

			if (err < 0)
				return err;
			if (!is_splitting(seg, index) &&
			    PEEK(seg->header->bucket_masks[index]) < mask) {
				PUBLISH(partition->split_at, 0);
				PUBLISH(partition->next_mask, mask);
			}
			lock_give_turn(thread, &partition->lock);
		}
	return 0;
}

int hash_lock(struct thread *thread, uint64_t tag)
{
	return hash_lock_partition(thread, hash_of(tag) % PARTITIONS);
}

void hash_unlock(struct thread *thread, uint64_t tag)
{
	lock_release_lightly(thread, lock_of(thread, tag));
}

uint32_t hash_find(const struct segment *seg, uint64_t tag)
{
	uint32_t id = PEEK(*hash_chain(seg, tag));

	while (id && PEEK(seg->buffers[id].tag) != tag)
		id = PEEK(seg->buffers[id].hash_next);
	return id;
}

void hash_insert(struct segment *seg, uint64_t tag, uint32_t id)
{
	_Atomic uint32_t *bucket = hash_chain(seg, tag);

	file_note_page(&seg->files[tag_file(tag)], tag_page(tag));
	POKE(seg->links[id].log_file, 0);
	POKE(seg->buffers[id].hash_next, PEEK(*bucket));
	/*
	 * A death between the next two stores leaves an empty buffer that no lookup finds, until it
	 * is evicted.
	 */
	atomic_store(&seg->buffers[id].tag, tag);
	PUBLISH(*bucket, id);
}

int hash_lookup(struct thread *thread, uint64_t tag)
{
	int err = hash_lock(thread, tag);

	if (err < 0)
		return err;
	uint32_t id = hash_find(thread->seg, tag);

	hash_unlock(thread, tag);
	return (int)id;
}

int hash_remove(struct thread *thread, uint32_t id)
{
	return hash_replace(thread, id, 0);
}

int hash_replace(struct thread *thread, uint32_t from, uint32_t to)
{
	struct segment *seg = thread->seg;
	uint64_t tag = PEEK(seg->buffers[from].tag);
	int err = hash_lock(thread, tag);

	if (err < 0)
		return err;
	unchain(seg, hash_chain(seg, tag), from);
	/*
	 * `to` is tagged before `from` is untagged, so a sweep from the top down sees one of them.
	 */
	if (to)
		hash_insert(seg, tag, to);
	PUBLISH(seg->buffers[from].tag, 0);
	hash_unlock(thread, tag);
	return 0;
}
