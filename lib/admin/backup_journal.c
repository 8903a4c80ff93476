/*
 * Bringing copies of durable files to one moment.
 *
 * While no checkpoint ends, the journal has every change that the files themselves may lack. A copy
 * that was made meanwhile is like a file after a power cut, and the same replay mends it. A death
 * frees checkpoint_lock, and the next checkpoint clears `delayed`.
 */
#include "lib/admin/backup.h"
#include "lib/base/describe.h"
#include "lib/file/journal_table.h"
#include "lib/journal/journal_sync.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

int backup_hold(struct backup *backup, uint32_t journal)
{
	struct session *session = backup->session;
	struct journal *state = journal_at(session->thread.seg, journal);

	session_begin(session, false);

	int err = lock_acquire(&session->thread, &state->checkpoint_lock);

	if (err < 0)
		return fail_wait(session, err, "a checkpoint or another backup of ",
				 atomic_load(&state->file));
	POKE(state->delayed, 1);
	backup->journal = journal;
	return 0;
}

void backup_release(struct backup *backup)
{
	struct session *session = backup->session;
	uint32_t journal = backup->journal;

	if (!journal)
		return;
	struct journal *state = journal_at(session->thread.seg, journal);

	backup->journal = 0;
	POKE(state->delayed, 0);
	POKE(state->retry_position, 0);
	lock_release(&session->thread, &state->checkpoint_lock);
	session_begin(session, false);
	/* The last member may have left while our lock kept the journal. */
	if (lock_acquire(&session->thread, &state->members_lock) >= 0) {
		journal_remove_if_empty(session, journal);
		members_unlock(session, journal);
	}
}

int backup_mark_end(struct backup *backup)
{
	struct journal *state = journal_at(&backup->pool->seg, backup->journal);

	session_begin(backup->session, false);

	int err = atomic_load(&state->file)
			  ? journal_sync(backup->session, backup->journal, JOURNAL_ALL)
			  : 0;

	backup->end = atomic_load(&state->synced);
	return err;
}

int backup_replay(struct backup *backup, const struct replica *replicas, size_t count)
{
	session_begin(backup->session, false);
	return count ? live_replay(backup->session, backup->journal, backup->end, replicas, count)
		     : 0;
}
