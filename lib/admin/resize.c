/*
 * Resizing a live pool.
 *
 * resize_lock allows one resize at a time, and guards buffer_count, buffer_reach and buffer_top. A
 * death may leave pages or reserved memory above the size, which the next resize clears away.
 */
#include "lib/admin/resize.h"

#include "lib/admin/shrink.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/memory_limit.h"
#include "lib/os/rights.h"
#include "shm/base/cancel.h"
#include "shm/base/parts.h"
#include "shm/base/wakeup.h"
#include "shm/lock/events.h"
#include "shm/lock/lockword.h"
#include "shm/lock/repair.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"

#include <inttypes.h>

#define STEP_BYTES (UINT64_C(32) << 20) /* A growth reports its progress after each step. */

/* Reserves all of a growth's memory in advance, so that a failure changes nothing. */
static int reserve(const struct resize *resize)
{
	bp_pool *pool = PEEK(resize->session->pool);
	struct segment *seg = &pool->seg;
	uint32_t old = buffer_count(seg);
	uint32_t step = (uint32_t)(STEP_BYTES >> seg->page_shift);
	uint64_t bytes = (uint64_t)resize->buffers << seg->page_shift;
	uint64_t more = segment_footprint(&seg->geometry, resize->buffers) -
			segment_footprint(&seg->geometry, old);
	int err = memory_limit_check(pool->name, bytes, more);

	if (err == 0 && segment_length(&seg->geometry, resize->buffers) > file_size_limit())
		return fail(
			-EFBIG,
			"pool %s would be larger than `ulimit -f` allows a file to be; raise that",
			pool->name);
	for (uint32_t have = old; have < resize->buffers && err == 0;) {
		uint32_t next =
			(uint32_t)least((have / step + 1) * (uint64_t)step, resize->buffers);

		err = segment_reserve_pages(seg, have, next);
		if (err == 0 && next == resize->buffers)
			err = segment_reserve_tables(seg, next);
		if (err == -ENOSPC)
			return memory_limit_fail_full(pool->name, bytes, more);
		if (err < 0)
			return fail_errno(err, "cannot get memory for pool %s", pool->name);
		have = next;
		err = resize_report(resize, have - old, resize->buffers - old, 0);
	}
	return err;
}

static int grow(const struct resize *resize)
{
	struct session *session = resize->session;
	struct segment *seg = session->thread.seg;
	uint32_t top = buffer_top(seg);
	int err = reserve(resize);

	if (err < 0)
		return err;
	if (resize->buffers > top)
		atomic_store(&seg->header->buffer_top, resize->buffers);
	err = hash_grow(&session->thread, resize->buffers);
	if (err < 0)
		return fail_wait(session, err, "the hash table", 0);
	freelist_grow(&session->thread, resize->buffers);
	return 0;
}

static int shrink(const struct resize *resize)
{
	struct session *session = resize->session;
	uint32_t old = buffer_count(session->thread.seg);

	if (resize->buffers < old)
		freelist_shrink(&session->thread, resize->buffers);

	int err = shrink_empty_buffers(resize);

	if (err < 0)
		freelist_grow(&session->thread, old);
	return err;
}

/* Frees the memory above both the size and any page that an interrupted shrink has left. */
static void give_back_unused(struct segment *seg)
{
	struct header *header = seg->header;
	uint32_t keep = atomic_load(&header->buffer_reach);

	segment_give_back_pages(seg, keep > buffer_count(seg) ? keep : buffer_count(seg));
}

static int resize_locked(const struct resize *resize)
{
	struct segment *seg = resize->session->thread.seg;
	struct header *header = seg->header;
	int err = 0;

	/* Memory that a killed growth reserved would count against the memory limit, so free it. */
	give_back_unused(seg);
	if (buffer_count(seg) > atomic_load(&header->buffer_reach))
		atomic_store(&header->buffer_reach, buffer_count(seg));
	/*
	 * After a killed shrink, both a shrink and a growth may be due. The growth comes last, as
	 * it cannot be undone.
	 */
	if (resize->buffers < atomic_load(&header->buffer_reach))
		err = shrink(resize);
	if (err == 0 && resize->buffers > buffer_count(seg))
		err = grow(resize);
	if (err == 0)
		atomic_store(&header->buffer_reach, resize->buffers);
	give_back_unused(seg);
	wakeup_now(header);
	return err;
}

static int plan(const bp_pool *pool, int64_t bytes, unsigned flags, uint32_t *buffers)
{
	const struct segment *seg = &pool->seg;
	int64_t max = (int64_t)seg->geometry.max_buffers << seg->page_shift;
	int64_t min = (int64_t)MIN_BUFFERS << seg->page_shift;

	if (flags & BP_RELATIVE && bytes <= max)
		bytes += (int64_t)buffer_count(seg) << seg->page_shift;
	if (bytes < min || bytes > max)
		return fail(-EINVAL,
			    "bad size of %" PRId64
			    " bytes for pool %s: use from %d buffers (%" PRId64
			    " KiB) to its --max-size (%" PRId64 " KiB)",
			    bytes, pool->name, MIN_BUFFERS, min / 1024, max / 1024);
	*buffers = (uint32_t)(bytes >> seg->page_shift);
	return 0;
}

/* Takes resize_lock, after repairing a dead owner. Returns -EBUSY if a live thread has it. */
static int lock_resize(struct session *session)
{
	struct thread *thread = &session->thread;
	struct lock *lock = &thread->seg->header->resize_lock;

	while (lock_try(thread, lock) < 0) {
		uint32_t owner = atomic_load(&lock->word) & LOCK_OWNER;
		int dead = owner && owner <= slot_top(thread->seg)
				   ? repair_if_dead(thread->seg, owner)
				   : 0;

		if (dead < 0)
			return fail_errno(dead, "cannot tell whether another resize is under way");
		if (owner && !dead)
			return fail(
				-EBUSY, "process %d is resizing pool %s already",
				PEEK(thread->seg->slots[least(owner, slot_top(thread->seg))].pid),
				PEEK(session->pool)->name);
	}
	return 0;
}

int resize_pool(struct session *session, int64_t bytes, unsigned flags,
		int (*progress)(const struct bp_resize_progress *progress, void *arg), void *arg)
{
	struct resize resize = {.session = session, .progress = progress, .arg = arg};
	int err = lock_resize(session);

	if (err < 0)
		return err;
	err = plan(PEEK(session->pool), bytes, flags, &resize.buffers);
	if (err == 0) {
		const struct segment *seg = session->thread.seg;
		uint64_t before = (uint64_t)buffer_count(seg) << seg->page_shift;
		uint64_t start = monotonic_ns();

		err = resize_locked(&resize);
		event_resize(&session->thread, RESIZED_POOL, start, before,
			     (uint64_t)resize.buffers << seg->page_shift, err);
	}
	count(&session->thread, COUNT_resizes, err == 0);
	lock_release(&session->thread, &session->thread.seg->header->resize_lock);
	return err;
}

int bp_resize(bp_pool *pool, int64_t bytes, unsigned flags,
	      int (*progress)(const struct bp_resize_progress *progress, void *arg), void *arg)
{
	NO_CANCEL();
	struct session *session;

	if (!pool)
		return fail_null();
	if (flags & ~BP_RELATIVE)
		return fail(-EINVAL, "bp_resize: unknown flags %#x", flags);
	int err = session_enter(pool, &session);

	return err < 0 ? err : resize_pool(session, bytes, flags, progress, arg);
}
