/*
 * An operator's remedies for a file that cannot be synced or reached. Each runs under the entry's
 * name_lock, and takes the file's lock too if it touches the file's contents.
 */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/entry.h"
#include "lib/file/journal_join.h"
#include "lib/file/journal_leave.h"
#include "lib/file/journal_mend.h"
#include "lib/file/journal_table.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/remount.h"
#include "lib/file/review.h"
#include "lib/file/size.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/change_detect.h"
#include "lib/os/folder.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "lib/store/folder_sync.h"
#include "lib/store/fsync.h"
#include "lib/store/rewrite.h"
#include "shm/base/cancel.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <unistd.h>

struct remedy {
	int64_t (*act)(struct session *session, uint32_t file, int64_t so_far);
	bool mends; /* It needs the checkpoint_lock of a file that waits for a mend. */
};

/* Returns the checkpoint_lock of the journal that has what the file may have lost, or NULL. */
static struct lock *lock_to_mend(const struct segment *seg, uint32_t file)
{
	uint32_t journal = atomic_load(&seg->files[file].journal);

	return journal && file_needs_mend(&seg->files[file])
		       ? &journal_at(seg, journal)->checkpoint_lock
		       : NULL;
}

/* The entry may be retired, and given to another file, while we wait for its locks. */
static int64_t apply(struct session *session, uint32_t file, struct remedy remedy, int64_t so_far)
{
	const struct file_entry *entry = &session->thread.seg->files[file];
	uint64_t generation = atomic_load(&entry->generation);
	struct lock *outer = remedy.mends ? lock_to_mend(session->thread.seg, file) : NULL;
	int64_t result = outer ? lock_acquire(&session->thread, outer) : 0;

	if (result < 0)
		return fail_wait(session, (int)result, "a checkpoint or backup of ", file);
	result = name_lock(session, file);
	if (result == 0) {
		result = generation % 2 && atomic_load(&entry->generation) == generation
				 ? remedy.act(session, file, so_far)
				 : so_far;
		name_unlock(session, file);
	}
	if (outer)
		lock_release(&session->thread, outer);
	return result;
}

/*
 * Applies the remedy to the entries that have the path, passing each the result so far. There may
 * be several, since an entry belongs to an inode, and keeps its path when the file is removed or
 * replaced.
 */
static int64_t for_entries_at(bp_pool *pool, const char *path, struct remedy remedy)
{
	struct session *session;
	struct inode_state state;
	char resolved[PATH_MAX];
	int64_t result = path_enter(pool, path, &session);

	if (result < 0)
		return result;
	int fd = inode_look(pool, path, 0, &state);
	uint32_t present = fd < 0 ? 0 : file_find(&pool->seg, &state.identity);
	/* The file's folder may be gone too. The full path from bp_files() then names it. */
	const char *name = folder_resolve(pool, path, resolved) == 0 ? resolved : path;
	bool known = present;

	if (fd >= 0)
		close(fd);
	for (uint32_t file = 0;
	     result >= 0 && (file = file_find_by_path(&pool->seg, name, file));) {
		known = true;
		if (file != present)
			result = apply(session, file, remedy, result);
	}
	/* The file now at the path is meant only if the other entries gave no result. */
	if (present && result == 0)
		result = apply(session, present, remedy, result);
	return known ? result : fail(-ENOENT, "pool %s knows no file %s", pool->name, path);
}

/* Returns an fd for the entry's file, -ESTALE if that is gone, or another error with a message. */
static int find_closed_file(bp_pool *pool, uint32_t file)
{
	struct path path = path_of(&pool->seg, file);
	struct file_identity identity;
	int result = file_is_open(&pool->seg, file);

	if (result > 0)
		return fail(-EBUSY, "%s is still open; stop its users first", path.text);
	file_identity(&pool->seg.files[file], &identity);
	if (result == 0)
		result = inode_find(pool, path.text, &identity);
	return result < 0 && result != -ESTALE ? fail_errno(result, "cannot look for %s", path.text)
					       : result;
}

/* The caller holds the file's lock. */
static int clear_plain(struct session *session, uint32_t file)
{
	int err = rewrite_file(session, file);

	return err < 0 ? err : fsync_clear_error(session, file);
}

/* The sync writes the journal's records again, and fails anew if the kernel has dropped them. */
static int clear_journal(struct session *session, uint32_t file)
{
	uint32_t journal = atomic_load(&session->thread.seg->files[file].journal);
	int cleared = fsync_clear_error(session, file);
	int err = journal ? journal_sync(session, journal, JOURNAL_ALL) : 0;

	return err < 0 ? err : cleared;
}

/* Returns the error that it has cleared, 0, or a negative one. */
static int clear_error_of(struct session *session, uint32_t file)
{
	const struct file_entry *entry = &session->thread.seg->files[file];
	const struct lock *lock = lock_to_mend(session->thread.seg, file);

	if (atomic_load(&entry->journal) && !atomic_load(&entry->journal_id))
		return clear_journal(session, file);
	/*
	 * The error arose after apply() looked, so it is not one that the operator meant to clear.
	 */
	if (lock && !lock_is_held_by(&session->thread, lock))
		return 0;
	int result = lock ? names_reconcile(session, file) : 0;

	if (result < 0 || (result = file_lock(session, file)) < 0)
		return result;
	result = remount_check_locked(session, file);
	if (result == 0)
		result = lock && file_needs_mend(entry) ? journal_mend(session, file)
							: clear_plain(session, file);
	file_unlock(session, file);
	return result;
}

static int64_t clear_error(struct session *session, uint32_t file, int64_t so_far)
{
	int result = atomic_load(&session->thread.seg->files[file].sync_error)
			     ? clear_error_of(session, file)
			     : 0;

	return result ? result : so_far;
}

int bp_clear_error(bp_pool *pool, const char *path)
{
	NO_CANCEL();
	return (int)for_entries_at(pool, path, (struct remedy){.act = clear_error, .mends = true});
}

/* Returns 0 if the file is closed, and is gone or changed. Pages that surely belong must stay. */
static int check_lost(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct inode_state state;

	/* An open that is under way has its entry already, and would write to a deleted one. */
	if (file_is_used(&pool->seg, file, USE_HANDLE) > 0)
		return fail(-EBUSY, "%s is still open; stop its users first",
			    path_of(&pool->seg, file).text);
	int fd = find_closed_file(pool, file);

	if (fd < 0)
		return fd == -ESTALE ? 0 : fd;
	int change = change_detect(&pool->seg, file, fd, &state);

	close(fd);
	if (change < 0)
		return fail_file(&pool->seg, change, "cannot examine", file);
	if (change > OUTSIDE_TOUCHED)
		return 0;
	return fail(-EEXIST, "%s is still there and unchanged; a checkpoint writes its pages",
		    path_of(&pool->seg, file).text);
}

static bool is_mounted(bp_pool *pool, uint32_t file)
{
	return folder_check_mounted(pool, file, path_of(&pool->seg, file).text) != -ESTALE;
}

/* If the journal is gone with its folder, so are all its members. */
static int forget_journal(struct session *session, uint32_t file)
{
	uint32_t journal = atomic_load(&session->thread.seg->files[file].journal);
	int err = journal_forget(session, file);

	if (err != -ESTALE ||
	    lock_try(&session->thread, &journal_at(session->thread.seg, journal)->members_lock) < 0)
		return err;
	err = journal_has_open_member(session->thread.seg, journal)
		      ? err
		      : journal_give_up(session, journal);
	members_unlock(session, journal);
	return err;
}

static int64_t discard(struct session *session, uint32_t file, int64_t so_far)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int64_t lost = names_reconcile(session, file);

	/* -ESTALE says that the folder is not mounted here; the name intent is given up too. */
	if (lost == -ESTALE)
		atomic_store(&entry->name_intent, lost = 0);
	/* Such pages were given up before. Counting them would spare the file now at the path. */
	bool deleted = atomic_load(&entry->name) == NAME_DELETED;

	if (lost == 0 && atomic_load(&entry->journal))
		lost = journal_prepare_folder(session, path_of(session->thread.seg, file).text);
	if (lost == 0)
		lost = file_lock(session, file);
	if (lost < 0)
		return lost;
	lost = check_lost(session, file);
	if (lost == 0)
		lost = forget_journal(session, file);
	if (lost == 0)
		lost = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (lost > 0 && deleted)
		lost = 0;
	if (lost >= 0) {
		count(&session->thread, COUNT_pages_discarded, (uint64_t)lost);
		atomic_store(&entry->write_error, 0);
		atomic_store(&entry->doubtful, 0);
		atomic_store(&entry->name, NAME_DELETED);
		/* The operator gives up a name that is out of reach too. */
		if (!is_mounted(PEEK(session->pool), file))
			atomic_raise(&entry->name_synced, atomic_load(&entry->name_changes));
	}
	file_unlock(session, file);
	return lost < 0 ? lost : so_far + lost;
}

int64_t bp_discard(bp_pool *pool, const char *path)
{
	NO_CANCEL();
	return for_entries_at(pool, path, (struct remedy){.act = discard});
}

/* The caller holds the file's lock. */
static int keep_pages(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct inode_state state;
	int fd = find_closed_file(pool, file);
	int result = fd < 0 ? fd : change_detect(&pool->seg, file, fd, &state);

	/*
	 * -ESTALE says that the path no longer names this file. Only dirty pages make that an
	 * error.
	 */
	if (result == -ESTALE || result == OUTSIDE_REWRITTEN)
		result = atomic_load(&pool->seg.files[file].dirty_count)
				 ? fail(-ESTALE,
					"%s was removed, replaced or given another length, so the "
					"pages are not its own; `bufctl discard` drops them",
					path_of(&pool->seg, file).text)
				 : -EALREADY;
	else if (fd >= 0 && result < 0)
		error_set_file(&pool->seg, result, "cannot examine", file);
	if (result >= 0)
		result = review_closed_file(session, file, fd, true);
	if (result >= 0)
		result = size_settle_locked(session, file);
	if (result >= 0)
		result = flush_file(session, file, COUNT_buffers_sync);
	if (fd >= 0)
		close(fd);
	return result == -EALREADY ? 0 : result;
}

static int64_t keep(struct session *session, uint32_t file, int64_t so_far)
{
	int result = names_reconcile(session, file);

	if (result < 0 || atomic_load(&session->thread.seg->files[file].name) == NAME_DELETED)
		return result < 0 ? result : so_far;
	result = journal_prepare_folder(session, path_of(session->thread.seg, file).text);
	if (result == 0)
		result = file_lock(session, file);
	if (result < 0)
		return result;
	result = entry_follow_device(session, file);
	if (result == 0)
		result = remount_keep(session, file);
	if (result == 0)
		result = keep_pages(session, file);
	file_unlock(session, file);
	return result < 0 ? result : so_far + result;
}

int64_t bp_keep(bp_pool *pool, const char *path)
{
	NO_CANCEL();
	return for_entries_at(pool, path, (struct remedy){.act = keep});
}
