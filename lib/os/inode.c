#include "lib/os/inode.h"

#include "lib/base/checksum.h"
#include "shm/lock/filetable.h"
#include "shm/lock/wait.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef AT_HANDLE_FID
#define AT_HANDLE_FID 0x200
#endif

/* Where there are two, the plain one takes ids of 16 bits. */
#ifdef SYS_setgroups32
#define SETGROUPS SYS_setgroups32
#else
#define SETGROUPS SYS_setgroups
#endif

/* The thread's own rights, while it works with the owner's. */
struct rights {
	bool lent;
	uid_t user;
	gid_t group;
	int group_count;
	gid_t *groups;
};

static void rights_restore(struct rights *own)
{
	if (own->lent) {
		setfsuid(own->user);
		setfsgid(own->group);
		syscall(SETGROUPS, own->group_count, own->groups);
	}
	free(own->groups);
}

/* Raw setgroups, since the C library's would change every thread. */
static int rights_lend(const bp_pool *pool, struct rights *own)
{
	*own = (struct rights){0};
	if (!pool->lent_rights || geteuid() != 0)
		return 0;
	own->group_count = getgroups(0, NULL);
	own->groups = calloc((size_t)own->group_count + 1, sizeof(gid_t));
	if (!own->groups)
		return -ENOMEM;
	if (getgroups(own->group_count, own->groups) < 0 ||
	    (own->group_count && syscall(SETGROUPS, 0, NULL) < 0))
		return last_error();
	own->group = (gid_t)setfsgid(pool->group);
	own->user = (uid_t)setfsuid(pool->owner);
	own->lent = true;
	/* Neither call reports a failure, so ask what they did. */
	return (uid_t)setfsuid(pool->owner) == pool->owner &&
			       (gid_t)setfsgid(pool->group) == pool->group
		       ? 0
		       : -EPERM;
}

static int errno_or(int result)
{
	return result < 0 ? last_error() : result;
}

int inode_open(bp_pool *pool, const char *path, int flags)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = errno_or(open(path, flags | O_CLOEXEC | O_NOCTTY, 0666));
	rights_restore(&own);
	return result;
}

int inode_reopen(bp_pool *pool, int fd, int flags)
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

int inode_link(bp_pool *pool, int fd, const char *path)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = fd_link(fd, path);
	rights_restore(&own);
	return result;
}

int inode_unlink(bp_pool *pool, const char *path)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = errno_or(unlink(path));
	rights_restore(&own);
	return result;
}

int inode_rename(bp_pool *pool, const char *from, const char *to)
{
	struct rights own;
	int result = rights_lend(pool, &own);

	if (result == 0)
		result = errno_or(rename(from, to));
	rights_restore(&own);
	return result;
}

static uint64_t to_ns(int64_t seconds, uint64_t nanoseconds)
{
	return seconds < 0 ? 0 : (uint64_t)seconds * SECOND_NS + nanoseconds;
}

static int stat_plainly(int fd, struct inode_state *state)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return last_error();
	*state = (struct inode_state){
		.identity.device = st.st_dev,
		.identity.inode = st.st_ino,
		.size = (uint64_t)st.st_size,
		.mtime_ns = to_ns(st.st_mtim.tv_sec, (uint64_t)st.st_mtim.tv_nsec),
		.ctime_ns = to_ns(st.st_ctim.tv_sec, (uint64_t)st.st_ctim.tv_nsec),
		.links = (uint32_t)st.st_nlink,
		.mode = st.st_mode,
	};
	return 0;
}

static int stat_fields(int fd, int flags, unsigned fields, struct inode_state *state)
{
	struct statx st;

	fields |= STATX_TYPE | STATX_INO | STATX_SIZE | STATX_NLINK;
	/* Old sandboxes say EPERM. On an old kernel, glibc's stand-in says EINVAL to `flags`. */
	if (statx(fd, "", AT_EMPTY_PATH | flags, fields, &st) < 0)
		return errno == ENOSYS || errno == EPERM || errno == EINVAL
			       ? stat_plainly(fd, state)
			       : last_error();
	*state = (struct inode_state){
		.identity.device = makedev(st.stx_dev_major, st.stx_dev_minor),
		.identity.inode = st.stx_ino,
		.size = st.stx_size,
		.mtime_ns = to_ns(st.stx_mtime.tv_sec, st.stx_mtime.tv_nsec),
		.ctime_ns = to_ns(st.stx_ctime.tv_sec, st.stx_ctime.tv_nsec),
		.links = st.stx_nlink,
		.mode = st.stx_mode,
	};
	if (fields & st.stx_mask & STATX_BTIME)
		state->identity.birth_ns = to_ns(st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
	return 0;
}

int inode_stat(int fd, struct inode_state *state)
{
	return stat_fields(fd, 0, STATX_MTIME | STATX_CTIME, state);
}

int inode_stat_size(int fd, struct inode_state *state)
{
	return stat_fields(fd, 0, 0, state);
}

int inode_stat_cached(int fd, struct inode_state *state)
{
	return stat_fields(fd, AT_STATX_DONT_SYNC, 0, state);
}

/* An overlay gives a file another when it copies it up. It has no device of its own. */
static bool keeps_birth_time(int fd, const struct inode_state *state)
{
	struct statfs fs;

	return major(state->identity.device) != 0 ||
	       (fstatfs(fd, &fs) == 0 && fs.f_type != OVERLAYFS_SUPER_MAGIC);
}

int inode_identify(int fd, struct inode_state *state)
{
	alignas(struct file_handle) char room[sizeof(struct file_handle) + MAX_HANDLE_SZ];
	struct file_handle *handle = (struct file_handle *)room;
	int err = stat_fields(fd, 0, STATX_MTIME | STATX_CTIME | STATX_BTIME, state);
	int mount;

	if (err < 0)
		return err;
	if (state->identity.birth_ns && !keeps_birth_time(fd, state))
		state->identity.birth_ns = 0;

	/* A handle holds the inode's generation. Some file systems and sandboxes give none. */
	handle->handle_bytes = MAX_HANDLE_SZ;
	err = errno_or(name_to_handle_at(fd, "", handle, &mount, AT_EMPTY_PATH));
	if (err == -EOPNOTSUPP)
		err = errno_or(
			name_to_handle_at(fd, "", handle, &mount, AT_EMPTY_PATH | AT_HANDLE_FID));
	if (err == 0)
		state->identity.handle_hash =
			checksum_bytes(handle->f_handle, handle->handle_bytes, 0) | 1;
	return err == -ENOMEM || err == -EIO ? err : 0;
}

int inode_look(bp_pool *pool, const char *path, int flags, struct inode_state *state)
{
	int fd = inode_open(pool, path, O_PATH | flags);
	int err = fd < 0 ? fd : inode_identify(fd, state);

	if (err < 0 && fd >= 0)
		close(fd);
	return err < 0 ? err : fd;
}

static int find(bp_pool *pool, const char *path, int flags, const struct file_identity *identity)
{
	struct inode_state state = {0};
	int fd = inode_look(pool, path, flags, &state);

	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
		return -ESTALE;
	if (fd >= 0 && (!S_ISREG(state.mode) || !identity_equal(&state.identity, identity))) {
		close(fd);
		return -ESTALE;
	}
	return fd;
}

int inode_find(bp_pool *pool, const char *path, const struct file_identity *identity)
{
	return find(pool, path, O_NOFOLLOW, identity);
}

static bool leads_to_unlinked(const char *link)
{
	static const char suffix[] = " (deleted)";
	char target[PATH_MAX + sizeof(suffix)];
	ssize_t start = readlink(link, target, sizeof(target)) - (ssize_t)strlen(suffix);

	return start > 0 && memcmp(target + start, suffix, strlen(suffix)) == 0;
}

int inode_find_unlinked(bp_pool *pool, pid_t pid, const struct file_identity *identity)
{
	char link[NAME_MAX + 32];
	int fd = -ESTALE;

	(void)snprintf(link, sizeof(link), "/proc/%d/fd", pid);

	DIR *folder = opendir(link);

	if (!folder)
		return errno == EMFILE || errno == ENOMEM ? last_error() : -ESTALE;
	for (struct dirent *item; (fd == -ESTALE || fd == -EACCES) && (item = readdir(folder));) {
		(void)snprintf(link, sizeof(link), "/proc/%d/fd/%s", pid, item->d_name);
		if (leads_to_unlinked(link))
			fd = find(pool, link, 0, identity);
	}
	closedir(folder);
	return fd == -EACCES ? -ESTALE : fd;
}

int inode_path(int fd, char *path)
{
	char link[48];

	(void)snprintf(link, sizeof(link), "/proc/thread-self/fd/%d", fd);
	ssize_t length = readlink(link, path, PATH_MAX);

	if (length < 0)
		return last_error();
	if (length == PATH_MAX)
		return -ENAMETOOLONG;
	path[length] = '\0';
	return 0;
}

/* Shortens a path to its folder's. False if it is the root already. */
static bool go_up(char *path)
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
	while (go_up(folder)) {
		fd = inode_open(pool, folder, flags | O_DIRECTORY);
		if (!or_ancestor || (fd != -ENOENT && fd != -ENOTDIR && fd != -EACCES))
			break;
	}
	return fd;
}

int inode_resolve_parent(bp_pool *pool, const char *path, char *resolved)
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

int inode_sync_filesystem(bp_pool *pool, const char *path)
{
	return sync_and_close(open_parent(pool, path, O_RDONLY, true), syncfs);
}

int inode_sync_parent(bp_pool *pool, const char *path)
{
	int result = sync_and_close(open_parent(pool, path, O_RDONLY, false), fsync);

	if (result == -ENOENT || result == -ENOTDIR || result == -EACCES || result == EINVAL)
		return inode_sync_filesystem(pool, path);
	return result;
}

uint64_t file_size_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_FSIZE, &limit) < 0 ? UINT64_MAX : limit.rlim_cur;
}
