/*
 * Counting a handle among the users of its file's entry.
 *
 * The file's lock guards each open and close. A death drops the handle's liveness lock without a
 * close, so it may leave dirty pages and no recorded times.
 */
#include "lib/file/open_close.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/size.h"
#include "lib/os/change_detect.h"
#include "lib/os/fd_cache.h"
#include "lib/os/pool_lock.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "lib/store/io.h"
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"
#include "shm/table/tier.h"

#include <fcntl.h>

/*
 * Returns whether the handle needs the entry's AGREED_FLAGS to stay as they are. Such a handle's
 * liveness lock covers a second byte, which agree_on_flags() tests.
 */
static bool depends_on_flags(const bp_file *file)
{
	return file->flags & (BP_RDWR | AGREED_FLAGS) && !(file->flags & GUEST);
}

/*
 * Adds the entry's flags to a guest's. The guest's own guess counts only while nobody has the file
 * open. The caller holds the file's lock.
 */
static int adopt_users_flags(struct segment *seg, bp_file *file)
{
	int others = liveness_test(seg, file_liveness_byte(file->id));

	if (others < 0)
		return fail_file(seg, others, "cannot open", file->id);
	file->flags = (others ? BP_RDONLY | GUEST : file->flags) | atomic_load(&file->entry->flags);
	return 0;
}

/*
 * Returns a fingerprint that lets bp_refresh() keep the pages of a warm start, or 0. A write sets
 * the times before it copies its bytes. So the times prove nothing while an outsider has a lock on
 * the file and may be in the middle of a write.
 */
static uint64_t fingerprint_if_idle(bp_file *file, const struct inode_state *state)
{
	int fd = fd_cache_number(file->pool, file->plain);

	return fd >= 0 && program_lock_test(fd) == 0 && times_are_settled(fd, state)
		       ? times_fingerprint(state)
		       : 0;
}

/*
 * Drops the clean pages if others have the file open write-through and an outsider has rewritten
 * it. This handle lacks BP_WRITE_THROUGH, so it cannot call bp_refresh() itself.
 */
static int drop_if_rewritten(struct session *session, bp_file *file,
			     const struct inode_state *state)
{
	if (file->flags & BP_WRITE_THROUGH ||
	    !(atomic_load(&file->entry->flags) & BP_WRITE_THROUGH) ||
	    change_detect(session->thread.seg, file->id, state) != OUTSIDE_REWRITTEN)
		return 0;
	return (int)drop_range(session, file->id, 0, MAX_FILE_PAGES, DROP_CLEAN);
}

/*
 * Checks the cached pages against the file at a first open. Nobody had the file open, so anybody
 * may have changed it. After a death here, the next open checks again.
 */
static int revalidate(struct session *session, bp_file *file, int fd)
{
	struct segment *seg = session->thread.seg;
	struct inode_state state;

	if (file_being_written(seg, file->id))
		(void)repair_all(seg);

	int err = inode_stat(fd, &state);

	if (err < 0)
		return fail_file(seg, err, "cannot examine", file->id);
	enum outside_change change = change_detect(seg, file->id, &state);

	if (change == OUTSIDE_NONE)
		return 0;
	int64_t lost = drop_range(session, file->id, 0, MAX_FILE_PAGES,
				  change == OUTSIDE_TOUCHED ? DROP_CLEAN : DROP_ALL);

	if (lost < 0)
		return (int)lost;
	count(&session->thread, COUNT_pages_discarded, (uint64_t)lost);
	if (change == OUTSIDE_REWRITTEN) {
		atomic_store(&file->entry->size_word, state.size << SIZE_SHIFT);
		atomic_store(&file->entry->write_error, 0);
		atomic_store(&file->entry->vouched, fingerprint_if_idle(file, &state));
	}
	/* The file's present state is accepted now, even if its times cannot be recorded later. */
	atomic_raise(&file->entry->written_ns, realtime_ns());
	atomic_store(&file->entry->known_mtime_ns, state.mtime_ns);
	return 0;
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
	if (result < 0)
		return (int)result;
	atomic_store(&file->entry->flags, flags);
	/* We drop clean pages again, since a reader may have read some in under the old flags. */
	if (reread)
		result = drop_range(session, file->id, 0, MAX_FILE_PAGES, DROP_CLEAN);
	return result < 0 ? (int)result : 0;
}

static int agree_on_flags(struct session *session, bp_file *file, bool first)
{
	struct segment *seg = session->thread.seg;
	uint32_t known = atomic_load(&file->entry->flags);
	uint32_t direct = (file->flags | (first ? 0 : known)) & BP_DIRECT;
	uint32_t wanted = file->flags & AGREED_FLAGS;
	uint32_t differing = (known & AGREED_FLAGS) ^ wanted;
	int fixed = differing && !first ? liveness_test(seg, file_liveness_byte(file->id) + 1) : 0;

	if (fixed < 0)
		return fail_file(seg, fixed, "cannot open", file->id);
	if (fixed && depends_on_flags(file))
		return fail(-EINVAL, "%s is open elsewhere with%s %s; all its writers must agree",
			    path_of(seg, file->id).text,
			    known & (differing & BP_CHECKSUM ? BP_CHECKSUM : differing) ? ""
											: "out",
			    differing & BP_CHECKSUM ? "BP_CHECKSUM" : "BP_WRITE_THROUGH");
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

/*
 * Finishes a pending cut and adopts the file's length. A death may have left the file longer than
 * its entry says.
 */
static int settle_length(struct session *session, bp_file *file, int fd, struct inode_state *state)
{
	int err = size_settle_locked(session, file->id);

	if (err < 0)
		return err;
	err = inode_stat(fd, state);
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

	if (err == -EBUSY)
		return fail(err, "%s is open in another pool, or locked whole by another program",
			    path_of(seg, file->id).text);
	if (err == 0 && file->flags & BP_DIRECT) {
		err = fd_cache_attach(file->pool, file->id, path_fd, access | O_DIRECT, through,
				      &file->direct);
		if (err == -EINVAL)
			return fail(err, "the file system of %s does not support BP_DIRECT",
				    path_of(seg, file->id).text);
	}
	return err < 0 ? fail_file(seg, err, "cannot open", file->id) : 0;
}

int handle_open(struct session *session, bp_file *file, int path_fd)
{
	struct segment *seg = session->thread.seg;
	struct inode_state state;
	int err = file->flags & GUEST ? adopt_users_flags(seg, file) : 0;

	if (err == 0)
		err = attach_fds(file, path_fd);
	if (err < 0)
		return err;
	int others = liveness_test(seg, file_liveness_byte(file->id));

	if (others < 0)
		return fail_file(seg, others, "cannot open", file->id);
	tier_resume_file(file->entry);
	if (!others)
		err = revalidate(session, file, path_fd);
	if (err == 0)
		err = settle_length(session, file, path_fd, &state);
	if (err == 0 && others)
		err = drop_if_rewritten(session, file, &state);
	if (err == 0)
		err = agree_on_flags(session, file, !others);
	if (err < 0)
		return err;
	err = others ? 0 : times_record(seg, file->id, path_fd, false);
	if (err == 0)
		err = liveness_take(seg, file_liveness_byte(file->id),
				    depends_on_flags(file) ? 2 : 1, LIVENESS_INHERITED,
				    &file->liveness);
	return err < 0 ? fail_file(seg, err, "cannot open", file->id) : 0;
}

/*
 * Writes back the dirty pages and records the file's times. The caller holds the file's lock, and
 * no other handle is left in any process.
 */
static int close_last(struct session *session, bp_file *file)
{
	struct segment *seg = session->thread.seg;
	struct inode_state state;

	if (atomic_load(&file->entry->name) == NAME_DELETED)
		return 0;
	int fd = fd_cache_number(file->pool, file->plain);

	if (fd < 0)
		return fail_io(seg, fd, "cannot write back", file->id);
	int err = settle_length(session, file, fd, &state);

	if (err < 0)
		return err;
	if (io_file_vanished(file->entry, &state)) {
		uint32_t lost = atomic_load(&file->entry->dirty_count);

		atomic_store(&file->entry->name, NAME_DELETED);
		count(&session->thread, COUNT_pages_discarded, lost);
		return lost ? fail(-ESTALE,
				   "%s was removed or replaced behind the pool's back, and %u "
				   "changed pages are lost with it",
				   path_of(seg, file->id).text, lost)
			    : 0;
	}
	/*
	 * If an outsider wrote to the file while it was open, the next open must not find our
	 * pages.
	 */
	bool distrusted = change_detect(seg, file->id, &state) == OUTSIDE_REWRITTEN;

	err = flush_file(session, file->id, COUNT_buffers_sync);
	if (err >= 0 && distrusted)
		err = (int)drop_range(session, file->id, 0, MAX_FILE_PAGES, DROP_CLEAN);
	if (err < 0)
		return err;
	err = times_record(seg, file->id, fd, true);
	return err < 0 ? fail_file(seg, err, "cannot examine", file->id) : 0;
}

int handle_close(struct session *session, bp_file *file)
{
	struct segment *seg = session->thread.seg;
	int err = file_lock(session, file->id);

	if (err < 0)
		return err;
	liveness_drop(file->liveness);
	file->liveness = NULL;

	int others = liveness_test(seg, file_liveness_byte(file->id));

	if (others < 0)
		err = fail_file(seg, others, "cannot write back", file->id);
	else if (!others)
		err = close_last(session, file);
	file_unlock(session, file->id);
	names_purge(session, file->id);
	return err;
}
