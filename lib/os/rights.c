/* System calls on paths, made with the rights of the pool's owner. */
#include "lib/os/rights.h"

#include "shm/base/fd.h"
#include "shm/base/mutex.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where the kernel has both calls, plain setgroups takes ids of only 16 bits. */
#ifdef SYS_setgroups32
#define SETGROUPS SYS_setgroups32
#else
#define SETGROUPS SYS_setgroups
#endif

/* The thread's own rights, saved while it works with the owner's. */
struct rights {
	bool lent;
	uid_t user;
	gid_t group;
	int group_count;
	gid_t *groups;
	/* The kernel resets these two at every change of rights. */
	int dumpable;
	int death_signal;
	pid_t parent;
};

static void rights_restore(struct rights *own)
{
	if (own->lent) {
		setfsuid(own->user);
		setfsgid(own->group);
		syscall(SETGROUPS, own->group_count, own->groups);
		prctl(PR_SET_DUMPABLE, own->dumpable);
		prctl(PR_SET_PDEATHSIG, own->death_signal);
		if (own->death_signal && getppid() != own->parent)
			kill(getpid(), own->death_signal);
		fork_unlock();
	}
	free(own->groups);
}

/*
 * Gives a root thread the rights of the pool's owner. Call rights_restore() even after a failure.
 * It uses the raw setgroups call, since the C library's would change every thread.
 */
static int rights_lend(const bp_pool *pool, struct rights *own)
{
	*own = (struct rights){0};
	if (!pool || !pool->lent_rights || geteuid() != 0)
		return 0;
	own->group_count = getgroups(0, NULL);
	own->groups = calloc((size_t)own->group_count + 1, sizeof(gid_t));
	if (!own->groups)
		return -ENOMEM;
	if (getgroups(own->group_count, own->groups) < 0 ||
	    (own->group_count && syscall(SETGROUPS, 0, NULL) < 0))
		return last_error();
	/*
	 * The dumpable flag is the whole process's, so no other thread may read it or fork while it
	 * is reset.
	 */
	fork_lock();
	own->dumpable = prctl(PR_GET_DUMPABLE);
	prctl(PR_GET_PDEATHSIG, &own->death_signal);
	own->parent = getppid();
	own->group = (gid_t)setfsgid(pool->group);
	own->user = (uid_t)setfsuid(pool->owner);
	own->lent = true;
	/* Neither setfsuid() nor setfsgid() reports a failure, so we ask what they did. */
	return (uid_t)setfsuid(pool->owner) == pool->owner &&
			       (gid_t)setfsgid(pool->group) == pool->group
		       ? 0
		       : -EPERM;
}

static int open_with(bp_pool *pool, const char *path, int flags, mode_t mode)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = fd_open(AT_FDCWD, path, flags, mode);
	rights_restore(&own);
	return result;
}

int rights_open(bp_pool *pool, const char *path, int flags)
{
	return open_with(pool, path, flags, 0666);
}

int rights_create(bp_pool *pool, const char *path, int flags, mode_t mode)
{
	return open_with(pool, path, flags | O_CREAT, mode);
}

int rights_reopen(bp_pool *pool, int fd, int flags)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = fd_reopen(fd, flags);
	rights_restore(&own);
	return result;
}

int fd_link(int fd, const char *path)
{
	char link[48];

	(void)snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	return errno_or(linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW));
}

int rights_link(bp_pool *pool, int fd, const char *path)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = fd_link(fd, path);
	rights_restore(&own);
	return result;
}

int rights_unlink(bp_pool *pool, const char *path)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = errno_or(unlink(path));
	rights_restore(&own);
	return result;
}

int rights_rename(bp_pool *pool, const char *from, const char *to)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = errno_or(rename(from, to));
	rights_restore(&own);
	return result;
}

uint64_t file_size_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 ? UINT64_MAX : limit.rlim_cur;
}
