/*
 * A process's attachment to a pool.
 *
 * An attachment takes its record and then looks for a remover. bp_remove() takes that role and then
 * looks for records, so at least one of the two sees the other.
 */
#include "lib/admin/attach.h"

#include "lib/admin/host.h"
#include "lib/base/error.h"
#include "lib/base/session.h"
#include "lib/base/uses.h"
#include "lib/file/open.h"
#include "lib/os/fd_cache.h"
#include "lib/os/shm_object.h"
#include "shm/base/cancel.h"
#include "shm/base/futex.h"
#include "shm/base/liveness.h"
#include "shm/lock/role.h"
#include "shm/pool/occupy.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOKS 4
#define REMOVER_WAIT_MS 100

bool pool_is_named(bp_pool *pool)
{
	struct stat st;

	if (lstat(pool->seg.path, &st) < 0)
		return errno != ENOENT;
	return st.st_dev == pool->seg.device && st.st_ino == pool->seg.inode;
}

static void pool_free(bp_pool *pool)
{
	host_lock();
	host_remove(pool);
	sessions_end(pool);
	process_release(&pool->seg);
	host_unlock();
	if (pool->fds)
		fd_cache_close_all(pool);
	segment_unmap(&pool->seg);
	free(pool->fds);
	free(pool->uses);
	free(pool->pool_locks);
	free(pool);
}

/* A resize may come between reading the size and reading the object's length. */
static int check_length(bp_pool *pool)
{
	struct segment *seg = &pool->seg;
	struct stat st;

	for (int look = 0; look < LOOKS; look++) {
		uint32_t buffers = buffer_count(seg);

		if (buffers < MIN_BUFFERS || buffers > seg->geometry.max_buffers)
			return fail(-EPROTO, "pool %s has a damaged header", pool->name);
		if (fstat(seg->fd, &st) == 0 &&
		    (uint64_t)st.st_size >= segment_length(&seg->geometry, buffers))
			return 0;
	}
	return fail(-EPROTO,
		    "pool %s is cut short or damaged: it has the wrong length; `bufctl remove "
		    "--force` removes it",
		    pool->name);
}

/* Returns 1 if the pool has another attachment, else 0 or an error. */
static int has_others(struct segment *seg)
{
	int found = 0;

	for (uint32_t process = process_top(seg); process > 0 && !found; process--)
		found = process == own_process(seg) ? 0 : process_lives(seg, process);
	return found;
}

static int become_remover(bp_pool *pool)
{
	int result = has_others(&pool->seg);

	if (result == 0)
		result = role_take(&pool->seg, ROLE_REMOVER);
	if (result == 0)
		result = has_others(&pool->seg);
	if (result > 0 || result == -EAGAIN)
		return fail(-EBUSY, "pool %s is in use; stop its users, or force it", pool->name);
	return result < 0 ? fail_errno(result, "cannot attach to pool %s", pool->name) : 0;
}

/* A remover that sees our record gives up at once, so we wait a little for that. */
static bool is_being_removed(bp_pool *pool)
{
	for (int waited = 0; role_is_taken(&pool->seg, ROLE_REMOVER) > 0; waited++) {
		if (waited == REMOVER_WAIT_MS)
			return true;
		sleep_ns(MILLISECOND_NS);
	}
	return false;
}

static int join(bp_pool *pool, bool alone)
{
	int err = pool_register(pool);

	/* Without a record, an operator can still look at a pool that has none to spare. */
	if (err < 0 && err != -EUSERS)
		return fail_errno(err, "cannot attach to pool %s", pool->name);
	err = err < 0 ? 0 : object_check_locks(&pool->seg, pool->name);
	if (err == 0 && alone)
		err = become_remover(pool);
	if (err == 0 && ((!alone && is_being_removed(pool)) || !pool_is_named(pool)))
		return fail(-ENOENT, "pool %s is being removed", pool->name);
	return err;
}

static bool checking_is_wanted(void)
{
	const char *value = secure_getenv("BUFPOOL_CHECK");

	return value && *value && strcmp(value, "0") != 0;
}

int pool_attach(const char *name, bool alone, bp_pool **result)
{
	struct object object;
	struct preamble preamble;
	struct stat st;
	int err = host_set_up();

	if (err >= 0)
		err = object_locate(name, &object);
	int fd = err < 0 ? err : object_open(&object, &st, &preamble);

	if (fd < 0)
		return fd;
	bp_pool *pool = calloc(1, sizeof(*pool));

	err = pool ? segment_map(&pool->seg, fd, &preamble) : -ENOMEM;
	if (err < 0) {
		free(pool);
		segment_close_fd(fd);
		return object_fail_map(err, object.name, &preamble.geometry);
	}
	memcpy(pool->seg.path, object.path, sizeof(object.path));
	pool->name = pool->seg.path + (object.name - object.path);
	pool->timeout_ns = -1;
	pool->open_mark = checking_is_wanted() ? (void *)&pool->open_mark : pool;
	pool->lent_rights = geteuid() == 0 && st.st_uid != 0;
	pool->owner = st.st_uid;
	pool->group = st.st_gid;
	pool->fds = calloc(preamble.geometry.max_files + 1, sizeof(struct cached_fd *));
	pool->uses = calloc(preamble.geometry.max_files + 1, sizeof(*pool->uses));
	pool->pool_locks = calloc(preamble.geometry.max_files + 1, sizeof(*pool->pool_locks));
	clock_find_offset();
	err = pool->fds && pool->uses && pool->pool_locks
		      ? check_length(pool)
		      : fail_errno(-ENOMEM, "cannot attach to pool %s", pool->name);
	if (err < 0) {
		pool_free(pool);
		return err;
	}
	host_lock();
	host_add(pool);
	host_unlock();
	err = join(pool, alone);
	if (err < 0) {
		pool_free(pool);
		return err;
	}
	*result = pool;
	return 0;
}

int bp_attach(const char *name, bp_pool **pool)
{
	NO_CANCEL();
	if (!pool)
		return fail_null();
	*pool = NULL;
	return pool_attach(name, false, pool);
}

int bp_detach(bp_pool *pool)
{
	NO_CANCEL();
	if (!pool)
		return fail_null();
	uint32_t held = sessions_held(pool);
	int result = 0;

	if (held)
		return fail(-EBUSY, "cannot detach from pool %s with %u pages held; put them first",
			    pool->name, held);
	while (pool->handles) {
		/* With an error to tell, we cannot ask the caller to come back. */
		int err = result < 0 ? close_for_good(pool->handles) : bp_close(pool->handles);

		if (err == -EINTR)
			return err;
		if (err < 0 && (result == 0 || !wait_was_interrupted(err)))
			result = err;
	}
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

int bp_interruptible(int how)
{
	return how == 2 ? wait_note_signal() : wait_set_interruptible(how);
}
