/* Reading and writing whole ranges of a file. */
#include "lib/os/bytes.h"

#include "shm/base/primitives.h"

#include <errno.h>
#include <string.h>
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
