/*
 * Making up for what a file system may have lost at an unmount.
 *
 * An unmount forgets write-back errors, and follows a crash of the file system too. A file with
 * unsynced changes cannot have met one while it is open, or if it is found through the same mount
 * as before. Another mount may be just another container's, so by itself it is no error: a member
 * has its journal replayed, and a plain file fails only if it shows a loss.
 *
 * During the replay the entry has an error of our own, which keeps readers away and the journal
 * whole. After a death, whoever checks next finds that error and starts again.
 */
#include "lib/file/remount.h"

#include "lib/base/describe.h"
#include "lib/file/journal_mend.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/change_detect.h"
#include "lib/os/fd_cache.h"
#include "lib/store/length.h"
#include "shm/lock/events.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <unistd.h>

#define REPLAYING EINPROGRESS /* No write-back fails with this. */
#define LOCKS 3

static bool is_replaying(const struct file_entry *entry)
{
	return atomic_load(&entry->sync_error) == REPLAYING && file_needs_mend(entry);
}

static bool is_synced(const struct file_entry *entry)
{
	return atomic_load(&entry->synced) >= atomic_load(&entry->changes);
}

/* Whether the file could have lost anything, were it found through another mount. */
static bool is_exposed(struct segment *seg, uint32_t file)
{
	const struct file_entry *entry = &seg->files[file];

	/* A real error stands until an operator has the file mended. */
	return is_replaying(entry) ||
	       (!is_synced(entry) && !atomic_load(&entry->sync_error) &&
		atomic_load(&entry->name) == NAME_LINKED && file_is_open(seg, file) == 0);
}

/* Where the kernel cannot tell mounts apart, each counts as another for a member. */
static bool is_due(const struct file_entry *entry, uint32_t mount)
{
	return is_replaying(entry) ||
	       (mount ? mount != atomic_load(&entry->mount) : atomic_load(&entry->journal_id) != 0);
}

bool remount_note(struct segment *seg, uint32_t file, uint32_t mount)
{
	struct file_entry *entry = &seg->files[file];

	if (is_due(entry, mount) && is_synced(entry) && file_is_open(seg, file) == 0)
		atomic_store(&entry->mount, mount);
	return is_due(entry, mount);
}

/* An outsider's change would have given the file a later ctime than the pool's last one did. */
static bool has_gone_back(const struct file_entry *entry, const struct inode_state *state,
			  uint32_t mount)
{
	return mount && atomic_load(&entry->mount) &&
	       state->ctime_ns <= atomic_load(&entry->known_ctime_ns) &&
	       state->mtime_ns <= atomic_load(&entry->known_mtime_ns) &&
	       state->mtime_ns >= atomic_load(&entry->stored_mtime_ns);
}

/* Takes the file's length and times for the pool's own work, so that it may write there again. */
static int accept_state(struct session *session, uint32_t file, int fd)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	struct inode_state state;
	int err = length_lock(session, file);

	if (err < 0)
		return err;
	err = times_record(entry, fd, &state);
	if (err == 0)
		atomic_store(&entry->disk_size, state.size);
	length_unlock(session, file);
	return err < 0 ? fail_file(session->thread.seg, err, "cannot examine", file) : 0;
}

/* Stores the journal, and tries the right to write the file, before the entry gets our error. */
static int prepare_replay(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	uint32_t journal = atomic_load(&pool->seg.files[file].journal);
	struct cached_fd *cached_fd;
	int err = fd_cache_get(pool, file, O_RDWR, &cached_fd);

	if (err < 0)
		return fail_io(&pool->seg, err, "cannot mend", file);
	fd_cache_put(cached_fd);
	err = journal_check_linked(session, journal);
	return err < 0 ? err : journal_sync(session, journal, JOURNAL_ALL);
}

/* Returns 1 if it has replayed the journal, 0 if that is left to others, or an error. */
static int replay(struct session *session, uint32_t file, int fd, bool gone_back)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int none = 0;
	int result = prepare_replay(session, file);

	/* A mere reader goes on, and so does an open that is about to give up a lost journal. */
	if (!gone_back && (result == -EACCES || result == -EROFS || result == -ESTALE))
		return 0;
	if (result < 0)
		return result;
	atomic_compare_exchange_strong(&entry->sync_error, &none, REPLAYING);
	if (!is_replaying(entry))
		return 0;
	result = gone_back ? accept_state(session, file, fd) : 0;
	if (result == 0)
		result = journal_mend(session, file, false);
	return result < 0 ? result : 1;
}

/* The caller holds both locks of the file, and a member's checkpoint_lock. */
static int check_locked(struct session *session, uint32_t file, int fd, uint32_t mount)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;
	int change = change_detect(seg, file, fd, &state);
	int result = 1;

	if (change < 0)
		return fail_file(seg, change, "cannot examine", file);
	bool gone_back = change > OUTSIDE_TOUCHED && has_gone_back(entry, &state, mount);

	/* An outsider's work is for review.c to judge. */
	if (change > OUTSIDE_TOUCHED && !gone_back)
		return 0;
	if (atomic_load(&entry->journal_id))
		result = replay(session, file, fd, gone_back);
	else if (gone_back)
		event_sync_error(&session->thread, file, EIO);
	if (result > 0)
		atomic_store(&entry->mount, mount);
	return result < 0 ? result : 0;
}

/* Takes those of the locks that the thread lacks, and sets the others to NULL. */
static int take_locks(struct thread *thread, struct lock *locks[LOCKS], bool wait)
{
	int result = 0;

	for (int i = 0; i < LOCKS; i++)
		if (result < 0 || !locks[i] || lock_is_held_by(thread, locks[i]) ||
		    (result = wait ? lock_acquire(thread, locks[i]) : lock_try(thread, locks[i])) <
			    0)
			locks[i] = NULL;
	return result < 0 ? result : 0;
}

int remount_check(struct session *session, uint32_t file, bool wait)
{
	bp_pool *pool = PEEK(session->pool);
	struct segment *seg = &pool->seg;
	struct file_entry *entry = &seg->files[file];
	struct file_identity identity;
	struct inode_state state;
	uint64_t generation = file_identity(entry, &identity);
	uint32_t journal = atomic_load(&entry->journal);

	if (!generation || !is_exposed(seg, file))
		return 0;
	int fd = inode_look(pool, path_of(seg, file).text, O_NOFOLLOW, &state);

	/* What follows this check fails in its own way for a file that is out of reach. */
	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP || fd == -EACCES)
		return 0;
	if (fd < 0)
		return fail_file(seg, fd, "cannot look for", file);
	struct lock *locks[LOCKS] = {journal ? &journal_at(seg, journal)->checkpoint_lock : NULL,
				     &entry->name_lock, &entry->lock};
	int result = 0;

	if (identity_equal(&identity, &state.identity) && is_due(entry, state.mount)) {
		result = take_locks(&session->thread, locks, wait);
		if (result < 0)
			error_set_wait(session, result, "", file);
		/* A file that has changed its journal meanwhile was opened, and so checked. */
		else if (atomic_load(&entry->generation) == generation &&
			 atomic_load(&entry->journal) == journal && is_exposed(seg, file) &&
			 is_due(entry, state.mount))
			result = check_locked(session, file, fd, state.mount);
		for (int i = LOCKS; i-- > 0;)
			if (locks[i])
				lock_release(&session->thread, locks[i]);
	}
	close(fd);
	return result;
}
