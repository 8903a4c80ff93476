/*
 * Making up for what a file system may have lost at an unmount.
 *
 * An unmount forgets write-back errors, and follows a crash of the file system too. It cannot come
 * while a file is open, and it ends the mark that a writer has left on the inode. A shortage of
 * memory does too, and only an owner can leave one, so a missing mark is no error by itself: a
 * member has its journal replayed, and a plain file fails only if it shows a loss.
 *
 * The file's lock keeps openers away meanwhile. The mark is left last, so after a death whoever
 * checks next starts again.
 */
#include "lib/file/remount.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/journal_mend.h"
#include "lib/file/locks.h"
#include "lib/journal/journal_fd.h"
#include "lib/os/change_detect.h"
#include "lib/os/kernel_cache.h"
#include "lib/store/length.h"
#include "shm/lock/events.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>

/* Without a witness, no sync on an overlay proves anything, so its members are always replayed. */
void remount_mark(struct file_entry *entry, const struct cached_fd *cached_fd)
{
	atomic_store(&entry->marked,
		     !cached_fd->on_overlay && kernel_cache_mark(PEEK(cached_fd->fd)));
}

static bool is_replaying(const struct file_entry *entry)
{
	return atomic_load(&entry->replaying) && atomic_load(&entry->journal_id);
}

/* Whether an unmount could have cost the file anything. A member's fsync since proves nothing. */
static bool is_exposed(struct segment *seg, uint32_t file)
{
	const struct file_entry *entry = &seg->files[file];
	uint64_t changes = atomic_load(&entry->changes);
	bool changed = atomic_load(&entry->journal_id)
			       ? (uint32_t)changes != atomic_load(&entry->replayed)
			       : atomic_load(&entry->synced) < changes &&
					 atomic_load(&entry->marked) &&
					 !(atomic_load(&entry->flags) & BP_WRITE_THROUGH);

	return (changed || is_replaying(entry)) && file_in_use(entry) &&
	       atomic_load(&entry->name) == NAME_LINKED && file_is_open(seg, file) == 0;
}

/*
 * An outsider's change gives the file a later ctime than the pool's last one did. It may give the
 * same if it follows at once, but then it would have left the mark.
 */
static bool has_gone_back(const struct file_entry *entry, const struct inode_state *state)
{
	uint64_t known_ctime = atomic_load(&entry->known_ctime_ns);

	return (state->ctime_ns < known_ctime ||
		(state->ctime_ns == known_ctime &&
		 (atomic_load(&entry->marked) || is_replaying(entry)))) &&
	       state->mtime_ns <= atomic_load(&entry->known_mtime_ns);
}

/* Takes the file's length and times for the pool's own work, so that it may write there again. */
static int accept_state(struct session *session, uint32_t file, int fd)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	struct inode_state state;
	int err = length_lock(session, file);

	if (err < 0)
		return err;
	err = times_record(entry, fd, &state);
	if (err == 0)
		atomic_store(&entry->disk_size, state.size);
	length_unlock(session, file);
	if (err < 0)
		return fail_file(session->thread.seg, err, "cannot examine", file);
	/* After a death in the replay, a greater length than the size would be an outsider's. */
	return state.size > file_size(entry) ? length_cut(session, file, file_size(entry)) : 0;
}

static int check_rights(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct cached_fd *cached_fd;
	int err = fd_cache_get(pool, file, O_RDWR, &cached_fd);

	if (err < 0)
		return fail_errno(err,
				  "the disk of %s may have been mounted anew since its users died; "
				  "run `bufctl checkpoint` as one who can write it",
				  path_of(&pool->seg, file).text);
	fd_cache_put(cached_fd);
	return journal_check_linked(session, atomic_load(&pool->seg.files[file].journal));
}

static int replay(struct session *session, uint32_t file, const struct cached_fd *cached_fd,
		  bool differs)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int err = check_rights(session, file);

	/* Where nobody could leave a mark, every death would lock the mere readers out. */
	if ((err == -EACCES || err == -EROFS) && !atomic_load(&entry->marked) && !differs &&
	    !is_replaying(entry))
		return 0;
	if (err < 0)
		return err;
	atomic_store(&entry->replaying, true);
	err = differs ? accept_state(session, file, PEEK(cached_fd->fd)) : 0;
	if (err == 0)
		err = journal_mend_closed(session, file);
	if (err < 0)
		return err;
	atomic_store(&entry->doubtful, 0);
	atomic_store(&entry->replaying, false);
	remount_mark(entry, cached_fd);
	return 0;
}

/* The caller holds the file's lock. With `keep`, an operator has ruled an outsider out. */
static int make_up(struct session *session, uint32_t file, const struct cached_fd *cached_fd,
		   bool keep)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;
	int change = change_detect(seg, file, PEEK(cached_fd->fd), &state);

	if (change < 0)
		return fail_file(seg, change, "cannot examine", file);
	bool differs = change > OUTSIDE_TOUCHED;

	if (!atomic_load(&entry->journal_id)) {
		/* The pool's own write may have recorded the times after an outsider's append. */
		if (differs && has_gone_back(entry, &state) && !atomic_load(&entry->sync_error) &&
		    (state.size < atomic_load(&entry->disk_size) ||
		     state.ctime_ns < atomic_load(&entry->known_ctime_ns)))
			event_sync_error(&session->thread, file, EIO);
		remount_mark(entry, cached_fd);
		return 0;
	}
	/* No crash takes a file back beyond its last sync, so this is for review.c to judge. */
	if (change == OUTSIDE_REWRITTEN && state.mtime_ns < atomic_load(&entry->stored_mtime_ns))
		return 0;
	if (!differs || keep || has_gone_back(entry, &state))
		return replay(session, file, cached_fd, differs);
	atomic_store(&entry->doubtful, 1);
	return fail(-ESTALE,
		    "%s has changed since its users died, and its disk may have been mounted anew; "
		    "changed pages that wait for it: %u. If nobody has rewritten it, `bufctl keep` "
		    "writes them and replays its journal; if it was restored, `bufctl discard` "
		    "drops them",
		    path_of(seg, file).text, atomic_load(&entry->dirty_count));
}

enum step {
	LOOK, /* It only returns 1 if the mark is missing, and needs no lock. */
	CHECK,
	KEEP,
};

static int check(struct session *session, uint32_t file, enum step step)
{
	bp_pool *pool = PEEK(session->pool);
	const struct file_entry *entry = &pool->seg.files[file];
	struct cached_fd *cached_fd = NULL;

	if (!is_exposed(&pool->seg, file))
		return 0;
	int result = fd_cache_get(pool, file, O_RDONLY, &cached_fd);
	int fd = result < 0 ? result : fd_cache_number(pool, cached_fd);

	/* What follows this check has its own ways with a file that is out of reach. */
	if (fd < 0 && (is_replaying(entry) || (fd != -ESTALE && fd != -EACCES)))
		result = fail_io(&pool->seg, fd, "cannot examine", file);
	else if (fd < 0 || (!is_replaying(entry) && kernel_cache_is_marked(fd)))
		result = 0;
	else
		result = step == LOOK ? 1 : make_up(session, file, cached_fd, step == KEEP);
	if (cached_fd)
		fd_cache_put(cached_fd);
	return result;
}

int remount_check_locked(struct session *session, uint32_t file)
{
	return check(session, file, CHECK);
}

int remount_keep(struct session *session, uint32_t file)
{
	return check(session, file, KEEP);
}

int remount_check(struct session *session, uint32_t file)
{
	int result = check(session, file, LOOK);

	if (result <= 0 || (result = file_lock(session, file)) < 0)
		return result;
	result = check(session, file, CHECK);
	file_unlock(session, file);
	return result;
}
