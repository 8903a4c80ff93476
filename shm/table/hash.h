/*
 * From tags to buffers. The low bits of a hash choose a partition, whose spinlock guards its
 * chains. A chain changes by single stores, so a death leaves it whole.
 */
#ifndef SHM_TABLE_HASH_H
#define SHM_TABLE_HASH_H

#include "shm/base/slot.h"

#define HASH_PEEK_STEPS 16

/* Runs of 16 pages share the lines of the table; the runs are scattered. */
static inline uint32_t hash_of(uint64_t tag)
{
	uint64_t mixed = (tag >> 4) * UINT64_C(0x9e3779b97f4a7c15);

	return (uint32_t)(mixed >> 32 ^ mixed >> 45 ^ tag);
}

static inline _Atomic uint32_t *hash_bucket(const struct segment *seg, uint32_t hash)
{
	return &seg->buckets[hash & PEEK(seg->header->bucket_masks[hash % PARTITIONS])];
}

/* Without the lock. It may miss a page that is there, and what it finds may change at once. */
static inline uint32_t hash_peek(const struct segment *seg, uint64_t tag)
{
	uint32_t id = PEEK(*hash_bucket(seg, hash_of(tag)));

	for (int steps = 0; id && steps < HASH_PEEK_STEPS; steps++) {
		if (PEEK(seg->buffers[id].tag) == tag)
			return id;
		id = PEEK(seg->buffers[id].hash_next);
	}
	return 0;
}

/* The tag is about to be inserted or removed: has the CPU fetch what that will touch. */
static inline void hash_prefetch(const struct segment *seg, uint64_t tag)
{
	uint32_t hash = hash_of(tag);

	prefetch_to_write(&seg->header->partitions[hash % PARTITIONS]);
	prefetch_to_write(hash_bucket(seg, hash));
}

void hash_format(struct segment *seg);

/* Splits the chains, a partition at a time, until there are enough for so many buffers. */
int hash_grow(struct thread *thread, uint32_t buffers);

/* Finishes a split that a death interrupted. */
int hash_lock_partition(struct thread *thread, uint32_t partition);
int hash_lock(struct thread *thread, uint64_t tag);
void hash_unlock(struct thread *thread, uint64_t tag);
/* Under the lock. To insert, the caller is the writer of an untagged buffer. */
uint32_t hash_find(const struct segment *seg, uint64_t tag);
void hash_insert(struct segment *seg, uint64_t tag, uint32_t id);

/* These take the lock. The buffer, 0, or an error. */
int hash_lookup(struct thread *thread, uint64_t tag);
/* Untags a clean, empty buffer whose writer is the caller. A death may have unchained it. */
int hash_remove(struct thread *thread, uint32_t id);
/* Hands the tag of such a buffer, which is in its chain, to an untagged one of the caller's. */
int hash_replace(struct thread *thread, uint32_t from, uint32_t to);

#endif
