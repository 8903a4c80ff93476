/*
 * A process's attachment to a pool.
 *
 * Every attachment holds the liveness lock LIVENESS_ATTACHED. bp_remove() takes it exclusively, and
 * so learns that the pool is unused.
 */
#include "lib/admin/attach.h"

#include "lib/base/error.h"
#include "lib/base/session.h"
#include "lib/os/fd_cache.h"
#include "lib/os/shm_object.h"
#include "shm/base/liveness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool pool_is_named(bp_pool *pool)
{
	struct stat st;

	if (lstat(pool->seg.path, &st) < 0)
		return errno != ENOENT;
	return st.st_dev == pool->seg.device && st.st_ino == pool->seg.inode;
}

static void pool_free(bp_pool *pool)
{
	liveness_drop(pool->liveness);
	segment_unmap(&pool->seg);
	free(pool->fds);
	free(pool);
}

static int take_attached_lock(bp_pool *pool, bool alone)
{
	struct segment *seg = &pool->seg;
	uint32_t buffers = buffer_count(seg);

	if (buffers < MIN_BUFFERS || buffers > seg->geometry.max_buffers)
		return fail(-EPROTO, "pool %s has a damaged header", pool->name);
	pool->fds = calloc(seg->geometry.max_files + 1, sizeof(struct cached_fd *));

	int err = pool->fds ? liveness_take(seg, LIVENESS_ATTACHED, 1,
					    alone ? LIVENESS_EXCLUSIVE : LIVENESS_INHERITED,
					    &pool->liveness)
			    : -ENOMEM;

	if (err == -EAGAIN && alone)
		return fail(-EBUSY, "pool %s is in use; stop its users, or force it", pool->name);
	if (err == -EAGAIN || (err == 0 && !pool_is_named(pool)))
		return fail(-ENOENT, "pool %s is being removed", pool->name);
	return err < 0 ? fail_errno(err, "cannot attach to pool %s", pool->name) : 0;
}

int pool_attach(const char *name, bool alone, bp_pool **result)
{
	struct object object;
	struct preamble preamble;
	struct stat st;
	int err = object_locate(name, &object);
	int fd = err < 0 ? err : object_open(&object, &st, &preamble);

	if (fd < 0)
		return fd;
	bp_pool *pool = calloc(1, sizeof(*pool));

	err = pool ? segment_map(&pool->seg, fd, &preamble) : -ENOMEM;
	if (err < 0) {
		free(pool);
		close(fd);
		return fail_errno(err, "cannot map pool %s", object.name);
	}
	memcpy(pool->seg.path, object.path, sizeof(object.path));
	pool->name = pool->seg.path + (object.name - object.path);
	pool->timeout_ns = -1;
	pool->lent_rights = geteuid() == 0 && st.st_uid != 0;
	pool->owner = st.st_uid;
	pool->group = st.st_gid;
	err = take_attached_lock(pool, alone);
	if (err < 0) {
		pool_free(pool);
		return err;
	}
	*result = pool;
	return 0;
}

int bp_attach(const char *name, bp_pool **pool)
{
	if (!pool)
		return fail_null();
	*pool = NULL;
	return pool_attach(name, false, pool);
}

int bp_detach(bp_pool *pool)
{
	if (!pool)
		return fail_null();
	uint32_t held = sessions_held(pool);
	int result = 0;

	if (held)
		return fail(-EBUSY, "cannot detach from pool %s with %u pages held; put them first",
			    pool->name, held);
	while (pool->handles) {
		int err = bp_close(pool->handles);

		if (err < 0)
			result = err;
	}
	sessions_end(pool);
	fd_cache_close_all(pool);
	pool_free(pool);
	return result;
}

size_t bp_page_size(const bp_pool *pool)
{
	return pool ? pool->seg.geometry.page_size : 0;
}

int bp_set_timeout(bp_pool *pool, int milliseconds)
{
	if (!pool)
		return fail_null();
	if (milliseconds < -1)
		return fail(-EINVAL, "bad time limit %d: use milliseconds, or -1 for none",
			    milliseconds);
	POKE(pool->timeout_ns, milliseconds < 0 ? -1 : milliseconds * (int64_t)MILLISECOND_NS);
	return 0;
}
