/*
 * Putting on stable storage what has been written to a file.
 *
 * Linux reports a write-back error once to each open file description that is older than the error.
 * A younger one hears of it only if nobody has yet. So an fd's fdatasync() is proof only if the fd
 * is a witness: older than every write that is not known to be good. Any other sync adds a
 * syncfs(), which keeps errors apart from the files' own.
 *
 * fsync_lock guards the syncing of any fd. The counts move only afterwards, so a death has the work
 * done again. The dead may have taken an error from a description that forked relatives share, so
 * its death ends every fd's standing as a witness.
 */
#include "lib/store/fsync.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/bytes.h"
#include "lib/store/folder_sync.h"
#include "lib/store/lost_write.h"
#include "lib/store/syncfs.h"
#include "lib/store/target.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"
#include "shm/lock/repair.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool fsync_is_witness(const struct file_entry *entry, const struct cached_fd *cached_fd)
{
	uint64_t checked = atomic_load(&entry->checked);

	return checked >= atomic_load(&cached_fd->witness_from) &&
	       checked >= atomic_load(&entry->witness_floor) && !fd_may_predate_copy_up(cached_fd);
}

/*
 * An fd that is older than a cleared error still has it, and cannot tell it from a new one. A
 * syncfs can, but not on an overlay. There we return the errno if it may be of a newer write.
 */
static int drain_cleared_error(const struct file_entry *entry, struct cached_fd *cached_fd, int fd)
{
	uint32_t cleared = atomic_load(&entry->errors_cleared);

	if (PEEK(cached_fd->errors_cleared) == cleared)
		return 0;
	int err = -bytes_sync(fd);
	uint64_t last_write = atomic_load(&entry->last_write);

	atomic_store(&cached_fd->witness_from, last_write);
	POKE(cached_fd->errors_cleared, cleared);
	POKE(cached_fd->older_than_error, true);
	if (last_write <= atomic_load(&entry->checked))
		return 0;
	return cached_fd->on_overlay ? err : 0;
}

/* One sync of a file's data. `covered` may end up lower than it starts, but not below `needed`. */
struct attempt {
	uint32_t file;
	uint64_t needed;
	uint64_t covered;
	bool only_hears; /* It only learns how the writes end, and never raises `synced`. */
};

/*
 * Checks the writes with a syncfs, for lack of a witness. Returns 0, the positive errno of a sync,
 * or an error with a message.
 */
static int check_by_syncfs(struct session *session, struct attempt *attempt, int fd,
			   uint64_t device)
{
	struct file_entry *entry = &session->thread.seg->files[attempt->file];

	if (atomic_load(&entry->checked) < attempt->needed &&
	    !atomic_load(&entry->suspected_error)) {
		int err = syncfs_record(session, attempt->file, fd, device);

		if (err < 0)
			return err;
	}
	uint64_t checked = atomic_load(&entry->checked);

	atomic_fetch_add(&entry->unwitnessed_syncs, 1);
	if (checked < attempt->needed)
		return atomic_load(&entry->suspected_error);
	attempt->covered = least(attempt->covered, checked);
	return 0;
}

/* Calls check_by_syncfs(), if possible with `fd`, whose error no outsider's syncfs can take. */
static int check_unwitnessed(struct session *session, struct attempt *attempt,
			     const struct cached_fd *cached_fd, int fd)
{
	bp_pool *pool = PEEK(session->pool);
	int fresh = PEEK(cached_fd->older_than_error) ? syncfs_open(pool, attempt->file) : -1;
	int result = check_by_syncfs(session, attempt, fresh >= 0 ? fresh : fd,
				     atomic_load(&pool->seg.files[attempt->file].device));

	if (fresh >= 0)
		close(fresh);
	return result;
}

/* Recovery tells a restored member by its time, which an fdatasync() need not store. */
static int sync_fd(struct file_entry *entry, int fd)
{
	if (!(atomic_load(&entry->flags) & BP_DURABLE))
		return bytes_sync(fd);
	/* The next write takes back a modification time that was set in the future. */
	uint64_t mtime_ns =
		least(atomic_load(&entry->known_mtime_ns), atomic_load(&entry->known_ctime_ns));
	int err = bytes_sync_inode(fd);

	if (err == 0)
		atomic_store(&entry->stored_mtime_ns, mtime_ns);
	return err;
}

/* Returns as check_by_syncfs() does. */
static int sync_through(struct session *session, struct attempt *attempt,
			struct cached_fd *cached_fd, int fd)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[attempt->file];
	int suspected = atomic_load(&entry->suspected_error);
	int result = drain_cleared_error(entry, cached_fd, fd);

	/* Readers that share the description could not hear of an error while our sync had it. */
	if (result == 0)
		result = lost_write_ask(session, cached_fd, fd);
	if (result > 0 || (result < 0 && !attempt->only_hears))
		return result;
	/*
	 * Writing only the pages stores no metadata, and so must not raise `checked`. That call
	 * does not reach the file beneath an overlay, so there we sync.
	 */
	bool stores = !attempt->only_hears || cached_fd->on_overlay;
	bool witness = stores && fsync_is_witness(entry, cached_fd);

	result = stores ? -sync_fd(entry, fd) : lost_write_provoke(fd);
	/* A reader may have taken the error from this fd meanwhile, and even died with it. */
	if (result == 0 && (result = lost_write_await_askers(session, attempt->file)) == 0)
		result = atomic_load(&entry->sync_error);
	if (result == 0 && witness &&
	    atomic_load(&entry->checked) >= atomic_load(&entry->witness_floor)) {
		atomic_compare_exchange_strong(&entry->suspected_error, &suspected, 0);
		file_raise_checked(seg, attempt->file, attempt->covered);
	} else if (result == 0 && !attempt->only_hears) {
		result = check_unwitnessed(session, attempt, cached_fd, fd);
	}
	POKE(cached_fd->unwitnessed_syncs, PEEK(entry->unwitnessed_syncs));
	/* A file that nobody has open is anybody's to remove or cut. */
	if (result == 0 && !attempt->only_hears && file_check_intact(entry, fd) == -ESTALE &&
	    file_is_open(seg, attempt->file) > 0)
		return fail_io(seg, -ESTALE, "cannot sync", attempt->file);
	return result;
}

/* Syncs a file that is not at its path, or that we may not open. Returns as check_by_syncfs(). */
static int sync_unreachable(struct session *session, struct attempt *attempt, bool gone)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[attempt->file];
	int fd = syncfs_open(pool, attempt->file);

	if (fd < 0)
		return fail_io(&pool->seg, fd, "cannot sync", attempt->file);
	int result = check_by_syncfs(session, attempt, fd, atomic_load(&entry->device));

	close(fd);
	/* A member keeps its error, and so its place in the journal, in case it comes back. */
	if (result <= 0 || !gone || atomic_load(&entry->journal_id) ||
	    file_is_open(&pool->seg, attempt->file) != 0)
		return result;
	/*
	 * The file was most likely removed, and then nobody could clear its error. So the error is
	 * reported only once.
	 */
	atomic_store(&entry->absent_error, result);
	atomic_store(&entry->suspected_error, 0);
	atomic_raise(&entry->checked, attempt->covered);
	atomic_raise(&entry->synced, attempt->covered);
	return fail_errno(-result, "%s is gone, but a write to its file system has failed",
			  path_of(&pool->seg, attempt->file).text);
}

/* Gets the attachment's fd that is the most likely to be a witness. */
static int get_best_fd(bp_pool *pool, uint32_t file, struct cached_fd **result)
{
	int err = fd_cache_get(pool, file, O_RDONLY, result);
	struct cached_fd *writable = err == 0 && fd_may_predate_copy_up(*result)
					     ? fd_cache_find(pool, file, O_RDWR)
					     : NULL;

	if (writable) {
		fd_cache_put(*result);
		*result = writable;
	}
	return err;
}

/* Returns as check_by_syncfs() does. */
static int sync_data(struct session *session, struct attempt *attempt)
{
	bp_pool *pool = PEEK(session->pool);
	struct cached_fd *cached_fd;
	int result = get_best_fd(pool, attempt->file, &cached_fd);

	if (result == -ESTALE || result == -EACCES)
		return sync_unreachable(session, attempt, result == -ESTALE);
	if (result < 0)
		return fail_io(&pool->seg, result, "cannot sync", attempt->file);
	int fd = fd_cache_number(pool, cached_fd);

	result = fd < 0 ? fail_io(&pool->seg, fd, "cannot sync", attempt->file)
			: sync_through(session, attempt, cached_fd, fd);
	fd_cache_put(cached_fd);
	return result;
}

/* A process that has changed its root can still reach the file system through the file itself. */
static int sync_name(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct path path = path_of(&pool->seg, file);
	struct cached_fd *cached_fd;
	int result = folder_sync_entry(session, file, path.text, -1);

	if (result != -ESTALE || fd_cache_get(pool, file, O_RDONLY, &cached_fd) < 0)
		return result;
	int fd = fd_cache_number(pool, cached_fd);

	if (fd >= 0)
		result = folder_sync_entry(session, file, path.text, fd);
	fd_cache_put(cached_fd);
	return result;
}

/* The caller holds fsync_lock. An fsync that fails is recorded, and is no error here. */
static int sync_now(struct session *session, uint32_t file, uint64_t needed, bool by_worker)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	struct attempt attempt = {file, needed, atomic_load(&entry->changes), false};
	uint64_t name_changes = atomic_load(&entry->name_changes);
	int result = 0;

	if (atomic_load(&entry->sync_error))
		return 0;
	if (atomic_load(&entry->name) == NAME_DELETED) {
		atomic_raise(&entry->synced, attempt.covered);
	} else if (atomic_load(&entry->synced) < needed) {
		uint64_t start = monotonic_ns();

		result = sync_data(session, &attempt);
		if (result > 0 && result != atomic_load(&entry->sync_error))
			event_sync_error(thread, file, result);
		else if (result == 0)
			atomic_raise(&entry->synced, attempt.covered);

		uint64_t duration_ns = monotonic_ns() - start;

		event_io(thread, TIMING_SYNC, file, NO_PAGE, duration_ns);
		count(thread, COUNT_fsync_time_us, duration_ns);
		count(thread, COUNT_fsyncs, result >= 0);
		count(thread, COUNT_buffers_backend_fsync, result >= 0 && by_worker);
	}
	if (result == 0 && atomic_load(&entry->name_synced) < name_changes) {
		result = sync_name(session, file);
		if (result > 0)
			event_sync_error(thread, file, result);
		else if (result == 0)
			atomic_raise(&entry->name_synced, name_changes);
	}
	return result < 0 ? result : 0;
}

int fsync_fail(const struct segment *seg, uint32_t file, int err)
{
	char cause[128];

	return fail(-err,
		    "an fsync of %s failed (%s), so writes to it may be lost; " LOST_WRITE_CURE,
		    path_of(seg, file).text, strerror_r(err, cause, sizeof(cause)));
}

/* Returns whether it got fsync_lock. */
static bool try_fsync_lock(struct thread *thread, struct file_entry *entry)
{
	int damaged = lock_try(thread, &entry->fsync_lock);

	if (damaged > 0)
		lost_write_distrust_fds(entry);
	return damaged >= 0;
}

bool fsync_try_lock(struct thread *thread, struct file_entry *entry)
{
	uint32_t owner = PEEK(entry->fsync_lock.word) & LOCK_OWNER;

	if (owner && owner <= slot_top(thread->seg))
		(void)repair_if_dead(thread->seg, owner);
	return try_fsync_lock(thread, entry);
}

int fsync_changes(struct session *session, uint32_t file, uint64_t changes, bool by_worker)
{
	ONE_WAIT(&session->thread);
	NO_CANCEL();
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	uint64_t name_changes = atomic_load(&entry->name_changes);

	/* Fsyncs run one at a time. Whoever waits finds that the next one has covered it too. */
	for (;;) {
		bool covered = atomic_load(&entry->synced) >= changes &&
			       atomic_load(&entry->name_synced) >= name_changes;
		int err = atomic_load(&entry->sync_error);

		if (!file_in_use(entry))
			return 0;
		if (err || covered)
			return err ? fsync_fail(thread->seg, file, err) : 0;
		if (try_fsync_lock(thread, entry)) {
			err = sync_now(session, file, changes, by_worker);
			lock_release(thread, &entry->fsync_lock);
		} else if ((err = lock_wait(thread, &entry->fsync_lock, false)) < 0) {
			error_set_wait(session, err, "the fsync of ", file);
		}
		if (err < 0)
			return err;
	}
}

int fsync_file(struct session *session, uint32_t file, bool by_worker)
{
	return fsync_changes(session, file, atomic_load(&session->thread.seg->files[file].changes),
			     by_worker);
}

void fsync_prepare(struct session *session, struct cached_fd *cached_fd)
{
	struct file_entry *entry = &session->thread.seg->files[cached_fd->file];

	if (PEEK(cached_fd->errors_cleared) == atomic_load(&entry->errors_cleared) ||
	    !fsync_try_lock(&session->thread, entry))
		return;
	int fd = fd_cache_number(cached_fd->pool, cached_fd);
	int err = fd < 0 ? 0 : drain_cleared_error(entry, cached_fd, fd);

	if (err)
		event_sync_error(&session->thread, cached_fd->file, err);
	lock_release(&session->thread, &entry->fsync_lock);
}

bool fsync_fd_hears_all(struct session *session, const struct cached_fd *cached_fd)
{
	struct file_entry *entry = &session->thread.seg->files[cached_fd->file];

	/* A syncer may have died with an error from this description. */
	if (PEEK(entry->fsync_lock.word) && lost_write_ask_is_due(entry, cached_fd) &&
	    fsync_try_lock(&session->thread, entry))
		lock_release(&session->thread, &entry->fsync_lock);
	return !cached_fd->on_overlay && fsync_is_witness(entry, cached_fd);
}

int fsync_write_out(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint64_t changes = atomic_load(&entry->changes);
	int result = atomic_load(&entry->sync_error)
			     ? 0
			     : sync_data(session, &(struct attempt){file, changes, changes, true});

	if (result > 0 && result != atomic_load(&entry->sync_error))
		event_sync_error(&session->thread, file, result);
	return result < 0 ? result : 0;
}

/* A syncfs would tell nothing there. Whoever waits may find that a witness has checked for it. */
static int check_on_overlay(struct session *session, struct cached_fd *cached_fd, uint64_t changes)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[cached_fd->file];

	while (atomic_load(&entry->checked) < changes && PEEK(cached_fd->heard_until) < changes &&
	       !atomic_load(&entry->sync_error)) {
		int err;

		if (try_fsync_lock(thread, entry)) {
			if ((err = fsync_write_out(session, cached_fd->file)) == 0)
				POKE(cached_fd->heard_until, changes);
			lock_release(thread, &entry->fsync_lock);
			return err;
		}
		if ((err = lock_wait(thread, &entry->fsync_lock, false)) < 0)
			return fail_wait(session, err, "the fsync of ", cached_fd->file);
	}
	return 0;
}

int fsync_check_writes(struct session *session, struct cached_fd *cached_fd, int fd)
{
	struct file_entry *entry = &session->thread.seg->files[cached_fd->file];
	uint64_t changes = atomic_load(&entry->changes);
	struct attempt attempt = {cached_fd->file, changes, changes, false};
	int result;

	if (cached_fd->on_overlay) {
		result = check_on_overlay(session, cached_fd, changes);
	} else {
		fsync_prepare(session, cached_fd);
		result = lost_write_ask(session, cached_fd, fd);
		if (result == 0 && !atomic_load(&entry->sync_error))
			result = check_unwitnessed(session, &attempt, cached_fd, fd);
	}
	return atomic_load(&entry->sync_error) || atomic_load(&entry->checked) >= changes ? 0
											  : result;
}

int fsync_clear_error(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];

	if (!atomic_load(&entry->sync_error))
		return 0;
	uint64_t forgiven = atomic_load(&entry->changes);
	/* The file system keeps the error too, and the next syncfs would count it again. */
	int fd = syncfs_open(pool, file);

	if (fd >= 0) {
		(void)syncfs_record(session, 0, fd, atomic_load(&entry->device));
		close(fd);
	}
	atomic_store(&entry->suspected_error, 0);
	file_raise_checked(&pool->seg, file, forgiven);
	atomic_fetch_add(&entry->errors_cleared, 1);
	return atomic_exchange(&entry->sync_error, 0);
}
