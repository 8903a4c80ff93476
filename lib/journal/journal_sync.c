/*
 * Putting a journal's records on stable storage.
 *
 * Whoever gets sync_lock syncs for all who wait. A syncer that dies may take the kernel's one
 * report of an error with it, so the next writes the unsynced frames again, and hears of its own
 * errors.
 */
#include "lib/journal/journal_sync.h"

#include "lib/base/describe.h"
#include "lib/journal/drain.h"
#include "lib/journal/format.h"
#include "lib/journal/journal_fd.h"
#include "lib/os/bytes.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

typedef int step(struct session *session, uint32_t journal, int fd);

static int sync_fd(struct session *session, uint32_t journal, int fd)
{
	struct thread *thread = &session->thread;
	struct journal *state = journal_at(thread->seg, journal);
	uint64_t start = monotonic_ns();

	atomic_store(&state->doubtful, 1);

	int err = bytes_sync(fd);
	uint64_t duration_ns = monotonic_ns() - start;

	count(thread, COUNT_journal_syncs, 1);
	count(thread, COUNT_journal_sync_time_us, duration_ns);
	event_io(thread, TIMING_SYNC, PEEK(state->file), NO_PAGE, duration_ns);
	if (err < 0) {
		event_sync_error(thread, PEEK(state->file), -err);
		(void)journal_check_error(thread->seg, journal);
		return err;
	}
	atomic_store(&state->doubtful, 0);
	return 0;
}

/*
 * The caller holds sync_lock and drain_lock. Unless told to `keep` drain_lock, this releases it
 * before the sync, so that others may go on draining.
 */
static int drain_and_sync(struct session *session, uint32_t journal, int fd, bool keep)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	uint32_t began_ms = coarse_ms();
	int err = atomic_load(&state->doubtful) ? drain_again(session, journal, fd) : 0;

	if (err == 0)
		err = drain_locked(session, journal, fd, true);

	uint64_t offset = PEEK(journal_cursor(state)->offset);
	uint64_t position = PEEK(journal_cursor(state)->position);

	if (!keep)
		drain_unlock(session, journal);
	if (err < 0 || position == atomic_load(&state->synced) ||
	    (err = sync_fd(session, journal, fd)) < 0)
		return err;
	atomic_store(&state->synced_offset, offset);
	POKE(state->unsynced_ms, began_ms);
	atomic_raise(&state->synced, position);
	return 0;
}

/* An fd that is older than a cleared error would report it again, so its first sync is ignored. */
static void forget_cleared_error(struct segment *seg, uint32_t journal, struct cached_fd *cached_fd,
				 int fd)
{
	uint32_t cleared = atomic_load(&seg->files[cached_fd->file].errors_cleared);

	if (PEEK(cached_fd->errors_cleared) == cleared)
		return;
	atomic_store(&journal_at(seg, journal)->doubtful, 1);
	(void)bytes_sync(fd);
	POKE(cached_fd->errors_cleared, cleared);
}

/* Syncs, and then takes a step, if there is one, with drain_lock. The caller holds sync_lock. */
static int sync_locked(struct session *session, uint32_t journal, step *then)
{
	NO_CANCEL();
	struct journal *state = journal_at(session->thread.seg, journal);
	struct cached_fd *cached_fd;
	int err = journal_check_error(session->thread.seg, journal);
	int fd = err < 0 ? err : journal_fd_get(session, journal, &cached_fd);

	if (fd < 0)
		return fd;
	forget_cleared_error(session->thread.seg, journal, cached_fd, fd);
	/* An outsider's fsync or an unmount may have taken an error before this fd was opened. */
	if (atomic_load(&state->synced) < PEEK(cached_fd->journal_position))
		atomic_store(&state->doubtful, 1);
	err = drain_lock(session, journal);
	if (err == 0) {
		err = drain_and_sync(session, journal, fd, then != NULL);
		if (then && err == 0)
			err = then(session, journal, fd);
		if (then)
			drain_unlock(session, journal);
	}
	fd_cache_put(cached_fd);
	return err;
}

int journal_sync(struct session *session, uint32_t journal, uint64_t position)
{
	ONE_WAIT(&session->thread);
	struct thread *thread = &session->thread;
	struct journal *state = journal_at(thread->seg, journal);
	int err = 0;

	/* A position beyond the head is that of a commit which a death has undone. */
	position = least(position, atomic_load(&state->head));
	while (err == 0 && atomic_load(&state->synced) < position) {
		if (lock_try(thread, &state->sync_lock) >= 0) {
			if (atomic_load(&state->synced) < position)
				err = sync_locked(session, journal, NULL);
			lock_release(thread, &state->sync_lock);
		} else if ((err = lock_wait(thread, &state->sync_lock, false)) < 0) {
			error_set_wait(session, err, "a sync of ", atomic_load(&state->file));
		}
	}
	return err;
}

static int sync_and(struct session *session, uint32_t journal, step *then)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	int err = lock_acquire(&session->thread, &state->sync_lock);

	if (err < 0)
		return fail_wait(session, err, "a sync of ", atomic_load(&state->file));
	err = sync_locked(session, journal, then);
	lock_release(&session->thread, &state->sync_lock);
	return err;
}

static int switch_stream(struct session *session, uint32_t journal, int fd)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	const struct journal_cursor *cursor = journal_cursor(state);

	(void)fd;
	atomic_store(&state->synced_offset, 0);
	drain_set_cursor(state, PEEK(cursor->epoch) + 1, PEEK(cursor->position), 0,
			 PEEK(cursor->position));
	return 0;
}

int journal_begin_epoch(struct session *session, uint32_t journal)
{
	return sync_and(session, journal, switch_stream);
}

/* Gives back what a delayed checkpoint, or a larger setting, has let the file grow by. */
static void trim(const struct segment *seg, struct journal *state, int fd)
{
	uint64_t half = drain_stream_size(seg);

	if (PEEK(journal_cursor(state)->offset) > half ||
	    (PEEK(state->prepared[0]) <= half && PEEK(state->prepared[1]) <= half) ||
	    bytes_truncate(fd, JOURNAL_START + 2 * half) < 0)
		return;
	for (int stream = 0; stream < 2; stream++)
		POKE(state->prepared[stream], least(PEEK(state->prepared[stream]), half));
}

static int write_header(struct session *session, uint32_t journal, int fd)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	const struct journal_cursor *cursor = journal_cursor(state);
	struct journal_header header = {
		PEEK(state->salt), PEEK(cursor->epoch), PEEK(cursor->epoch_position), {0}};
	char sector[JOURNAL_SECTOR];

	file_identity(&seg->files[PEEK(state->file)], &header.identity);
	header_encode(sector, &header);

	int err = bytes_write(fd, sector, sizeof(sector), 0);

	if (err < 0)
		return fail_file(seg, err, "cannot write to the journal", PEEK(state->file));
	err = sync_fd(session, journal, fd);
	if (err < 0)
		return err;
	trim(seg, state, fd);
	atomic_store(&state->first_epoch, header.epoch);
	return 0;
}

int journal_forget_epoch(struct session *session, uint32_t journal)
{
	return sync_and(session, journal, write_header);
}
