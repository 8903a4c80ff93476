/*
 * Making room in a full file table.
 *
 * An entry is retired under its name_lock and its lock, which are only tried, so the caller may
 * hold others. It is freed last, so a death before that leaves it in use.
 */
#include "lib/file/retire.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/journal_leave.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/remount.h"
#include "lib/file/size.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "lib/store/sync_closed.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"
#include "shm/pool/occupy.h"

#define ROUNDS 2 /* An entry that was locked in one round may be free to take by its end. */

/*
 * Syncs a closed file, drops its pages and retires its entry. An entry stays until all its changes
 * are on stable storage. The caller holds both its locks.
 */
static int empty_entry(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int64_t result = names_reconcile(session, file);

	if (result == 0 && atomic_load(&entry->name) != NAME_DELETED) {
		result = remount_check_locked(session, file);
		if (result == 0)
			result = size_settle_locked(session, file);
		if (result == 0)
			result = flush_file(session, file, COUNT_buffers_sync);
	}
	if (result >= 0)
		result = fsync_file(session, file, true);
	if (result == 0)
		result = journal_leave(session, file);
	if (result == 0 && atomic_load(&entry->journal))
		return fail(-EBUSY, "%s belongs to a journal that is in use",
			    path_of(session->thread.seg, file).text);
	if (result == 0)
		result = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (result >= 0)
		result = table_lock(session);
	if (result < 0)
		return (int)result;
	file_retire(session->thread.seg, file);
	table_unlock(session);
	return 0;
}

/* A death may have left a free entry with a key, so that no search for a free one finds it. */
static int clear_key(struct session *session, uint32_t file)
{
	int err = table_lock(session);

	if (err < 0)
		return err;
	if (!file_in_use(&session->thread.seg->files[file]))
		file_retire(session->thread.seg, file);
	table_unlock(session);
	return 0;
}

/* Returns 1 if it freed the entry, 0 if that has a handle or is locked, or an error. */
static int try_retire(struct session *session, uint32_t file)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	int result = 0;

	if (lock_try(thread, &entry->name_lock) < 0)
		return 0;
	if (lock_try(thread, &entry->lock) >= 0) {
		if (!file_may_have_handles(thread->seg, file)) {
			result = file_in_use(entry) ? empty_entry(session, file)
						    : clear_key(session, file);
			result = result < 0 ? result : 1;
		}
		file_unlock(session, file);
	}
	name_unlock(session, file);
	return result;
}

/* Goes once round the table. Returns as try_retire() does. */
static int retire_any(struct session *session, bool with_io)
{
	struct segment *seg = session->thread.seg;
	uint32_t files = seg->geometry.max_files;
	uint32_t start = atomic_load(&seg->header->file_hand);
	bool synced_others = false;
	int last_err = 0;

	for (uint32_t step = 0; step < files; step++) {
		uint32_t file = (start + step) % files + 1;
		const struct file_entry *entry = &seg->files[file];
		uint32_t journal = PEEK(entry->journal);

		if (file_may_have_handles(seg, file) ||
		    (journal && PEEK(journal_at(seg, journal)->file) == file))
			continue;
		bool needs_io = journal || PEEK(entry->dirty_count) || file_needs_sync(entry);

		if (needs_io && !with_io)
			continue;
		if (needs_io && !synced_others)
			sync_closed_files(session, file);
		synced_others |= needs_io;

		int result = try_retire(session, file);

		if (result > 0) {
			atomic_store(&seg->header->file_hand, file);
			return 1;
		}
		if (result < 0)
			last_err = result;
	}
	return last_err;
}

/*
 * Waits for a closed file that another thread is retiring or renaming. Returns 1 if there was one.
 */
static int await_busy_entry(struct session *session)
{
	struct segment *seg = session->thread.seg;

	for (uint32_t file = file_top(seg); file > 0; file--) {
		struct file_entry *entry = &seg->files[file];
		struct lock *lock =
			PEEK(entry->name_lock.word) & LOCK_OWNER ? &entry->name_lock : &entry->lock;
		uint32_t owner = PEEK(lock->word) & LOCK_OWNER;

		if (!file_in_use(entry))
			return 1;
		if (!owner || owner == session->thread.id || file_may_have_handles(seg, file))
			continue;
		int err = lock_wait(&session->thread, lock, false);

		return err < 0 ? fail_wait(session, err, "", file) : 1;
	}
	return 0;
}

int table_make_room(struct session *session)
{
	ONE_WAIT(&session->thread);
	struct segment *seg = session->thread.seg;
	uint32_t files = seg->geometry.max_files;

	if (file_table_has_room(seg) || retire_any(session, false) > 0)
		return 0;
	for (int round = 0; round < ROUNDS; round++) {
		(void)repair_all(seg);

		int result = retire_any(session, true);

		if (result > 0 || file_table_has_room(seg))
			return 0;
		if (result < 0)
			return fail(-ENFILE,
				    "the pool's table of %u files is full, and a closed one must "
				    "stay: %s",
				    files, bp_errmsg());
		result = await_busy_entry(session);
		if (result != 0)
			return result < 0 ? result : 0;
	}
	return fail(-ENFILE,
		    "all %u files that the pool can have are open; close some, or create it with a "
		    "larger --max-files",
		    files);
}
