/*
 * Changing files' names through the pool: bp_unlink() and bp_rename().
 *
 * The table's lock guards each change. An entry gets a name intent before the system call, and is
 * reconciled after it. A death leaves the intent for the entry's next user; see reconcile.h.
 */
#include "lib/base/error.h"
#include "lib/file/entry.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/size.h"
#include "lib/os/folder.h"
#include "lib/os/pool_lock.h"
#include "lib/os/rights.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* One end of a rename, or what is to be unlinked. */
struct operand {
	char path[PATH_MAX];
	struct inode_state state;
	bool exists;
	uint32_t file; /* The file's entry; 0 unless it is a regular file. */
	bool is_own;   /* The path is the entry's, not another link to the file. */
};

int bp_stale(bp_file *file)
{
	struct session *session;

	if (!file)
		return fail_null();
	if (atomic_load(&file->entry->name_intent)) {
		int err = session_enter(file->pool, &session);

		if (err == 0)
			err = names_settle(session, file->id);
		if (err < 0)
			return err;
	}
	return atomic_load(&file->entry->name) != NAME_LINKED;
}

/* Finds what the path names, without following a last link. A missing file is no error. */
static int examine(struct session *session, const char *path, uint32_t keep,
		   struct operand *operand)
{
	bp_pool *pool = PEEK(session->pool);
	int fd = inode_look(pool, path, O_NOFOLLOW, &operand->state);
	int result = fd >= 0 || fd == -ENOENT ? 0 : fd;

	operand->exists = fd >= 0;
	operand->file = 0;
	operand->is_own = false;
	if (operand->exists && !S_ISLNK(operand->state.mode) && !S_ISREG(operand->state.mode)) {
		close(fd);
		return inode_check_regular(path, &operand->state);
	}
	if (result == 0)
		result = folder_resolve(pool, path, operand->path);
	if (result < 0)
		error_set_errno(result, "cannot use %s", path);
	else if (operand->exists && S_ISREG(operand->state.mode))
		result = entry_for(session, fd, &operand->state, keep);
	if (fd >= 0)
		close(fd);
	if (result <= 0)
		return result;
	operand->file = (uint32_t)result;
	operand->is_own = strcmp(path_of(&pool->seg, operand->file).text, operand->path) == 0;
	return 0;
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

	if (err < 0 || !operand->is_own || operand->state.links <= 1)
		return err;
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

static int unlink_locked(struct session *session, const char *path, struct operand *target)
{
	int err = examine(session, path, 0, target);

	if (err == 0)
		err = prepare_name_loss(session, target);
	if (err < 0)
		return err;
	record_intent(session->thread.seg, target, last_link_intent(target));
	err = rights_unlink(PEEK(session->pool), path);

	int finish_err = finish_name_change(session, target, err == 0);

	return err < 0 ? fail_errno(err, "cannot unlink %s", path) : finish_err;
}

int bp_unlink(bp_pool *pool, const char *path)
{
	struct session *session;
	struct operand target;
	int err = table_enter(pool, path, &session);

	if (err < 0)
		return err;
	err = unlink_locked(session, path, &target);
	table_unlock(session);
	if (err == 0)
		names_purge(session, target.file);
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
			 struct operand *target)
{
	bp_pool *pool = PEEK(session->pool);
	struct operand source;
	int err = examine(session, from, 0, &source);

	if (err >= 0)
		err = examine(session, to, source.file, target);
	if (err < 0 || (source.file && source.file == target->file))
		return err;
	err = check_no_other_pool(session, &source);
	if (err == 0)
		err = prepare_name_loss(session, target);
	if (err < 0)
		return err;
	err = source.is_own ? file_set_spare_path(&pool->seg, source.file, target->path) : 0;
	if (err < 0)
		return fail_errno(err, "cannot record the path %s", to);

	record_intent(&pool->seg, &source, INTENT_MOVING);
	record_intent(&pool->seg, target, last_link_intent(target));
	err = rights_rename(pool, from, to);
	if (err == 0)
		record_rename_time(pool, &source, to);

	/*
	 * If the source's name was its entry's own, the entry will remember the target's folder for
	 * a later sync. Otherwise we sync that folder now.
	 */
	int finish_err = err == 0 && !source.is_own
				 ? names_sync_folder(session, source.file, target->path)
				 : 0;

	if (finish_err == 0)
		finish_err = finish_name_change(session, target, false);
	if (finish_err == 0)
		finish_err = finish_name_change(session, &source, err == 0);
	return err < 0 ? fail_errno(err, "cannot rename %s to %s", from, to) : finish_err;
}

int bp_rename(bp_pool *pool, const char *from, const char *to)
{
	struct session *session;
	struct operand target;

	if (!to)
		return fail_null();
	int err = *to ? table_enter(pool, from, &session) : fail(-ENOENT, "the new path is empty");

	if (err < 0)
		return err;
	err = rename_locked(session, from, to, &target);
	table_unlock(session);
	if (err == 0)
		names_purge(session, target.file);
	return err;
}
