/* Resizing the compressed tier. The tier's lock allows one resize at a time. */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/memory_limit.h"
#include "lib/store/compress.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"
#include "shm/table/tier.h"

static int resize_locked(struct session *session, uint64_t bytes)
{
	bp_pool *pool = PEEK(session->pool);
	uint64_t old = atomic_load(&pool->seg.header->tier.bytes);
	uint64_t more = bytes > old ? bytes - old : 0;
	uint64_t total = ((uint64_t)buffer_count(&pool->seg) << pool->seg.page_shift) + bytes;
	/* Free what a killed resize has left, which would count against the memory limit. */
	int err = tier_resize(&session->thread, old);
	int limit_err = err == 0 && more ? memory_limit_check(pool->name, total, more) : 0;

	if (limit_err < 0)
		return limit_err;
	if (err == 0 && bytes != old)
		err = tier_resize(&session->thread, bytes);
	if (err == -ENOSPC)
		return memory_limit_fail_full(pool->name, total, more);
	if (err == -ETIMEDOUT || err == -EDEADLK)
		return fail_wait(session, err, "the compressed tier", 0);
	return err < 0 ? fail_errno(err, "cannot resize the compressed tier of pool %s", pool->name)
		       : 0;
}

int bp_resize_tier(bp_pool *pool, uint64_t bytes)
{
	NO_CANCEL();
	struct session *session;

	if (!pool)
		return fail_null();
	struct lock *lock = &pool->seg.header->tier.lock;
	int err = compress_check_size(&pool->seg.geometry, &bytes);

	if (err >= 0)
		err = session_enter(pool, &session);
	if (err < 0)
		return err;
	err = lock_acquire(&session->thread, lock);
	if (err < 0)
		return fail_wait(session, err, "another resize of the compressed tier", 0);

	uint64_t before = atomic_load(&pool->seg.header->tier.bytes);
	uint64_t start = monotonic_ns();

	err = resize_locked(session, bytes);
	if (bytes != before)
		event_resize(&session->thread, RESIZED_TIER, start, before, bytes, err);
	lock_release(&session->thread, lock);
	return err;
}
