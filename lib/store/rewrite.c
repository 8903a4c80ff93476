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
#include "lib/os/kernel_cache.h"
#include "lib/store/io.h"
#include "lib/store/length.h"
#include "lib/store/target.h"
#include "shm/lock/pageword.h"
#include "shm/table/dirty.h"

#include <fcntl.h>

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
	fd = target_open_witness(session, &target);
	if (fd >= 0)
		kernel_cache_dirty(fd, target.length);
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
