/*
 * Counting a handle among the users of its file's entry.
 *
 * The file's lock guards each open and close. A death ends the use without a close, so it may leave
 * dirty pages.
 */
#include "lib/file/open_close.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/base/uses.h"
#include "lib/file/journal_join.h"
#include "lib/file/journal_leave.h"
#include "lib/file/locks.h"
#include "lib/file/remount.h"
#include "lib/file/review.h"
#include "lib/file/size.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/change_detect.h"
#include "lib/os/pool_lock.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "lib/store/length.h"
#include "lib/store/target.h"
#include "lib/store/witness.h"
#include "shm/base/cancel.h"
#include "shm/base/fd.h"
#include "shm/base/liveness.h"
#include "shm/lock/file_users.h"
#include "shm/table/tier.h"

#include <fcntl.h>

/* Returns whether the handle needs the entry's AGREED_FLAGS to stay as they are. */
static bool depends_on_flags(const bp_file *file)
{
	return file->flags & (BP_RDWR | AGREED_FLAGS) && !(file->flags & GUEST);
}

static bool joins_journal(const bp_file *file)
{
	return (file->flags & (BP_DURABLE | GUEST)) == BP_DURABLE;
}

/* Takes the file's lock. A journal records its members' names, so those must hold still too. */
static int lock_to_open(struct session *session, const bp_file *file)
{
	int err = joins_journal(file) ? name_lock(session, file->id) : 0;

	if (err == 0 && (err = file_lock(session, file->id)) < 0 && joins_journal(file))
		name_unlock(session, file->id);
	return err;
}

static void unlock_after_open(struct session *session, const bp_file *file)
{
	file_unlock(session, file->id);
	if (joins_journal(file))
		name_unlock(session, file->id);
}

/*
 * Adds the entry's flags to a guest's. The guest's own guess counts only while nobody has the file
 * open. The caller holds the file's lock.
 */
static int adopt_users_flags(struct segment *seg, bp_file *file)
{
	int others = file_is_open(seg, file->id);

	if (others < 0)
		return fail_file(seg, others, "cannot open", file->id);
	file->flags = (others ? BP_RDONLY | GUEST : file->flags) | atomic_load(&file->entry->flags);
	return 0;
}

/* Whether a program has a lock on the file, and so may be in the middle of a write. */
static bool is_locked(bp_file *file)
{
	int fd = fd_cache_number(file->pool, file->plain);

	return fd < 0 || fd_test_lock(fd, 0, 0) != 0;
}

/*
 * Lets bp_refresh() keep the pages that are read from now on, as those of a warm start. A write
 * sets the times before it copies its bytes, so they prove nothing while the file is locked.
 */
static void vouch_if_idle(bp_file *file)
{
	int fd = fd_cache_number(file->pool, file->plain);
	struct inode_state state;
	bool idle = (file->flags & (GUEST | BP_WRITE_THROUGH)) && fd >= 0 &&
		    times_record(file->entry, fd, &state) == 0 &&
		    times_settle(file->entry, fd, &state, file->flags & GUEST) && !is_locked(file);

	atomic_store(&file->entry->vouched, idle ? times_fingerprint(&state) : 0);
}

/*
 * Catches up with outsiders for a plain reader of a file that others have open write-through. Such
 * a handle cannot call bp_refresh() itself.
 */
static int refresh_for_reader(struct session *session, bp_file *file, int fd)
{
	struct inode_state state;

	if (file->flags & BP_WRITE_THROUGH ||
	    !(atomic_load(&file->entry->flags) & BP_WRITE_THROUGH))
		return 0;
	int change = change_detect(session->thread.seg, file->id, fd, &state);

	if (change < 0)
		return fail_file(session->thread.seg, change, "cannot examine", file->id);
	if (!change_outdates_pages(file->entry, change, &state))
		return 0;
	atomic_store(&file->entry->vouched, 0);

	int err = length_adopt(session, file->id, fd);

	return err < 0 ? err : (int)drop_range(session, file->id, 0, MAX_FILE_PAGES, DROP_CLEAN);
}

/*
 * Changes the entry's flags. Dirty pages are written first, under the flags that their writers
 * meant. If BP_CHECKSUM changes, clean pages are dropped, as they were read under the old rule.
 */
static int switch_flags(struct session *session, bp_file *file, uint32_t flags)
{
	bool reread = (atomic_load(&file->entry->flags) ^ flags) & BP_CHECKSUM;
	int64_t result = flush_file(session, file->id, COUNT_buffers_sync);

	if (result >= 0 && reread)
		result = drop_range(session, file->id, 0, MAX_FILE_PAGES, DROP_CLEAN);
	if (result >= 0)
		result = journal_leave(session, file->id);
	if (result >= 0 && atomic_load(&file->entry->journal))
		result = fail(-EBUSY, "%s is still being changed as a durable file",
			      path_of(session->thread.seg, file->id).text);
	if (result < 0)
		return (int)result;
	atomic_store(&file->entry->flags, flags);
	/* We drop clean pages again, since a reader may have read some in under the old flags. */
	if (reread)
		result = drop_range(session, file->id, 0, MAX_FILE_PAGES, DROP_CLEAN);
	return result < 0 ? (int)result : 0;
}

static int fail_to_agree(const bp_file *file, uint32_t known, uint32_t differing)
{
	uint32_t flag = differing & -differing;

	return fail(-EINVAL, "%s is open elsewhere with%s %s; all its writers must agree",
		    path_of(&file->pool->seg, file->id).text, known & flag ? "" : "out",
		    flag == BP_CHECKSUM	 ? "BP_CHECKSUM"
		    : flag == BP_DURABLE ? "BP_DURABLE"
					 : "BP_WRITE_THROUGH");
}

static int agree_on_flags(struct session *session, bp_file *file, bool first)
{
	struct segment *seg = session->thread.seg;
	uint32_t known = atomic_load(&file->entry->flags);
	uint32_t direct = (file->flags | (first ? 0 : known)) & BP_DIRECT;
	uint32_t wanted = file->flags & AGREED_FLAGS;
	uint32_t differing = (known & AGREED_FLAGS) ^ wanted;
	int fixed = differing && !first ? file_is_used(seg, file->id, USE_FLAGS) : 0;

	if (fixed < 0)
		return fail_file(seg, fixed, "cannot open", file->id);
	if (fixed && depends_on_flags(file))
		return fail_to_agree(file, known, differing);
	if (differing && !fixed) {
		int err = switch_flags(session, file, wanted | direct);

		/* A plain reader can live with the flags as they are. */
		if (err == 0 || depends_on_flags(file))
			return err;
	}
	atomic_store(&file->entry->flags,
		     (atomic_load(&file->entry->flags) & AGREED_FLAGS) | direct);
	return 0;
}

static int take_flags(struct session *session, bp_file *file, bool first)
{
	bool was_durable = atomic_load(&file->entry->flags) & BP_DURABLE;
	int err = agree_on_flags(session, file, first);

	if (err < 0 || !joins_journal(file))
		return err;
	err = journal_join(session, file);
	/* A plain file that could not join must not be listed as durable. */
	if (err < 0 && !was_durable && !atomic_load(&file->entry->journal_id))
		atomic_fetch_and(&file->entry->flags, ~BP_DURABLE);
	return err;
}

/* Ends what the dead left of a change of length, and takes in what outsiders have appended. */
static int settle_length(struct session *session, bp_file *file, int fd, struct inode_state *state)
{
	int err = size_settle_locked(session, file->id);

	if (err < 0)
		return err;
	err = inode_stat_size(fd, state);
	if (err < 0)
		return fail_file(session->thread.seg, err, "cannot examine", file->id);
	size_adopt(file->entry, state->size);
	return 0;
}

static int attach_fds(bp_file *file, int path_fd)
{
	struct segment *seg = &file->pool->seg;
	int access = file->flags & BP_RDWR ? O_RDWR : O_RDONLY;
	bool through = file->flags & BP_WRITE_THROUGH;
	int err = fd_cache_attach(file->pool, file->id, path_fd, access, through, &file->plain);

	if (err == 0 && file->flags & BP_DIRECT) {
		err = fd_cache_attach(file->pool, file->id, path_fd, access | O_DIRECT, through,
				      &file->direct);
		if (err == -EINVAL)
			return fail(err, "the file system of %s does not support BP_DIRECT",
				    path_of(seg, file->id).text);
		uint32_t sector = err == 0 ? inode_direct_alignment(path_fd) : 0;

		if (sector > seg->geometry.page_size)
			return fail(
				-EINVAL,
				"cannot open %s with BP_DIRECT: its disk has sectors of %u bytes, "
				"and the pool has pages of %u; use a larger --page-size",
				path_of(seg, file->id).text, sector, seg->geometry.page_size);
	}
	return err < 0 ? fail_file(seg, err, "cannot open", file->id) : 0;
}

/* Nobody has the file open, so another pool may have it, and anybody may have changed it. */
static int open_first(struct session *session, bp_file *file, int fd)
{
	struct segment *seg = session->thread.seg;

	int result = pool_lock_check_entry(file->pool, file->id,
					   fd_cache_number(file->pool, file->plain));

	if (result < 0)
		return fail_io(seg, result, "cannot open", file->id);
	result = journal_prepare_folder(session, path_of(seg, file->id).text);
	if (result == 0)
		result = remount_check_locked(session, file->id);
	if (result == 0)
		result = review_closed_file(session, file->id, fd, false);
	if (result > 0 && !atomic_load(&file->entry->dirty_count))
		vouch_if_idle(file);
	return result < 0 ? result : 0;
}

static int join_users(struct session *session, bp_file *file, int path_fd)
{
	struct segment *seg = session->thread.seg;
	struct inode_state state;

	/* Other pools see this before we rely on an opener, who may die at any moment. */
	atomic_store(&file->entry->opener, own_process(seg));

	int others = file_is_open(seg, file->id);

	if (others < 0)
		return fail_file(seg, others, "cannot open", file->id);
	tier_resume_file(file->entry);

	int err = others ? refresh_for_reader(session, file, path_fd)
			 : open_first(session, file, path_fd);

	if (err < 0)
		return err;
	/* From here on, this process's writes no longer check the file as a closed one. */
	use_add(file->pool, file->id, USE_OPEN);
	err = settle_length(session, file, path_fd, &state);
	if (err == 0)
		err = take_flags(session, file, !others);
	if (err < 0) {
		use_drop(file->pool, file->id, USE_OPEN);
		return err;
	}
	if (file->flags & BP_RDWR)
		remount_mark(file->entry, file->plain);
	if (depends_on_flags(file))
		use_add(file->pool, file->id, USE_FLAGS);
	PUBLISH(file->open_in, file->pool->open_mark);
	return 0;
}

/* The caller holds the file's lock, and the handle has its fds. */
static int open_locked(struct session *session, bp_file *file, int fd)
{
	int err = pool_lock_take(file, path_of(session->thread.seg, file->id).text);

	err = err < 0 ? fail_file(session->thread.seg, err, "cannot open", file->id)
		      : join_users(session, file, fd);
	atomic_store(&file->entry->opener, 0);
	if (err < 0)
		pool_lock_drop(file);
	return err;
}

int handle_open(struct session *session, bp_file *file, int path_fd)
{
	int err = lock_to_open(session, file);

	if (err < 0)
		return err;
	err = file->flags & GUEST ? adopt_users_flags(session->thread.seg, file) : 0;
	if (err == 0)
		err = attach_fds(file, path_fd);
	if (err == 0)
		err = open_locked(session, file, path_fd);
	unlock_after_open(session, file);
	return err;
}

int handle_adopt(struct session *session, bp_file *file)
{
	NO_CANCEL();
	int result = lock_to_open(session, file);

	if (result < 0)
		return result;
	if (atomic_load(&file->entry->generation) != file->generation) {
		result = fail(-ESTALE, "an inherited file was closed before this process could "
				       "join the pool; open it again");
	} else if (!handle_is_open(file)) {
		result = fd_cache_number(file->pool, file->plain);
		result = result < 0 ? fail_io(session->thread.seg, result, "cannot use", file->id)
				    : open_locked(session, file, result);
	}
	unlock_after_open(session, file);
	return result;
}

/* A forked child's handle is not open until its first use. */
static int has_other_handles(bp_file *file, bool exiting)
{
	return exiting ? file_is_used_by_others(&file->pool->seg, file->id, USE_HANDLE)
		       : use_by_others(file->pool, file->id, USE_HANDLE);
}

/*
 * Writes back the dirty pages and records the file's times. The caller holds the file's lock, and
 * no other handle is open in any process, but for its own if it is `exiting`.
 */
static int close_last(struct session *session, bp_file *file, bool exiting)
{
	struct segment *seg = session->thread.seg;
	struct inode_state state;

	/* A forked child may yet use a deleted file, which others will have no way to write. */
	if (atomic_load(&file->entry->name) == NAME_DELETED &&
	    has_other_handles(file, exiting) == 0)
		return 0;
	int fd = fd_cache_number(file->pool, file->plain);

	if (fd < 0)
		return fail_io(seg, fd, "cannot write back", file->id);
	int change = change_detect(seg, file->id, fd, &state);
	bool outdated = change >= 0 && change_outdates_pages(file->entry, change, &state);
	int err = change < 0 ? fail_file(seg, change, "cannot examine", file->id)
			     : settle_length(session, file, fd, &state);

	if (err < 0)
		return err;
	if (file_has_vanished(file->entry, &state)) {
		uint32_t lost = atomic_load(&file->entry->dirty_count);

		atomic_store(&file->entry->name, NAME_DELETED);
		count(&session->thread, COUNT_pages_discarded, lost);
		return lost ? fail(-ESTALE,
				   "%s was removed or replaced behind the pool's back, and %u "
				   "changed pages are lost with it",
				   path_of(seg, file->id).text, lost)
			    : 0;
	}
	/* If an outsider wrote to the open file, the next open drops the clean pages. */
	if (outdated)
		atomic_store(&file->entry->distrusted, 1);
	err = exiting ? flush_file_unheld(session, file->id)
		      : flush_file(session, file->id, COUNT_buffers_sync);
	if (err < 0)
		return err;
	if (file->flags & BP_RDWR)
		length_release(session, file->id);
	err = times_record(file->entry, fd, &state);
	if (err < 0)
		return fail_file(seg, err, "cannot examine", file->id);
	atomic_store(&file->entry->unrecorded, 0);
	if (atomic_load(&file->entry->page_limit) && !times_settle(file->entry, fd, &state, true))
		atomic_store(&file->entry->distrusted, 1);
	return 0;
}

/* A file that an outsider has removed leaves its journal too, or no recovery would find it. */
static int store_at_close(struct session *session, bp_file *file, bool exiting)
{
	int err = close_last(session, file, exiting);

	if (err < 0 && atomic_load(&file->entry->name) != NAME_DELETED)
		return err;
	/* A forked child may have lost the right to make a journal by its first use of the file. */
	bool stays = atomic_load(&file->entry->journal_id) &&
		     atomic_load(&file->entry->name) == NAME_LINKED &&
		     has_other_handles(file, exiting) > 0;
	int leave_err =
		stays ? journal_sync(session, atomic_load(&file->entry->journal), JOURNAL_ALL)
		      : journal_leave(session, file->id);

	/* A close that is made again would find the file deleted, and have nothing to report. */
	if (err < 0 && wait_was_interrupted(leave_err))
		return fail_io(session->thread.seg, err, "cannot write back", file->id);
	return leave_err < 0 ? leave_err : err;
}

/* The handle counts as open until its file is written, so that no other pool opens that earlier. */
static void leave_users(bp_file *file)
{
	pool_lock_drop(file);
	if (depends_on_flags(file))
		use_drop(file->pool, file->id, USE_FLAGS);
	use_drop(file->pool, file->id, USE_OPEN);
}

static int store_if_last(struct session *session, bp_file *file, enum leaver *leaver)
{
	int others = use_by_others(file->pool, file->id, USE_OPEN);

	if (use_count(file->pool, file->id, USE_OPEN) == 1)
		*leaver = others ? LEAVER_ATTACHMENT : LEAVER_LAST;
	if (others < 0)
		return fail_file(session->thread.seg, others, "cannot write back", file->id);
	return others ? 0 : store_at_close(session, file, false);
}

int handle_close(bp_file *file, bool resumable, struct session **result)
{
	bool known = atomic_load(&file->entry->sync_error);
	enum leaver leaver = LEAVER_HANDLE;
	struct session *session;
	int err = session_enter(file->pool, &session);

	if (err == 0)
		err = file_lock(session, file->id);

	bool locked = err == 0;

	if (locked) {
		session->pausable = resumable;
		err = store_if_last(session, file, &leaver);
		session->pausable = false;
	}

	bool stays = resumable && wait_was_interrupted(err);

	if (!stays)
		leave_users(file);
	if (locked)
		file_unlock(session, file->id);
	if (stays || !locked)
		return stays ? 1 : err;
	*result = session;

	/* A close that has run out of time waits for no more. */
	witness_close(session, file, err == -ETIMEDOUT ? LEAVER_HANDLE : leaver);

	/* Another process may have been the first to hear of what we wrote. */
	int sync_error = known ? 0 : atomic_load(&file->entry->sync_error);

	return sync_error ? fsync_fail(session->thread.seg, file->id, sync_error) : err;
}

void handle_close_at_exit(struct session *session, uint32_t id)
{
	bp_pool *pool = PEEK(session->pool);
	/*
	 * Another thread may free the real handles at any moment, so this one stands in for them.
	 */
	bp_file file = {.pool = pool,
			.id = id,
			.entry = &pool->seg.files[id],
			.plain = fd_cache_find(pool, id, O_RDONLY)};
	enum leaver leaver = LEAVER_ATTACHMENT;

	if (!file.plain)
		return;
	if (file_lock(session, id) == 0) {
		if (use_count(pool, id, USE_OPEN) &&
		    file_is_used_by_others(&pool->seg, id, USE_OPEN) == 0) {
			leaver = LEAVER_LAST;
			(void)store_at_close(session, &file, true);
		}
		file_unlock(session, id);
	}
	witness_close(session, &file, leaver);
	fd_cache_put(file.plain);
}
