/*
 * Asking a handle's fd for the errors that only it may have heard of.
 *
 * A sync without a witness misses an error if outsiders have taken the kernel's other reports. It
 * counts itself in the entry, so each older fd is asked at its next sync or close. A close takes an
 * fd away, so it first has the kernel write the pages while that fd can still hear of a failure.
 */
#include "lib/store/witness.h"

#include "lib/base/describe.h"
#include "lib/os/bytes.h"
#include "lib/store/fsync.h"
#include "lib/store/lost_write.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>

#define SYNCER_WAIT_NS (2 * SECOND_NS) /* A close must not hang on a syncer that is stopped. */

int witness_ask_fd(struct session *session, struct cached_fd *cached_fd)
{
	const struct file_entry *entry = &session->thread.seg->files[cached_fd->file];
	uint32_t unwitnessed_syncs = PEEK(entry->unwitnessed_syncs);
	int fd = fd_cache_number(cached_fd->pool, cached_fd);
	int result = 0;

	if (fd >= 0 && PEEK(cached_fd->errors_cleared) == atomic_load(&entry->errors_cleared))
		result = cached_fd->on_overlay ? -bytes_sync(fd)
					       : lost_write_ask(session, cached_fd, fd);
	if (result < 0)
		return result;
	if (result > 0)
		event_sync_error(&session->thread, cached_fd->file, result);
	POKE(cached_fd->unwitnessed_syncs, unwitnessed_syncs);
	return 0;
}

static bool has_missed_a_sync(const struct file_entry *entry, const struct cached_fd *cached_fd)
{
	return PEEK(cached_fd->unwitnessed_syncs) != PEEK(entry->unwitnessed_syncs);
}

int witness_ask(struct session *session, bp_file *file, bool wait)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	struct file_entry *entry = file->entry;

	if (!has_missed_a_sync(entry, file->plain) || atomic_load(&entry->name) == NAME_DELETED)
		return 0;
	while (!fsync_try_lock(thread, entry)) {
		if (!wait)
			return 0;
		int err = lock_wait(thread, &entry->fsync_lock, false);

		if (err < 0)
			return fail_wait(session, err, "the fsync of ", file->id);
	}
	bool nowait = thread->nowait;

	/* We wait only briefly for ask_lock, since its holder may be stopped. */
	thread->nowait |= !wait;

	int wait_err = atomic_load(&entry->sync_error) ? 0 : witness_ask_fd(session, file->plain);
	int err = atomic_load(&entry->sync_error);

	thread->nowait = nowait;
	lock_release(thread, &entry->fsync_lock);
	return err ? fsync_fail(thread->seg, file->id, err) : wait ? wait_err : 0;
}

/*
 * Whether errors could go unheard once the attachment's fd is gone. On an overlay that includes one
 * that only this fd still has.
 */
static bool takes_errors_along(bp_pool *pool, uint32_t file, enum leaver leaver)
{
	const struct file_entry *entry = &pool->seg.files[file];

	if (leaver == LEAVER_HANDLE || atomic_load(&entry->sync_error) ||
	    atomic_load(&entry->name) == NAME_DELETED)
		return false;
	struct cached_fd *writable = fd_cache_find(pool, file, O_RDWR);
	struct cached_fd *cached_fd = writable ? writable : fd_cache_find(pool, file, O_RDONLY);

	if (!cached_fd)
		return false;
	bool result =
		(file_has_unchecked_writes(entry) &&
		 (leaver == LEAVER_LAST || (writable && fsync_is_witness(entry, cached_fd)))) ||
		(cached_fd->on_overlay && has_missed_a_sync(entry, cached_fd));

	fd_cache_put(cached_fd);
	return result;
}

/* Returns whether it got fsync_lock. If not, the close leaves the writes as a death would. */
static bool lock_for_close(struct thread *thread, struct file_entry *entry, bool wait)
{
	int64_t timeout_ns = thread->timeout_ns;
	bool locked;

	if (timeout_ns < 0)
		thread->timeout_ns = (int64_t)(thread->waited_ns + SYNCER_WAIT_NS);
	/* The close cannot be made again from here, so the wait must not pause. */
	thread->short_waits = true;
	while (!(locked = fsync_try_lock(thread, entry)) && wait &&
	       lock_wait(thread, &entry->fsync_lock, false) == 0)
		continue;
	thread->short_waits = false;
	thread->timeout_ns = timeout_ns;
	return locked;
}

void witness_close(struct session *session, bp_file *file, enum leaver leaver)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	struct file_entry *entry = file->entry;
	bool write_out = takes_errors_along(file->pool, file->id, leaver);

	if ((!write_out && !has_missed_a_sync(entry, file->plain) &&
	     !file_has_unchecked_writes(entry)) ||
	    atomic_load(&entry->name) == NAME_DELETED || !lock_for_close(thread, entry, write_out))
		return;
	bool nowait = thread->nowait;

	/* We wait only briefly for ask_lock, since its holder may be stopped. */
	thread->nowait = true;
	/* Asking through an overlay takes a sync, which a close makes only if it must. */
	if (!atomic_load(&entry->sync_error) && !file->plain->on_overlay)
		(void)witness_ask_fd(session, file->plain);
	if (write_out)
		(void)fsync_write_out(session, file->id);
	thread->nowait = nowait;
	lock_release(thread, &entry->fsync_lock);
}
