/* Identifying data files as the kernel sees them. */
#include "lib/os/inode.h"

#include "lib/base/checksum.h"
#include "lib/base/error.h"
#include "lib/os/rights.h"
#include "shm/base/clock.h"
#include "shm/base/fd.h"
#include "shm/lock/filetable.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef AT_HANDLE_FID
#define AT_HANDLE_FID 0x200
#endif

static uint64_t to_ns(int64_t seconds, uint64_t nanoseconds)
{
	return seconds < 0 ? 0 : (uint64_t)seconds * SECOND_NS + nanoseconds;
}

static int stat_with_fstat(int fd, struct inode_state *state)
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
		.atime_ns = to_ns(st.st_atim.tv_sec, (uint64_t)st.st_atim.tv_nsec),
		.links = (uint32_t)st.st_nlink,
		.mode = st.st_mode,
	};
	return 0;
}

static int stat_fields(int fd, int flags, unsigned fields, struct inode_state *state)
{
	struct statx st;

	fields |= STATX_TYPE | STATX_INO | STATX_SIZE | STATX_NLINK;
	/*
	 * Old sandboxes refuse statx() with EPERM. On an old kernel, glibc's emulation refuses
	 * `flags` with EINVAL.
	 */
	if (statx(fd, "", AT_EMPTY_PATH | flags, fields, &st) < 0)
		return errno == ENOSYS || errno == EPERM || errno == EINVAL
			       ? stat_with_fstat(fd, state)
			       : last_error();
	*state = (struct inode_state){
		.identity.device = makedev(st.stx_dev_major, st.stx_dev_minor),
		.identity.inode = st.stx_ino,
		.size = st.stx_size,
		.mtime_ns = to_ns(st.stx_mtime.tv_sec, st.stx_mtime.tv_nsec),
		.ctime_ns = to_ns(st.stx_ctime.tv_sec, st.stx_ctime.tv_nsec),
		.atime_ns = to_ns(st.stx_atime.tv_sec, st.stx_atime.tv_nsec),
		.links = st.stx_nlink,
		.mode = st.stx_mode,
	};
	if (fields & st.stx_mask & STATX_BTIME)
		state->identity.birth_ns = to_ns(st.stx_btime.tv_sec, st.stx_btime.tv_nsec);
	return 0;
}

int inode_stat(int fd, struct inode_state *state)
{
	return stat_fields(fd, 0, STATX_ATIME | STATX_MTIME | STATX_CTIME, state);
}

int inode_stat_size(int fd, struct inode_state *state)
{
	return stat_fields(fd, 0, 0, state);
}

int inode_stat_cached(int fd, struct inode_state *state)
{
	return stat_fields(fd, AT_STATX_DONT_SYNC, 0, state);
}

bool inode_is_on_overlay(int fd, uint64_t device)
{
	struct statfs fs;

	/* An overlay has no device of its own. */
	return major(device) == 0 && fstatfs(fd, &fs) == 0 && fs.f_type == OVERLAYFS_SUPER_MAGIC;
}

uint32_t inode_direct_alignment(int fd)
{
#ifdef STATX_DIOALIGN
	struct statx st;

	if (statx(fd, "", AT_EMPTY_PATH, STATX_DIOALIGN, &st) == 0 && st.stx_mask & STATX_DIOALIGN)
		return st.stx_dio_offset_align;
#else
	(void)fd;
#endif
	return 0;
}

int inode_identify(int fd, struct inode_state *state)
{
	alignas(struct file_handle) char storage[sizeof(struct file_handle) + MAX_HANDLE_SZ];
	struct file_handle *handle = (struct file_handle *)storage;
	int err = stat_fields(fd, 0, STATX_ATIME | STATX_MTIME | STATX_CTIME | STATX_BTIME, state);
	int mount;

	if (err < 0)
		return err;
	state->on_overlay = inode_is_on_overlay(fd, state->identity.device);
	/* An overlay gives a file another birth time when it copies the file up. */
	if (state->on_overlay)
		state->identity.birth_ns = 0;

	/*
	 * The kernel's file handle holds the inode's generation. Some file systems and sandboxes
	 * give none.
	 */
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
	int fd = rights_open(pool, path, O_PATH | flags);
	int err = fd < 0 ? fd : inode_identify(fd, state);

	if (err < 0 && fd >= 0)
		close(fd);
	return err < 0 ? err : fd;
}

static int find_at(bp_pool *pool, const char *path, int flags, const struct file_identity *identity)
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
	return find_at(pool, path, O_NOFOLLOW, identity);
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

	DIR *folder = fd_opendir(link);

	if (!folder)
		return errno == EMFILE || errno == ENOMEM ? last_error() : -ESTALE;
	for (struct dirent *item; (fd == -ESTALE || fd == -EACCES) && (item = readdir(folder));) {
		(void)snprintf(link, sizeof(link), "/proc/%d/fd/%s", pid, item->d_name);
		if (leads_to_unlinked(link))
			fd = find_at(pool, link, 0, identity);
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

int inode_check_regular(const char *path, const struct inode_state *state)
{
	if (S_ISREG(state->mode))
		return 0;
	if (S_ISDIR(state->mode))
		return fail(-EISDIR, "%s is a directory, not a regular file", path);
	return fail(-EINVAL, "%s is a %s, not a regular file", path,
		    S_ISFIFO(state->mode)   ? "FIFO"
		    : S_ISSOCK(state->mode) ? "socket"
					    : "device");
}

int inode_look_regular(bp_pool *pool, const char *path, struct inode_state *state)
{
	int fd = inode_look(pool, path, 0, state);
	int err =
		fd < 0 ? fail_errno(fd, "cannot open %s", path) : inode_check_regular(path, state);

	if (err < 0 && fd >= 0)
		close(fd);
	return err < 0 ? err : fd;
}
