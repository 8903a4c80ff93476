/*
 * Making what was put durable: bp_sync() and bp_checkpoint().
 *
 * A sync takes a sync number, writes the dirty pages, fsyncs, and only then raises syncs_done, so a
 * death leaves nothing counted as done. group_sync_lock only lets concurrent syncs share that work.
 */
#include "lib/file/sync.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/locks.h"
#include "lib/file/open_close.h"
#include "lib/file/reconcile.h"
#include "lib/file/remount.h"
#include "lib/file/review.h"
#include "lib/file/size.h"
#include "lib/journal/append.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/inode.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "lib/store/target.h"
#include "lib/store/witness.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <stdlib.h>
#include <unistd.h>

/*
 * Returns -EDEADLK if this thread holds a page of the file in a mode that changes it, since the
 * sync would wait for that page. File 0 stands for any file.
 */
static int check_not_changing(struct session *session, uint32_t file)
{
	for (uint32_t hold = 0; session->thread.undos_used && hold < CALLER_HOLDS; hold++) {
		const struct held *held = &session->held[hold];

		if (mode_changes(held->mode) &&
		    (!file || tag_file(PEEK(held->buffer->tag)) == file))
			return fail_page(session, -EDEADLK, PEEK(held->buffer->tag));
	}
	return 0;
}

/*
 * A dead thread's undone append may be all that waits for a file that an outsider has changed
 * since. Only an open would end that otherwise, and every checkpoint would fail until then.
 */
static int review_if_only_length_waits(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];
	struct file_identity identity;
	int result = 0;

	if (atomic_load(&entry->dirty_count) ||
	    (atomic_load(&entry->disk_size) >= file_size(entry) &&
	     !(atomic_load(&entry->size_word) & SIZE_FINAL_CUT)) ||
	    file_is_open(&pool->seg, file) != 0 || (result = file_lock(session, file)) < 0)
		return result;
	int fd = file_identity(entry, &identity) && file_is_open(&pool->seg, file) == 0
			 ? inode_find(pool, path_of(&pool->seg, file).text, &identity)
			 : -1;

	if (fd >= 0) {
		result = review_closed_file(session, file, fd, false);
		close(fd);
	}
	file_unlock(session, file);
	return result < 0 ? result : 0;
}

int sync_prepare(struct session *session, uint32_t file)
{
	const struct file_entry *entry = &session->thread.seg->files[file];
	int err = names_settle(session, file);

	if (err < 0 || atomic_load(&entry->name) == NAME_DELETED)
		return err;
	err = remount_check(session, file);
	if (err == 0)
		err = review_if_only_length_waits(session, file);
	if (err == 0 && atomic_load(&entry->size_word) & SIZE_FINAL_CUT)
		err = size_settle(session, file);
	return err < 0 ? err : 1;
}

static int write_back(struct session *session, uint32_t file, enum counter why)
{
	int result = sync_prepare(session, file);

	if (result <= 0)
		return result;
	session->pausable = true;
	result = names_flush(session, file, why);
	session->pausable = false;
	return result;
}

/*
 * Checks that no outsider has removed or cut the file. fsync_file() misses that if there was
 * nothing to fsync, or if another process ran the fsync and could not tell.
 */
static int check_still_there(bp_file *file)
{
	int err = fd_cache_number(file->pool, file->plain);

	if (err >= 0)
		err = file_check_intact(file->entry, err);
	return err < 0 ? fail_io(&file->pool->seg, err, "cannot sync", file->id) : 0;
}

static int sync_once(struct session *session, bp_file *file)
{
	uint64_t sync_number = atomic_fetch_add(&file->entry->syncs_begun, 1) + 1;
	int err = write_back(session, file->id, COUNT_buffers_sync);

	if (err >= 0)
		err = fsync_file(session, file->id, true);
	if (err == 0)
		atomic_raise(&file->entry->syncs_done, sync_number);
	return err;
}

/*
 * Shares a sync. Threads that arrive during one wait for the next, which one of them runs for all.
 */
static int sync_together(struct session *session, bp_file *file)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	struct file_entry *entry = file->entry;
	/*
	 * A log_sync() also raises syncs_done, but does not finish a dead thread's rename or cut.
	 * If one is pending, we run a sync of our own.
	 */
	bool unfinished =
		atomic_load(&entry->name_intent) || atomic_load(&entry->size_word) & SIZE_FINAL_CUT;
	uint64_t needed = atomic_load(&entry->syncs_begun) + 1;
	uint64_t name_changes = atomic_load(&entry->name_changes);

	while (atomic_load(&entry->syncs_done) < needed || atomic_load(&entry->sync_error) ||
	       atomic_load(&entry->name_synced) < name_changes || unfinished) {
		if (lock_try(thread, &entry->group_sync_lock) >= 0) {
			int err = sync_once(session, file);

			lock_release(thread, &entry->group_sync_lock);
			return err;
		}
		int err = lock_wait(thread, &entry->group_sync_lock, false);

		if (err < 0)
			return fail_wait(session, err, "the sync of ", file->id);
	}
	return 0;
}

/* The journal has all that was put, so the file's own pages can wait for a checkpoint. */
static int sync_durable(struct session *session, bp_file *file, uint32_t journal)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	uint32_t appender = atomic_load(&state->append_lock.word) & LOCK_OWNER;
	int err = 0;

	/*
	 * An append raises the size before it publishes its record. The caller may have seen that
	 * size, so we wait for the append to end.
	 */
	if (appender && (err = append_begin(session, journal, 0)) == 0)
		append_cancel(session, journal);
	/* A dead process may have changed a name. Only a sync with a record stores the folder. */
	if (err == 0 && atomic_load(&state->names_unsynced))
		err = append_op(session, journal, &(struct op){.type = OP_GROW});
	if (err == 0)
		err = journal_sync(session, journal, JOURNAL_ALL);
	if (err == 0)
		err = journal_check_error(session->thread.seg, journal);
	if (err == 0)
		err = witness_ask(session, file, false);
	if (err == 0 && atomic_load(&file->entry->sync_error))
		err = fsync_file(session, file->id, true);
	/* A plain reader does not keep the journal from ending. */
	if (err == 0 && file->journal_fd)
		err = journal_check_linked(session, journal);
	if (err == 0)
		err = check_still_there(file);
	/* Each sync pads a frame, so syncs alone can fill the journal. */
	if (err == 0 && journal_is_full(session->thread.seg, journal))
		session->journal_due = journal;
	journal_tend_if_due(session);
	return err;
}

int bp_sync(bp_file *file)
{
	NO_CANCEL();
	struct session *session;

	if (!file)
		return fail_null();
	int err = handle_enter(file, &session);
	uint32_t journal = err == 0 ? atomic_load(&file->entry->journal) : 0;

	if (journal)
		return sync_durable(session, file, journal);
	if (err == 0)
		err = check_not_changing(session, file->id);
	if (err < 0)
		return err;
	fsync_prepare(session, file->plain);
	/*
	 * A thread that holds pages must not wait for another's sync, which may be waiting for
	 * them.
	 */
	err = session->thread.holds_used[0] ? sync_once(session, file)
					    : sync_together(session, file);
	if (err == 0)
		err = witness_ask(session, file, true);
	return err < 0 ? err : check_still_there(file);
}

int sync_all_stored(struct session *session)
{
	struct segment *seg = session->thread.seg;
	uint32_t top = file_top(seg);
	uint64_t *changes = malloc((top + 1) * sizeof(*changes));
	int last_err = 0;

	if (!changes)
		return fail_errno(-ENOMEM, "cannot checkpoint");
	/* Later changes need not be covered, so that one syncfs serves a whole file system. */
	for (uint32_t file = 1; file <= top; file++)
		changes[file] = atomic_load(&seg->files[file].changes);
	for (uint32_t file = 1; file <= top; file++) {
		int err = fsync_changes(session, file, changes[file], false);

		if (err < 0)
			last_err = err;
		names_purge(session, file);
	}
	free(changes);
	fd_cache_trim(PEEK(session->pool));
	return last_err;
}

/* Writes all files before it fsyncs any, so that the kernel can work on them during the fsyncs. */
static int sync_everything(struct session *session)
{
	struct segment *seg = session->thread.seg;
	int last_err = 0;

	for (uint32_t file = 1; file <= file_top(seg); file++) {
		int result = file_in_use(&seg->files[file])
				     ? write_back(session, file, COUNT_buffers_checkpoint)
				     : 0;

		if (wait_was_interrupted(result))
			return result;
		if (result < 0)
			last_err = result;
	}
	int err = sync_all_stored(session);

	if (err < 0)
		last_err = err;
	for (uint32_t journal = 0; (journal = journal_next(seg, journal));) {
		err = journal_sync(session, journal, JOURNAL_ALL);
		if (err == 0)
			err = journal_release_closed(session, journal);
		/*
		 * The files are stored, so a holder that delays the journal's own checkpoint is no
		 * error.
		 */
		if (err == 0 && (err = journal_checkpoint(session, journal)) == -ETIMEDOUT)
			err = 0;
		if (err < 0)
			last_err = err;
	}
	return last_err;
}

int bp_checkpoint(bp_pool *pool)
{
	NO_CANCEL();
	struct session *session;

	if (!pool)
		return fail_null();
	int err = session_enter(pool, &session);

	if (err == 0)
		err = check_not_changing(session, 0);
	if (err < 0)
		return err;
	count(&session->thread, COUNT_checkpoints_req, 1);

	const _Atomic uint64_t *written = &session->thread.slot->counters[COUNT_writes];
	uint64_t before = PEEK(*written);
	uint64_t start = monotonic_ns();

	err = sync_everything(session);
	if (!wait_was_interrupted(err))
		event_checkpoint(&session->thread, false, start, PEEK(*written) - before, err);
	return err;
}
