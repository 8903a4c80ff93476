/*
 * Writing again what memory still has of a file whose write-back has failed.
 *
 * The kernel and the pool both count those pages as clean, so they would show them until they drop
 * them, and then the older ones. No byte changes here, so the file may be in use, and a death
 * leaves only part of the work undone.
 */
#include "lib/store/rewrite.h"

#include "lib/base/describe.h"
#include "lib/os/bytes.h"
#include "lib/os/change_detect.h"
#include "lib/os/deferred_close.h"
#include "lib/os/rights.h"
#include "lib/store/io.h"
#include "lib/store/length.h"
#include "lib/store/target.h"
#include "shm/lock/pageword.h"
#include "shm/table/dirty.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#define WINDOW (16 << 20)

/*
 * A write fault dirties a page without a store, which could undo another's write. It needs Linux
 * 5.14.
 */
static void dirty_resident(int fd, uint64_t offset, size_t length)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	unsigned char resident[WINDOW / MIN_PAGE_SIZE];
	/* Without access, mlockall() reads nothing in. */
	char *map = mmap(NULL, length, PROT_NONE, MAP_SHARED, fd, (off_t)offset);

	if (map == MAP_FAILED)
		return;
	if (munlock(map, length) == 0 && mincore(map, length, resident) == 0 &&
	    mprotect(map, length, PROT_READ | PROT_WRITE) == 0)
		for (size_t at = 0; at < length; at += page_size)
			if (resident[at / page_size] & 1)
				(void)madvise(map + at, page_size, MADV_POPULATE_WRITE);
	munmap(map, length);
}

/* A page that is dirty, or that somebody is changing, will be written anyway. */
static int rewrite_page(struct session *session, uint32_t id, uint64_t tag)
{
	struct thread *thread = &session->thread;
	struct page_batch batch = {.count = 1, .holds = {hold_alloc(thread)}, .ids = {id}};
	uint64_t failed;
	int err = 0;

	if (page_try_read(thread, batch.holds[0], id, tag, HOLD_FLUSH) == 0 &&
	    !buffer_is_dirty(thread->seg, id) &&
	    (err = length_lock_for(session, tag_file(tag), tag_page(tag) + 1)) == 0) {
		err = io_write(session, &batch, &failed);
		length_unlock(session, tag_file(tag));
	}
	page_unlock(thread, batch.holds[0]);
	hold_free(thread, batch.holds[0]);
	return err;
}

static int rewrite_pool_pages(struct session *session, uint32_t file)
{
	const struct segment *seg = session->thread.seg;
	int err = 0;

	/* An outsider's bytes may be newer than the pool's clean pages. */
	if (atomic_load(&seg->files[file].distrusted) ||
	    atomic_load(&seg->files[file].flags) & BP_WRITE_THROUGH)
		return 0;
	for (uint32_t id = buffer_top(seg); id > 0 && err == 0; id--) {
		uint64_t tag = atomic_load(&seg->buffers[id].tag);

		if (tag_file(tag) == file)
			err = rewrite_page(session, id, tag);
	}
	return err;
}

/* The file may have been restored while it was open. Our own change would hide that. */
static void look_for_outsider(bp_pool *pool, uint32_t file)
{
	struct cached_fd *cached_fd;
	struct inode_state state;
	int result = fd_cache_get(pool, file, O_RDWR, &cached_fd);

	if (result < 0)
		return;
	result = fd_cache_number(pool, cached_fd);
	if (result >= 0)
		result = change_detect(&pool->seg, file, result, &state);
	if (result < 0 || result > OUTSIDE_TOUCHED)
		atomic_store(&pool->seg.files[file].distrusted, 1);
	fd_cache_put(cached_fd);
}

/* Returns a new fd that is a witness of the rewriting, or an error without a message. */
static int rewrite_kernel_pages(struct session *session, uint32_t file)
{
	struct target target = {.file = file, .data = true};
	int fd = target_begin(session, &target, false, 0);

	if (fd < 0)
		return fd;
	fd = rights_reopen(PEEK(session->pool), target.fd, O_RDWR);
	/* This takes any older error away. */
	if (fd >= 0)
		(void)bytes_sync(fd);
	for (uint64_t offset = 0; fd >= 0 && offset < target.length; offset += WINDOW)
		dirty_resident(fd, offset, least(target.length - offset, WINDOW));
	target_end(session, &target);
	return fd;
}

int rewrite_file(struct session *session, uint32_t file)
{
	const struct segment *seg = session->thread.seg;

	if (atomic_load(&seg->files[file].name) == NAME_DELETED)
		return 0;
	look_for_outsider(PEEK(session->pool), file);

	int fd = rewrite_kernel_pages(session, file);

	if (fd < 0)
		return 0;
	int err = rewrite_pool_pages(session, file);

	if (err == 0 && (err = bytes_sync(fd)) < 0)
		error_set_file(seg, err, "mend the disk first: cannot store", file);
	deferred_close_fd(fd);
	return err;
}
