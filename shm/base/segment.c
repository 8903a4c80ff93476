/*
 * One process's mapping of a segment. The object is sparse and is mapped once, at the length that
 * the pool's largest size needs, so a resize only reserves memory or gives it back.
 */
#include "shm/base/segment.h"

#include "shm/base/fd.h"
#include "shm/base/mutex.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_PAGE (UINT64_C(2) << 20)

static uint64_t round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

uint64_t hash_buckets_for(uint32_t buffers)
{
	uint64_t buckets = PARTITIONS;

	while (buckets < 2 * (uint64_t)buffers)
		buckets *= 2;
	return buckets;
}

static uint64_t part_bytes(const struct geometry *geometry, enum part part, uint32_t buffers)
{
	uint64_t files = geometry->max_files + 1;
	uint64_t slots = geometry->max_slots + 1;

	switch (part) {
	case PART_HEADER:
		return sizeof(struct header);
	case PART_FILES:
		return files * sizeof(struct file_entry);
	case PART_SLOTS:
		return slots * sizeof(struct slot);
	case PART_PATH_HEADS:
		return files * 2 * PATH_HEAD;
	case PART_PATH_TAILS:
		return files * 2 * PATH_TAIL;
	case PART_UNDO:
		return slots * SLOT_UNDOS * geometry->page_size;
	case PART_TRACE:
		return TRACE_QUEUE * sizeof(uint64_t);
	case PART_FILLED:
		return (buffers / TRIAL_SHARE + 2) * sizeof(uint32_t);
	case PART_GHOSTS:
		return (uint64_t)buffers * GHOST_WAYS * sizeof(uint64_t);
	case PART_LINKS:
		return (buffers + 1) * sizeof(struct buffer_links);
	case PART_BUCKETS:
		return hash_buckets_for(buffers) * sizeof(uint32_t);
	case PART_BUFFERS:
		return (buffers + 1) * sizeof(struct buffer);
	default:
		return (uint64_t)buffers * geometry->page_size;
	}
}

static bool reserved_on_demand(enum part part)
{
	return part == PART_PATH_HEADS || part == PART_PATH_TAILS || part == PART_UNDO ||
	       part == PART_TRACE || part == PART_TIER;
}

uint64_t segment_offset(const struct geometry *geometry, enum part part)
{
	uint64_t offset = 0;

	for (enum part before = 0; before < part; before++)
		offset += round_up(part_bytes(geometry, before, geometry->max_buffers), HUGE_PAGE);
	return offset;
}

bool geometry_is_valid(const struct geometry *geometry)
{
	uint32_t size = geometry->page_size;

	return size >= MIN_PAGE_SIZE && size <= MAX_PAGE_SIZE && !(size & (size - 1)) &&
	       geometry->max_buffers >= MIN_BUFFERS &&
	       geometry->max_buffers <= MAX_POOL_BYTES / size && geometry->max_slots >= 1 &&
	       geometry->max_slots <= MAX_SLOTS && geometry->max_files >= 1 &&
	       geometry->max_files <= MAX_FILES;
}

uint64_t segment_length(const struct geometry *geometry)
{
	return segment_offset(geometry, PART_COUNT);
}

uint64_t segment_footprint(const struct geometry *geometry, uint32_t buffers)
{
	uint64_t bytes = 0;

	for (enum part part = 0; part < PART_COUNT; part++)
		if (!reserved_on_demand(part))
			bytes += round_up(part_bytes(geometry, part, buffers), MIN_PAGE_SIZE);
	return bytes;
}

static void *part_start(const struct segment *seg, enum part part)
{
	return (char *)seg->header + segment_offset(&seg->geometry, part);
}

/* Maps the object at an aligned address, so that the kernel can use huge pages. */
static void *map_aligned(int fd, uint64_t bytes)
{
	char *range = mmap(NULL, bytes + HUGE_PAGE, PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (range == MAP_FAILED)
		return MAP_FAILED;
	uint64_t lead = round_up((uintptr_t)range, HUGE_PAGE) - (uintptr_t)range;
	char *start =
		mmap(range + lead, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);

	if (start == MAP_FAILED) {
		int err = errno;

		munmap(range, bytes + HUGE_PAGE);
		errno = err;
		return MAP_FAILED;
	}
	if (lead)
		munmap(range, lead);
	munmap(start + bytes, HUGE_PAGE - lead);
	/* A core dump would read, and so allocate, every hole. */
	madvise(start, bytes, MADV_DONTDUMP);
	return start;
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

int segment_fd_locked(struct segment *seg)
{
	struct stat st;

	if (fd_has_cookie(seg->fd, seg->fd_cookie))
		return seg->fd;
	int fd = open(seg->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

	if (fd < 0)
		return errno == ENOENT ? -EIDRM : last_error();
	int err = fstat(fd, &st) < 0 ? last_error() : 0;

	if (err == 0 && (st.st_dev != seg->device || st.st_ino != seg->inode))
		err = -EIDRM;
	if (err == 0 && lseek(fd, seg->fd_cookie, SEEK_SET) < 0)
		err = last_error();
	if (err < 0) {
		close(fd);
		return err;
	}
	seg->fd = fd;
	return fd;
}

int segment_fd(struct segment *seg)
{
	fork_lock();
	int fd = segment_fd_locked(seg);

	fork_unlock();
	return fd;
}

int segment_map(struct segment *seg, int fd, const struct preamble *preamble)
{
	seg->geometry = preamble->geometry;
	seg->pool_id = preamble->pool_id;
	seg->page_shift = (uint32_t)__builtin_ctz(seg->geometry.page_size);
	seg->bytes = segment_length(&seg->geometry);

	int err = adopt_fd(seg, fd);

	if (err < 0)
		return err;
	void *start = map_aligned(fd, seg->bytes);

	if (start == MAP_FAILED)
		return last_error();
	seg->header = start;
	seg->files = part_start(seg, PART_FILES);
	seg->slots = part_start(seg, PART_SLOTS);
	seg->path_heads = part_start(seg, PART_PATH_HEADS);
	seg->path_tails = part_start(seg, PART_PATH_TAILS);
	seg->undo = part_start(seg, PART_UNDO);
	seg->trace = part_start(seg, PART_TRACE);
	seg->tier = part_start(seg, PART_TIER);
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
	munmap(seg->header, seg->bytes);
	fd_close_own(seg->fd, seg->fd_cookie);
}

int segment_reserve(struct segment *seg, const void *start, uint64_t bytes)
{
	int fd = segment_fd(seg);

	if (fd < 0)
		return fd;
	/* An interrupted call gives back all that it got, so ask for little at a time. */
	for (uint64_t done = 0; done < bytes;) {
		uint64_t step = bytes - done < HUGE_PAGE ? bytes - done : HUGE_PAGE;

		if (fallocate(fd, 0, (const char *)start + done - (char *)seg->header, step) == 0)
			done += step;
		else if (errno != EINTR)
			return last_error();
	}
	return 0;
}

void segment_give_back(void *start, uint64_t bytes)
{
	/* The system's pages may be larger than ours. */
	uint64_t skip = -(uintptr_t)start % (uint64_t)sysconf(_SC_PAGESIZE);

	if (bytes > skip)
		madvise((char *)start + skip, bytes - skip, MADV_REMOVE);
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
		if (part != PART_PAGES && !reserved_on_demand(part))
			err = reserve_part(seg, part, 0, part_bytes(&seg->geometry, part, buffers));
	return err;
}

void segment_give_back_pages(struct segment *seg, uint32_t keep)
{
	uint64_t at = (uint64_t)keep << seg->page_shift;
	uint64_t used = (uint64_t)buffer_top(seg) << seg->page_shift;
	uint64_t end = round_up((uint64_t)seg->geometry.max_buffers << seg->page_shift, HUGE_PAGE);

	/* Each call stalls the workers' page faults, so what they may have mapped goes in steps. */
	while (at < end) {
		uint64_t next = at < used ? round_up(at + 1, HUGE_PAGE) : end;

		segment_give_back((char *)part_start(seg, PART_PAGES) + at, next - at);
		at = next;
	}
}
