/* Operations on the folder that holds a path. */
#include "lib/os/folder.h"

#include "lib/os/inode.h"
#include "lib/os/rights.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Shortens a path to its folder's. Returns false if it is already "/" or ".". */
static bool strip_last_part(char *path)
{
	char *slash = strrchr(path, '/');

	if (strcmp(path, "/") == 0 || strcmp(path, ".") == 0)
		return false;
	if (!slash)
		memcpy(path, ".", 2);
	else
		slash[slash == path] = '\0';
	return true;
}

static int open_parent(bp_pool *pool, const char *path, int flags, bool or_ancestor)
{
	char folder[PATH_MAX];
	int fd = -ENOENT;

	if (snprintf(folder, sizeof(folder), "%s", path) >= (int)sizeof(folder))
		return -ENAMETOOLONG;
	while (strip_last_part(folder)) {
		fd = rights_open(pool, folder, flags | O_DIRECTORY);
		if (!or_ancestor || (fd != -ENOENT && fd != -ENOTDIR && fd != -EACCES))
			break;
	}
	return fd;
}

int folder_resolve(bp_pool *pool, const char *path, char *resolved)
{
	const char *slash = strrchr(path, '/');
	int fd = open_parent(pool, path, O_PATH, false);

	if (fd < 0)
		return fd;
	int err = inode_path(fd, resolved);

	close(fd);
	if (err < 0)
		return err;
	size_t length = strcmp(resolved, "/") == 0 ? 0 : strlen(resolved);
	int added = snprintf(resolved + length, PATH_MAX - length, "/%s", slash ? slash + 1 : path);

	return length + (size_t)added >= PATH_MAX ? -ENAMETOOLONG : 0;
}

static int sync_and_close(int fd, int (*sync_fd)(int))
{
	int result;

	if (fd < 0)
		return fd;
	do
		result = sync_fd(fd) < 0 ? errno : 0;
	while (result == EINTR);
	close(fd);
	return result;
}

int folder_sync_filesystem(bp_pool *pool, const char *path)
{
	return sync_and_close(open_parent(pool, path, O_RDONLY, true), syncfs);
}

int folder_sync(bp_pool *pool, const char *path)
{
	int result = sync_and_close(open_parent(pool, path, O_RDONLY, false), fsync);

	if (result == -ENOENT || result == -ENOTDIR || result == -EACCES || result == EINVAL)
		return folder_sync_filesystem(pool, path);
	return result;
}
