/* Liveness locks: kernel locks that last exactly as long as an address space. */
#include "shm/base/liveness.h"

#include "shm/base/fd.h"
#include "shm/base/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Takes the lock, then maps the file, so that the lock outlives the fd. */
static int lock_and_map(int fd, uint64_t byte, unsigned bytes, unsigned flags, void **liveness)
{
	struct flock lock = {
		.l_type = flags & LIVENESS_EXCLUSIVE ? F_WRLCK : F_RDLCK,
		.l_start = (off_t)byte,
		.l_len = bytes,
	};

	if (fcntl(fd, F_OFD_SETLK, &lock) < 0)
		return errno == EACCES ? -EAGAIN : last_error();
	void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (page == MAP_FAILED)
		return last_error();
	if (!(flags & LIVENESS_INHERITED) && madvise(page, 1, MADV_DONTFORK) < 0) {
		int err = last_error();

		munmap(page, 1);
		return err;
	}
	*liveness = page;
	return 0;
}

int liveness_take(struct segment *seg, uint64_t byte, unsigned bytes, unsigned flags,
		  void **liveness)
{
	fork_lock();
	int fd = segment_fd_locked(seg);

	if (fd >= 0)
		fd = fd_reopen(fd, O_RDWR);
	int err = fd < 0 ? fd : lock_and_map(fd, byte, bytes, flags, liveness);

	if (fd >= 0)
		close(fd);
	fork_unlock();
	return err;
}

void liveness_drop(void *liveness)
{
	if (liveness)
		munmap(liveness, 1);
}

int liveness_test_fd(int fd, uint64_t byte, uint64_t bytes)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = (off_t)byte, .l_len = (off_t)bytes};

	if (fcntl(fd, F_OFD_GETLK, &lock) < 0)
		return last_error();
	return lock.l_type != F_UNLCK;
}

int liveness_test(struct segment *seg, uint64_t byte)
{
	int fd = segment_fd(seg);

	return fd < 0 ? fd : liveness_test_fd(fd, byte, 1);
}
