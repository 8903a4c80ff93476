/*
 * Getting a page's buffer, locked.
 *
 * A lookup takes no lock, so the tag is checked once the buffer is held. A new tag is inserted
 * under the lock of its hash partition. A thread that fails or dies while it reads a page in leaves
 * the buffer empty, and the next thread that wants the page fills it.
 */
#include "lib/page/fetch.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/cut.h"
#include "lib/file/size.h"
#include "lib/page/hit_stats.h"
#include "lib/page/ring.h"
#include "lib/store/drop.h"
#include "lib/store/evict.h"
#include "lib/store/io.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/lock/repair.h"
#include "shm/policy/policy.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"
#include "shm/watch/sample.h"

#include <inttypes.h>

static enum hold_kind kind_of(enum fetch how)
{
	return how == FETCH_READ ? HOLD_READ : HOLD_PIN;
}

static bool is_for_writing(enum fetch how)
{
	return how == FETCH_WRITE || how == FETCH_BLANK;
}

/* Makes the caller the writer of an untagged buffer. A scan's ring is tried first. */
static int obtain_buffer(struct session *session, uint32_t hold, bool *was_free)
{
	int id = session->ring ? ring_recycle(session, hold) : 0;

	*was_free = false;
	return id ? id : evict_for_buffer(session, hold, was_free);
}

static void admit(struct session *session, uint32_t id, uint64_t tag, bool was_free)
{
	count(&session->thread, COUNT_buffers_alloc, 1);
	POKE(session->thread.seg->links[id].heat, 0);
	if (session->ring) {
		ring_add(session, id, tag);
		POKE(session->thread.seg->buffers[id].sampled, NOT_SAMPLED);
	} else {
		policy_admit(&session->thread.seg->policy, id, tag, was_free);
		sample_choose(session->thread.seg, id, tag);
	}
}

static void record_get(struct session *session, uint32_t id, enum fetch how, bool valid)
{
	struct thread *thread = &session->thread;
	const struct policy *policy = &thread->seg->policy;

	if (valid && !session->read_ahead)
		hit_stats_hit(session, id, is_for_writing(how));
	else
		hit_stats_miss(session, PEEK(thread->seg->buffers[id].tag), is_for_writing(how));
	sample_use(thread->seg, &thread->seg->buffers[id]);
	if (session->read_ahead)
		session->read_ahead--;
	/* A scan that follows another leaves the pages in that one's ring. */
	else if (!session->ring || !policy_is_ring_only(policy, id))
		policy_touch(policy, &thread->seg->buffers[id]);
}

/*
 * Reads the page in if it must, and downgrades the lock to what `how` asks for. The caller is the
 * buffer's writer. After a failure it keeps only a hold of the kind `otherwise`.
 */
static int fill(struct session *session, bp_file *file, uint32_t id, enum fetch how, uint32_t hold,
		enum hold_kind otherwise)
{
	struct thread *thread = &session->thread;
	bool valid = page_is_valid(&thread->seg->buffers[id]);
	struct page_batch batch;

	batch.count = 1;
	batch.holds[0] = hold;
	batch.ids[0] = id;

	int err = valid || how == FETCH_BLANK ? 0 : io_read(session, file, &batch);

	if (err < 0)
		page_unlock_write(thread, hold, otherwise);
	else if (how == FETCH_READ || how == FETCH_PIN)
		page_unlock_filled(thread, hold, kind_of(how));
	else if (!valid && how == FETCH_WRITE)
		page_set_valid(&thread->seg->buffers[id], true);
	return err < 0 ? err : (int)id;
}

/* Locks a buffer that a lookup found. Returns it, an error, or 0 if it no longer has the page. */
static int lock_found(struct session *session, bp_file *file, uint32_t id, uint64_t tag,
		      enum fetch how, uint32_t hold)
{
	struct thread *thread = &session->thread;
	struct buffer *buffer = &thread->seg->buffers[id];
	bool writing = is_for_writing(how);

	/*
	 * A change reads the buffer's dirty state, so overlap that CPU cache miss with the lock's.
	 */
	if (writing)
		__builtin_prefetch(&thread->seg->links[id]);

	int result = writing ? page_lock_write(thread, hold, id, tag)
			     : page_lock_read(thread, hold, id, tag, kind_of(how));

	if (result == PAGE_EMPTY) {
		writing = true;
		result = page_lock_empty(thread, hold, id, tag);
	}
	if (result != 0)
		return result < 0 ? fail_page(session, result, tag) : 0;

	bool valid = !writing || page_is_valid(buffer);

	/*
	 * A death may have left an empty buffer tagged but outside its hash chain, and another
	 * buffer may have the tag by now.
	 */
	result = valid ? (int)id : hash_lookup(thread, tag);
	if (result != (int)id) {
		page_unlock_write(thread, hold, 0);
		return result < 0 ? fail_page(session, result, tag) : 0;
	}
	record_get(session, id, how, valid);
	return writing ? fill(session, file, id, how, hold, 0) : (int)id;
}

/*
 * Gives the tag to a new, empty buffer and returns it, with the caller as its writer. If another
 * buffer has the tag already, returns 0 and puts that buffer in *other.
 */
static int tag_new(struct session *session, uint64_t tag, uint32_t hold, uint32_t *other)
{
	struct thread *thread = &session->thread;
	bool was_free;
	int id = obtain_buffer(session, hold, &was_free);
	int err = id < 0 && id != -ENOBUFS ? id : hash_lock(thread, tag);

	*other = 0;
	if (err == 0) {
		*other = hash_find(thread->seg, tag);
		if (!*other && id > 0)
			hash_insert(thread->seg, tag, (uint32_t)id);
		hash_unlock(thread, tag);
	}
	if (id > 0 && (*other || err < 0))
		freelist_give(thread, hold);
	if (*other || id < 0)
		return *other ? 0 : id;
	if (err < 0)
		return fail_page(session, err, tag);
	admit(session, (uint32_t)id, tag, was_free);
	return id;
}

/* Handles a miss. Returns the locked buffer, an error, or 0 if the lookup must be repeated. */
static int lock_new(struct session *session, bp_file *file, uint64_t tag, enum fetch how,
		    uint32_t hold)
{
	struct segment *seg = session->thread.seg;
	uint32_t other;

	hash_prefetch(seg, tag);
	policy_prefetch(&seg->policy, tag);
	prefetch_to_write(&file->entry->misses);

	int id = tag_new(session, tag, hold, &other);

	if (id <= 0)
		return id < 0 ? id : lock_found(session, file, other, tag, how, hold);
	hit_stats_miss(session, tag, is_for_writing(how));
	sample_use(seg, &seg->buffers[id]);
	session->read_ahead = 0;
	return fill(session, file, (uint32_t)id, how, hold, 0);
}

uint32_t fetch_batch_limit(const struct thread *thread)
{
	return (uint32_t)least(least(buffer_count(thread->seg) / 8, BATCH_PAGES),
			       holds_left(thread));
}

/*
 * Reads in the listed pages, or without a list those from `first` on up to one that is in a buffer.
 * Sets *passed to how many it has dealt with, and returns how many it has read.
 */
static int fetch_batch(struct session *session, bp_file *file, const uint64_t *numbers,
		       uint64_t first, uint64_t wanted, uint64_t *passed)
{
	struct thread *thread = &session->thread;
	uint64_t end = pages_in(thread->seg, file_size(file->entry));
	uint32_t cuts = atomic_load(&file->entry->cuts);
	uint32_t limit = fetch_batch_limit(thread);
	struct page_batch batch;
	uint64_t last = 0;
	int err = 0;

	batch.count = 0;
	POKE(thread->slot->batching, 1);
	for (*passed = 0; *passed < wanted && batch.count < limit; ++*passed) {
		uint64_t number = numbers ? numbers[*passed] : first + *passed;
		uint32_t other =
			number >= end || hash_peek(thread->seg, tag_make(file->id, number));
		uint32_t hold = hold_alloc(thread);
		int id = other ? 0 : tag_new(session, tag_make(file->id, number), hold, &other);

		if (id > 0) {
			batch.holds[batch.count] = hold;
			batch.ids[batch.count++] = (uint32_t)id;
			last = number;
			continue;
		}
		hold_free(thread, hold);
		err = id == -ENOBUFS ? 0 : id;
		if (id < 0 || !numbers)
			break;
	}
	/* A scan's next batch will look up these chains, so the read hides the wait for them. */
	for (uint64_t number = last + 1; !numbers && number <= last + batch.count; number++)
		__builtin_prefetch(&thread->seg->buffers[PEEK(
			*hash_bucket(thread->seg, hash_of(tag_make(file->id, number))))]);
	if (batch.count)
		err = io_read(session, file, &batch);
	for (uint32_t i = 0; i < batch.count; i++) {
		if (err == 0)
			page_unlock_filled(thread, batch.holds[i], 0);
		else
			page_unlock_write(thread, batch.holds[i], 0);
		hold_free(thread, batch.holds[i]);
	}
	POKE(thread->slot->batching, 0);
	holds_trim(thread);
	/* A read that met a cut is no error. A bad checksum is left for the get of that page. */
	if (err == -ESTALE && (atomic_load(&file->entry->size_word) & SIZE_FINAL_CUT ||
			       last >= pages_in(thread->seg, file_size(file->entry)) ||
			       atomic_load(&file->entry->cuts) != cuts))
		return 0;
	return err < 0 && err != -EBADMSG ? err : (int)batch.count;
}

int fetch_ahead(struct session *session, bp_file *file, uint64_t first, uint64_t wanted)
{
	uint64_t passed;

	return fetch_batch(session, file, NULL, first, wanted, &passed);
}

int fetch_list(struct session *session, bp_file *file, const uint64_t *numbers, uint64_t count)
{
	for (uint64_t at = 0, passed; at < count; at += passed ? passed : 1) {
		int read = fetch_batch(session, file, numbers + at, 0, count - at, &passed);

		if (read < 0)
			return read;
	}
	return 0;
}

static int fetch_anywhere(struct session *session, bp_file *file, uint64_t number, enum fetch how,
			  uint32_t hold)
{
	uint64_t tag = tag_make(file->id, number);

	for (;;) {
		uint32_t id = hash_peek(session->thread.seg, tag);
		int result = id ? lock_found(session, file, id, tag, how, hold)
				: lock_new(session, file, tag, how, hold);

		if (result != 0)
			return result;
	}
}

/* Waits until the page lies within the file and no cut is in the way, or returns -ENXIO. */
static int await_page(struct session *session, bp_file *file, uint64_t number, uint32_t hold)
{
	ONE_WAIT(&session->thread);
	struct segment *seg = session->thread.seg;

	for (;;) {
		uint64_t pages = pages_in(seg, size_current(session, file));

		if (number >= pages)
			return fail(-ENXIO,
				    "page %" PRIu64 " is past the end of %s, which has %" PRIu64
				    " pages",
				    number, path_of(seg, file->id).text, pages);
		if (cut_admits(session, file, number, hold))
			return 0;
		int err = size_await(session, file->id);

		if (err < 0)
			return err;
	}
}

/* The state is tested before the size, so that a cut which ends in between shows in the size. */
static bool is_usable(struct session *session, bp_file *file, uint64_t number, uint32_t hold)
{
	return cut_admits(session, file, number, hold) &&
	       number < pages_in(session->thread.seg, file_size(file->entry));
}

/* Whether a fetch's result stands. A cut that ended since `cuts` was read explains a short read. */
static bool stands(const bp_file *file, int result, bool admitted, uint32_t cuts)
{
	if (result == -ESTALE)
		return admitted && atomic_load(&file->entry->cuts) == cuts;
	return result < 0 || admitted;
}

int fetch_page(struct session *session, bp_file *file, uint64_t number, enum fetch how,
	       uint32_t hold)
{
	for (;;) {
		int result = is_usable(session, file, number, hold)
				     ? 0
				     : await_page(session, file, number, hold);

		if (result < 0)
			return result;
		uint32_t cuts = atomic_load(&file->entry->cuts);

		result = fetch_anywhere(session, file, number, how, hold);
		if (stands(file, result, is_usable(session, file, number, hold), cuts))
			return result;
		/* A cut came between, and may have made the read come up short. */
		page_unlock(&session->thread, hold);
	}
}

int fetch_to_grow(struct session *session, bp_file *file, uint64_t number, enum fetch how,
		  uint32_t hold)
{
	ONE_WAIT(&session->thread);
	for (;;) {
		uint32_t cuts = atomic_load(&file->entry->cuts);
		int result = fetch_anywhere(session, file, number, how, hold);

		if (stands(file, result, cut_admits_growth(session, file, number, hold), cuts))
			return result;
		page_unlock(&session->thread, hold);
		result = size_await(session, file->id);
		if (result < 0)
			return result;
	}
}

static int lock_pinned(struct session *session, bp_file *file, enum fetch how, uint32_t hold)
{
	struct thread *thread = &session->thread;
	uint32_t id = held_buffer(thread, hold);
	uint64_t tag = PEEK(thread->seg->buffers[id].tag);
	int result = how == FETCH_READ ? PAGE_FILLED : page_lock_write(thread, hold, id, tag);

	while (result == PAGE_FILLED) {
		result = page_lock_read(thread, hold, id, tag, HOLD_READ);
		if (result == 0)
			return (int)id;
		if (result == PAGE_EMPTY)
			result = page_lock_empty(thread, hold, id, tag);
	}
	assert(result != PAGE_MOVED);
	if (result < 0)
		return fail_page(session, result, tag);
	return fill(session, file, id, how, hold, HOLD_PIN);
}

int fetch_pinned(struct session *session, bp_file *file, enum fetch how, uint32_t hold)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	uint32_t id = held_buffer(thread, hold);
	struct buffer *buffer = &thread->seg->buffers[id];

	for (;;) {
		int result = lock_pinned(session, file, how, hold);

		if (result < 0 ||
		    cut_admits(session, file, tag_page(PEEK(buffer->tag)), SLOT_HOLDS))
			return result;
		/* A pin may stay on the page in which a cut ends, but a lock waits for the trim. */
		if (how == FETCH_READ)
			hold_set(thread, hold, buffer, hold_make(HOLD_PIN, id));
		else
			page_unlock_write(thread, hold, HOLD_PIN);
		result = size_await(session, file->id);
		if (result < 0)
			return result;
	}
}

/* Returns the slot whose bp_append() has the buffer, or 0. */
static uint32_t appender_of(const struct segment *seg, uint32_t file, uint32_t id)
{
	uint32_t writer = page_writer(&seg->buffers[id]);

	return writer <= slot_top(seg) && atomic_load(&seg->slots[writer].appending) == file
		       ? writer
		       : 0;
}

/*
 * Tags the buffer with the first page past the end that no live thread is appending. Under its
 * partition's lock, a page that is past the end and in no buffer has never been anybody's. Returns
 * 0, an error, or 1 if another buffer has the tag in *tag and must go first.
 */
static int tag_next(struct thread *thread, bp_file *file, uint32_t id, uint64_t *tag)
{
	struct segment *seg = thread->seg;

	for (uint64_t number = 0;; number++) {
		uint64_t end = pages_in(seg, file_size(file->entry));

		number = number < end ? end : number;
		if (number >= MAX_FILE_PAGES)
			return -EFBIG;
		*tag = tag_make(file->id, number);

		int err = hash_lock(thread, *tag);

		if (err < 0)
			return err;
		uint32_t other = hash_find(seg, *tag);
		/*
		 * An appender raises the size before it clears its note, so we read the note first.
		 */
		uint32_t appender = other ? appender_of(seg, file->id, other) : 0;
		bool past_end = file_bytes_in_page(seg, *tag) == 0;

		if (past_end && !other)
			hash_insert(seg, *tag, id);
		hash_unlock(thread, *tag);
		if (past_end && (!appender || repair_if_dead(seg, appender) > 0))
			return other != 0;
	}
}

/*
 * Returns 1 if the caller may add the page that it has tagged. Otherwise it frees the buffer and
 * waits for the cut that is in the way, or that has ended since `cuts` was read.
 */
static int confirm_append(struct session *session, bp_file *file, uint32_t hold, uint64_t tag,
			  uint32_t cuts)
{
	struct thread *thread = &session->thread;

	if (cut_admits_growth(session, file, tag_page(tag), hold) &&
	    atomic_load(&file->entry->cuts) == cuts)
		return 1;
	PUBLISH(thread->slot->appending, 0);

	int err = drop_tag(thread, held_buffer(thread, hold));

	if (err < 0) {
		page_unlock_write(thread, hold, 0);
		return fail_page(session, err, tag);
	}
	freelist_give(thread, hold);
	return size_await(session, file->id);
}

int fetch_append(struct session *session, bp_file *file, uint32_t hold)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;

	for (;;) {
		uint64_t tag = tag_make(file->id, 0);
		uint32_t cuts = atomic_load(&file->entry->cuts);
		bool was_free = false;

		/* This takes in what a dead thread has added to the file. */
		(void)size_current(session, file);

		int id = obtain_buffer(session, hold, &was_free);

		if (id < 0)
			return id;
		atomic_store(&thread->slot->appending, file->id);

		int result = tag_next(thread, file, (uint32_t)id, &tag);

		if (result == 0) {
			result = confirm_append(session, file, hold, tag, cuts);
			if (result > 0) {
				admit(session, (uint32_t)id, tag, was_free);
				return id;
			}
		} else {
			PUBLISH(thread->slot->appending, 0);
			freelist_give(thread, hold);
			result = result < 0 ? fail_page(session, result, tag)
					    : (int)drop_range(session, file->id, tag_page(tag),
							      tag_page(tag) + 1, DROP_PAST_END);
		}
		if (result < 0)
			return result;
	}
}
