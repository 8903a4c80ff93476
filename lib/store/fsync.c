/*
 * Putting on stable storage what has been written to a file.
 *
 * An entry's fsync_lock lets one fsync of the file run at a time. A failed fsync stays in
 * sync_error, and fails every later sync until an operator clears it.
 */
#include "lib/store/fsync.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/fd_cache.h"
#include "lib/os/folder.h"
#include "lib/store/io.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define MAX_TRIES 8

/*
 * This check is needed because an fsync succeeds even if an outsider has removed the file, or cut
 * off what was written.
 */
int file_check_intact(const struct file_entry *entry, int fd)
{
	for (int tries = 0; tries < MAX_TRIES; tries++) {
		struct inode_state state;
		uint64_t changes = atomic_load(&entry->changes);
		uint64_t size = file_size(entry);
		int err = inode_stat_size(fd, &state);

		if (err < 0)
			return err;
		if (io_file_vanished(entry, &state))
			return -ESTALE;
		if (state.size >= size || state.size >= file_size(entry))
			return 0;
		/* The pool itself may have cut the file and regrown it, which raises `changes`. */
		if (changes == atomic_load(&entry->changes))
			return -ESTALE;
	}
	return 0;
}

/* Returns 0, a negative errno if it could not sync the file, or a failed sync's positive errno. */
static int sync_data(bp_pool *pool, uint32_t file)
{
	struct cached_fd *cached_fd;
	int result = fd_cache_get(pool, file, O_RDONLY, &cached_fd);

	if (result == -ESTALE || result == -EACCES)
		return folder_sync_filesystem(pool, path_of(&pool->seg, file).text);
	if (result < 0)
		return result;
	int fd = fd_cache_number(pool, cached_fd);

	result = fd;
	while (fd >= 0) {
		result = fdatasync(fd) < 0 ? errno : 0;
		if (result != EINTR)
			break;
	}
	/*
	 * Anybody may remove or cut a file that nobody has open, so only an open one is an error.
	 */
	if (result == 0 && file_check_intact(&pool->seg.files[file], fd) == -ESTALE &&
	    liveness_test(&pool->seg, file_liveness_byte(file)) > 0)
		result = -ESTALE;
	fd_cache_put(cached_fd);
	return result;
}

/*
 * Syncs the file's data and its folder, as far as they need it. The caller holds fsync_lock. The
 * synced counts rise only after the fsync, so after a death the next thread repeats it.
 */
static int sync_now(struct session *session, uint32_t file, bool by_worker)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];
	uint64_t changes = atomic_load(&entry->changes);
	uint64_t name_changes = atomic_load(&entry->name_changes);
	int result = 0;

	if (atomic_load(&entry->sync_error))
		return 0;
	if (atomic_load(&entry->synced) < changes && atomic_load(&entry->name) != NAME_DELETED) {
		uint64_t start = monotonic_ns();

		result = sync_data(pool, file);
		count(&session->thread, COUNT_fsync_time_us, monotonic_ns() - start);
		count(&session->thread, COUNT_fsyncs, result >= 0);
		count(&session->thread, COUNT_buffers_backend_fsync, result >= 0 && by_worker);
	}
	if (result == 0 && atomic_load(&entry->name_synced) < name_changes)
		result = folder_sync(pool, path_of(&pool->seg, file).text);
	if (result < 0)
		return fail_io(&pool->seg, result, "cannot sync", file);
	if (result > 0) {
		atomic_store(&entry->sync_error, result);
		return 0;
	}
	atomic_raise(&entry->synced, changes);
	atomic_raise(&entry->name_synced, name_changes);
	return 0;
}

static int fail_sync_error(const struct segment *seg, uint32_t file, int err)
{
	char cause[128];

	return fail(-err,
		    "an fsync of %s failed (%s), so writes to it may be lost; check or restore "
		    "the file, then run `bufctl clear-error`",
		    path_of(seg, file).text, strerror_r(err, cause, sizeof(cause)));
}

int fsync_file(struct session *session, uint32_t file, bool by_worker)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	uint64_t changes = atomic_load(&entry->changes);
	uint64_t name_changes = atomic_load(&entry->name_changes);

	/* Fsyncs run one at a time. The next one covers all who waited, so they share it. */
	for (;;) {
		bool covered = atomic_load(&entry->synced) >= changes &&
			       atomic_load(&entry->name_synced) >= name_changes;
		int err = atomic_load(&entry->sync_error);

		if (!file_in_use(entry))
			return 0;
		if (err || covered)
			return err ? fail_sync_error(thread->seg, file, err) : 0;
		if (lock_try(thread, &entry->fsync_lock) >= 0) {
			err = sync_now(session, file, by_worker);
			lock_release(thread, &entry->fsync_lock);
		} else if ((err = lock_wait(thread, &entry->fsync_lock, false)) < 0) {
			error_set_wait(session, err, "the fsync of ", file);
		}
		if (err < 0)
			return err;
	}
}
