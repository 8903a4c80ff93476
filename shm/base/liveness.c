#include "shm/base/liveness.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Guards every segment's fd, and keeps a fork from copying a descriptor that holds a mark. */
static struct guard life_guard = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void guard_lock(struct guard *guard)
{
	pthread_mutex_lock(&guard->mutex);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
}

void guard_unlock(struct guard *guard)
{
	int state = guard->cancel_state;

	pthread_mutex_unlock(&guard->mutex);
	pthread_setcancelstate(state, &state);
}

void life_lock(void)
{
	guard_lock(&life_guard);
}

void life_unlock(void)
{
	guard_unlock(&life_guard);
}

uint64_t random_word(void)
{
	uint64_t word;
	struct timespec now;

	if (getrandom(&word, sizeof(word), GRND_NONBLOCK) == sizeof(word))
		return word;
	/* Early in boot. It has to be distinct, not secret. */
	clock_gettime(CLOCK_REALTIME, &now);
	return ((uint64_t)now.tv_sec << 30 ^ (uint64_t)now.tv_nsec ^
		(uint64_t)syscall(SYS_gettid) << 42) *
	       UINT64_C(0x9e3779b97f4a7c15);
}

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

int life_adopt_fd(struct segment *seg, int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return last_error();
	seg->fd = fd;
	seg->device = st.st_dev;
	seg->inode = st.st_ino;
	return tagged_adopt(fd, &seg->fd_tag);
}

static int locked_fd(struct segment *seg)
{
	struct stat st;

	if (tagged_is_ours(seg->fd, seg->fd_tag))
		return seg->fd;
	int fd = open(seg->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0)
		return errno == ENOENT ? -EIDRM : last_error();
	int err = fstat(fd, &st) < 0 ? last_error() : 0;

	if (err == 0 && (st.st_dev != seg->device || st.st_ino != seg->inode))
		err = -EIDRM;
	if (err == 0 && lseek(fd, seg->fd_tag, SEEK_SET) < 0)
		err = last_error();
	if (err < 0) {
		close(fd);
		return err;
	}
	seg->fd = fd;
	return fd;
}

int life_fd(struct segment *seg)
{
	life_lock();
	int fd = locked_fd(seg);

	life_unlock();
	return fd;
}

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
