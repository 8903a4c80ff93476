/*
 * Verifying the invariants of a live pool.
 *
 * Lists are walked under their locks, a stretch at a time, and a walk ends if its list has changed
 * in between. What no lock guards may be caught in mid-change, so it is a problem only if it is
 * wrong on every one of several looks.
 */
#include "shm/pool/check.h"

#include "shm/base/liveness.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/pool/occupy.h"
#include "shm/table/dirty.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>

#define LOOKS 20
#define STRETCH 1024 /* The most steps under one hold of a spinlock. */

struct checker {
	struct thread *thread;
	struct segment *seg;
	void (*report)(const char *problem, void *arg);
	void *arg;
	int problems;
	int err;
};

/* Looks at one item, and names what is wrong with it or returns NULL. */
typedef const char *inspection(struct checker *checker, uint32_t item);

static bool locked(struct checker *checker, int result)
{
	if (result < 0)
		checker->err = result;
	return result >= 0;
}

static const char *walk_chain(const struct segment *seg, uint32_t bucket)
{
	uint32_t buffers = buffer_top(seg);
	uint32_t steps = 0;

	for (uint32_t id = PEEK(seg->buckets[bucket]); id; id = PEEK(seg->buffers[id].hash_next)) {
		if (id > buffers || ++steps > buffers)
			return "a chain leaves the pool or has a loop";
		uint64_t tag = PEEK(seg->buffers[id].tag);

		if (!tag || hash_chain(seg, tag) != &seg->buckets[bucket])
			return "a chain holds a buffer that does not belong there";
		if (hash_find(seg, tag) != id)
			return "a page is in two buffers";
	}
	return NULL;
}

static const char *inspect_partition(struct checker *checker, uint32_t partition)
{
	struct segment *seg = checker->seg;
	const char *problem = NULL;

	for (uint32_t bucket = partition - 1, mask = bucket; bucket <= mask && !problem;) {
		if (!locked(checker, hash_lock_partition(checker->thread, partition - 1)))
			return NULL;
		mask = PEEK(seg->header->bucket_masks[partition - 1]);
		if (mask < PARTITIONS - 1 || mask & (mask + 1) ||
		    mask >= hash_buckets_for(buffer_top(seg)))
			problem = "its bucket mask is impossible";
		for (uint32_t step = 0; step < STRETCH && bucket <= mask && !problem; step++) {
			problem = walk_chain(seg, bucket);
			bucket += PARTITIONS;
		}
		lock_give_turn(checker->thread, &seg->header->partitions[partition - 1].lock);
	}
	return problem;
}

/* The caller holds the list's lock, and still does afterwards unless checker->err is set. */
static const char *walk_dirty_list(struct checker *checker, uint32_t file)
{
	const struct segment *seg = checker->seg;
	const struct file_entry *entry = &seg->files[file];
	uint32_t serial = entry->dirty_serial;
	uint32_t count = PEEK(entry->dirty_count);
	uint32_t length = 0;
	uint32_t prev = 0;

	for (uint32_t id = entry->dirty_head; id; prev = id, id = seg->links[id].dirty_next) {
		if (id > buffer_top(seg) || seg->links[id].dirty_prev != prev)
			return "its dirty list is broken";
		if (PEEK(seg->links[id].dirty_file) != file ||
		    tag_file(PEEK(seg->buffers[id].tag)) != file)
			return "its dirty list holds a clean page or another file's";
		if (++length % STRETCH == 0 &&
		    (!locked(checker, dirty_give_turn(checker->thread, file)) ||
		     entry->dirty_serial != serial || PEEK(entry->dirty_count) != count))
			return NULL;
	}
	if (prev != entry->dirty_tail || length != count)
		return "its dirty list has the wrong end or length";
	return length && !file_in_use(entry) ? "is free but has dirty pages" : NULL;
}

static const char *inspect_file(struct checker *checker, uint32_t file)
{
	struct file_entry *entry = &checker->seg->files[file];

	if (!locked(checker, dirty_lock(checker->thread, file)))
		return NULL;
	const char *problem = walk_dirty_list(checker, file);

	if (checker->err < 0)
		return NULL;
	lock_release(checker->thread, &entry->dirty_lock);
	if (!problem && atomic_load(&entry->synced) > atomic_load(&entry->changes))
		return "has synced more changes than were made";
	return problem;
}

static const char *inspect_member(struct checker *checker, uint32_t file)
{
	const struct file_entry *entry = &checker->seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);

	if (!journal)
		return atomic_load(&entry->journal_id) ? "has a member's id but no journal" : NULL;
	if (journal > MAX_JOURNALS || journal_next(checker->seg, journal - 1) != journal)
		return "belongs to a journal that is not in use";
	return file_in_use(entry) ? NULL : "is free but belongs to a journal";
}

/* Positions only rise, so each is read before the one that it must not exceed. */
static const char *inspect_journal(struct checker *checker, uint32_t journal)
{
	const struct segment *seg = checker->seg;
	const struct journal *state = journal_at(seg, journal);
	uint64_t synced = atomic_load(&state->synced);
	uint64_t drained = atomic_load(&state->drained);
	uint64_t head = atomic_load(&state->head);
	uint32_t own = atomic_load(&state->file);

	if (synced > drained || drained > head)
		return "has synced or drained more records than it has had";
	if (head > atomic_load(&state->drained) + journal_ring_bytes(&seg->geometry))
		return "has more records than its ring holds";
	if (own && (own > file_top(seg) || atomic_load(&seg->files[own].journal) != journal))
		return "has lost the entry of its file";
	return NULL;
}

/*
 * Each step follows the list by one buffer, and counts one more buffer if it claims to be listed.
 */
static const char *inspect_freelist(struct checker *checker, uint32_t item)
{
	struct segment *seg = checker->seg;
	struct header *header = seg->header;
	uint32_t length = 0;
	uint32_t flagged = 0;
	bool changed = false;

	(void)item;
	if (!locked(checker, freelist_lock(checker->thread)))
		return NULL;
	uint32_t buffers = buffer_top(seg);
	uint32_t head = header->free_head;
	uint32_t count = PEEK(header->free_count);
	uint32_t id = head;

	for (uint32_t step = 1; step <= buffers && !changed; step++) {
		flagged += PEEK(seg->links[step].free_next) != 0;
		if (id && id <= buffers) {
			id = PEEK(seg->links[id].free_next);
			length++;
		}
		if (step % STRETCH)
			continue;
		lock_give_turn(checker->thread, &header->free_lock);
		if (!locked(checker, freelist_lock(checker->thread)))
			return NULL;
		changed = header->free_head != head || PEEK(header->free_count) != count;
	}
	lock_release(checker->thread, &header->free_lock);
	return changed || (id == FREELIST_END && length == flagged && length == count)
		       ? NULL
		       : "is broken or has the wrong length";
}

static bool noted_by_anybody(const struct segment *seg, uint32_t id)
{
	for (uint32_t slot = slot_top(seg); slot > 0; slot--)
		if (slot_find_hold(&seg->slots[slot], id, HOLD_NOTE) >= 0)
			return true;
	return false;
}

static const char *inspect_untagged(struct checker *checker, uint32_t id)
{
	struct segment *seg = checker->seg;

	if (page_is_valid(&seg->buffers[id]) || buffer_is_dirty(seg, id))
		return "is valid or dirty without a tag";
	if (PEEK(seg->links[id].free_next) || noted_by_anybody(seg, id) || id > buffer_count(seg) ||
	    atomic_load(&seg->header->free_resizer) || freelist_is_incomplete(seg->header))
		return NULL;
	return "is lost: untagged, but neither free nor held";
}

static const char *inspect_dirty_link(struct checker *checker, uint32_t id, uint32_t file)
{
	struct segment *seg = checker->seg;

	if (!locked(checker, dirty_lock(checker->thread, file)))
		return NULL;
	const struct buffer_links *links = &seg->links[id];
	bool listed = PEEK(links->dirty_file) != file;

	if (!listed && links->dirty_prev == 0)
		listed = seg->files[file].dirty_head == id;
	else if (!listed && links->dirty_prev <= buffer_top(seg))
		listed = PEEK(seg->links[links->dirty_prev].dirty_file) == file &&
			 seg->links[links->dirty_prev].dirty_next == id;
	lock_release(checker->thread, &seg->files[file].dirty_lock);
	return listed ? NULL : "is dirty but not on its file's list";
}

static const char *inspect_buffer(struct checker *checker, uint32_t id)
{
	struct segment *seg = checker->seg;
	struct buffer *buffer = &seg->buffers[id];
	uint32_t writer = page_writer(buffer);
	uint64_t tag = atomic_load(&buffer->tag);
	uint32_t file = tag_file(tag);
	uint32_t dirty_file = atomic_load(&seg->links[id].dirty_file);

	if (writer &&
	    (writer > slot_top(seg) || slot_find_hold(&seg->slots[writer], id, HOLD_NOTE) < 0))
		return "is locked by a slot that has not noted it";
	if (!tag)
		return inspect_untagged(checker, id);
	if (id > buffer_count(seg) && id > atomic_load(&seg->header->buffer_reach))
		return "has a page, but its memory was given back";
	if (atomic_load(&buffer->word) & WORD_DIRTY && !dirty_file)
		return "passes for dirty, but is on no list";
	if (PEEK(seg->links[id].log_file) && !(atomic_load(&buffer->word) & WORD_LOGGED))
		return "names a log that its lock word does not show";
	if (dirty_file && dirty_file != file)
		return "is dirty for another file than its own";
	if (!file || file > file_top(seg))
		return "is tagged with a file that never was";
	if (page_is_valid(buffer)) {
		if (!file_in_use(&seg->files[file]) ||
		    tag_page(tag) >= atomic_load(&seg->files[file].page_limit))
			return "holds a page that its file's entry does not cover";
		int found = hash_peek(seg, tag) == id ? (int)id : hash_lookup(checker->thread, tag);

		if (locked(checker, found) && (uint32_t)found != id)
			return "is valid but not in the hash table";
	}
	return dirty_file ? inspect_dirty_link(checker, id, file) : NULL;
}

static const char *inspect_slot(struct checker *checker, uint32_t id)
{
	struct segment *seg = checker->seg;
	const struct slot *slot = &seg->slots[id];
	uint32_t live = atomic_load(&slot->undo_live);
	bool busy = live || atomic_load(&slot->appending) || atomic_load(&slot->writing) ||
		    atomic_load(&slot->in_tier);

	for (uint32_t i = 0; i < SLOT_HOLDS; i++) {
		uint32_t hold = atomic_load(&slot->holds[i]);

		if (hold &&
		    (hold_buffer(hold) > buffer_top(seg) || i >= atomic_load(&slot->hold_top)))
			return "has a hold that nobody would find";
		busy |= hold != 0;
	}
	uint32_t owner = atomic_load(&seg->slot_owners[id]);

	if (slot_in_use(slot) &&
	    (owner > process_top(seg) || !(atomic_load(&seg->processes[owner]) & PROCESS_ATTACHED)))
		return "is in use by no process";
	if (busy && !slot_in_use(slot))
		return "is free but holds something";
	for (; live; live &= live - 1) {
		uint32_t buffer = PEEK(slot->undos[__builtin_ctz(live)].buffer);

		if (buffer > buffer_top(seg) || page_writer(&seg->buffers[buffer]) != id)
			return "is changing a buffer that it has not locked";
	}
	return NULL;
}

#define HEADER_LOCKS 5
#define FILE_LOCKS 7
#define JOURNAL_LOCKS 5
#define FIXED_LOCKS (HEADER_LOCKS + PARTITIONS + NAME_LOCKS)

/* Numbers the locks from 1: the header's, the partitions', then each file's. */
static struct lock *nth_lock(const struct segment *seg, uint32_t item)
{
	struct header *header = seg->header;
	struct lock *own[HEADER_LOCKS] = {&header->free_lock, &header->table_lock,
					  &header->tier.lock, &header->resize_lock,
					  &header->syncfs_lock};

	if (item <= HEADER_LOCKS)
		return own[item - 1];
	if (item <= HEADER_LOCKS + PARTITIONS)
		return &header->partitions[item - HEADER_LOCKS - 1].lock;
	if (item <= FIXED_LOCKS)
		return &header->name_locks[item - HEADER_LOCKS - PARTITIONS - 1];
	item -= FIXED_LOCKS + 1;
	struct file_entry *entry = &seg->files[item / FILE_LOCKS + 1];
	struct lock *locks[] = {&entry->lock,	     &entry->fsync_lock,
				&entry->dirty_lock,  &entry->group_sync_lock,
				&entry->length_lock, &entry->name_lock,
				&entry->ask_lock};

	return locks[item % FILE_LOCKS];
}

static const char *check_owner(const struct segment *seg, struct lock *lock)
{
	uint32_t owner = atomic_load(&lock->word) & LOCK_OWNER;

	if (!owner)
		return NULL;
	for (uint32_t i = 0; i < SLOT_LOCKS && owner <= slot_top(seg); i++)
		if (PEEK(seg->slots[owner].locks[i]) == (char *)lock - (char *)seg->header &&
		    slot_in_use(&seg->slots[owner]))
			return NULL;
	return "is held by a slot that has not noted it";
}

static const char *inspect_lock(struct checker *checker, uint32_t item)
{
	return check_owner(checker->seg, nth_lock(checker->seg, item));
}

static const char *inspect_journal_lock(struct checker *checker, uint32_t item)
{
	struct journal *state = journal_at(checker->seg, (item - 1) / JOURNAL_LOCKS + 1);
	struct lock *locks[JOURNAL_LOCKS] = {&state->append_lock, &state->drain_lock,
					     &state->sync_lock, &state->checkpoint_lock,
					     &state->members_lock};

	return check_owner(checker->seg, locks[(item - 1) % JOURNAL_LOCKS]);
}

static void inspect_all(struct checker *checker, const char *what, uint32_t items,
			inspection *inspect)
{
	for (uint32_t item = 1; item <= items && checker->err == 0; item++) {
		const char *problem = inspect(checker, item);
		char line[160];

		for (int looks = 1; problem && looks < LOOKS; looks++) {
			sched_yield();
			problem = inspect(checker, item);
		}
		if (!problem)
			continue;
		checker->problems++;
		(void)snprintf(line, sizeof(line), "%s %u: %s", what, item, problem);
		if (checker->report)
			checker->report(line, checker->arg);
	}
}

int check_segment(struct thread *thread, void (*report)(const char *problem, void *arg), void *arg)
{
	struct segment *seg = thread->seg;
	struct checker checker = {.thread = thread, .seg = seg, .report = report, .arg = arg};
	int err = repair_all(seg);

	if (err < 0)
		return err;
	/* Each stage trusts the one before: a lost lock would block it, a broken chain trap it. */
	inspect_all(&checker, "lock", FIXED_LOCKS + FILE_LOCKS * file_top(seg), inspect_lock);
	inspect_all(&checker, "journal lock", JOURNAL_LOCKS * MAX_JOURNALS, inspect_journal_lock);
	if (checker.problems)
		return checker.problems;
	inspect_all(&checker, "partition", PARTITIONS, inspect_partition);
	if (checker.problems)
		return checker.problems;
	inspect_all(&checker, "freelist", 1, inspect_freelist);
	inspect_all(&checker, "file", file_top(seg), inspect_file);
	inspect_all(&checker, "file", file_top(seg), inspect_member);
	inspect_all(&checker, "journal", MAX_JOURNALS, inspect_journal);
	inspect_all(&checker, "slot", slot_top(seg), inspect_slot);
	inspect_all(&checker, "buffer", buffer_top(seg), inspect_buffer);
	return checker.err < 0 ? checker.err : checker.problems;
}
