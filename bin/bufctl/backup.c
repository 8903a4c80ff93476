/*
 * bufctl backup: copies a folder's files as they were at one moment.
 *
 * The backup is made in a folder beside its destination, and renamed when it is whole. That
 * folder's name follows from the final one, so the next backup finds a leftover. A live backup
 * holds an flock on it.
 */
#include "draft.h"
#include "files.h"
#include "progress.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

struct target {
	const char *path;
	char *temporary;
	int parent;
	int fd;
	mode_t mode;
};

static int fail_to_write(const struct target *target)
{
	return cli_error("cannot write '%s': %s", target->path, strerror(errno));
}

/* Removes the files in a folder, which may be missing. */
static void remove_files(int parent, const char *name)
{
	int fd = openat(parent, name, FOLDER_FLAGS);
	DIR *folder = fd < 0 ? NULL : cli_allocated(fdopendir(fd));

	if (!folder)
		return;
	for (struct dirent *found; (found = readdir(folder));)
		(void)unlinkat(fd, found->d_name, 0);
	closedir(folder);
}

/* A killed bp_backup() leaves files, and one folder of files. */
static void empty(int fd)
{
	remove_files(fd, JOURNAL_NAME);
	(void)unlinkat(fd, JOURNAL_NAME, AT_REMOVEDIR);
	remove_files(fd, ".");
}

static int open_parent(struct target *target, const struct stat *source)
{
	char *copy = cli_allocated(strdup(target->path));
	struct stat st;

	target->parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	free(copy);
	if (target->parent < 0 || fstat(target->parent, &st) < 0)
		return fail_to_write(target);
	if (same_file(&st, source))
		return cli_error("'%s' lies in the folder that is to be copied", target->path);
	if (lstat(target->path, &st) == 0)
		return cli_error("'%s' exists; a backup replaces nothing", target->path);
	return errno == ENOENT && *target->path ? EXIT_SUCCESS : fail_to_write(target);
}

static int open_temporary(struct target *target)
{
	if (mkdir(target->temporary, 0700) < 0 && errno != EEXIST)
		return fail_to_write(target);

	int fd = open(target->temporary, FOLDER_FLAGS);

	if (fd < 0)
		return fail_to_write(target);
	/* The lock's last holder may have just given this folder its final name. */
	if ((flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
	    !is_at(fd, target->temporary)) {
		close(fd);
		return cli_error("another backup to '%s' is under way", target->path);
	}
	target->fd = fd;
	empty(fd);
	return EXIT_SUCCESS;
}

static int publish(struct target *target)
{
	/* Some file systems have no modes. */
	(void)fchmod(target->fd, target->mode);
	if (fsync(target->fd) < 0)
		return fail_to_write(target);
	/* A rename replaces no file, and no folder that holds anything. */
	if (rename(target->temporary, target->path) < 0)
		return fail_to_write(target);
	close(target->fd);
	target->fd = -1;
	return fsync(target->parent) < 0 ? fail_to_write(target) : EXIT_SUCCESS;
}

static int fill(const struct request *request, struct target *target)
{
	struct rlimit limit;

	/* Every file of the folder is open at once. */
	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &limit);
	}
	/* A second signal ends a wait for a stopped process. */
	stop_catch_with(SA_RESETHAND, NULL);

	int count = bp_backup(request->pool, request->operands[0], target->fd, progress_of_backup,
			      NULL);

	progress_clear();
	if (stop_signal)
		return cli_error("interrupted; '%s' was not made", target->path);
	if (cli_status(count) || publish(target))
		return EXIT_FAILURE;
	begin_report(target->path);
	printf("%d file%s\n", count, plural(count));
	return EXIT_SUCCESS;
}

static int run_backup(const struct request *request)
{
	const char *from = request->operands[0];
	char *path = request->operands[1];
	struct target target = {.path = path, .parent = -1, .fd = -1};
	struct stat source;
	mode_t mask = umask(0);

	umask(mask & 0077);
	for (size_t end = strlen(path); end > 1 && path[end - 1] == '/';)
		path[--end] = '\0';
	if (stat(from, &source) < 0)
		return cli_error("cannot read '%s': %s", from, strerror(errno));
	if (!S_ISDIR(source.st_mode))
		return cli_error("'%s' is not a folder; 'bufctl copy' copies one file", from);
	if (!take_owners_rights(request->name))
		return fail_to_write(&target);
	target.mode = (source.st_mode & 0777 & ~mask) | 0700;
	target.temporary = draft_name(path, "-backup");

	int status =
		open_parent(&target, &source) || open_temporary(&target) || fill(request, &target);

	if (target.fd >= 0) {
		empty(target.fd);
		(void)rmdir(target.temporary);
		close(target.fd);
	}
	if (target.parent >= 0)
		close(target.parent);
	free(target.temporary);
	return status;
}

const struct command backup_command = {
	.name = "backup",
	.summary = "copy a folder's durable files as they were at one moment",
	.details = "Copy the files of FOLDER, which may be in use, to the new folder DESTINATION.\n"
		   "The durable ones are as they were at one moment. Any other file that is being\n"
		   "changed is left out, with a warning.",
	.operands = {"FOLDER", "DESTINATION"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_backup,
};
