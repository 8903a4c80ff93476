#include "lib/file/sync.h"

#include "lib/os/fd_cache.h"
#include "lib/store/flush.h"
#include "lib/os/inode.h"
#include "lib/store/io.h"
#include "lib/file/names.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/repair.h"
#include "lib/file/size.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define LOOKS 8

/* An fsync succeeds although an outsider has removed the file, or cut off what was written. */
static int check_intact(const struct file_entry *entry, int fd)
{
	for (int look = 0; look < LOOKS; look++) {
		struct inode_state state;
		uint64_t changes = atomic_load(&entry->changes);
		uint64_t size = file_size(entry);
		int err = inode_stat_size(fd, &state);

		if (err < 0)
			return err;
		if (io_file_vanished(entry, &state))
			return -ESTALE;
		if (state.size >= size || state.size >= file_size(entry))
			return 0;
		/* The pool itself may have cut it and grown it again, which counts as changes. */
		if (changes == atomic_load(&entry->changes))
			return -ESTALE;
	}
	return 0;
}

/* As inode_sync_parent(). */
static int sync_data(bp_pool *pool, uint32_t file)
{
	struct descriptor *descriptor;
	int result = descriptor_get(pool, file, O_RDONLY, &descriptor);

	if (result == -ESTALE || result == -EACCES)
		return inode_sync_filesystem(pool, path_of(&pool->seg, file).text);
	if (result < 0)
		return result;
	int fd = descriptor_fd(pool, descriptor);

	result = fd;
	while (fd >= 0) {
		result = fdatasync(fd) < 0 ? errno : 0;
		if (result != EINTR)
			break;
	}
	/* A file that nobody has open is anybody's to remove or cut. */
	if (result == 0 && check_intact(&pool->seg.files[file], fd) == -ESTALE &&
	    mark_test(&pool->seg, file_mark(file)) > 0)
		result = -ESTALE;
	descriptor_put(descriptor);
	return result;
}

/* Under the sync lock. The counts move only after the fsync, so a death has it done again. */
static int sync_now(struct session *session, uint32_t file, bool by_worker)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];
	uint64_t changes = atomic_load(&entry->changes);
	uint64_t name_changes = atomic_load(&entry->name_changes);
	int result = 0;

	if (atomic_load(&entry->sync_error))
		return 0;
	if (atomic_load(&entry->synced) < changes && atomic_load(&entry->name) != NAME_DELETED) {
		uint64_t start = monotonic_ns();

		result = sync_data(pool, file);
		count(&session->actor, COUNT_fsync_time_us, monotonic_ns() - start);
		count(&session->actor, COUNT_fsyncs, result >= 0);
		count(&session->actor, COUNT_buffers_backend_fsync, result >= 0 && by_worker);
	}
	if (result == 0 && atomic_load(&entry->name_synced) < name_changes)
		result = inode_sync_parent(pool, path_of(&pool->seg, file).text);
	if (result < 0)
		return fail_io(&pool->seg, result, "cannot sync", file);
	if (result > 0) {
		atomic_store(&entry->sync_error, result);
		return 0;
	}
	atomic_raise(&entry->synced, changes);
	atomic_raise(&entry->name_synced, name_changes);
	return 0;
}

static int fail_for_good(const struct segment *seg, uint32_t file, int err)
{
	char cause[128];

	return fail(-err,
		    "an fsync of %s failed (%s), so writes to it may be lost; check or restore "
		    "the file, then run `bufctl clear-error`",
		    path_of(seg, file).text, strerror_r(err, cause, sizeof(cause)));
}

int sync_stored(struct session *session, uint32_t file, bool by_worker)
{
	struct actor *actor = &session->actor;
	struct file_entry *entry = &actor->seg->files[file];
	uint64_t changes = atomic_load(&entry->changes);
	uint64_t name_changes = atomic_load(&entry->name_changes);

	/* Fsyncs run one at a time. Whoever waits finds that the next one has covered it too. */
	for (;;) {
		bool covered = atomic_load(&entry->synced) >= changes &&
			       atomic_load(&entry->name_synced) >= name_changes;
		int err = atomic_load(&entry->sync_error);

		if (!file_in_use(entry))
			return 0;
		if (err || covered)
			return err ? fail_for_good(actor->seg, file, err) : 0;
		if (lock_try(actor, &entry->sync_lock) >= 0) {
			err = sync_now(session, file, by_worker);
			lock_release(actor, &entry->sync_lock);
		} else if ((err = lock_wait(actor, &entry->sync_lock, false)) < 0) {
			error_set_wait(session, err, "the fsync of ", file);
		}
		if (err < 0)
			return err;
	}
}

/* With file 0, any file. */
static int check_not_changing(struct session *session, uint32_t file)
{
	for (uint32_t hold = 0; session->actor.undos_used && hold < CALLER_HOLDS; hold++) {
		const struct held *held = &session->held[hold];

		if (held->mode && held->mode != BP_READ && held->mode != BP_PIN &&
		    (!file || tag_file(PEEK(held->buffer->tag)) == file))
			return fail_page(session, -EDEADLK, PEEK(held->buffer->tag));
	}
	return 0;
}

int sync_prepare(struct session *session, uint32_t file)
{
	const struct file_entry *entry = &session->actor.seg->files[file];
	int err = names_settle(session, file);

	if (err < 0 || atomic_load(&entry->name) == NAME_DELETED)
		return err;
	if (atomic_load(&entry->size_word) & SIZE_CUT)
		err = size_settle(session, file);
	return err < 0 ? err : 1;
}

static int write_back(struct session *session, uint32_t file, enum counter why)
{
	int result = sync_prepare(session, file);

	return result > 0 ? flush_file(session, file, why) : result;
}

/* Also when there was nothing to fsync, or another process could not tell. */
static int check_still_there(bp_file *file)
{
	int err = descriptor_fd(file->pool, file->plain);

	if (err >= 0)
		err = check_intact(file->entry, err);
	return err < 0 ? fail_io(&file->pool->seg, err, "cannot sync", file->id) : 0;
}

static int sync_round(struct session *session, bp_file *file)
{
	uint64_t round = atomic_fetch_add(&file->entry->rounds_begun, 1) + 1;
	int err = write_back(session, file->id, COUNT_buffers_sync);

	if (err >= 0)
		err = sync_stored(session, file->id, true);
	if (err == 0)
		atomic_raise(&file->entry->rounds_done, round);
	return err;
}

/* Whoever comes during a round waits for the next, which one of them runs for all. */
static int sync_together(struct session *session, bp_file *file)
{
	struct actor *actor = &session->actor;
	struct file_entry *entry = file->entry;
	/* A round for the log rule does not finish a dead thread's rename or cut, as ours will. */
	bool unfinished = atomic_load(&entry->doubt) || atomic_load(&entry->size_word) & SIZE_CUT;
	uint64_t needed = atomic_load(&entry->rounds_begun) + 1;
	uint64_t name_changes = atomic_load(&entry->name_changes);

	while (atomic_load(&entry->rounds_done) < needed || atomic_load(&entry->sync_error) ||
	       atomic_load(&entry->name_synced) < name_changes || unfinished) {
		if (lock_try(actor, &entry->round_lock) >= 0) {
			int err = sync_round(session, file);

			lock_release(actor, &entry->round_lock);
			return err;
		}
		int err = lock_wait(actor, &entry->round_lock, false);

		if (err < 0)
			return fail_wait(session, err, "the sync of ", file->id);
	}
	return 0;
}

int bp_sync(bp_file *file)
{
	struct session *session;

	if (!file)
		return fail_null();
	int err = session_enter(file->pool, &session);

	if (err == 0)
		err = check_not_changing(session, file->id);
	if (err < 0)
		return err;
	/* A thread that holds pages must not wait for a round that may be waiting for them. */
	err = session->actor.holds_used[0] ? sync_round(session, file)
					   : sync_together(session, file);
	return err < 0 ? err : check_still_there(file);
}

int sync_all_stored(struct session *session)
{
	int latest = 0;

	for (uint32_t file = 1; file <= file_top(session->actor.seg); file++) {
		int err = sync_stored(session, file, false);

		if (err < 0)
			latest = err;
		names_purge(session, file);
	}
	descriptors_trim(PEEK(session->pool));
	return latest;
}

/* All the writes first, so that the kernel can work on them during the fsyncs. */
static int sync_everything(struct session *session)
{
	struct segment *seg = session->actor.seg;
	int latest = 0;

	for (uint32_t file = 1; file <= file_top(seg); file++) {
		int result = file_in_use(&seg->files[file])
				     ? write_back(session, file, COUNT_buffers_checkpoint)
				     : 0;

		if (result < 0)
			latest = result;
	}
	int err = sync_all_stored(session);

	return err < 0 ? err : latest;
}

int bp_checkpoint(bp_pool *pool)
{
	struct session *session;

	if (!pool)
		return fail_null();
	int err = session_enter(pool, &session);

	if (err == 0)
		err = check_not_changing(session, 0);
	if (err < 0)
		return err;
	count(&session->actor, COUNT_checkpoints_req, 1);
	return sync_everything(session);
}
