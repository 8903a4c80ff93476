/*
 * A draft is a new file that gets its name only when it is whole.
 *
 * It is made with O_TMPFILE, so a kill leaves nothing. It needs a temporary name only for the
 * rename over an old file, or where the file system lacks O_TMPFILE. Then a child waits to remove
 * it after our death. In case both die, the name follows from the final one, so that the next draft
 * finds a leftover. A draft holds an flock, and a leftover has none.
 */
#include "draft.h"

#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

/* This is one more than the kernel takes, so a name that was cut to it gives ENAMETOOLONG. */
#define TEMPORARY_BYTES (PATH_MAX + 1)

static int fail_to_write(const struct draft *draft, const char *cause)
{
	return cli_error("cannot write '%s': %s", draft->path, cause);
}

bool take_owners_rights(const char *pool_name)
{
	if (geteuid() != 0)
		return true;

	char *path = cli_format("/dev/shm/bufpool.%s", pool_name);
	struct stat segment;
	bool found = stat(path, &segment) == 0;

	free(path);
	if (!found || segment.st_uid == 0)
		return found;
	if (getgroups(0, NULL) > 0 && setgroups(0, NULL) < 0)
		return false;
	setfsgid(segment.st_gid);
	setfsuid(segment.st_uid);
	/* Neither call reports a failure, so we ask what they did. */
	errno = EPERM;
	return (gid_t)setfsgid(segment.st_gid) == segment.st_gid &&
	       (uid_t)setfsuid(segment.st_uid) == segment.st_uid;
}

/* A temporary name holds this FNV-1a hash, since the name may be too long to take a prefix. */
static uint64_t hash_name(const char *name)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (; *name; name++)
		hash = (hash ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
	return hash;
}

static char *numbered_name(const char *path, uint64_t number, const char *suffix)
{
	return cli_format("%.*s.bufctl-%016" PRIx64 "%s", (int)(basename(path) - path), path,
			  number, suffix);
}

char *draft_name(const char *path, const char *suffix)
{
	return numbered_name(path, hash_name(basename(path)), suffix);
}

static void set_temporary(struct draft *draft, char *name)
{
	snprintf(draft->temporary, TEMPORARY_BYTES, "%s", name);
	free(name);
}

/* Picks another name if the error says that a live draft, or a stranger, has the usual one. */
static bool try_other_name(struct draft *draft)
{
	uint64_t number;

	if (errno != EEXIST || getrandom(&number, sizeof(number), 0) < 0)
		return false;
	set_temporary(draft, numbered_name(draft->path, number, ""));
	return true;
}

bool is_at(int fd, const char *path)
{
	struct stat own;
	struct stat named;

	return fstat(fd, &own) == 0 && lstat(path, &named) == 0 && same_file(&own, &named);
}

static void remove_leftover(const struct draft *draft)
{
	int fd = open(draft->temporary, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0)
		return;
	if (flock(fd, LOCK_EX | LOCK_NB) == 0 && is_at(fd, draft->temporary))
		(void)bp_unlink(draft->pool, draft->temporary);
	close(fd);
}

/* The kernel sends the signal once it has closed the parent's files, and so ended its flock. */
static _Noreturn void sweep_after(pid_t parent, const struct draft *draft)
{
	sigset_t signals;

	sigfillset(&signals);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	close(draft->fd);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	while (getppid() == parent)
		sigwaitinfo(&signals, NULL);
	remove_leftover(draft);
	(void)bp_detach(draft->pool);
	_exit(EXIT_SUCCESS);
}

/* Its own process group spares it the kill of a job. If the fork fails, the copy goes on. */
static void start_sweeper(struct draft *draft)
{
	pid_t parent = getpid();

	draft->sweeper = fork();
	if (draft->sweeper == 0)
		sweep_after(parent, draft);
	if (draft->sweeper > 0)
		setpgid(draft->sweeper, 0);
}

static bool create_named(struct draft *draft)
{
	start_sweeper(draft);
	do {
		draft->fd = open(draft->temporary, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
		if (draft->fd < 0)
			continue;
		/* Until we have the lock, another draft may take the file for a leftover. */
		(void)flock(draft->fd, LOCK_EX);
		draft->named = is_at(draft->fd, draft->temporary);
		if (draft->named)
			return true;
		close(draft->fd);
		draft->fd = -1;
		errno = EEXIST;
	} while (try_other_name(draft));
	return false;
}

static bool create(struct draft *draft)
{
	char *folder = cli_format("%.*s.", (int)(basename(draft->path) - draft->path), draft->path);

	draft->fd = open(folder, O_RDWR | O_TMPFILE | O_CLOEXEC, 0666);

	int error = errno;

	free(folder);
	errno = error;
	if (draft->fd < 0)
		return (errno == EOPNOTSUPP || errno == EISDIR) && create_named(draft);
	/* Where there are no locks, nobody removes a leftover either. */
	(void)flock(draft->fd, LOCK_EX);
	return true;
}

struct fd_path {
	char text[32];
};

static struct fd_path fd_path(int fd)
{
	struct fd_path path;

	snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
	return path;
}

int draft_open(const struct request *request, const char *path, unsigned flags, struct draft *draft)
{
	*draft = (struct draft){.pool = request->pool, .path = path, .flags = flags, .fd = -1};
	if (!take_owners_rights(request->name))
		return fail_to_write(draft, strerror(errno));
	char *shared = mmap(NULL, TEMPORARY_BYTES, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return fail_to_write(draft, strerror(errno));
	draft->temporary = shared;
	set_temporary(draft, draft_name(path, ""));
	remove_leftover(draft);
	if (!create(draft))
		return fail_to_write(draft, strerror(errno));
	/* No other process can reach a file without a name, so it must have no dirty pages. */
	if (bp_open(draft->pool, fd_path(draft->fd).text, BP_RDWR | BP_WRITE_THROUGH | flags,
		    &draft->file) < 0)
		return fail_to_write(draft, bp_errmsg());
	return EXIT_SUCCESS;
}

static bool link_to(const struct draft *draft, const char *path)
{
	return linkat(AT_FDCWD, fd_path(draft->fd).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0;
}

static int give_name(struct draft *draft)
{
	if (!draft->named && link_to(draft, draft->path))
		return EXIT_SUCCESS;
	if (!draft->named && errno != EEXIST)
		return fail_to_write(draft, strerror(errno));
	if (!draft->named)
		start_sweeper(draft);
	while (!draft->named) {
		draft->named = link_to(draft, draft->temporary);
		if (!draft->named && !try_other_name(draft))
			return fail_to_write(draft, strerror(errno));
	}
	if (cli_status(bp_rename(draft->pool, draft->temporary, draft->path)))
		return EXIT_FAILURE;
	draft->named = false;
	return EXIT_SUCCESS;
}

int draft_publish(struct draft *draft)
{
	bp_file *reader;
	bp_file *named;

	if (fsync(draft->fd) < 0)
		return fail_to_write(draft, strerror(errno));
	/* Nobody else has written to the file, so its pages may stay in the pool. */
	if (cli_status(bp_vouch(draft->file)))
		return EXIT_FAILURE;
	/*
	 * Our write-through handle would keep out workers who open the new name. A plain reader
	 * takes its place, since a last close gives up the pages of a file without a name.
	 */
	if (cli_status(bp_open(draft->pool, fd_path(draft->fd).text, BP_RDONLY, &reader)) ||
	    cli_status(bp_close(draft->file)))
		return EXIT_FAILURE;
	/* Another open makes it a plain file, whose pages a new name does not put in doubt. */
	if (cli_status(bp_open(draft->pool, fd_path(draft->fd).text, BP_RDONLY, &reader)) ||
	    stop_signal || give_name(draft))
		return EXIT_FAILURE;
	(void)flock(draft->fd, LOCK_UN);

	/* This open tells the pool the new name, and BP_CREATE has the sync store that name. */
	unsigned flags = BP_RDONLY | BP_CREATE;
	int err = bp_open(draft->pool, draft->path, flags | draft->flags, &named);

	/* A worker may have opened the file already, without checksums. */
	if (err == -EINVAL)
		err = bp_open(draft->pool, draft->path, flags, &named);
	return cli_status(err) || cli_status(bp_sync(named));
}

void draft_free(struct draft *draft)
{
	if (draft->named)
		cli_status(bp_unlink(draft->pool, draft->temporary));
	if (draft->fd >= 0)
		close(draft->fd);
	if (draft->sweeper > 0 && kill(draft->sweeper, SIGKILL) == 0)
		waitpid(draft->sweeper, NULL, 0);
	if (draft->temporary)
		munmap(draft->temporary, TEMPORARY_BYTES);
}
