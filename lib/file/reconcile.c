/*
 * Bringing an entry's name into line with where its file now is.
 *
 * An entry's name_lock guards its name, paths and name intent. The intent is cleared last, so
 * after a death the next user starts again.
 */
#include "lib/file/reconcile.h"

#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "lib/store/folder_sync.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"

#include <unistd.h>

static int note_folder_result(struct session *session, uint32_t file, const char *path, int result)
{
	if (result <= 0)
		return result;
	if (!file)
		return fail_errno(-result, "cannot sync the folder of %s", path);
	event_sync_error(&session->thread, file, result);
	return 0;
}

int names_sync_folder(struct session *session, uint32_t file, const char *path)
{
	return note_folder_result(session, file, path, folder_sync_path(session, path));
}

/* Returns 1 if the entry's file is at the path, 0 if it is not, or an error. */
static int is_at(bp_pool *pool, const struct file_entry *entry, const char *path)
{
	struct file_identity identity;

	file_identity(entry, &identity);

	int fd = inode_find(pool, path, &identity);

	if (fd >= 0)
		close(fd);
	if (fd < 0 && fd != -ESTALE)
		return fail_errno(fd, "cannot look for %s", path);
	return fd >= 0;
}

/* Updates an entry whose file has left its path, by a rename or by losing that name. */
static int follow_file(struct session *session, uint32_t file, uint32_t name_intent,
		       const char *old_path)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];
	char path[PATH_MAX];

	file_spare_path(&pool->seg, file, path);

	int moved = name_intent & INTENT_MOVING ? is_at(pool, entry, path) : 0;

	if (moved < 0)
		return moved;
	if (!moved) {
		/* A process without the mount would take the file for removed. */
		int err = folder_check_mounted(pool, file, old_path);

		if (err < 0)
			return err;
		atomic_store(&entry->name,
			     name_intent & INTENT_LAST_LINK ? NAME_DELETED : NAME_LOST);
		return 0;
	}
	/*
	 * An entry remembers only one folder, so we sync both now. The new name's folder goes
	 * first, so that a crash cannot lose both names.
	 */
	if (old_path[0] == '/' && !same_folder(old_path, path)) {
		int err = names_sync_folder(session, file, path);

		if (err == 0)
			err = note_folder_result(session, file, old_path,
						 folder_sync_entry(session, file, old_path, -1));
		if (err < 0)
			return err;
		folder_remember(pool, file, path);
	}
	file_switch_path(entry);
	return 0;
}

int names_reconcile(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];
	uint32_t name_intent = atomic_load(&entry->name_intent);

	if (!file || !name_intent)
		return 0;
	struct path path = path_of(&pool->seg, file);
	int result = is_at(pool, entry, path.text);

	if (result == 0)
		result = follow_file(session, file, name_intent, path.text);
	if (result < 0)
		return result;
	atomic_fetch_add(&entry->name_changes, 1);
	atomic_store(&entry->name_intent, 0);
	return 0;
}

int names_settle(struct session *session, uint32_t file)
{
	if (!atomic_load(&session->thread.seg->files[file].name_intent))
		return 0;
	int err = name_lock(session, file);

	if (err < 0)
		return err;
	err = names_reconcile(session, file);
	name_unlock(session, file);
	return err;
}

int names_flush(struct session *session, uint32_t file, enum counter why)
{
	int result = flush_file(session, file, why);
	int err = result == -ESTALE ? names_settle(session, file) : 0;

	if (err < 0)
		return err;
	return result == -ESTALE &&
			       atomic_load(&session->thread.seg->files[file].name) == NAME_DELETED
		       ? 0
		       : result;
}

void names_purge(struct session *session, uint32_t file)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];

	if (!file || atomic_load(&entry->name) != NAME_DELETED ||
	    !atomic_load(&entry->page_limit) || lock_try(thread, &entry->lock) < 0)
		return;
	if (file_in_use(entry) && file_is_abandoned(thread->seg, file) &&
	    drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL) >= 0)
		atomic_store(&entry->page_limit, 0);
	file_unlock(session, file);
}
