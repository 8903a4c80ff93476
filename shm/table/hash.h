/*
 * The hash table from tags to buffers. The low bits of a hash choose a partition, whose spinlock
 * guards its chains. A chain changes by single stores, so a death leaves it whole.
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

/*
 * Looks a tag up without the lock. It may miss a page that is there, and what it finds may change
 * at once.
 */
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

/* Has the CPU fetch what inserting or removing the tag will touch. */
static inline void hash_prefetch(const struct segment *seg, uint64_t tag)
{
	uint32_t hash = hash_of(tag);

	prefetch_to_write(&seg->header->partitions[hash % PARTITIONS]);
	prefetch_to_write(hash_bucket(seg, hash));
}

void hash_format(struct segment *seg);

/* Splits the chains, a partition at a time, until there are enough for so many buffers. */
int hash_grow(struct thread *thread, uint32_t buffers);

/* Takes a partition's lock, and a step of any split that is under way. Returns 0 or an error. */
int hash_lock_partition(struct thread *thread, uint32_t partition);
int hash_lock(struct thread *thread, uint64_t tag);
void hash_unlock(struct thread *thread, uint64_t tag);
/* Returns the head of the tag's chain, even amid a split. The caller holds the lock. */
_Atomic uint32_t *hash_chain(const struct segment *seg, uint64_t tag);
/* Returns the tag's buffer, or 0. The caller holds the partition's lock. */
uint32_t hash_find(const struct segment *seg, uint64_t tag);
/* Tags and chains a buffer. The caller holds the lock, and is the untagged buffer's writer. */
void hash_insert(struct segment *seg, uint64_t tag, uint32_t id);

/* The functions below take the lock. hash_lookup() returns the tag's buffer, 0, or an error. */
int hash_lookup(struct thread *thread, uint64_t tag);
/* Untags a clean, empty buffer whose writer is the caller. A death may have unchained it. */
int hash_remove(struct thread *thread, uint32_t id);
/*
 * Moves the tag of a clean, empty buffer in a chain to an untagged one. The caller is the writer of
 * both.
 */
int hash_replace(struct thread *thread, uint32_t from, uint32_t to);

#endif
