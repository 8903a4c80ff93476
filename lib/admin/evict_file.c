/* Evicting all of one file's pages. */
#include "lib/admin/cached.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/os/inode.h"
#include "lib/store/flush.h"
#include "shm/base/cancel.h"
#include "shm/lock/filetable.h"
#include "shm/lock/pageword.h"
#include "shm/pool/occupy.h"
#include "shm/table/tier.h"

#include <stdlib.h>
#include <unistd.h>

/* Collects the file's valid pages in page order, and returns how many there are. */
static uint32_t collect_file(const struct segment *seg, uint32_t file, struct dirty_page *pages,
			     uint32_t buffers)
{
	uint32_t found = 0;

	for (uint32_t id = buffers; id > 0; id--) {
		uint64_t tag = atomic_load(&seg->buffers[id].tag);

		if (tag_file(tag) == file && page_is_valid(&seg->buffers[id]))
			pages[found++] = (struct dirty_page){.tag = tag, .buffer = id};
	}
	flush_sort(pages, found);
	return found;
}

/*
 * Evicts the pages, and returns how many went. The caller holds the file's lock. The file's pages
 * leave the compressed tier too, rather than crowd it.
 */
static int drop_pages(struct session *session, uint32_t file, const struct dirty_page *pages,
		      uint32_t count, uint64_t *held)
{
	struct segment *seg = session->thread.seg;
	bool suspended = tier_suspend_file(&session->thread, file);
	int dropped = 0;
	int result = 0;

	for (uint32_t i = 0; i < count && result >= 0; i++) {
		result = cached_drop(session, pages[i].tag);
		dropped += result > 0;
		*held += result == 0 && cached_has(seg, pages[i].tag);
	}
	if (suspended)
		tier_resume_file(&seg->files[file]);
	return result < 0 ? result : dropped;
}

static int evict_file(struct session *session, uint32_t file, uint64_t *held)
{
	struct segment *seg = session->thread.seg;
	uint64_t generation = atomic_load(&seg->files[file].generation);
	uint32_t buffers = buffer_top(seg);
	struct dirty_page *pages = malloc(buffers * sizeof(*pages));

	if (!pages)
		return fail_file(seg, -ENOMEM, "cannot evict", file);
	/* Repair first, so that the holds of dead threads keep no page in the pool. */
	int result = repair_all(seg);
	uint32_t found = collect_file(seg, file, pages, buffers);

	result = result < 0 ? fail_errno(result, "cannot look for dead holders")
			    : flush_pages(session, pages, found, COUNT_buffers_sync, false);
	if (result >= 0)
		result = file_lock(session, file);
	if (result >= 0) {
		/* The lock keeps the entry from reuse, but it may have been reused already. */
		if (atomic_load(&seg->files[file].generation) == generation)
			result = drop_pages(session, file, pages, found, held);
		file_unlock(session, file);
	}
	free(pages);
	return result;
}

int64_t bp_evict(bp_pool *pool, const char *path, uint64_t *held)
{
	NO_CANCEL();
	struct session *session;
	struct inode_state state;
	uint64_t ignored;

	if (!pool || !path)
		return fail_null();
	held = held ? held : &ignored;
	*held = 0;

	int err = session_enter(pool, &session);

	if (err < 0)
		return err;
	int fd = inode_look_regular(pool, path, &state);

	if (fd < 0)
		return fd;
	close(fd);

	uint32_t file = file_find(&pool->seg, &state.identity);

	return file ? evict_file(session, file, held) : 0;
}
