/*
 * Syncing a whole file system, for the files and names that no witness can vouch for.
 *
 * Linux reports a file system's error to one new fd only, and does not say whose it was. So the
 * caller holds syncfs_lock until every file that may have suffered has that in its entry.
 */
#include "lib/store/syncfs.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The subvolumes of one file system have different numbers, none of them a real device's. */
static bool may_share_filesystem(uint64_t a, uint64_t b)
{
	return a == b || (major(a) == 0 && major(b) == 0);
}

static void spread_suspicion(struct segment *seg, uint32_t own, uint64_t device, int err)
{
	for (uint32_t file = file_top(seg); file > 0; file--) {
		struct file_entry *entry = &seg->files[file];

		if (file == own || (may_share_filesystem(atomic_load(&entry->device), device) &&
				    file_has_unchecked_writes(entry)))
			atomic_store(&entry->suspected_error, err);
	}
}

static int sync_locked(struct segment *seg, uint32_t own, int fd, uint64_t device,
		       uint64_t *changes, uint32_t top)
{
	int result;

	for (uint32_t file = 1; file <= top; file++) {
		const struct file_entry *entry = &seg->files[file];

		/*
		 * The count is read first. If the entry goes to another file after that, it is
		 * synced already.
		 */
		changes[file] = atomic_load(&entry->changes);
		if (file != own && atomic_load(&entry->device) != device)
			changes[file] = 0;
	}
	do
		result = syncfs(fd) < 0 ? errno : 0;
	while (result == EINTR);
	if (result != 0)
		spread_suspicion(seg, own, device, result);
	for (uint32_t file = 1; file <= top && result == 0; file++)
		if (!atomic_load(&seg->files[file].suspected_error))
			file_raise_checked(seg, file, changes[file]);
	return result;
}

int syncfs_record(struct session *session, uint32_t file, int fd, uint64_t device)
{
	struct thread *thread = &session->thread;
	struct lock *lock = &thread->seg->header->syncfs_lock;
	uint32_t top = file_top(thread->seg);
	uint64_t *changes = calloc(top + 1, sizeof(*changes));

	if (!changes)
		return fail_errno(-ENOMEM, "cannot sync a file system");
	int result = lock_acquire(thread, lock);

	if (result < 0) {
		error_set_wait(session, result, "another sync of a file system", 0);
	} else {
		result = sync_locked(thread->seg, file, fd, device, changes, top);
		lock_release(thread, lock);
	}
	free(changes);
	return result;
}

int syncfs_open(bp_pool *pool, uint32_t file)
{
	const struct file_entry *entry = &pool->seg.files[file];
	struct path path = path_of(&pool->seg, file);
	struct folder_identity found;
	int fd = folder_open_on(pool, path.text, atomic_load(&entry->device), &found);

	if (fd != -ESTALE)
		return fd;
	fd = folder_open_on(pool, path.text, folder_device(entry), &found);
	if (fd >= 0 && !inode_is_on_overlay(fd, found.device)) {
		close(fd);
		return -ESTALE;
	}
	return fd;
}
