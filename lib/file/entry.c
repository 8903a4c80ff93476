/*
 * Getting a file's entry in the shared file table.
 *
 * No lock is held while a path is looked up, so the file may have lost that name by the time its
 * entry is found. Its path is therefore read again under the lock that keeps the pool from changing
 * it.
 */
#include "lib/file/entry.h"

#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/file/retire.h"
#include "lib/os/folder.h"
#include "lib/store/folder_sync.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * Replaces the entry's path with `path` if the old one no longer leads to the file, since other
 * processes reach the file by it. The caller holds its name_lock.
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
	return 0;
}

/* Reads the file's full path. Returns ENTRY_NAME_GONE if the name that it was opened by is gone. */
static int read_path(bp_pool *pool, int fd, const struct inode_state *state, bool nameless,
		     char *path)
{
	static const char mark[] = " (deleted)";
	int err = inode_path(fd, path);

	if (err < 0)
		return fail_errno(err, "cannot find a file's full path; is /proc mounted?");
	size_t length = strlen(path);

	if (nameless || length < strlen(mark) || strcmp(path + length - strlen(mark), mark) != 0)
		return 0;
	/* A file may really be called so. */
	int found = inode_find(pool, path, &state->identity);

	if (found >= 0)
		close(found);
	return found < 0 ? ENTRY_NAME_GONE : 0;
}

/* Takes the name_lock of the file's entry. Returns the entry, 0 if there is none, or an error. */
static int lock_known(struct session *session, const struct file_identity *identity)
{
	struct segment *seg = session->thread.seg;

	for (uint32_t file; (file = file_find(seg, identity));) {
		int err = name_lock(session, file);

		if (err < 0)
			return err;
		/* An interrupted unlink may have left the entry of an earlier file here. */
		err = names_reconcile(session, file);
		if (err == 0 && file_find(seg, identity) == file)
			return (int)file;
		name_unlock(session, file);
		if (err < 0)
			return err;
	}
	return 0;
}

/*
 * Returns the entry of a plain file whose pages or error wait for it at that path, but on another
 * device; or 0. Containers of one image have such twins on their overlays, which are other files.
 */
static uint32_t find_twin(struct segment *seg, const struct inode_state *state, const char *path)
{
	uint32_t file = 0;

	while (!state->on_overlay && (file = file_find_elsewhere(seg, &state->identity, file))) {
		const struct file_entry *entry = &seg->files[file];

		if ((atomic_load(&entry->dirty_count) || atomic_load(&entry->sync_error)) &&
		    !atomic_load(&entry->journal) && atomic_load(&entry->name) == NAME_LINKED &&
		    strcmp(path_of(seg, file).text, path) == 0 && file_is_open(seg, file) == 0)
			break;
	}
	return file;
}

static int fail_for_twin(const struct file_entry *twin, const char *path)
{
	if (atomic_load(&twin->sync_error))
		return fail(
			-ESTALE,
			"cannot open %s: it was on another device when a write-back failed. If it "
			"is the same disk, run `bufctl keep`, and if it is a snapshot, `bufctl "
			"discard`; then `bufctl clear-error`",
			path);
	return fail(-ESTALE,
		    "cannot open %s: it was on another device when its users died; changed "
		    "pages that wait for it: %u. If it is the same disk, `bufctl keep` writes "
		    "them; if it is a snapshot, `bufctl discard` drops them",
		    path, atomic_load(&twin->dirty_count));
}

/* Gives the file an entry unless that must be tried again. Returns as read_path() does. */
static int try_to_enter(struct session *session, int fd, const struct inode_state *state,
			bool nameless)
{
	bp_pool *pool = PEEK(session->pool);
	char path[PATH_MAX];
	char now[PATH_MAX];
	int result = read_path(pool, fd, state, nameless, path);

	if (result == 0 && state->size > MAX_FILE_PAGES << pool->seg.page_shift)
		return fail_errno(-EFBIG, "cannot use %s", path);
	uint32_t twin = result == 0 ? find_twin(&pool->seg, state, path) : 0;

	if (twin)
		return fail_for_twin(&pool->seg.files[twin], path);
	if (result != 0 || (result = table_make_room(session)) < 0)
		return result;
	struct folder_identity folder = folder_identify(pool, path);

	result = table_lock(session);
	if (result < 0)
		return result;
	if (!file_find(&pool->seg, &state->identity) && inode_path(fd, now) == 0 &&
	    strcmp(path, now) == 0)
		result = file_find_free(&pool->seg);
	if (result > 0)
		result = file_enter(&pool->seg, (uint32_t)result, &state->identity, folder, path,
				    state->size);
	table_unlock(session);
	return result < 0 ? fail_errno(result, "cannot get shared memory for %s", path) : 0;
}

int entry_lock(struct session *session, int fd, const struct inode_state *state,
	       struct file_identity *gone, uint32_t *file)
{
	/* A path that still leads to a file without a name is a link in /proc. */
	bool nameless = identity_equal(gone, &state->identity);
	char path[PATH_MAX];
	int result;

	*gone = state->identity;
	while ((result = lock_known(session, &state->identity)) == 0)
		if ((result = try_to_enter(session, fd, state, nameless)) != 0)
			return result;
	if (result < 0)
		return result;
	uint32_t found = (uint32_t)result;

	result = read_path(PEEK(session->pool), fd, state, nameless, path);
	if (result == 0)
		result = refresh_path(session, found, state, path);
	if (result == 0)
		*file = found;
	else
		name_unlock(session, found);
	return result;
}

int entry_follow_copy_up(struct session *session, int fd, const struct file_identity *before,
			 const struct file_identity *after)
{
	struct segment *seg = session->thread.seg;
	int file = lock_known(session, before);
	char path[PATH_MAX];
	int err = 0;

	if (file <= 0)
		return file;
	/*
	 * The other links stay with the old file. If the entry serves both, its readers must
	 * reopen.
	 */
	if (atomic_load(&seg->files[file].aliased)) {
		atomic_store(&seg->files[file].name, NAME_DELETED);
	} else if (inode_path(fd, path) == 0 &&
		   strcmp(path_of(seg, (uint32_t)file).text, path) == 0 &&
		   (err = table_lock(session)) == 0) {
		/* Another opener may have met the copy first, and given it an entry. */
		if (file_find(seg, after))
			atomic_store(&seg->files[file].name, NAME_DELETED);
		else
			file_change_identity(seg, (uint32_t)file, after);
		table_unlock(session);
	}
	name_unlock(session, (uint32_t)file);
	return err;
}

int entry_follow_device(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct path path = path_of(&pool->seg, file);
	struct inode_state state;
	int fd = inode_look(pool, path.text, O_NOFOLLOW, &state);

	if (fd < 0)
		return 0;
	close(fd);
	if (find_twin(&pool->seg, &state, path.text) != file)
		return 0;
	struct folder_identity folder = folder_identify(pool, path.text);
	int err = table_lock(session);

	if (err < 0)
		return err;
	/* The device comes last, so that a death leaves the entry a twin. */
	if (!file_find(&pool->seg, &state.identity)) {
		atomic_store(&pool->seg.files[file].folder_device, folder.device);
		atomic_store(&pool->seg.files[file].device, state.identity.device);
	}
	table_unlock(session);
	return 0;
}
