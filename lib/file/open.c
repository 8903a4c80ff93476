/*
 * The lifetime of a file's handle, from bp_open() to bp_close().
 *
 * An open finds the entry under the table's lock, and then takes the file's lock for handle_open().
 * process_lock() guards the attachment's list of handles.
 */
#include "lib/file/open.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/file/entry.h"
#include "lib/file/locks.h"
#include "lib/file/open_close.h"
#include "lib/os/deferred_close.h"
#include "lib/os/fd_cache.h"
#include "lib/os/pool_lock.h"
#include "lib/os/rights.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define OPEN_FLAGS (BP_RDONLY | BP_RDWR | BP_CREATE | BP_EXCL | BP_DIRECT | AGREED_FLAGS)
#define ENTRY_BUSY 1

static int check_flags(unsigned flags)
{
	if (flags & ~OPEN_FLAGS)
		return fail(-EINVAL, "bp_open: unknown flags %#x", flags & ~OPEN_FLAGS);
	if (!(flags & BP_RDONLY) == !(flags & BP_RDWR))
		return fail(-EINVAL, "bp_open: the flags need one of BP_RDONLY and BP_RDWR");
	if (flags & BP_EXCL && !(flags & BP_CREATE))
		return fail(-EINVAL, "bp_open: the flag BP_EXCL needs BP_CREATE");
	return 0;
}

static void release_handle(bp_file *file)
{
	liveness_drop(file->liveness);
	pool_lock_drop(file);
	if (file->direct)
		fd_cache_detach(file->pool, file->direct);
	if (file->plain)
		fd_cache_detach(file->pool, file->plain);
	free(file);
}

/* Returns an fd that leads to the file, or an error. */
static int find_or_create(struct session *session, const char *path, unsigned flags,
			  struct inode_state *state, bool *created)
{
	bp_pool *pool = PEEK(session->pool);
	int fd = inode_look(pool, path, 0, state);

	if (fd >= 0 && flags & BP_EXCL) {
		close(fd);
		fd = -EEXIST;
	}
	if (fd != -ENOENT || !(flags & BP_CREATE))
		return fd < 0 ? fail_errno(fd, "cannot open %s", path) : fd;

	int err = entry_find_free(session, 0);

	if (err < 0)
		return err;
	fd = rights_open(pool, path, O_RDONLY | O_CREAT | O_EXCL);
	*created = fd >= 0;
	/* The path is a dangling symbolic link, or an outsider created the file first. */
	if (fd == -EEXIST && !(flags & BP_EXCL))
		fd = rights_open(pool, path, O_RDONLY | O_CREAT | O_NONBLOCK);
	err = fd < 0 ? fd : inode_identify(fd, state);
	if (err < 0 && fd >= 0)
		close(fd);
	return err < 0 ? fail_errno(err, "cannot create %s", path) : fd;
}

static void bind_handle(bp_file *file, uint32_t id)
{
	const struct segment *seg = &file->pool->seg;

	file->id = id;
	file->entry = &seg->files[id];
	file->header = seg->header;
	file->buckets = seg->buckets;
	file->buffers = seg->buffers;
	file->pages = seg->pages;
	file->page_size = seg->geometry.page_size;
	file->first_tag = tag_make(id, 0);
}

/* Returns 0, an error, or ENTRY_BUSY with file->entry set if the file's lock is taken. */
static int open_found(struct session *session, bp_file *file, int fd,
		      const struct inode_state *state)
{
	int id = entry_for(session, fd, state, 0);

	if (id < 0)
		return id;
	bind_handle(file, (uint32_t)id);
	/*
	 * We count the creation even if the file existed, since its creator may have died before it
	 * could do so.
	 */
	if (file->flags & BP_CREATE && !atomic_load(&file->entry->creation_noted)) {
		atomic_fetch_add(&file->entry->changes, 1);
		atomic_fetch_add(&file->entry->name_changes, 1);
		atomic_store(&file->entry->creation_noted, 1);
	}
	if (lock_try(&session->thread, &file->entry->lock) < 0)
		return ENTRY_BUSY;
	int err = handle_open(session, file, fd);

	file_unlock(session, file->id);
	return err;
}

/*
 * An overlay copies a file up when it is first opened for writing. A file with several links then
 * becomes another inode, so that has to happen before the pool settles on its identity.
 */
static int copy_up(struct session *session, int path_fd, struct inode_state *state)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_identity before = state->identity;
	int fd = rights_reopen(pool, path_fd, O_RDWR);

	/* The open itself will tell of a failure. */
	if (fd < 0)
		return 0;
	deferred_close_fd(fd);

	int err = inode_identify(path_fd, state);

	if (err < 0)
		return fail_errno(err, "cannot examine a file");
	if (!identity_equal(&before, &state->identity))
		entry_follow_copy_up(session, path_fd, &before, &state->identity);
	return 0;
}

/* Tries the open once, under the table's lock. If it fails, it unlinks a file that it created. */
static int open_locked(struct session *session, const char *path, bp_file *file, bool *created)
{
	struct inode_state state;
	int fd = find_or_create(session, path, *created ? file->flags & ~BP_EXCL : file->flags,
				&state, created);
	int err = fd < 0 ? fd : inode_check_regular(path, &state);

	if (err == 0 && state.on_overlay && state.links > 1 && file->flags & BP_RDWR)
		err = copy_up(session, fd, &state);
	if (err == 0)
		err = open_found(session, file, fd, &state);
	if (fd >= 0)
		close(fd);
	if (err < 0 && *created && (!file->id || file_is_open(&file->pool->seg, file->id) == 0) &&
	    rights_unlink(file->pool, path) == 0 && file->id)
		atomic_store(&file->entry->name, NAME_DELETED);
	return err;
}

static int open_handle(bp_pool *pool, const char *path, unsigned flags, bp_file **file)
{
	struct session *session;
	bool created = false;
	int err = table_enter(pool, path, &session);

	if (err < 0)
		return err;
	bp_file *handle = calloc(1, sizeof(*handle));

	if (!handle) {
		table_unlock(session);
		return fail_errno(-ENOMEM, "cannot open %s", path);
	}
	handle->pool = pool;
	handle->flags = flags;
	/*
	 * We wait for a busy file without the table's lock, so that a long close or truncate of
	 * this file does not hold up the opens of others.
	 */
	do {
		err = open_locked(session, path, handle, &created);
		table_unlock(session);
		if (err != ENTRY_BUSY)
			break;
		err = lock_wait(&session->thread, &handle->entry->lock, false);
		err = err < 0 ? fail_wait(session, err, "", handle->id) : table_lock(session);
	} while (err == 0);
	if (err < 0) {
		release_handle(handle);
		return err;
	}
	process_lock();
	handle->next = pool->handles;
	handle->prev = &pool->handles;
	if (handle->next)
		handle->next->prev = &handle->next;
	pool->handles = handle;
	process_unlock();
	*file = handle;
	return 0;
}

int bp_open(bp_pool *pool, const char *path, unsigned flags, bp_file **file)
{
	if (!file)
		return fail_null();
	*file = NULL;

	int err = check_flags(flags);

	return err < 0 ? err : open_handle(pool, path, flags, file);
}

int open_as_guest(bp_pool *pool, const char *path, unsigned flags, bp_file **file)
{
	return open_handle(pool, path, flags | BP_RDONLY | GUEST, file);
}

int bp_close(bp_file *file)
{
	if (!file)
		return fail_null();
	if (sessions_use(file))
		return fail(-EBUSY, "cannot close %s with pages held; put them first",
			    path_of(&file->pool->seg, file->id).text);

	struct session *session;
	int err = session_enter(file->pool, &session);

	if (err == 0)
		err = handle_close(session, file);
	process_lock();
	for (struct scan_link *scan = file->scans; scan; scan = scan->next)
		scan->file = NULL;
	*file->prev = file->next;
	if (file->next)
		file->next->prev = file->prev;
	process_unlock();
	release_handle(file);
	return err;
}
