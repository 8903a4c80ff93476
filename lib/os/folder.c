/* Operations on the folder that holds a path. */
#include "lib/os/folder.h"

#include "lib/os/inode.h"
#include "lib/os/rights.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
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

int folder_open(bp_pool *pool, const char *path, int flags)
{
	char folder[PATH_MAX];

	if (snprintf(folder, sizeof(folder), "%s", path) >= (int)sizeof(folder))
		return -ENAMETOOLONG;
	return strip_last_part(folder) ? rights_open(pool, folder, flags | O_DIRECTORY) : -ENOENT;
}

static int identify(int fd, struct folder_identity *identity)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return last_error();
	*identity = (struct folder_identity){st.st_dev, st.st_ino};
	return 0;
}

int folder_find(bp_pool *pool, const char *path, struct folder_identity *identity)
{
	int fd = folder_open(pool, path, O_PATH);

	*identity = (struct folder_identity){0};
	if (fd < 0)
		return fd == -ENOENT || fd == -ENOTDIR || fd == -EACCES ? 0 : fd;
	int err = identify(fd, identity);

	close(fd);
	return err;
}

struct folder_identity folder_identify(bp_pool *pool, const char *path)
{
	struct folder_identity identity;

	(void)folder_find(pool, path, &identity);
	return identity;
}

int folder_open_on(bp_pool *pool, const char *path, uint64_t device, struct folder_identity *found)
{
	char folder[PATH_MAX];

	if (snprintf(folder, sizeof(folder), "%s", path) >= (int)sizeof(folder))
		return -ENAMETOOLONG;
	while (strip_last_part(folder)) {
		int fd = rights_open(pool, folder, O_RDONLY | O_DIRECTORY);

		if (fd == -ENOENT || fd == -ENOTDIR || fd == -EACCES)
			continue;
		int err = fd < 0 ? fd : identify(fd, found);

		if (err == 0 && found->device == device)
			return fd;
		if (fd >= 0)
			close(fd);
		return err < 0 ? err : -ESTALE;
	}
	return -ESTALE;
}

int folder_resolve(bp_pool *pool, const char *path, char *resolved)
{
	int fd = folder_open(pool, path, O_PATH);

	if (fd < 0)
		return fd;
	int err = inode_path(fd, resolved);

	close(fd);
	if (err < 0)
		return err;
	size_t length = strcmp(resolved, "/") == 0 ? 0 : strlen(resolved);
	int added = snprintf(resolved + length, PATH_MAX - length, "/%s", path_name(path));

	return length + (size_t)added >= PATH_MAX ? -ENAMETOOLONG : 0;
}

const char *path_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

int path_beside(const char *path, const char *name, char *result)
{
	int length =
		snprintf(result, PATH_MAX, "%.*s%s", (int)(path_name(path) - path), path, name);

	return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

bool folder_check_on(bp_pool *pool, const char *path, uint64_t device)
{
	struct folder_identity found;
	int fd = folder_open_on(pool, path, device, &found);

	if (fd >= 0)
		close(fd);
	return fd >= 0;
}

bool same_folder(const char *a, const char *b)
{
	size_t length = (size_t)(strrchr(a, '/') - a);

	return strncmp(a, b, length + 1) == 0 && !strchr(b + length + 1, '/');
}
