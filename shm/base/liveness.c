#include "shm/base/liveness.h"

#include "shm/base/fd.h"
#include "shm/base/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static int anchor(int fd, uint64_t byte, unsigned bytes, unsigned flags, void **mark)
{
	struct flock lock = {
		.l_type = flags & MARK_EXCLUSIVE ? F_WRLCK : F_RDLCK,
		.l_start = (off_t)byte,
		.l_len = bytes,
	};

	if (fcntl(fd, F_OFD_SETLK, &lock) < 0)
		return errno == EACCES ? -EAGAIN : last_error();
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED)
		return last_error();
	if (!(flags & MARK_INHERITED) && madvise(page, 1, MADV_DONTFORK) < 0) {
		int err = last_error();

		munmap(page, 1);
		return err;
	}
	*mark = page;
	return 0;
}

int mark_take(struct segment *seg, uint64_t byte, unsigned bytes, unsigned flags, void **mark)
{
	life_lock();
	int fd = locked_fd(seg);

	if (fd >= 0)
		fd = fd_reopen(fd, O_RDWR);
	int err = fd < 0 ? fd : anchor(fd, byte, bytes, flags, mark);

	if (fd >= 0)
		close(fd);
	life_unlock();
	return err;
}

int mark_take_fd(int fd, uint64_t byte, void **mark)
{
	return anchor(fd, byte, 1, MARK_INHERITED, mark);
}

void mark_drop(void *mark)
{
	if (mark)
		munmap(mark, 1);
}

void mark_drop_fd(int fd, uint64_t byte)
{
	struct flock lock = {.l_type = F_UNLCK, .l_start = (off_t)byte, .l_len = 1};

	(void)fcntl(fd, F_OFD_SETLK, &lock);
}

int mark_test_fd(int fd, uint64_t byte, uint64_t bytes)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = (off_t)bytes};

	if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
		return last_error();
	return lock.l_type != F_UNLCK;
}

int mark_test(struct segment *seg, uint64_t byte)
{
	int fd = life_fd(seg);

	return fd < 0 ? fd : mark_test_fd(fd, byte, 1);
}
