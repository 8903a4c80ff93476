/*
 * One process's mapping of a segment. The object is sparse and is mapped at the length that the
 * pool's largest size needs, so a resize only reserves memory or gives it back.
 *
 * mlockall() would fill every hole that it can reach. So the mappings start without access, the
 * large parts that are reserved on demand stay so until they are used, the object ends with its
 * last page, and a guard page ends the filling where the buffers' tables begin.
 */
#include "shm/base/segment.h"

#include "shm/base/cancel.h"
#include "shm/base/fd.h"
#include "shm/base/mutex.h"
#include "shm/base/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

static struct segment *posix_locked; /* Guarded by fork_lock(). */

static uint64_t bytes_between(const struct geometry *geometry, enum part first, enum part end)
{
	return segment_offset(geometry, end) - segment_offset(geometry, first);
}

static void *part_start(const struct segment *seg, enum part part)
{
	if (part < PART_TIER)
		return (char *)seg->header + segment_offset(&seg->geometry, part);
	return seg->after_tier + bytes_between(&seg->geometry, PART_GUARD, part);
}

/* Returns where in the object an address of any of the three mappings lies. */
static uint64_t object_offset(const struct segment *seg, const void *address)
{
	uint64_t tier_offset = segment_offset(&seg->geometry, PART_TIER);
	uint64_t in_first = (uintptr_t)address - (uintptr_t)seg->header;
	uint64_t in_last = (uintptr_t)address - (uintptr_t)seg->after_tier;

	if (in_first < tier_offset)
		return in_first;
	if (in_last < bytes_between(&seg->geometry, PART_GUARD, PART_COUNT))
		return segment_offset(&seg->geometry, PART_GUARD) + in_last;
	return tier_offset + ((uintptr_t)address - (uintptr_t)PEEK(seg->tier));
}

uint64_t segment_address_space(const struct geometry *geometry)
{
	return segment_offset(geometry, PART_COUNT) -
	       bytes_between(geometry, PART_TIER, PART_GUARD);
}

/* Under mlockall(), a mapping counts whole against RLIMIT_MEMLOCK unless it grows from an unlocked
 * one. */
static char *map_unlocked(int fd, uint64_t offset, uint64_t bytes)
{
	char *first = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, (off_t)offset);

	if (first == MAP_FAILED)
		return MAP_FAILED;
	munlock(first, 1);

	char *start = mremap(first, 1, bytes, MREMAP_MAYMOVE);

	if (start == MAP_FAILED)
		munmap(first, 1);
	return start;
}

/* Maps at an aligned address, so that the kernel can use huge pages. */
static char *map_aligned(int fd, uint64_t offset, uint64_t bytes)
{
	char *range = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (range == MAP_FAILED)
		return MAP_FAILED;
	uint64_t lead = round_up((uintptr_t)range, HUGE_PAGE) - (uintptr_t)range;
	char *start =
		mmap(range + lead, bytes, PROT_NONE, MAP_SHARED | MAP_FIXED, fd, (off_t)offset);

	if (start == MAP_FAILED) {
		int err = errno;

		munmap(range, bytes + HUGE_PAGE);
		errno = err;
		return MAP_FAILED;
	}
	if (lead)
		munmap(range, lead);
	munmap(start + bytes, HUGE_PAGE - lead);
	return start;
}

/* Maps the parts from `first` up to `end`, without access. */
static int map_parts(const struct segment *seg, int fd, enum part first, enum part end,
		     char **result)
{
	uint64_t offset = segment_offset(&seg->geometry, first);
	uint64_t bytes = bytes_between(&seg->geometry, first, end);
	char *start = map_aligned(fd, offset, bytes);

	if (start == MAP_FAILED && errno == EAGAIN)
		start = map_unlocked(fd, offset, bytes);
	if (start == MAP_FAILED)
		return last_error();
	/* A core dump would read, and so allocate, every hole. */
	madvise(start, bytes, MADV_DONTDUMP);
	*result = start;
	return 0;
}

int segment_expose(const void *start, uint64_t bytes)
{
	uint64_t lead = (uintptr_t)start % (uint64_t)sysconf(_SC_PAGESIZE);

	return errno_or(mprotect((char *)start - lead, bytes + lead, PROT_READ | PROT_WRITE));
}

int segment_expose_tier(struct segment *seg, uint64_t bytes)
{
	char *start = NULL;

	if (likely(atomic_load(&seg->tier_exposed) >= bytes))
		return 0;
	fork_lock();

	int err = PEEK(seg->tier) ? 0 : segment_fd(seg);

	if (err >= 0 && !PEEK(seg->tier) &&
	    (err = map_parts(seg, err, PART_TIER, PART_GUARD, &start)) == 0)
		POKE(seg->tier, start);
	if (err == 0)
		err = segment_expose(PEEK(seg->tier), bytes);
	if (err == 0)
		atomic_raise(&seg->tier_exposed, bytes);
	fork_unlock();
	return err;
}

/* Kernels before 6.15 have no guard pages in such a mapping, and all else works the same. */
static void install_guard(const struct segment *seg)
{
	uint64_t tables = bytes_between(&seg->geometry, PART_GUARD, PART_PAGES);

	/* A flag of their own parts the tables from the pages, which mlockall() is to lock. */
	madvise(seg->after_tier, tables, MADV_RANDOM);
	if (madvise(seg->after_tier, 1, MADV_GUARD_INSTALL) == 0)
		return;
	/*
	 * A mapping that mlockall() has locked already takes no guard, and a second call fills it.
	 */
	if (msync(seg->after_tier, 1, MS_INVALIDATE) < 0 && errno == EBUSY) {
		munlock(seg->after_tier, tables);
		madvise(seg->after_tier, 1, MADV_GUARD_INSTALL);
		mlock2(seg->after_tier, tables, MLOCK_ONFAULT);
	}
}

static void unmap_object(const struct segment *seg)
{
	munmap(seg->header, segment_offset(&seg->geometry, PART_TIER));
	if (seg->after_tier)
		munmap(seg->after_tier, bytes_between(&seg->geometry, PART_GUARD, PART_COUNT));
	if (PEEK(seg->tier))
		munmap(PEEK(seg->tier), bytes_between(&seg->geometry, PART_TIER, PART_GUARD));
}

static int map_object(struct segment *seg, int fd)
{
	char *start = NULL;
	int err = map_parts(seg, fd, PART_HEADER, PART_TIER, &start);

	if (err < 0)
		return err;
	seg->header = (struct header *)start;
	seg->after_tier = NULL;
	err = map_parts(seg, fd, PART_GUARD, PART_COUNT, &seg->after_tier);
	if (err == 0)
		err = segment_expose(start, segment_offset(&seg->geometry, PART_PATH_TAILS));
	if (err == 0)
		err = segment_expose(seg->after_tier,
				     bytes_between(&seg->geometry, PART_GUARD, PART_COUNT));
	if (err == 0)
		install_guard(seg);
	else
		unmap_object(seg);
	return err;
}

static int adopt_fd(struct segment *seg, int fd)
{
	struct stat st;

	if (fstat(fd, &st) < 0)
		return last_error();
	seg->fd = fd;
	seg->device = st.st_dev;
	seg->inode = st.st_ino;
	return fd_set_cookie(fd, &seg->fd_cookie);
}

static int open_by_name(const struct segment *seg)
{
	struct stat st;
	int fd = fd_open(AT_FDCWD, seg->path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);

	if (fd < 0)
		return fd == -ENOENT ? -EIDRM : fd;
	int err = errno_or(fstat(fd, &st));

	if (err == 0 && (st.st_dev != seg->device || st.st_ino != seg->inode))
		err = -EIDRM;
	if (err < 0)
		segment_close_fd(fd);
	return err < 0 ? err : fd;
}

int segment_fd(struct segment *seg)
{
	fork_lock();

	int fd = seg->fd;

	if (!fd_has_cookie(fd, seg->fd_cookie) && (fd = open_by_name(seg)) >= 0) {
		int err = lseek(fd, seg->fd_cookie, SEEK_SET) < 0 ? last_error() : 0;

		if (err < 0)
			segment_close_fd(fd);
		else
			seg->fd = fd;
		fd = err < 0 ? err : fd;
	}
	fork_unlock();
	return fd;
}

int segment_reopen(struct segment *seg)
{
	int fd = segment_fd(seg);

	if (fd < 0)
		return fd;
	fd = fd_reopen(fd, O_RDWR);
	return fd < 0 ? open_by_name(seg) : fd;
}

int segment_posix_fd(uint64_t inode)
{
	for (const struct segment *seg = posix_locked; seg; seg = seg->next_posix_locked)
		if (seg->inode == inode)
			return seg->fd;
	return -1;
}

void segment_close_fd(int fd)
{
	struct stat st;

	fork_lock();
	if (!posix_locked || (fstat(fd, &st) == 0 && segment_posix_fd(st.st_ino) < 0))
		close(fd);
	fork_unlock();
}

void segment_note_posix_lock(struct segment *seg, bool held)
{
	struct segment **link = &posix_locked;

	while (*link && *link != seg)
		link = &(*link)->next_posix_locked;
	if (*link)
		*link = seg->next_posix_locked;
	if (held) {
		seg->next_posix_locked = posix_locked;
		posix_locked = seg;
	}
}

void segment_forget_posix_locks(void)
{
	posix_locked = NULL;
}

int segment_map(struct segment *seg, int fd, const struct preamble *preamble)
{
	seg->geometry = preamble->geometry;
	seg->pool_id = preamble->pool_id;
	seg->page_shift = (uint32_t)__builtin_ctz(seg->geometry.page_size);

	int err = adopt_fd(seg, fd);

	if (err == 0)
		err = map_object(seg, fd);
	if (err < 0)
		return err;
	seg->files = part_start(seg, PART_FILES);
	seg->slots = part_start(seg, PART_SLOTS);
	seg->path_heads = part_start(seg, PART_PATH_HEADS);
	seg->path_tails = part_start(seg, PART_PATH_TAILS);
	seg->undo = part_start(seg, PART_UNDO);
	seg->trace = part_start(seg, PART_TRACE);
	seg->journal_rings = part_start(seg, PART_JOURNAL_RINGS);
	seg->processes = part_start(seg, PART_PROCESSES);
	seg->slot_owners = part_start(seg, PART_SLOT_OWNERS);
	seg->file_keys = part_start(seg, PART_FILE_KEYS);
	seg->file_users = part_start(seg, PART_FILE_USERS);
	seg->links = part_start(seg, PART_LINKS);
	seg->buckets = part_start(seg, PART_BUCKETS);
	seg->buffers = part_start(seg, PART_BUFFERS);
	seg->pages = (char *)part_start(seg, PART_PAGES) - seg->geometry.page_size;
	seg->policy = (struct policy){
		.state = &seg->header->policy,
		.buffers = seg->buffers,
		.links = seg->links,
		.ghosts = part_start(seg, PART_GHOSTS),
		.filled = part_start(seg, PART_FILLED),
		.files = seg->files,
		.preference = &seg->header->settings[SETTING_clean_preference],
		.learn_every = 32,
	};
	return 0;
}

void segment_unmap(struct segment *seg)
{
	unmap_object(seg);
	if (fd_has_cookie(seg->fd, seg->fd_cookie))
		segment_close_fd(seg->fd);
}

int segment_reserve(struct segment *seg, const void *start, uint64_t bytes)
{
	NO_CANCEL();
	uint64_t offset = object_offset(seg, start);
	int fd = segment_fd(seg);

	if (fd < 0)
		return fd;
	/* An interrupted call gives back all that it got, so ask for little at a time. */
	for (uint64_t done = 0; done < bytes;) {
		uint64_t step = least(bytes - done, HUGE_PAGE);

		if (fallocate(fd, 0, (off_t)(offset + done), (off_t)step) == 0)
			done += step;
		else if (errno != EINTR)
			return last_error();
	}
	return 0;
}

/* Unlike MADV_REMOVE, a hole takes pages that are locked, or not accessible here. */
void segment_give_back(struct segment *seg, const void *start, uint64_t bytes)
{
	NO_CANCEL();
	int fd = segment_fd(seg);

	if (fd >= 0)
		(void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				(off_t)object_offset(seg, start), (off_t)bytes);
}

/* Reserves a part from `from` bytes up to `to`. */
static int reserve_part(struct segment *seg, enum part part, uint64_t from, uint64_t to)
{
	char *start = part_start(seg, part);
	int err = segment_reserve(seg, start + from, to - from);

	/* Huge pages spare each hit a page-table walk. Without them all works the same. */
	if (err == 0 && part >= PART_BUCKETS)
		for (uint64_t at = from - from % HUGE_PAGE; at + HUGE_PAGE <= to; at += HUGE_PAGE)
			if (madvise(start + at, HUGE_PAGE, MADV_COLLAPSE) < 0 && errno != EAGAIN)
				break;
	return err;
}

int segment_reserve_pages(struct segment *seg, uint32_t from, uint32_t to)
{
	return reserve_part(seg, PART_PAGES, (uint64_t)from << seg->page_shift,
			    (uint64_t)to << seg->page_shift);
}

int segment_reserve_tables(struct segment *seg, uint32_t buffers)
{
	int err = 0;

	for (enum part part = 0; part < PART_COUNT && err == 0; part++)
		if (part != PART_PAGES && !part_is_on_demand(part))
			err = reserve_part(seg, part, 0, part_bytes(&seg->geometry, part, buffers));
	return err;
}

void segment_give_back_pages(struct segment *seg, uint32_t keep)
{
	uint64_t end = segment_length(&seg->geometry, keep);
	int fd = segment_fd(seg);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) < 0)
		return;
	/* Each call stalls the workers' page faults, so the pages go in steps. */
	for (uint64_t length = (uint64_t)st.st_size; length > end;) {
		length = round_up(length, HUGE_PAGE) - HUGE_PAGE;
		if (ftruncate(fd, (off_t)(length > end ? length : end)) < 0 && errno != EINTR)
			break;
	}
}
