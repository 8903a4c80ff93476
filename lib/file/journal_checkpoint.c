/*
 * Keeping journals at their set size, and removing those whose users have died.
 *
 * A checkpoint begins a new epoch, declares the members in it, stores them, and only then lets the
 * header forget the old epoch. After a death or a failure, the next one goes on in the same epoch.
 *
 * No wait for a page is endless or part of a deadlock: a holder may be stopped, or be waiting for
 * the very thread that checkpoints. The journal then grows until that holder lets go.
 */
#include "lib/file/journal_checkpoint.h"

#include "lib/base/error.h"
#include "lib/file/journal_leave.h"
#include "lib/file/journal_table.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/remount.h"
#include "lib/file/size.h"
#include "lib/journal/append.h"
#include "lib/journal/drain.h"
#include "lib/journal/journal_sync.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "shm/base/cancel.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#define HOLDER_WAIT_NS (250 * MILLISECOND_NS)
#define DELAYED_WAIT_NS (10 * MILLISECOND_NS) /* Once a holder has outlasted the longer wait. */
#define CHECKPOINT_WAIT_NS (5 * SECOND_NS)    /* For another thread's, which may be stopped. */

/* The name_lock keeps the path steady, and members_lock keeps the file from leaving meanwhile. */
static int declare(struct session *session, uint32_t journal, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int err = name_lock(session, file);

	if (err < 0)
		return err;
	err = names_reconcile(session, file);
	if (err == 0 && (err = members_lock(session, journal)) == 0) {
		uint32_t id = atomic_load(&entry->journal) == journal
				      ? atomic_load(&entry->journal_id)
				      : 0;

		if (id)
			err = atomic_load(&entry->name) == NAME_LINKED
				      ? append_member(session, file, id)
				      : append_drop(session, file, false);
		members_unlock(session, journal);
	}
	name_unlock(session, file);
	return err;
}

static int store_members(struct session *session, uint32_t journal, int64_t holder_wait_ns)
{
	struct thread *thread = &session->thread;
	const struct segment *seg = thread->seg;
	int result = 0;

	for (uint32_t file = 0; result >= 0 && (file = member_next(seg, journal, file));) {
		wait_begin(thread, holder_wait_ns, false);
		session->patient = true;
		result = atomic_load(&seg->files[file].journal_id)
				 ? names_flush(session, file, COUNT_buffers_checkpoint)
				 : 0;
		session->patient = false;
	}
	wait_begin(thread, CHECKPOINT_WAIT_NS, false);
	for (uint32_t file = 0; result >= 0 && (file = member_next(seg, journal, file));)
		result = fsync_file(session, file, false);
	return result < 0 ? result : 0;
}

static int forget_epoch(struct session *session, uint32_t journal)
{
	const struct segment *seg = session->thread.seg;
	int err = members_lock(session, journal);

	if (err < 0)
		return err;
	for (uint32_t file = 0; err == 0 && (file = member_next(seg, journal, file));)
		if (atomic_load(&seg->files[file].replaying) && file_needs_mend(&seg->files[file]))
			err = fail(-ETIMEDOUT, "the journal is being replayed into %s",
				   path_of(seg, file).text);
	if (err == 0)
		err = journal_forget_epoch(session, journal);
	members_unlock(session, journal);
	return err;
}

/* The caller holds checkpoint_lock. */
static int checkpoint_locked(struct session *session, uint32_t journal)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	int err = 0;

	/*
	 * Without members there is nothing to store, and a last closer that died may have removed
	 * the journal's file.
	 */
	if (!atomic_load(&state->file) || !member_next(seg, journal, 0))
		return 0;
	for (uint32_t file = 0; err == 0 && (file = member_next(seg, journal, file));)
		if ((err = names_settle(session, file)) == 0)
			err = remount_check(session, file);
	if (err == 0 && atomic_load(&state->first_epoch) == PEEK(journal_cursor(state)->epoch))
		err = journal_begin_epoch(session, journal);
	for (uint32_t file = 0; err == 0 && (file = member_next(seg, journal, file));)
		err = declare(session, journal, file);
	if (err == 0)
		err = store_members(session, journal,
				    PEEK(state->delayed) ? DELAYED_WAIT_NS : HOLDER_WAIT_NS);
	if (err == 0)
		err = forget_epoch(session, journal);
	count(&session->thread, COUNT_journal_checkpoints, err == 0);
	return err;
}

/* Runs a checkpoint if `is_due` still holds once nobody else is at one. */
static int checkpoint_if(struct session *session, uint32_t journal,
			 bool (*is_due)(const struct segment *, uint32_t))
{
	ONE_WAIT(&session->thread);
	NO_CANCEL();
	struct thread *thread = &session->thread;
	struct journal *state = journal_at(thread->seg, journal);
	int64_t timeout_ns = thread->timeout_ns;
	bool may_wait = is_due && !PEEK(state->delayed);
	int err = 0;

	wait_begin(thread, timeout_ns < 0 ? (int64_t)CHECKPOINT_WAIT_NS : timeout_ns, !may_wait);
	thread->short_waits = true;
	while (err == 0 && (!is_due || is_due(thread->seg, journal))) {
		if (lock_try(thread, &state->checkpoint_lock) < 0) {
			err = lock_wait(thread, &state->checkpoint_lock, false);
			continue;
		}
		thread->nowait = false;
		err = !is_due || is_due(thread->seg, journal) ? checkpoint_locked(session, journal)
							      : 0;
		POKE(state->delayed, err < 0);
		lock_release(thread, &state->checkpoint_lock);
		break;
	}
	if (err < 0 && err != -EAGAIN)
		POKE(state->delayed, 1);
	if (err < 0 && is_due)
		POKE(state->retry_position,
		     PEEK(state->head) + setting(thread->seg, SETTING_journal_size) / 16);
	thread->short_waits = false;
	wait_begin(thread, timeout_ns, false);
	return err == -EAGAIN ? 0 : err;
}

int journal_checkpoint(struct session *session, uint32_t journal)
{
	return checkpoint_if(session, journal, NULL);
}

static bool changes_durable_page(const struct session *session)
{
	for (uint32_t hold = 0; session->thread.undos_used && hold < CALLER_HOLDS; hold++) {
		const struct held *held = &session->held[hold];

		if (mode_changes(held->mode) && PEEK(held->file)->flags & BP_DURABLE)
			return true;
	}
	return false;
}

/*
 * The put has succeeded, so a failure here is left for the next sync to report, or for a put that
 * needs the room.
 */
void journal_tend(struct session *session)
{
	uint32_t journal = session->journal_due;
	const struct journal *state = journal_at(session->thread.seg, journal);

	(void)journal_drain(session, journal, false);
	/* The checkpoint would wait for the durable pages that this thread is changing. */
	if (changes_durable_page(session))
		return;
	if (PEEK(state->head) >= PEEK(state->retry_position))
		(void)checkpoint_if(session, journal, journal_is_full);
	session->journal_due = 0;
}

bool journal_member_is_unused(struct segment *seg, uint32_t file)
{
	return atomic_load(&seg->files[file].journal_id) && file_is_open(seg, file) == 0 &&
	       file_is_used_by_others(seg, file, USE_HANDLE) == 0;
}

int journal_release_file(struct session *session, uint32_t file)
{
	struct segment *seg = session->thread.seg;

	if (file_is_open(seg, file) != 0 || file_is_used_by_others(seg, file, USE_HANDLE) != 0)
		return 0;
	int err = names_settle(session, file);

	/* Whoever has the lock is opening or closing the file. */
	if (err < 0 || lock_try(&session->thread, &seg->files[file].lock) < 0)
		return err;
	if (file_is_open(seg, file) == 0) {
		err = remount_check_locked(session, file);
		if (err == 0 && atomic_load(&seg->files[file].name) != NAME_DELETED)
			err = size_settle_locked(session, file);
		if (err == 0)
			err = journal_leave(session, file);
	}
	file_unlock(session, file);
	return err;
}

int journal_release_closed(struct session *session, uint32_t journal)
{
	struct segment *seg = session->thread.seg;
	int last_err = 0;

	for (uint32_t file = 0; (file = member_next(seg, journal, file));) {
		int err = journal_release_file(session, file);

		if (err < 0)
			last_err = err;
	}
	if (!member_next(seg, journal, 0) &&
	    lock_try(&session->thread, &journal_at(seg, journal)->members_lock) >= 0) {
		journal_remove_if_empty(session, journal);
		members_unlock(session, journal);
	}
	return last_err;
}
