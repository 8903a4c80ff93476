/* bp_backup(): a consistent copy of a file, or of a folder's files, while they are in use. */
#include "lib/admin/backup.h"
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/os/inode.h"
#include "shm/base/cancel.h"
#include "shm/base/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int check_empty_folder(int destination)
{
	int fd = fd_open(destination, ".", O_RDONLY | O_DIRECTORY, 0);
	DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	int err = folder ? 0 : fd < 0 ? fd : last_error();

	if (!folder) {
		if (fd >= 0)
			close(fd);
		return err;
	}
	for (struct dirent *found; err == 0 && (found = readdir(folder));)
		if (strcmp(found->d_name, ".") != 0 && strcmp(found->d_name, "..") != 0)
			err = -ENOTEMPTY;
	closedir(folder);
	return err;
}

static int check_destination(const char *path, const struct inode_state *source, int destination)
{
	struct stat st;
	int err = errno_or(fstat(destination, &st));

	if (err == 0 && st.st_dev == source->identity.device && st.st_ino == source->identity.inode)
		return fail(-EINVAL, "cannot back up %s into itself", path);
	if (err == 0 && S_ISDIR(source->mode))
		err = check_empty_folder(destination);
	else if (err == 0 &&
		 (!S_ISREG(st.st_mode) || st.st_size > 0 || fcntl(destination, F_GETFL) & O_APPEND))
		return fail(-EINVAL, "a copy of %s needs an empty file, open without O_APPEND",
			    path);
	return err < 0 ? fail_errno(err, "cannot use the destination for %s", path) : 0;
}

int bp_backup(bp_pool *pool, const char *path, int destination,
	      int (*progress)(const struct bp_backup_progress *progress, void *arg), void *arg)
{
	NO_CANCEL();
	struct backup backup = {.pool = pool, .report = progress, .arg = arg};
	struct inode_state state;
	char resolved[PATH_MAX];
	int result = path_enter(pool, path, &backup.session);

	if (result < 0)
		return result;
	int fd = inode_look(pool, path, 0, &state);

	result = fd < 0 || !S_ISDIR(state.mode) ? fd : inode_path(fd, resolved);
	if (fd >= 0)
		close(fd);
	if (result < 0)
		return fail_errno(result, "cannot open %s", path);
	result = check_destination(path, &state, destination);
	if (result < 0)
		return result;
	backup.chunk = malloc(BACKUP_CHUNK);
	if (!backup.chunk)
		return fail_errno(-ENOMEM, "cannot back up %s", path);
	result = S_ISDIR(state.mode) ? backup_folder(&backup, resolved, destination)
				     : backup_file(&backup, path, destination);
	free(backup.chunk);
	return result;
}
