/* Telling the library's own fds from those of the program. */
#include "shm/base/fd.h"

#include "shm/base/layout.h"
#include "shm/base/primitives.h"
#include "shm/base/random.h"

#include <fcntl.h>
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

int fd_reopen(int fd, int flags)
{
	char path[48];

	(void)snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	fd = open(path, flags | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? last_error() : fd;
}
