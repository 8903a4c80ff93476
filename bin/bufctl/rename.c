/* bufctl rename: durably replaces a file under running readers. */
#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

static int sync_path(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int error = fd < 0 || fsync(fd) < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	return error ? cli_error("cannot sync '%s': %s", path, strerror(error)) : EXIT_SUCCESS;
}

static int sync_folder_of(const char *path)
{
	char *copy = cli_allocated(strdup(path));
	int status = sync_path(dirname(copy));

	free(copy);
	return status;
}

/*
 * Syncs a file, whether or not it was written through the pool. The file is closed again, so that
 * its users choose its flags.
 */
static int sync_contents(bp_pool *pool, const char *path)
{
	bp_file *file;

	if (cli_status(bp_open(pool, path, BP_RDONLY, &file)))
		return EXIT_FAILURE;
	return cli_status(bp_sync(file)) || cli_status(bp_close(file)) || sync_path(path);
}

static int run_rename(const struct request *request)
{
	const char *from = request->operands[0];
	const char *to = request->operands[1];
	struct stat source;
	struct stat target;

	/* A symbolic link renamed over its own target would leave nothing but a loop. */
	if (stat(from, &source) == 0 && lstat(to, &target) == 0 && same_file(&source, &target))
		return cli_error("'%s' and '%s' are the same file", from, to);
	return sync_contents(request->pool, from) ||
	       cli_status(bp_rename(request->pool, from, to)) || sync_folder_of(to) ||
	       sync_folder_of(from);
}

const struct command rename_command = {
	.name = "rename",
	.summary = "rename a file, or swap it in for one that is in use",
	.details =
		"Put OLD on stable storage, and rename it to NEW, replacing any file there in one\n"
		"step. Processes that have the replaced file open keep its contents.",
	.operands = {"OLD", "NEW"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_rename,
};
