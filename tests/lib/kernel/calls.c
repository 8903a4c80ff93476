/* Stand-ins for the C library's functions, which pass each call on to the kernel. */
#include "tests/lib/kernel/calls.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

static _Atomic unsigned made[CALLS];
static _Atomic unsigned until_pause[CALLS];
static _Atomic bool pause_first[CALLS];
static _Atomic int skew_seconds;

unsigned calls_made(enum call call)
{
	unsigned count = made[call];

	made[call] -= count;
	return count;
}

void pause_after(enum call call, unsigned nth)
{
	until_pause[call] = nth;
}

void pause_before(enum call call)
{
	pause_first[call] = true;
}

void skew_clock(int seconds)
{
	skew_seconds = seconds;
}

void run_and_kill(void (*run)(void *arg), void *arg)
{
	struct child child = child_start_paused(run, arg);

	child_kill(&child);
}

void pause_in_checkpoint(void *unused)
{
	(void)unused;
	test_pool = attach_again();
	pause_after(CALL_FDATASYNC, 1);
	(void)bp_checkpoint(test_pool);
}

static void announce(enum call call)
{
	if (atomic_exchange(&pause_first[call], false))
		child_pause();
}

static long answered(enum call call, long result)
{
	made[call]++;
	if (until_pause[call] > 0 && --until_pause[call] == 0)
		child_pause();
	return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc has reserved names. */
int fdatasync(int fd)
{
	announce(CALL_FDATASYNC);
	return (int)answered(CALL_FDATASYNC, syscall(SYS_fdatasync, fd));
}

int fsync(int fd)
{
	return (int)answered(CALL_FSYNC, syscall(SYS_fsync, fd));
}

int syncfs(int fd)
{
	return (int)answered(CALL_SYNCFS, syscall(SYS_syncfs, fd));
}

/* Architectures differ in how they pass these arguments, so this goes through the C library. */
int sync_file_range(int fd, off_t offset, off_t length, unsigned flags)
{
	int (*real)(int, off_t, off_t, unsigned);

	*(void **)&real = dlsym(RTLD_NEXT, "sync_file_range");
	return (int)answered(CALL_SYNC_FILE_RANGE, real(fd, offset, length, flags));
}

/* pwritev2() knows how each architecture passes an offset. */
ssize_t pwritev(int fd, const struct iovec *parts, int count, off_t offset)
{
	return answered(CALL_PWRITE, pwritev2(fd, parts, count, offset, 0));
}

ssize_t pwrite(int fd, const void *data, size_t length, off_t offset)
{
	return pwritev(fd, &(struct iovec){(void *)data, length}, 1, offset);
}

ssize_t pread(int fd, void *data, size_t length, off_t offset)
{
	announce(CALL_PREAD);
	return answered(CALL_PREAD, preadv(fd, &(struct iovec){data, length}, 1, offset));
}

int fallocate(int fd, int mode, off_t offset, off_t length)
{
	long result = syscall(SYS_fallocate, fd, mode, offset, length);

	return (int)(mode & FALLOC_FL_KEEP_SIZE ? answered(CALL_FALLOCATE, result) : result);
}

int ftruncate(int fd, off_t length)
{
	announce(CALL_FTRUNCATE);
	return (int)answered(CALL_FTRUNCATE, syscall(SYS_ftruncate, fd, length));
}

DIR *opendir(const char *path)
{
	int fd = (int)answered(CALL_OPENDIR, open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));

	return fd < 0 ? NULL : fdopendir(fd);
}

int rename(const char *from, const char *to)
{
	return (int)answered(CALL_RENAME, renameat(AT_FDCWD, from, AT_FDCWD, to));
}

int unlink(const char *path)
{
	return (int)answered(CALL_UNLINK, unlinkat(AT_FDCWD, path, 0));
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE))
		now->tv_sec += skew_seconds;
	return result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
