/* Storing all the closed files of a file system at once, so that their entries can be retired. */
#include "lib/store/sync_closed.h"

#include "lib/store/fsync.h"
#include "lib/store/syncfs.h"
#include "lib/store/witness.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#define WORTH_A_SYNCFS 2

struct pending {
	uint32_t file;
	uint64_t changes;
	uint64_t name_changes;
};

/* Elsewhere, as over FUSE, a syncfs may store less than an fsync. */
static bool syncfs_stores_all(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 &&
	       (fs.f_type == EXT4_SUPER_MAGIC || fs.f_type == XFS_SUPER_MAGIC ||
		fs.f_type == BTRFS_SUPER_MAGIC || fs.f_type == TMPFS_MAGIC);
}

static uint32_t list_pending(const struct segment *seg, const struct file_entry *like,
			     struct pending *list, uint32_t top)
{
	uint32_t count = 0;

	for (uint32_t file = 1; file <= top; file++) {
		const struct file_entry *entry = &seg->files[file];

		/*
		 * The counts are read first. If the entry goes to another file after that, they are
		 * synced already.
		 */
		list[count] = (struct pending){file, atomic_load(&entry->changes),
					       atomic_load(&entry->name_changes)};
		count += file_in_use(entry) && file_needs_sync(entry) &&
			 !file_may_have_handles(seg, file) &&
			 atomic_load(&entry->device) == atomic_load(&like->device) &&
			 folder_device(entry) == folder_device(like);
	}
	return count;
}

/* Counts those changes as synced, if the syncfs that has stored them has met no error. */
static void count_syncfs(struct session *session, uint32_t file, uint64_t changes,
			 uint64_t name_changes)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	struct cached_fd *cached_fd;

	if (atomic_load(&entry->checked) < changes || !fsync_try_lock(&session->thread, entry))
		return;
	/*
	 * An outsider's syncfs may have taken an earlier error from the file system, but not from
	 * the file.
	 */
	bool deleted = atomic_load(&entry->name) == NAME_DELETED;
	bool asked = !deleted && fd_cache_get(PEEK(session->pool), file, O_RDONLY, &cached_fd) == 0;

	if (asked) {
		asked = witness_ask_fd(session, cached_fd) == 0;
		fd_cache_put(cached_fd);
	}
	if ((asked || deleted) && !atomic_load(&entry->sync_error)) {
		atomic_raise(&entry->synced, changes);
		atomic_raise(&entry->name_synced, name_changes);
	}
	lock_release(&session->thread, &entry->fsync_lock);
}

void sync_closed_files(struct session *session, uint32_t file)
{
	struct segment *seg = session->thread.seg;
	uint32_t top = file_top(seg);
	struct file_identity identity;
	uint64_t generation = file_identity(&seg->files[file], &identity);
	struct pending *list = malloc((top + 1) * sizeof(*list));
	uint32_t count = list ? list_pending(seg, &seg->files[file], list, top) : 0;
	int fd = count >= WORTH_A_SYNCFS ? syncfs_open(PEEK(session->pool), file) : -1;

	/* If the entry has changed hands, the list and the fd may be of two file systems. */
	if (fd >= 0 && atomic_load(&seg->files[file].generation) == generation &&
	    syncfs_stores_all(fd) && syncfs_record(session, 0, fd, identity.device) == 0)
		for (uint32_t i = 0; i < count; i++)
			count_syncfs(session, list[i].file, list[i].changes, list[i].name_changes);
	if (fd >= 0)
		close(fd);
	free(list);
}
