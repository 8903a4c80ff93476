/*
 * Changing files' names through the pool: bp_unlink() and bp_rename().
 *
 * The paths' locks and the entries' name_locks guard each change. An entry gets a name intent
 * before the system call, and is reconciled after it. A death leaves the intent for the entry's
 * next user; see reconcile.h.
 */
#include "lib/base/error.h"
#include "lib/file/entry.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/journal_join.h"
#include "lib/file/journal_names.h"
#include "lib/file/journal_table.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/size.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/folder.h"
#include "lib/os/pool_lock.h"
#include "lib/os/rights.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "shm/base/cancel.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One end of a rename, or what is to be unlinked. */
struct operand {
	char path[PATH_MAX];
	struct inode_state state;
	/* Leads to what the path names. The kernel frees a large file only at its close. */
	int fd;
	/* The file's entry, with its name_lock held; 0 unless it is a regular file. */
	uint32_t file;
	bool is_own; /* The path is the entry's, not another link to the file. */
};

int bp_stale(bp_file *file)
{
	struct session *session;

	if (!file)
		return fail_null();
	if (atomic_load(&file->entry->name_intent)) {
		NO_CANCEL();
		int err = session_enter(file->pool, &session);

		if (err == 0)
			err = names_settle(session, file->id);
		if (err < 0)
			return err;
	}
	return atomic_load(&file->entry->name) != NAME_LINKED;
}

/* Finds what the path names, without following a last link. A missing file is no error. */
static int look(struct session *session, const char *path, struct operand *operand)
{
	bp_pool *pool = PEEK(session->pool);
	int fd = inode_look(pool, path, O_NOFOLLOW, &operand->state);
	int err = fd >= 0 || fd == -ENOENT ? 0 : fd;

	operand->fd = fd;
	if (fd >= 0 && !S_ISLNK(operand->state.mode) && !S_ISREG(operand->state.mode))
		return inode_check_regular(path, &operand->state);
	if (err == 0)
		err = folder_resolve(pool, path, operand->path);
	return err < 0 ? fail_errno(err, "cannot use %s", path)
		       : journal_prepare_folder(session, operand->path);
}

static bool is_same_file(const struct operand *a, const struct operand *b)
{
	return a->fd >= 0 && b->fd >= 0 && identity_equal(&a->state.identity, &b->state.identity);
}

/*
 * Looks at the path, and locks its file's entry unless that is `other`'s. Call release() in any
 * case.
 */
static int examine(struct session *session, const char *path, struct operand *operand,
		   const struct operand *other)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_identity gone = {0};
	int result = ENTRY_NAME_GONE;

	/* Only an outsider can take the name away meanwhile. */
	while (result == ENTRY_NAME_GONE) {
		if (operand->fd >= 0)
			close(operand->fd);
		operand->fd = -1;
		result = look(session, path, operand);
		if (result == 0 && operand->fd >= 0 && S_ISREG(operand->state.mode) &&
		    !(other && is_same_file(operand, other)))
			result = entry_lock(session, operand->fd, &operand->state, &gone,
					    &operand->file);
	}
	if (!operand->file)
		return result;
	operand->is_own = strcmp(path_of(&pool->seg, operand->file).text, operand->path) == 0;
	/* Another of its links may have gone before we had the lock. */
	result = inode_identify(operand->fd, &operand->state);
	return result < 0 ? fail_errno(result, "cannot examine %s", path) : 0;
}

static void unlock_entry(struct session *session, const struct operand *operand)
{
	if (operand->file)
		name_unlock(session, operand->file);
}

/* Frees the memory and the disk space of a file that is gone. The caller holds no lock. */
static void release(struct session *session, const struct operand *operand)
{
	names_purge(session, operand->file);
	if (operand->fd >= 0)
		close(operand->fd);
}

/* Refuses a file that is open in another pool, whose pages could not follow the change of name. */
static int check_no_other_pool(struct session *session, const struct operand *operand)
{
	bp_pool *pool = PEEK(session->pool);

	/* A file that is open in this pool is open in no other. */
	if (!operand->file || file_is_open(&pool->seg, operand->file) != 0 ||
	    pool_lock_check(pool, operand->path, &operand->state.identity) != -EBUSY)
		return 0;
	return fail(-EBUSY, "%s is open in another pool; use that one", operand->path);
}

/*
 * Prepares for the operand to lose its name. A file with other links lives on under a name that the
 * pool does not know and cannot reach later, so it is written and synced now.
 */
static int prepare_name_loss(struct session *session, const struct operand *operand)
{
	int err = check_no_other_pool(session, operand);

	if (err < 0 || !operand->is_own)
		return err;
	if (operand->state.links <= 1) {
		if (file_is_open(session->thread.seg, operand->file) > 0)
			flush_if_crowding(session, operand->file);
		return 0;
	}
	err = size_settle(session, operand->file);
	if (err == 0)
		err = flush_file(session, operand->file, COUNT_buffers_sync);
	return err < 0 ? err : fsync_file(session, operand->file, true);
}

static void record_intent(struct segment *seg, const struct operand *operand, uint32_t more)
{
	if (operand->is_own)
		atomic_store(&seg->files[operand->file].name_intent, INTENT_PENDING | more);
}

static uint32_t last_link_intent(const struct operand *operand)
{
	return operand->is_own && operand->state.links <= 1 ? INTENT_LAST_LINK : 0;
}

/*
 * Reconciles the entry if the name was its own. No entry remembers any other name, so if the change
 * was `done`, that name's folder is synced at once.
 */
static int finish_name_change(struct session *session, const struct operand *operand, bool done)
{
	if (operand->is_own)
		return names_reconcile(session, operand->file);
	return done ? names_sync_folder(session, operand->file, operand->path) : 0;
}

static bool is_member(const struct session *session, const struct operand *operand)
{
	return operand->is_own &&
	       atomic_load(&session->thread.seg->files[operand->file].journal_id);
}

/* No journal can follow a file into another folder, or tell that it has come from there. */
static int prepare_crossing(struct session *session, const struct operand *operand)
{
	int found = journal_of_path(PEEK(session->pool), operand->path);

	if (found < 0)
		return found;
	uint32_t journal = (uint32_t)found;
	int err = journal && is_member(session, operand) ? journal_release_closed(session, journal)
							 : 0;

	if (is_member(session, operand))
		return err < 0 ? err
			       : fail(-EXDEV,
				      "%s is open as a durable file, so a rename must stay within "
				      "its folder",
				      operand->path);
	return journal ? journal_sync(session, journal, JOURNAL_ALL) : 0;
}

/* Returns as journal_begin_naming() does. */
static int begin_rename(struct session *session, const struct operand *source,
			const struct operand *target)
{
	if (same_folder(source->path, target->path))
		return journal_begin_naming(session, source->path, target->path,
					    source->fd >= 0 && (is_member(session, source) ||
								is_member(session, target)));
	int err = prepare_crossing(session, source);

	return err < 0 ? err : prepare_crossing(session, target);
}

static int unlink_locked(struct session *session, const char *path, struct operand *target)
{
	int err = examine(session, path, target, NULL);

	if (err == 0)
		err = prepare_name_loss(session, target);
	int journal = err < 0 ? err
			      : journal_begin_naming(session, target->path, NULL,
						     is_member(session, target));

	if (journal < 0)
		return journal;
	record_intent(session->thread.seg, target, last_link_intent(target));
	wait_set_unrepeatable(true);
	err = rights_unlink(PEEK(session->pool), path);

	int finish_err = journal_end_naming(session, (uint32_t)journal);

	if (finish_err == 0)
		finish_err = finish_name_change(session, target, err == 0);
	return err < 0 ? fail_errno(err, "cannot unlink %s", path) : finish_err;
}

int bp_unlink(bp_pool *pool, const char *path)
{
	NO_CANCEL();
	struct session *session;
	struct operand target = {.fd = -1};
	int err = path_enter(pool, path, &session);

	if (err == 0)
		err = paths_lock(session, path, path);
	if (err < 0)
		return err;
	err = unlink_locked(session, path, &target);
	unlock_entry(session, &target);
	paths_unlock(session, path, path);
	release(session, &target);
	wait_set_unrepeatable(false);
	return err;
}

/* A rename changes the file's ctime, which must not pass for an outsider's work. */
static void record_rename_time(bp_pool *pool, const struct operand *source, const char *path)
{
	struct inode_state state;
	uint64_t before = source->state.ctime_ns;
	int fd = source->file ? inode_look(pool, path, O_NOFOLLOW, &state) : -1;

	if (fd < 0)
		return;
	close(fd);
	atomic_compare_exchange_strong(&pool->seg.files[source->file].known_ctime_ns, &before,
				       state.ctime_ns);
}

static int rename_locked(struct session *session, const char *from, const char *to,
			 struct operand *source, struct operand *target)
{
	bp_pool *pool = PEEK(session->pool);
	int err = examine(session, from, source, NULL);

	if (err >= 0)
		err = examine(session, to, target, source);
	if (err < 0 || (source->file && is_same_file(source, target)))
		return err;
	err = check_no_other_pool(session, source);
	if (err == 0)
		err = prepare_name_loss(session, target);
	if (err < 0)
		return err;
	err = source->is_own ? file_set_spare_path(&pool->seg, source->file, target->path) : 0;
	if (err < 0)
		return fail_errno(err, "cannot record the path %s", to);
	int journal = begin_rename(session, source, target);

	if (journal < 0)
		return journal;
	record_intent(&pool->seg, source, INTENT_MOVING);
	record_intent(&pool->seg, target, last_link_intent(target));
	wait_set_unrepeatable(true);
	err = rights_rename(pool, from, to);
	if (err == 0)
		record_rename_time(pool, source, to);
	if (err == 0 && source->is_own)
		pool_lock_follow(pool, source->file, target->path);

	int finish_err = journal_end_naming(session, (uint32_t)journal);

	/*
	 * If the source's name was its entry's own, the entry will remember the target's folder for
	 * a later sync. Otherwise we sync that folder now.
	 */
	if (finish_err == 0 && err == 0 && !source->is_own)
		finish_err = names_sync_folder(session, source->file, target->path);
	if (finish_err == 0)
		finish_err = finish_name_change(session, target, false);
	if (finish_err == 0)
		finish_err = finish_name_change(session, source, err == 0);
	return err < 0 ? fail_errno(err, "cannot rename %s to %s", from, to) : finish_err;
}

int bp_rename(bp_pool *pool, const char *from, const char *to)
{
	NO_CANCEL();
	struct session *session;
	struct operand source = {.fd = -1};
	struct operand target = {.fd = -1};

	if (!to)
		return fail_null();
	int err = *to ? path_enter(pool, from, &session) : fail(-ENOENT, "the new path is empty");

	if (err == 0)
		err = paths_lock(session, from, to);
	if (err < 0)
		return err;
	err = rename_locked(session, from, to, &source, &target);
	unlock_entry(session, &target);
	unlock_entry(session, &source);
	paths_unlock(session, from, to);
	release(session, &source);
	release(session, &target);
	wait_set_unrepeatable(false);
	return err;
}
