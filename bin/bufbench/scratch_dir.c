/* Provides temporary folders for the data files of one run. */
#include "scratch_dir.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bin/common/cli.h"

bool option_dir(const char *text, const char **dir)
{
	*dir = text;
	if (!*text)
		cli_usage_error("--dir is empty");
	return *text;
}

int path_join(char path[PATH_MAX], const char *dir, const char *name)
{
	if (snprintf(path, PATH_MAX, "%s/%s", dir, name) < PATH_MAX)
		return 0;
	path[0] = '\0';
	return cli_error("%s: %s", dir, strerror(ENAMETOOLONG));
}

int scratch_dir_make(char dir[PATH_MAX], const char *parent)
{
	if (!parent)
		parent = getenv("TMPDIR");
	if (!parent || !parent[0])
		parent = "/tmp";
	if (path_join(dir, parent, "bufbench-XXXXXX"))
		return 1;
	if (mkdtemp(dir))
		return 0;
	dir[0] = '\0';
	return cli_error("cannot make a folder in %s: %s", parent, strerror(errno));
}

static int remove_file(const char *dir, const char *name, bp_pool *pool)
{
	char path[PATH_MAX];

	if (path_join(path, dir, name))
		return 1;
	/* A broken pool must not keep the file on the disk. */
	if ((pool && bp_unlink(pool, path) == 0) || unlink(path) == 0 || errno == ENOENT)
		return 0;
	return cli_error("cannot remove %s: %s", path, strerror(errno));
}

int scratch_dir_remove(const char *dir, bp_pool *pool)
{
	int failed = 0;

	if (!dir[0])
		return 0;

	DIR *listing = opendir(dir);

	if (listing) {
		for (struct dirent *entry = readdir(listing); entry; entry = readdir(listing))
			if (entry->d_name[0] != '.')
				failed |= remove_file(dir, entry->d_name, pool);
		closedir(listing);
	}
	if (rmdir(dir) < 0)
		return cli_error("cannot remove %s: %s", dir, strerror(errno));
	return failed;
}
