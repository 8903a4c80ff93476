/*
 * Putting a change of name on stable storage.
 *
 * In another mount namespace a path may lead to a different folder, whose sync would prove nothing.
 * So an entry remembers its folder's identity.
 */
#include "lib/store/folder_sync.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/bytes.h"
#include "lib/os/folder.h"
#include "lib/store/syncfs.h"
#include "shm/lock/filetable.h"

#include <unistd.h>

void folder_remember(bp_pool *pool, uint32_t file, const char *path)
{
	struct folder_identity folder = folder_identify(pool, path);

	atomic_store(&pool->seg.files[file].folder_inode, folder.inode);
	atomic_store(&pool->seg.files[file].folder_device, folder.device);
}

static int sync_folder(struct session *session, const char *path, struct folder_identity folder,
		       int file_fd)
{
	struct folder_identity found;
	int fd = folder_open_on(PEEK(session->pool), path, folder.device, &found);

	if (fd == -ESTALE && file_fd >= 0)
		return syncfs_record(session, 0, file_fd, folder.device);
	if (fd == -ESTALE)
		return fail(fd,
			    "cannot sync the folder of %s: this process lacks its mount; sync from "
			    "one that has it, or see `bufctl discard`",
			    path);
	if (fd < 0)
		return fail_errno(fd, "cannot sync the folder of %s", path);
	int result = found.inode == folder.inode ? -bytes_sync_inode(fd) : EINVAL;

	/* The folder is gone, unreadable, or on a file system that syncs no folders. */
	if (result == EINVAL)
		result = syncfs_record(session, 0, fd, folder.device);
	close(fd);
	return result;
}

int folder_sync_path(struct session *session, const char *path)
{
	return sync_folder(session, path, folder_identify(PEEK(session->pool), path), -1);
}

int folder_sync_entry(struct session *session, uint32_t file, const char *path, int file_fd)
{
	const struct file_entry *entry = &session->thread.seg->files[file];
	struct folder_identity folder = {folder_device(entry), atomic_load(&entry->folder_inode)};

	return sync_folder(session, path, folder, file_fd);
}

int folder_check_mounted(bp_pool *pool, uint32_t file, const char *path)
{
	struct folder_identity found;
	int fd = folder_open_on(pool, path, folder_device(&pool->seg.files[file]), &found);

	if (fd < 0)
		return fail_io(&pool->seg, fd, "cannot look for", file);
	close(fd);
	return 0;
}
