/*
 * Bringing copies of durable files to one moment.
 *
 * While no checkpoint ends, the journal has every change that the files themselves may lack. A copy
 * that was made meanwhile is like a file after a power cut, and the same replay mends it. A death
 * frees checkpoint_lock, and the next checkpoint clears `delayed`.
 */
#include "lib/admin/backup.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/journal_table.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/journal_sync.h"
#include "lib/journal/replay.h"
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

static int replay_from(struct backup *backup, struct reader *reader, struct catalog *catalog,
		       const struct replica *replicas, size_t count)
{
	reader->end = backup->end;

	int err = catalog_read(catalog, reader);

	if (err < 0)
		return err;
	if (reader->end != backup->end)
		return fail(-EBADMSG, "%s is damaged in a part that had been synced", reader->path);
	for (uint32_t i = 0; i < catalog->count; i++)
		catalog->members[i].skip = true;
	for (size_t i = 0; i < count; i++) {
		struct member *member = catalog_find(catalog, replicas[i].member);

		if (!member)
			return fail(-ESTALE, "%s has lost track of a file that was being copied",
				    reader->path);
		member->skip = false;
		member->fd = replicas[i].fd;
	}
	return journal_replay(backup->pool, reader, catalog);
}

int backup_replay(struct backup *backup, const struct replica *replicas, size_t count)
{
	const struct segment *seg = &backup->pool->seg;
	struct cached_fd *cached_fd;
	struct catalog catalog = {0};
	struct reader reader;

	if (count == 0)
		return 0;
	session_begin(backup->session, false);

	int fd = journal_fd_get(backup->session, backup->journal, &cached_fd);

	if (fd < 0)
		return fd;
	struct path path = path_of(seg, atomic_load(&journal_at(seg, backup->journal)->file));
	int result = reader_open(&reader, fd, path.text);

	if (result > 0)
		result = fail(-EBADMSG, "%s has lost its header", path.text);
	if (result == 0)
		result = replay_from(backup, &reader, &catalog, replicas, count);
	catalog_free(&catalog);
	fd_cache_put(cached_fd);
	return result;
}
