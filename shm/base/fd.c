/* Telling the library's own fds from those of the program. */
#include "shm/base/fd.h"

#include "shm/base/layout.h"
#include "shm/base/mutex.h"
#include "shm/base/primitives.h"
#include "shm/base/random.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

int fd_set_cookie(int fd, uint32_t *cookie)
{
	/* Odd, and below 2 GiB so that every file system can seek there. */
	*cookie = (uint32_t)(random_word() >> 34) | 0x40000001U;
	return lseek(fd, *cookie, SEEK_SET) < 0 ? last_error() : 0;
}

bool fd_has_cookie(int fd, uint32_t cookie)
{
	return fd >= 0 && lseek(fd, 0, SEEK_CUR) == (off_t)cookie;
}

void fd_close_own(int fd, uint32_t cookie)
{
	if (fd_has_cookie(fd, cookie))
		close(fd);
}

struct plugs plug_streams(void)
{
	struct pollfd streams[STREAMS] = {{.fd = 0}, {.fd = 1}, {.fd = 2}};
	struct plugs plugs = {0};

	/* Another thread's plug counts as closed here, since poll() takes no O_PATH fd. */
	if (poll(streams, STREAMS, 0) <= 0 ||
	    !((streams[0].revents | streams[1].revents | streams[2].revents) & POLLNVAL))
		return plugs;
	fork_lock();
	plugs.locked = true;
	for (int i = 0; i < STREAMS; i++)
		if (streams[i].revents & POLLNVAL &&
		    (plugs.fds[plugs.count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
			plugs.count++;
	return plugs;
}

void unplug_streams(const struct plugs *plugs)
{
	int saved = errno;

	for (int i = 0; i < plugs->count; i++)
		close(plugs->fds[i]);
	if (plugs->locked)
		fork_unlock();
	errno = saved;
}

int fd_open(int folder, const char *path, int flags, mode_t mode)
{
	ABOVE_STREAMS();
	int fd = errno_or(folder == AT_FDCWD
				  ? open(path, flags | O_CLOEXEC | O_NOCTTY, mode)
				  : openat(folder, path, flags | O_CLOEXEC | O_NOCTTY, mode));

	/* The program has closed a stream meanwhile. */
	if (fd >= 0 && fd < STREAMS) {
		int low = fd;

		fd = errno_or(fcntl(low, F_DUPFD_CLOEXEC, STREAMS));
		close(low);
	}
	return fd;
}

DIR *fd_opendir(const char *path)
{
	ABOVE_STREAMS();

	return opendir(path);
}

FILE *fd_fopen(const char *path)
{
	ABOVE_STREAMS();

	return fopen(path, "re");
}

int fd_reopen(int fd, int flags)
{
	char path[48];

	(void)snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	return fd_open(AT_FDCWD, path, flags, 0);
}

int fd_test_lock(int fd, uint64_t byte, uint64_t bytes)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = (off_t)bytes};

	if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
		return last_error();
	return lock.l_type != F_UNLCK;
}
