/* Replaces the C library's write, fsync and link calls with ones that fail on request. */
#include "tests/support/fault.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct faults *faults(void)
{
	static struct faults *shared;

	if (shared == NULL)
		shared = shared_memory(sizeof(*shared));
	return shared;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int fsync(int fd)
{
	(void)fd;
	faults()->fsyncs++;
	if (faults()->failing_fsyncs == 0)
		return 0;
	faults()->failing_fsyncs--;
	errno = EIO;
	return -1;
}

int fdatasync(int fd)
{
	return fsync(fd);
}

int syncfs(int fd)
{
	return fsync(fd);
}

ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	struct iovec part = parts[0];
	unsigned longest = faults()->longest_write;
	unsigned call = faults()->writes++;

	if (longest == 0)
		return pwritev2(fd, parts, count, offset, 0);
	if (call % 2 == 0) {
		errno = EINTR;
		return -1;
	}
	if (part.iov_len > longest)
		part.iov_len = longest;
	ssize_t written = pwritev2(fd, &part, 1, offset, 0);

	if (atomic_exchange(&faults()->pause_in_write, false))
		child_pause();
	return written;
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t offset)
{
	return pwritev(fd, &(struct iovec){(void *)data, length}, 1, offset);
}

int linkat(int from_fd, const char *from, int to_fd, const char *to, int flags)
{
	if (faults()->pause_at_link)
		child_pause();
	return (int)syscall(SYS_linkat, from_fd, from, to_fd, to, flags);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
