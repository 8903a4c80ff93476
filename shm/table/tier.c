/*
 * The compressed tier's memory: a circular log with a set-associative index.
 *
 * Only a resize takes a lock, and a death needs no repair. An entry is one word, and a record is
 * believed only if its checksum, which covers its position, tag and epoch, is right. A lap of the
 * log, a race or a death can therefore lose a record, but cannot forge one. No record that is
 * believed is stale, because:
 *
 *  1. An entry is made only by a holder of its page, while that is clean. Entries never move.
 *  2. A page's writer removes its entries before it changes anything.
 *  3. Where pages change in bulk, their buffers are dropped, and the file's epoch is odd meanwhile.
 *     Nothing is stored or read in an odd epoch, and the epoch is read with the page held: so the
 *     drop either meets that holder, or the holder sees that the epoch has moved.
 *  4. While the tier is off nobody removes entries, so it comes back with an empty index.
 *
 * Touching memory that was given back would allocate it again, or raise SIGBUS. A thread that
 * uses the tier notes so in its slot, and a resize switches the tier off and waits for it.
 */
#include "shm/table/tier.h"

#include "shm/lock/lockword.h"
#include "shm/lock/wait.h"

#include <string.h>

#define WAYS 8	       /* A bucket is a cache line. */
#define INDEX_SHARE 64 /* The index takes 1/64 of the tier: an entry for each 512 bytes. */

/* An entry is a fingerprint above the low bits of a position, or 0. */
#define POSITION_MASK ((UINT64_C(1) << 44) - 1)

/*
 * Each of `counts` has the serial number of a region of the log in its high bits, and in its low
 * bits the number of entries that point into that region.
 */
#define COUNT_SHIFT 32

static struct tier layout_for(const struct segment *seg, uint64_t bytes)
{
	uint64_t index_bytes = bytes / INDEX_SHARE;

	return (struct tier){
		.state = &seg->header->tier,
		.index = (_Atomic uint64_t *)seg->tier,
		.log = (char *)((uintptr_t)seg->tier + index_bytes),
		.buckets = index_bytes / (WAYS * sizeof(uint64_t)),
		.units = (bytes - index_bytes - seg->geometry.page_size) / TIER_UNIT,
	};
}

bool tier_enter(struct thread *thread, struct tier *tier)
{
	/* Pairs with switch_off(), which clears the size and then looks at the slots. */
	atomic_store(&thread->slot->in_tier, 1);

	uint64_t bytes = atomic_load(&thread->seg->header->tier.bytes);

	if (bytes && segment_expose_tier(thread->seg, bytes) < 0)
		bytes = 0;
	if (bytes)
		*tier = layout_for(thread->seg, bytes);
	else
		tier_leave(thread);
	return bytes != 0;
}

void tier_leave(struct thread *thread)
{
	PUBLISH(thread->slot->in_tier, 0);
}

/* Returns the page's bucket, and gives its fingerprint, shifted as in an entry. */
static _Atomic uint64_t *bucket_of(const struct tier *tier, uint64_t tag, uint64_t *fingerprint)
{
	uint64_t hash = (tag ^ tag >> 31) * UINT64_C(0x9e3779b97f4a7c15);

	hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
	hash ^= hash >> 32;
	*fingerprint = hash << 44 | UINT64_C(1) << 63;
	return &tier->index[((hash >> 32) * tier->buckets >> 32) * WAYS];
}

/* Returns an entry's full position, or 0 if it is empty or the log has come round to it. */
static uint64_t position_of(const struct tier *tier, uint64_t entry)
{
	uint64_t head = atomic_load(&tier->state->head);
	uint64_t age = (head - entry) & POSITION_MASK;

	return entry && age < tier->units ? head - age : 0;
}

static uint64_t region_of(const struct tier *tier, uint64_t position)
{
	return position / (tier->units / TIER_COUNTS);
}

static void count_entry(const struct tier *tier, uint64_t position, bool added)
{
	uint64_t region = region_of(tier, position);
	_Atomic uint64_t *word = &tier->state->counts[region % TIER_COUNTS];
	uint64_t none = region << COUNT_SHIFT;
	uint64_t seen = PEEK(*word);
	uint64_t next;

	do {
		next = seen >> COUNT_SHIFT == (uint32_t)region ? seen : none;
		if (!added && next == none)
			return;
	} while (!atomic_compare_exchange_weak(word, &seen, added ? next + 1 : next - 1));
}

static void replace_entry(const struct tier *tier, _Atomic uint64_t *way, uint64_t entry)
{
	uint64_t old = position_of(tier, atomic_exchange(way, entry));

	if (old)
		count_entry(tier, old, false);
}

uint64_t tier_allot(const struct tier *tier, size_t bytes)
{
	return atomic_fetch_add(&tier->state->head, (bytes + TIER_UNIT - 1) / TIER_UNIT);
}

/* The new entry replaces the page's own, or else the oldest of the bucket. */
void tier_publish(const struct tier *tier, uint64_t tag, uint64_t position)
{
	uint64_t fingerprint;
	_Atomic uint64_t *bucket = bucket_of(tier, tag, &fingerprint);
	uint64_t oldest = UINT64_MAX;
	uint32_t way = 0;

	for (uint32_t i = 0; i < WAYS; i++) {
		uint64_t entry = PEEK(bucket[i]);
		uint64_t rank =
			(entry & ~POSITION_MASK) == fingerprint ? 0 : position_of(tier, entry) + 1;

		if (rank < oldest) {
			oldest = rank;
			way = i;
		}
	}
	replace_entry(tier, &bucket[way], fingerprint | (position & POSITION_MASK));
	count_entry(tier, position, true);
}

uint64_t tier_find(const struct tier *tier, uint64_t tag)
{
	uint64_t fingerprint;
	_Atomic uint64_t *bucket = bucket_of(tier, tag, &fingerprint);

	for (uint32_t i = 0; i < WAYS; i++) {
		/* Pairs with the exchange in replace_entry(): the record before its entry. */
		uint64_t entry = atomic_load(&bucket[i]);

		if ((entry & ~POSITION_MASK) == fingerprint)
			return position_of(tier, entry);
	}
	return 0;
}

/* Another page's entry may go too, by a race or an equal fingerprint, which costs a read. */
void tier_remove(const struct tier *tier, uint64_t tag)
{
	uint64_t fingerprint;
	_Atomic uint64_t *bucket = bucket_of(tier, tag, &fingerprint);

	for (uint32_t i = 0; i < WAYS; i++)
		if ((PEEK(bucket[i]) & ~POSITION_MASK) == fingerprint)
			replace_entry(tier, &bucket[i], 0);
}

bool tier_expires_soon(const struct tier *tier, uint64_t position)
{
	return PEEK(tier->state->head) - position > tier->units - tier->units / 8;
}

void tier_forget(struct thread *thread, uint64_t tag)
{
	struct tier tier;

	if (tier_enter(thread, &tier)) {
		tier_remove(&tier, tag);
		tier_leave(thread);
	} else if (tier_is_on(thread->seg)) {
		/* This process cannot map the tier, so it voids all that the file has there. */
		atomic_fetch_add(&thread->seg->files[tag_file(tag)].tier_epoch, 2);
	}
}

bool tier_suspend_file(struct thread *thread, uint32_t file)
{
	struct file_entry *entry = &thread->seg->files[file];
	bool locked = lock_is_held_by(thread, &entry->lock);

	/* Without the file's lock we change no page, and must not end another's suspension. */
	if (locked)
		atomic_fetch_or(&entry->tier_epoch, 1);
	else
		atomic_fetch_add(&entry->tier_epoch, 2);
	return locked;
}

void tier_resume_file(struct file_entry *entry)
{
	if (atomic_load(&entry->tier_epoch) % 2)
		atomic_fetch_add(&entry->tier_epoch, 1);
}

static void switch_on(struct segment *seg, uint64_t bytes)
{
	struct tier_state *state = &seg->header->tier;

	if (bytes == 0)
		return;
	memset(seg->tier, 0, bytes / INDEX_SHARE);
	for (uint32_t i = 0; i < TIER_COUNTS; i++)
		POKE(state->counts[i], 0);
	atomic_raise(&state->head, 1);
	atomic_store(&state->bytes, bytes);
}

static int switch_off(struct thread *thread)
{
	struct segment *seg = thread->seg;
	int err = 0;

	atomic_store(&seg->header->tier.bytes, 0);
	for (uint32_t id = slot_top(seg); id > 0 && err == 0; id--)
		err = wait_for_note(thread, id, &seg->slots[id].in_tier, 1);
	return err;
}

int tier_format(struct segment *seg, uint64_t bytes)
{
	int err = segment_expose_tier(seg, bytes);

	if (err == 0 && bytes)
		err = segment_reserve(seg, seg->tier, bytes);
	if (err == 0) {
		atomic_store(&seg->header->tier.reserved, bytes);
		switch_on(seg, bytes);
	}
	return err;
}

int tier_resize(struct thread *thread, uint64_t bytes)
{
	struct segment *seg = thread->seg;
	struct tier_state *state = &seg->header->tier;
	uint64_t old = atomic_load(&state->bytes);
	uint64_t keep = atomic_load(&state->reserved);
	int err = segment_expose_tier(seg, bytes > keep ? bytes : keep);

	if (err < 0)
		return err;
	/* `reserved` rises first, so that the next resize gives back what a death leaves. */
	atomic_raise(&state->reserved, bytes);
	if (bytes > old)
		err = segment_reserve(seg, seg->tier + old, bytes - old);
	if (err == 0 && (bytes != old || bytes == 0)) {
		err = switch_off(thread);
		switch_on(seg, err < 0 ? old : bytes);
	}
	/*
	 * A failure keeps all the old memory: a thread that entered before an earlier resizer died
	 * may still be anywhere in it.
	 */
	if (err == 0)
		keep = bytes;

	uint64_t reserved = atomic_load(&state->reserved);

	if (reserved > keep)
		segment_give_back(seg, seg->tier + keep, reserved - keep);
	atomic_store(&state->reserved, keep);
	return err;
}

uint64_t tier_pages(const struct segment *seg)
{
	uint64_t bytes = PEEK(seg->header->tier.bytes);
	uint64_t pages = 0;

	if (bytes == 0)
		return 0;
	struct tier tier = layout_for(seg, bytes);
	uint64_t newest = region_of(&tier, PEEK(tier.state->head));

	for (uint32_t i = 0; i < TIER_COUNTS; i++) {
		uint64_t word = PEEK(tier.state->counts[i]);

		if ((uint32_t)(newest - (word >> COUNT_SHIFT)) < TIER_COUNTS)
			pages += (uint32_t)word;
	}
	return pages;
}
