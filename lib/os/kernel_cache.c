/* What the kernel's page cache has of a file. */
#include "lib/os/kernel_cache.h"

#include "lib/base/handle.h"
#include "shm/base/primitives.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
/* Each architecture has given the same numbers to new calls since this one. */
#if !defined(SYS_cachestat) && defined(SYS_pidfd_send_signal)
#define SYS_cachestat (SYS_pidfd_send_signal + 27)
#endif
#define WINDOW (16 << 20)

static size_t kernel_page_size(void)
{
	return (size_t)sysconf(_SC_PAGESIZE);
}

/* Returns a mapping for the caller to unmap, or NULL. Without access, mlockall() reads nothing. */
static char *map_and_look(int fd, uint64_t offset, size_t length, unsigned char *resident)
{
	char *map = mmap(NULL, length, PROT_NONE, MAP_SHARED, fd, (off_t)offset);

	if (map == MAP_FAILED)
		return NULL;
	if (mincore(map, length, resident) == 0)
		return map;
	munmap(map, length);
	return NULL;
}

/* Returns how many pages it has, or -1. The call is of Linux 6.5, and ten times as quick. */
static int64_t count_without_mapping(int fd, uint64_t offset, size_t length)
{
#ifdef SYS_cachestat
	uint64_t counts[5];

	if (syscall(SYS_cachestat, fd, (uint64_t[]){offset, length}, counts, 0) == 0)
		return (int64_t)counts[0];
#else
	(void)fd, (void)offset, (void)length;
#endif
	return -1;
}

/* Returns 1 if all the pages seem to be resident, 0 if not, or -1 if there is no telling. */
static int seems_resident(int fd, uint64_t offset, size_t pages)
{
	unsigned char resident[RUN_PAGES * (MAX_PAGE_SIZE / MIN_PAGE_SIZE) + 1];
	size_t length = pages * kernel_page_size();
	char *map = map_and_look(fd, offset, length, resident);

	if (!map)
		return -1;
	munmap(map, length);
	while (pages && resident[pages - 1] & 1)
		pages--;
	return pages == 0;
}

/* Whoever may not write the file is told that it has every page, even past its end. */
static bool is_told_the_truth(struct cached_fd *cached_fd, int fd)
{
	uint32_t user = geteuid() + 1;

	if (PEEK(cached_fd->trusted_user) != user && seems_resident(fd, FAR_OFFSET, 1) == 0)
		POKE(cached_fd->trusted_user, user);
	return PEEK(cached_fd->trusted_user) == user;
}

bool kernel_cache_has(struct cached_fd *cached_fd, int fd, uint64_t offset, size_t length)
{
	size_t page_size = kernel_page_size();
	uint64_t first = offset / page_size;
	size_t pages = (offset + length - 1) / page_size - first + 1;
	/* Only a mapping reaches the file beneath an overlay. */
	int64_t found = cached_fd->on_overlay ? -1 : count_without_mapping(fd, offset, length);

	if (found >= 0)
		return (size_t)found >= pages;
	return is_told_the_truth(cached_fd, fd) && seems_resident(fd, first * page_size, pages) > 0;
}

/* A write fault dirties a page without a store, which could undo another's write. */
static void dirty_window(int fd, uint64_t offset, size_t length)
{
	size_t page_size = kernel_page_size();
	unsigned char resident[WINDOW / MIN_PAGE_SIZE];
	char *map = map_and_look(fd, offset, length, resident);

	if (!map)
		return;
	if (munlock(map, length) == 0 && mprotect(map, length, PROT_READ | PROT_WRITE) == 0)
		for (size_t at = 0; at < length; at += page_size)
			if (resident[at / page_size] & 1)
				(void)madvise(map + at, page_size, MADV_POPULATE_WRITE);
	munmap(map, length);
}

void kernel_cache_dirty(int fd, uint64_t length)
{
	for (uint64_t offset = 0; offset < length; offset += WINDOW)
		dirty_window(fd, offset, least(length - offset, WINDOW));
}

/*
 * The hint "no particular lifetime" changes no write, and is never stored. A program's own stays.
 */
bool kernel_cache_mark(int fd)
{
	return kernel_cache_is_marked(fd) ||
	       fcntl(fd, F_SET_RW_HINT, &(uint64_t){RWH_WRITE_LIFE_NONE}) == 0;
}

bool kernel_cache_is_marked(int fd)
{
	uint64_t hint = 0;

	return fcntl(fd, F_GET_RW_HINT, &hint) == 0 && hint != 0;
}
