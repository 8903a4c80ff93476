/* Telling the library's own fds from those of the program. */
#include "shm/base/fd.h"

#include "shm/base/layout.h"
#include "shm/base/primitives.h"
#include "shm/base/random.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int tagged_adopt(int fd, uint32_t *tag)
{
	/* Odd, and below 2 GiB so that every file system can seek there. */
	*tag = (uint32_t)(random_word() >> 34) | 0x40000001U;
	return lseek(fd, *tag, SEEK_SET) < 0 ? last_error() : 0;
}

bool tagged_is_ours(int fd, uint32_t tag)
{
	return fd >= 0 && lseek(fd, 0, SEEK_CUR) == (off_t)tag;
}

void tagged_close(int fd, uint32_t tag)
{
	if (tagged_is_ours(fd, tag))
		close(fd);
}

int fd_reopen(int fd, int flags)
{
	char path[48];

	(void)snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", fd);
	fd = open(path, flags | O_CLOEXEC | O_NOCTTY);
	return fd < 0 ? last_error() : fd;
}
