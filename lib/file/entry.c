/*
 * Getting a file's entry in the shared file table.
 *
 * The caller holds the table's lock throughout. Retiring an entry also takes its file's lock, and
 * frees the entry last, so a death before that leaves it in use.
 */
#include "lib/file/entry.h"

#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/size.h"
#include "lib/os/folder.h"
#include "lib/store/drop.h"
#include "lib/store/flush.h"
#include "lib/store/folder_sync.h"
#include "lib/store/fsync.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/pool/occupy.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * Syncs a closed file, drops its pages and retires its entry. An entry stays until all its changes
 * are on stable storage. The caller holds the file's lock.
 */
static int empty_entry(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int64_t result = names_reconcile(session, file);

	if (result == 0 && atomic_load(&entry->name) != NAME_DELETED) {
		result = size_settle_locked(session, file);
		if (result == 0)
			result = flush_file(session, file, COUNT_buffers_sync);
	}
	if (result >= 0)
		result = fsync_file(session, file, true);
	if (result == 0)
		result = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (result >= 0)
		file_retire(entry);
	return result < 0 ? (int)result : 0;
}

/* Returns 1 if it retired the entry, 0 if the file is open or locked, or an error. */
static int try_retire(struct session *session, uint32_t file)
{
	struct thread *thread = &session->thread;

	if (lock_try(thread, &thread->seg->files[file].lock) < 0)
		return 0;
	int open = file_is_open(thread->seg, file);
	int err = open ? open : empty_entry(session, file);

	file_unlock(session, file);
	if (open < 0)
		return fail_errno(open, "cannot tell which files are open");
	return err < 0 ? err : !open;
}

int entry_find_free(struct session *session, uint32_t keep)
{
	struct segment *seg = session->thread.seg;
	uint32_t files = seg->geometry.max_files;
	int found = file_find_free(seg);
	int last_err = 0;

	if (found != 0)
		return found < 0 ? fail_errno(found, "cannot get shared memory for a file") : found;
	/* The first pass tries only entries that need no I/O, and the second tries all. */
	for (uint32_t step = 0; step < 2 * files; step++) {
		uint32_t file = seg->header->file_hand++ % files + 1;
		const struct file_entry *entry = &seg->files[file];

		if (step == files)
			(void)repair_all(seg);
		if (file == keep ||
		    (step < files && (PEEK(entry->dirty_count) || file_needs_sync(entry))))
			continue;
		int result = try_retire(session, file);

		if (result > 0)
			return (int)file;
		if (result < 0)
			last_err = result;
	}
	if (last_err < 0)
		return fail(-ENFILE,
			    "the pool's table of %u files is full, and a closed one must stay: %s",
			    files, bp_errmsg());
	return fail(-ENFILE,
		    "all %u files that the pool can have are open; close some, or create it with a "
		    "larger --max-files",
		    files);
}

/*
 * Replaces the entry's path with `path` if the old one no longer leads to the file, since other
 * processes reach the file by it. Returns `file` or an error.
 */
static int refresh_path(struct session *session, uint32_t file, const struct inode_state *state,
			const char *path)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[file];
	struct path known = path_of(&pool->seg, file);

	if (strcmp(known.text, path) != 0) {
		int fd = inode_find(pool, known.text, &state->identity);

		if (fd >= 0) {
			close(fd);
			atomic_store(&entry->aliased, 1);
		} else {
			int err = file_set_spare_path(&pool->seg, file, path);

			if (err < 0)
				return fail_errno(err, "cannot record the path %s", path);
			file_switch_path(entry);
			/* An unsynced change of name is in the old folder, which its sync needs. */
			if (atomic_load(&entry->name_synced) >= atomic_load(&entry->name_changes))
				folder_remember(pool, file, path);
		}
	}
	/* The file was not removed after all, so the error that may have been its own counts. */
	if (atomic_load(&entry->absent_error)) {
		atomic_store(&entry->sync_error, atomic_load(&entry->absent_error));
		atomic_store(&entry->absent_error, 0);
	}
	atomic_store(&entry->name, NAME_LINKED);
	return (int)file;
}

int entry_for(struct session *session, int fd, const struct inode_state *state, uint32_t keep)
{
	struct segment *seg = session->thread.seg;
	char path[PATH_MAX];
	int err = inode_path(fd, path);

	if (err < 0)
		return fail_errno(err, "cannot find a file's full path; is /proc mounted?");
	if (state->size > MAX_FILE_PAGES << seg->page_shift)
		return fail_errno(-EFBIG, "cannot use %s", path);

	/* An interrupted unlink may have left an entry for an earlier file with this inode. */
	for (uint32_t known; (known = file_find(seg, &state->identity));) {
		if (!atomic_load(&seg->files[known].name_intent))
			return refresh_path(session, known, state, path);
		err = names_reconcile(session, known);
		if (err < 0)
			return err;
	}

	int file = entry_find_free(session, keep);

	if (file < 0)
		return file;
	err = file_enter(seg, (uint32_t)file, &state->identity,
			 folder_identify(PEEK(session->pool), path), path, state->size);
	return err < 0 ? fail_errno(err, "cannot record the path %s", path) : file;
}

void entry_follow_copy_up(struct session *session, int fd, const struct file_identity *before,
			  const struct file_identity *after)
{
	struct segment *seg = session->thread.seg;
	uint32_t file = file_find(seg, before);
	char path[PATH_MAX];

	if (!file || inode_path(fd, path) < 0)
		return;
	/* The other links stay with the old file. If the entry serves both, its readers must
	 * reopen. */
	if (atomic_load(&seg->files[file].aliased))
		atomic_store(&seg->files[file].name, NAME_DELETED);
	else if (strcmp(path_of(seg, file).text, path) == 0)
		file_change_identity(seg, file, after);
}
