/*
 * Writing a journal's records from its ring to its file.
 *
 * drain_lock guards the cursor, which says where the next frame goes. A drain takes no page lock,
 * so a thread may do it whatever it holds. The cursor moves only after the write, so after a death
 * the next drain writes that frame again, with any newer records.
 */
#include "lib/journal/drain.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/stream.h"
#include "lib/os/bytes.h"
#include "lib/os/folder.h"
#include "shm/base/cancel.h"
#include "shm/lock/events.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <stdlib.h>
#include <unistd.h>

#define MOST_PREPARED (UINT64_C(1) << 20)

static size_t frame_capacity(const struct segment *seg)
{
	return frame_size(journal_ring_bytes(&seg->geometry));
}

char *journal_scratch(struct session *session)
{
	if (unlikely(!session->journal_scratch) &&
	    !(session->journal_scratch = malloc(2 * frame_capacity(session->thread.seg))))
		error_set_errno(-ENOMEM, "cannot write to a journal");
	return session->journal_scratch;
}

static char *frame_space(struct session *session)
{
	char *scratch = journal_scratch(session);

	return scratch ? scratch + frame_capacity(session->thread.seg) : NULL;
}

int drain_lock(struct session *session, uint32_t journal)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	int err = lock_acquire(&session->thread, &state->drain_lock);

	return err < 0 ? fail_wait(session, err, "a write to ", atomic_load(&state->file)) : 0;
}

void drain_unlock(struct session *session, uint32_t journal)
{
	lock_release(&session->thread, &journal_at(session->thread.seg, journal)->drain_lock);
}

void drain_set_cursor(struct journal *state, uint64_t epoch, uint64_t epoch_position,
		      uint64_t offset, uint64_t position)
{
	struct journal_cursor *next = &state->cursors[(atomic_load(&state->cursor_index) + 1) % 2];

	POKE(next->epoch, epoch);
	POKE(next->epoch_position, epoch_position);
	POKE(next->offset, offset);
	POKE(next->position, position);
	atomic_fetch_add(&state->cursor_index, 1);
}

/* Syncs the folder if a change of name there may have been seen, and may not be stored. */
static int drain_names(struct session *session, uint32_t journal, int fd)
{
	bp_pool *pool = PEEK(session->pool);
	struct journal *state = journal_at(&pool->seg, journal);
	uint32_t file = atomic_load(&state->file);
	struct folder_identity found;

	if (likely(!atomic_load(&state->names_unsynced)))
		return 0;
	int folder = folder_open_on(pool, path_of(&pool->seg, file).text,
				    atomic_load(&state->folder_device), &found);
	/* A process that cannot reach the folder still reaches its file system. */
	int err = folder >= 0 && found.inode == atomic_load(&state->folder_inode)
			  ? bytes_sync_folder(folder)
			  : errno_or(syncfs(fd));

	if (folder >= 0)
		close(folder);
	if (err < 0)
		event_sync_error(&session->thread, file, -err);
	return journal_check_error(&pool->seg, journal);
}

/*
 * Writes zeros past `end`, so that later syncs allocate nothing. A failure here only makes later
 * syncs slower.
 */
static void prepare_ahead(const struct segment *seg, struct journal *state, int fd, uint64_t epoch,
			  uint64_t end)
{
	uint64_t half = drain_stream_size(seg);
	uint64_t wanted = least(round_up(end + least(end, MOST_PREPARED), JOURNAL_BLOCK), half);

	if (end <= PEEK(state->prepared[epoch % 2]) || wanted <= end)
		return;
	(void)stream_write(fd, epoch, end, NULL, wanted - end);
	POKE(state->prepared[epoch % 2], wanted);
}

static int write_frame(struct session *session, const struct journal *state, int fd, uint64_t epoch,
		       uint64_t offset, const char *frame, uint64_t size)
{
	uint64_t start = monotonic_ns();
	int err = stream_write(fd, epoch, offset, frame, size);

	event_io(&session->thread, TIMING_WRITE, PEEK(state->file), NO_PAGE,
		 monotonic_ns() - start);
	if (err < 0)
		event_io_error(&session->thread, TIMING_WRITE, PEEK(state->file), NO_PAGE, -err);
	return err;
}

int drain_locked(struct session *session, uint32_t journal, int fd, bool to_sync)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	const struct journal_cursor *cursor = journal_cursor(state);
	uint64_t head = atomic_load(&state->head);
	uint64_t offset = PEEK(cursor->offset);
	struct frame frame = {PEEK(cursor->epoch), PEEK(cursor->position),
			      atomic_load(&state->synced), 0, 0};
	char *space = frame_space(session);
	/*
	 * The head is read before names_unsynced. So if a record below the head has seen a new
	 * name, we find that flag set.
	 */
	int err = space ? drain_names(session, journal, fd) : -ENOMEM;

	frame.length = (uint32_t)least(head - frame.position, journal_ring_bytes(&seg->geometry));
	if (err == 0 && frame.length) {
		uint64_t size = frame_size(frame.length);

		err = ring_expose(seg, journal);
		if (err == 0) {
			ring_read(seg, journal, frame.position, space + FRAME_HEAD, frame.length);
			frame_encode(space, PEEK(state->salt), &frame);
			err = write_frame(session, state, fd, frame.epoch, offset, space, size);
		}
		if (err < 0)
			return fail_file(seg, err, "cannot write to the journal",
					 atomic_load(&state->file));
		if (to_sync && size < JOURNAL_BLOCK)
			prepare_ahead(seg, state, fd, frame.epoch, offset + size);
		atomic_raise(&state->prepared[frame.epoch % 2], offset + size);
		drain_set_cursor(state, frame.epoch, PEEK(cursor->epoch_position), offset + size,
				 head);
		count(&session->thread, COUNT_journal_written_bytes, size);
	}
	if (err == 0)
		atomic_raise(&state->drained, head);
	return err;
}

int drain_again(struct session *session, uint32_t journal, int fd)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	const struct journal_cursor *cursor = journal_cursor(state);
	char *space = frame_space(session);
	struct frame frame;

	if (!space)
		return -ENOMEM;
	for (uint64_t offset = atomic_load(&state->synced_offset); offset < PEEK(cursor->offset);
	     offset += frame_size(frame.length)) {
		int result = stream_read_frame(fd, PEEK(state->salt), PEEK(cursor->epoch), offset,
					       space, frame_capacity(seg), &frame);

		if (result == 0 || result == -EIO) {
			event_sync_error(&session->thread, PEEK(state->file), EIO);
			return fail(-EIO,
				    "the journal %s has lost records in a failed sync; stop the "
				    "pool's users and run `bufctl remove --force` on the pool, and "
				    "the next open "
				    "recovers all that was synced",
				    path_of(seg, PEEK(state->file)).text);
		}
		if (result > 0)
			result = write_frame(session, state, fd, frame.epoch, offset, space,
					     frame_size(frame.length));
		if (result < 0)
			return fail_file(seg, result, "cannot write to the journal",
					 PEEK(state->file));
	}
	/* The last zeros that were written ahead may have failed too, and be unreadable now. */
	uint64_t end = PEEK(cursor->offset);
	uint64_t prepared = least(PEEK(state->prepared[PEEK(cursor->epoch) % 2]),
				  round_up(end + MOST_PREPARED, JOURNAL_BLOCK));

	if (prepared > end)
		(void)stream_write(fd, PEEK(cursor->epoch), end, NULL, prepared - end);
	return 0;
}

int journal_drain(struct session *session, uint32_t journal, bool wait)
{
	NO_CANCEL();
	struct cached_fd *cached_fd;
	struct journal *state = journal_at(session->thread.seg, journal);
	int result = wait ? drain_lock(session, journal)
			  : lock_try(&session->thread, &state->drain_lock);

	if (result < 0)
		return wait ? result : 0;
	/* Whoever had the lock has most likely made the room. */
	result = ring_has_room(session->thread.seg, journal,
			       journal_ring_bytes(&session->thread.seg->geometry) / 2)
			 ? 0
			 : journal_fd_get(session, journal, &cached_fd);
	if (result > 0) {
		result = drain_locked(session, journal, result, false);
		fd_cache_put(cached_fd);
	}
	drain_unlock(session, journal);
	return result;
}
