/* Reaching the file of a live journal. */
#include "lib/journal/journal_fd.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/inode.h"
#include "shm/base/futex.h"
#include "shm/lock/journal_ring.h"

#include <fcntl.h>
#include <string.h>

int journal_lock_fd(struct session *session, int fd, bool exclusive)
{
	ONE_WAIT(session ? &session->thread : NULL);
	const uint32_t never_changes = 0;

	for (;;) {
		struct flock lock = {.l_type = exclusive ? F_WRLCK : F_RDLCK};

		if (fcntl(fd, F_OFD_SETLK, &lock) == 0)
			return 0;
		if ((errno != EAGAIN && errno != EACCES) || fcntl(fd, F_OFD_GETLK, &lock) < 0)
			return last_error();
		if (lock.l_type == F_RDLCK)
			return -EAGAIN;
		if (lock.l_type == F_UNLCK)
			continue;
		if (!session) {
			sleep_ns(MILLISECOND_NS);
			continue;
		}
		int err = wait_for(&session->thread,
				   &(struct wait){.kind = WAIT_SLOT, .futex = &never_changes});

		if (err < 0)
			return err == -EAGAIN ? -ETIMEDOUT : err;
	}
}

static int fail_to_reach(const struct segment *seg, int err, uint32_t file)
{
	if (err == -ESTALE)
		return fail(
			err,
			"the journal %s was moved, removed or recovered by another pool; open "
			"a file of its folder to go on. If its disk was mounted anew, run `bufctl "
			"remove --force` on the pool instead, and the next open recovers",
			path_of(seg, file).text);
	return fail_file(seg, err, "cannot use the journal", file);
}

static int check_linked(int fd)
{
	struct inode_state state;
	int err = inode_stat_size(fd, &state);

	return err < 0 ? err : state.links ? 0 : -ESTALE;
}

/* A drain that is under way, or that has died, may have written any record. */
static uint64_t written_so_far(const struct journal *state)
{
	return atomic_load(atomic_load(&state->drain_lock.word) ? &state->head : &state->drained);
}

int journal_fd_get(struct session *session, uint32_t journal, struct cached_fd **result)
{
	bp_pool *pool = PEEK(session->pool);
	uint32_t file = atomic_load(&journal_at(&pool->seg, journal)->file);
	int fd = fd_cache_get(pool, file, O_RDWR, result);

	if (fd < 0)
		return fail_to_reach(&pool->seg, fd, file);
	fd = fd_cache_number(pool, *result);
	if (fd >= 0 && !atomic_load(&(*result)->locked)) {
		int err = journal_lock_fd(session, fd, false);

		if (err == 0)
			err = check_linked(fd);
		POKE((*result)->journal_position, written_so_far(journal_at(&pool->seg, journal)));
		PUBLISH((*result)->locked, err == 0);
		fd = err < 0 ? err : fd;
	}
	if (fd >= 0)
		return fd;
	fd_cache_put(*result);
	return fail_to_reach(&pool->seg, fd, file);
}

int journal_check_linked(struct session *session, uint32_t journal)
{
	const struct segment *seg = session->thread.seg;
	struct cached_fd *cached_fd;
	int result = journal_fd_get(session, journal, &cached_fd);

	if (result < 0)
		return result;
	result = check_linked(result);
	fd_cache_put(cached_fd);
	return result < 0 ? fail_to_reach(seg, result, atomic_load(&journal_at(seg, journal)->file))
			  : 0;
}

int journal_check_error(const struct segment *seg, uint32_t journal)
{
	uint32_t file = PEEK(journal_at(seg, journal)->file);
	int err = PEEK(seg->files[file].sync_error);
	char cause[128];

	if (likely(!err))
		return 0;
	return fail(-err,
		    "a sync of the journal %s failed (%s); mend the disk, then run `bufctl "
		    "clear-error` on that file",
		    path_of(seg, file).text, strerror_r(err, cause, sizeof(cause)));
}
