/*
 * An operator's remedies for a file that cannot be synced or reached. Each runs under the table's
 * lock, and bp_discard() takes the file's lock too.
 */
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/os/change_detect.h"
#include "lib/os/folder.h"
#include "lib/store/drop.h"
#include "shm/lock/filetable.h"

#include <unistd.h>

/* Calls `act` for the entries that have the path, passing each call the result so far. */
static int64_t for_entries_at(bp_pool *pool, const char *path,
			      int64_t (*act)(struct session *, uint32_t, int64_t))
{
	struct session *session;
	struct inode_state state;
	char resolved[PATH_MAX];
	int64_t result = table_enter(pool, path, &session);

	if (result < 0)
		return result;
	int fd = inode_look(pool, path, 0, &state);
	uint32_t present = fd < 0 ? 0 : file_find(&pool->seg, &state.identity);
	/* The file's folder may be gone too. The full path from bp_files() then names it. */
	const char *name = folder_resolve(pool, path, resolved) == 0 ? resolved : path;
	bool known = present;

	if (fd >= 0)
		close(fd);
	for (uint32_t file = 0;
	     result >= 0 && (file = file_find_by_path(&pool->seg, name, file));) {
		known = true;
		if (file != present)
			result = act(session, file, result);
	}
	/* The file now at the path is meant only if the other entries gave no result. */
	if (present && result == 0)
		result = act(session, present, result);
	table_unlock(session);
	return known ? result : fail(-ENOENT, "pool %s knows no file %s", pool->name, path);
}

static int64_t clear_error(struct session *session, uint32_t file, int64_t so_far)
{
	int err = atomic_exchange(&session->thread.seg->files[file].sync_error, 0);

	return err ? err : so_far;
}

int bp_clear_error(bp_pool *pool, const char *path)
{
	return (int)for_entries_at(pool, path, clear_error);
}

/*
 * Returns 0 if the file is closed and is gone or rewritten. Pages that can still reach their file
 * must not be discarded.
 */
static int check_lost(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct path path = path_of(&pool->seg, file);
	struct file_identity identity;
	struct inode_state state;
	int result = liveness_test(&pool->seg, file_liveness_byte(file));

	if (result > 0)
		return fail(-EBUSY, "%s is still open; stop its users first", path.text);
	file_identity(&pool->seg.files[file], &identity);

	int fd = result < 0 ? result : inode_find(pool, path.text, &identity);

	if (fd == -ESTALE)
		return 0;
	result = fd < 0 ? fd : inode_stat(fd, &state);
	if (fd >= 0)
		close(fd);
	if (result < 0)
		return fail_errno(result, "cannot look for %s", path.text);
	if (change_detect(&pool->seg, file, &state) == OUTSIDE_REWRITTEN)
		return 0;
	return fail(-EEXIST, "%s is still there and unchanged; a checkpoint writes its pages",
		    path.text);
}

static int64_t discard(struct session *session, uint32_t file, int64_t so_far)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int64_t lost = names_reconcile(session, file);

	if (lost == 0)
		lost = file_lock(session, file);
	if (lost < 0)
		return lost;
	lost = check_lost(session, file);
	if (lost == 0)
		lost = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (lost >= 0) {
		count(&session->thread, COUNT_pages_discarded, (uint64_t)lost);
		atomic_store(&entry->write_error, 0);
		atomic_store(&entry->name, NAME_DELETED);
	}
	file_unlock(session, file);
	return lost < 0 ? lost : so_far + lost;
}

int64_t bp_discard(bp_pool *pool, const char *path)
{
	return for_entries_at(pool, path, discard);
}
