/*
 * An attachment's fds of data files.
 *
 * process_lock() guards each file's list, the idle array and the counts of users. Files are opened
 * without that lock. All of this is private to the process, so a death leaves nothing to repair.
 */
#include "lib/os/fd_cache.h"

#include "lib/base/process.h"
#include "lib/os/deferred_close.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "shm/base/cancel.h"
#include "shm/base/fd.h"
#include "shm/base/slot.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The fds to close once process_lock() is released. The last close of a large file takes long. */
static struct cached_fd *doomed;

/* The caller holds process_lock(). */
static void destroy(struct cached_fd *cached_fd)
{
	cached_fd->next = doomed;
	doomed = cached_fd;
}

static void unlock_and_close(void)
{
	struct cached_fd *cached_fd = doomed;

	doomed = NULL;
	process_unlock();
	while (cached_fd) {
		NO_CANCEL();
		struct cached_fd *next = cached_fd->next;
		int fd = cached_fd->fd;

		if (fd_has_cookie(fd, cached_fd->cookie))
			deferred_close(&(struct deferred_fd){fd, cached_fd->cookie,
							     cached_fd->pool->seg.pool_id,
							     cached_fd->identity,
							     cached_fd->access},
				       cached_fd->defer_close);
		free(cached_fd);
		cached_fd = next;
	}
}

static void remove_from_idle(bp_pool *pool, const struct cached_fd *cached_fd)
{
	for (uint32_t i = 0; i < BORROWED_FDS; i++)
		if (pool->borrowed[i] == cached_fd)
			pool->borrowed[i] = NULL;
}

/*
 * Unlists the fd, and closes it unless it has users; the last of those then closes it. The caller
 * holds process_lock().
 */
static void retire(bp_pool *pool, struct cached_fd *cached_fd)
{
	struct cached_fd **link = &pool->fds[cached_fd->file];

	while (*link != cached_fd)
		link = &(*link)->next;
	*link = cached_fd->next;
	remove_from_idle(pool, cached_fd);
	cached_fd->retired = true;
	if (cached_fd->users == 0)
		destroy(cached_fd);
}

static bool has_handles(const bp_pool *pool, uint32_t file)
{
	for (const struct cached_fd *other = pool->fds[file]; other; other = other->next)
		if (PEEK(other->handles))
			return true;
	return false;
}

/* Retires an idle fd, unless its file has a handle here. The caller holds process_lock(). */
static void close_idle_at(bp_pool *pool, uint32_t index)
{
	struct cached_fd *cached_fd = pool->borrowed[index];

	pool->borrowed[index] = NULL;
	if (cached_fd && !has_handles(pool, cached_fd->file))
		retire(pool, cached_fd);
}

static void close_idle(bp_pool *pool, bool all)
{
	process_lock();
	for (uint32_t i = 0; i < BORROWED_FDS; i++) {
		const struct file_entry *entry =
			pool->borrowed[i] ? &pool->seg.files[pool->borrowed[i]->file] : NULL;

		if (entry && (all || PEEK(entry->name) == NAME_DELETED ||
			      (!PEEK(entry->dirty_count) && !file_needs_sync(entry))))
			close_idle_at(pool, i);
	}
	unlock_and_close();
}

void fd_cache_trim(bp_pool *pool)
{
	close_idle(pool, false);
}

bool fd_cache_has_borrowed(bp_pool *pool)
{
	bool found = false;

	process_lock();
	for (uint32_t i = 0; i < BORROWED_FDS; i++)
		found |= pool->borrowed[i] != NULL;
	process_unlock();
	return found;
}

void fd_cache_close_all(bp_pool *pool)
{
	process_lock();
	for (uint32_t file = file_top(&pool->seg); file > 0; file--)
		while (pool->fds[file]) {
			/* Any users that remain are threads of the process that forked us. */
			pool->fds[file]->users = 0;
			retire(pool, pool->fds[file]);
		}
	unlock_and_close();
	deferred_sweep();
}

/* A file without a name can be reached only through a process that has it open. */
static int find_by_holder(bp_pool *pool, const struct cached_fd *cached_fd)
{
	int fd = -ESTALE;

	for (uint32_t id = slot_top(&pool->seg); id > 0 && fd == -ESTALE; id--)
		if (slot_in_use(&pool->seg.slots[id]))
			fd = inode_find_unlinked(pool, PEEK(pool->seg.slots[id].pid),
						 &cached_fd->identity);
	return fd;
}

/* A rename may be under way or interrupted, so the file may be at either of its paths. */
static int find_by_path(bp_pool *pool, const struct cached_fd *cached_fd)
{
	const struct file_entry *entry = &pool->seg.files[cached_fd->file];
	char path[PATH_MAX];
	uint32_t index;
	int fd;

	do {
		index = atomic_load(&entry->path_index);
		file_path(&pool->seg, cached_fd->file, path);
		fd = inode_find(pool, path, &cached_fd->identity);
		if (fd == -ESTALE && atomic_load(&entry->name_intent) & INTENT_MOVING) {
			file_spare_path(&pool->seg, cached_fd->file, path);
			fd = inode_find(pool, path, &cached_fd->identity);
		}
	} while (fd == -ESTALE && index != atomic_load(&entry->path_index));
	if (fd == -ESTALE &&
	    (atomic_load(&entry->name_intent) || atomic_load(&entry->name) != NAME_LINKED))
		return find_by_holder(pool, cached_fd);
	return fd;
}

static int open_once(bp_pool *pool, const struct cached_fd *cached_fd, int path_fd)
{
	int found = path_fd >= 0 ? path_fd : find_by_path(pool, cached_fd);
	int fd = found < 0 ? found : rights_reopen(pool, found, cached_fd->access);

	if (found >= 0 && found != path_fd)
		close(found);
	return fd;
}

/*
 * Opens the file through `path_fd`, or finds it first if that is negative. If fds have run out, it
 * closes the idle ones and tries once more.
 */
static int open_file(bp_pool *pool, const struct cached_fd *cached_fd, int path_fd)
{
	int fd = open_once(pool, cached_fd, path_fd);

	if (fd == -EMFILE || fd == -ENFILE) {
		close_idle(pool, true);
		fd = open_once(pool, cached_fd, path_fd);
	}
	return fd;
}

static bool is_usable_for(const struct cached_fd *cached_fd, uint64_t generation, int access)
{
	return cached_fd->generation == generation &&
	       (cached_fd->access == access || cached_fd->access == (access | O_RDWR));
}

struct cached_fd *fd_cache_find(bp_pool *pool, uint32_t file, int access)
{
	uint64_t generation = atomic_load(&pool->seg.files[file].generation);

	process_lock();
	struct cached_fd *cached_fd = pool->fds[file];

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): one that was freed is not listed. */
	while (cached_fd && !is_usable_for(cached_fd, generation, access))
		cached_fd = cached_fd->next;
	if (cached_fd)
		cached_fd->users++;
	process_unlock();
	return cached_fd;
}

/* A new fd may have missed the errors of all the writes that had begun by now. */
static void note_birth(struct cached_fd *cached_fd)
{
	const struct file_entry *entry = &cached_fd->pool->seg.files[cached_fd->file];

	atomic_store(&cached_fd->witness_from, atomic_load(&entry->last_write));
	POKE(cached_fd->unwitnessed_syncs, PEEK(entry->unwitnessed_syncs));
	POKE(cached_fd->locked, false);
	POKE(cached_fd->errors_cleared, PEEK(entry->errors_cleared));
}

/* Gives `cached_fd` its fd: a deferred one if any matches, or else a newly opened one. */
static int acquire_fd(struct cached_fd *cached_fd, int path_fd)
{
	NO_CANCEL();
	struct deferred_fd deferred_fd = {
		.pool_id = cached_fd->pool->seg.pool_id,
		.identity = cached_fd->identity,
		.access = cached_fd->access,
	};

	if (!deferred_take(&deferred_fd)) {
		deferred_fd.fd = open_file(cached_fd->pool, cached_fd, path_fd);

		int err = deferred_fd.fd < 0 ? deferred_fd.fd
					     : fd_set_cookie(deferred_fd.fd, &deferred_fd.cookie);

		if (err < 0 && deferred_fd.fd >= 0)
			close(deferred_fd.fd);
		if (err < 0)
			return err;
	}
	cached_fd->fd = deferred_fd.fd;
	cached_fd->cookie = deferred_fd.cookie;
	cached_fd->on_overlay = inode_is_on_overlay(deferred_fd.fd, cached_fd->identity.device);
	note_birth(cached_fd);
	return 0;
}

static int find_or_open(bp_pool *pool, uint32_t file, int path_fd, int access,
			struct cached_fd **result)
{
	*result = fd_cache_find(pool, file, access);
	if (*result)
		return 0;

	struct cached_fd *cached_fd = malloc(sizeof(*cached_fd));

	if (!cached_fd)
		return -ENOMEM;
	*cached_fd = (struct cached_fd){
		.file = file,
		.access = access,
		.users = 1,
		.defer_close = atomic_load(&pool->seg.files[file].flags) & BP_WRITE_THROUGH,
		.pool = pool,
	};
	cached_fd->generation = file_identity(&pool->seg.files[file], &cached_fd->identity);

	int err = cached_fd->generation ? acquire_fd(cached_fd, path_fd) : -ESTALE;

	if (err < 0) {
		free(cached_fd);
		return err;
	}
	struct cached_fd **link = &pool->fds[file];

	process_lock();
	while (*link)
		link = &(*link)->next;
	*link = cached_fd;
	if (path_fd < 0) {
		uint32_t index = pool->borrowed_hand++ % BORROWED_FDS;

		close_idle_at(pool, index);
		pool->borrowed[index] = cached_fd;
	}
	unlock_and_close();
	*result = cached_fd;
	return 0;
}

int fd_cache_get(bp_pool *pool, uint32_t file, int access, struct cached_fd **result)
{
	return find_or_open(pool, file, -1, access, result);
}

void fd_cache_put(struct cached_fd *cached_fd)
{
	process_lock();
	if (--cached_fd->users == 0 && cached_fd->retired)
		destroy(cached_fd);
	unlock_and_close();
}

int fd_cache_number(bp_pool *pool, struct cached_fd *cached_fd)
{
	int lost = PEEK(cached_fd->fd);

	if (fd_has_cookie(lost, cached_fd->cookie))
		return lost;
	NO_CANCEL();
	int fd = open_file(pool, cached_fd, -1);

	if (fd < 0)
		return fd;
	if (lseek(fd, cached_fd->cookie, SEEK_SET) < 0) {
		int err = last_error();

		close(fd);
		return err;
	}
	note_birth(cached_fd);
	if (atomic_compare_exchange_strong(&cached_fd->fd, &lost, fd))
		return fd;
	deferred_close_fd(fd);
	return lost;
}

int fd_cache_attach(bp_pool *pool, uint32_t file, int path_fd, int access, bool defer_close,
		    struct cached_fd **result)
{
	struct cached_fd *cached_fd;

	for (bool retired = true; retired;) {
		int err = find_or_open(pool, file, path_fd, access, &cached_fd);

		if (err < 0)
			return err;
		/* Another thread may have closed the file's last handle meanwhile. */
		process_lock();
		retired = cached_fd->retired;
		cached_fd->handles += !retired;
		cached_fd->defer_close |= defer_close;
		process_unlock();
		if (retired)
			fd_cache_put(cached_fd);
	}
	*result = cached_fd;
	return 0;
}

void fd_cache_detach(bp_pool *pool, struct cached_fd *cached_fd)
{
	uint32_t file = cached_fd->file;

	process_lock();
	cached_fd->handles--;
	cached_fd->users--;
	while (pool->fds[file] && !has_handles(pool, file))
		retire(pool, pool->fds[file]);
	unlock_and_close();
}
