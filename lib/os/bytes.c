/* Reading and writing whole ranges of a file. */
#include "lib/os/bytes.h"

#include "shm/base/primitives.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

int bytes_read(int fd, void *to, size_t length, uint64_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t got = pread(fd, (char *)to + done, length - done, (off_t)(offset + done));

		if (got < 0 && errno != EINTR)
			return last_error();
		if (got == 0) {
			memset((char *)to + done, 0, length - done);
			break;
		}
		done += got < 0 ? 0 : (size_t)got;
	}
	return 0;
}

int bytes_write(int fd, const void *from, size_t length, uint64_t offset)
{
	for (size_t done = 0; done < length;) {
		ssize_t written = pwrite(fd, (const char *)from + done, length - done,
					 (off_t)(offset + done));

		if (written < 0 && errno != EINTR)
			return last_error();
		if (written == 0)
			return -EIO;
		done += written < 0 ? 0 : (size_t)written;
	}
	return 0;
}

int bytes_truncate(int fd, uint64_t length)
{
	while (ftruncate(fd, (off_t)length) < 0)
		if (errno != EINTR)
			return last_error();
	return 0;
}

int bytes_sync(int fd)
{
	while (fdatasync(fd) < 0)
		if (errno != EINTR)
			return last_error();
	return 0;
}

/* Elsewhere, as on btrfs or NFS, a write can still fail when its pages have been written. */
static bool writes_end_with_pages(int fd)
{
	struct statfs fs;

	return fstatfs(fd, &fs) == 0 && (fs.f_type == EXT4_SUPER_MAGIC ||
					 fs.f_type == XFS_SUPER_MAGIC || fs.f_type == TMPFS_MAGIC);
}

int bytes_await_writes(int fd)
{
	unsigned flags =
		SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	int err = writes_end_with_pages(fd) ? errno_or(sync_file_range(fd, 0, 0, flags)) : -ENOSYS;

	/* A sandbox may refuse the call. */
	return err == -ENOSYS || err == -EPERM ? bytes_sync(fd) : err;
}

int bytes_sync_inode(int fd)
{
	while (fsync(fd) < 0)
		if (errno != EINTR)
			return last_error();
	return 0;
}

int bytes_sync_folder(int fd)
{
	int err = bytes_sync_inode(fd);

	return err == -EINVAL ? errno_or(syncfs(fd)) : err;
}
