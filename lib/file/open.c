/*
 * The lifetime of a file's handle, from bp_open() to bp_close().
 *
 * An open counts its handle under the entry's name_lock, which keeps the entry from being retired.
 * process_lock() guards the attachment's list of handles.
 */
#include "lib/file/open.h"

#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/base/uses.h"
#include "lib/file/entry.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/journal_join.h"
#include "lib/file/journal_names.h"
#include "lib/file/locks.h"
#include "lib/file/open_close.h"
#include "lib/file/reconcile.h"
#include "lib/file/retire.h"
#include "lib/os/deferred_close.h"
#include "lib/os/fd_cache.h"
#include "lib/os/pool_lock.h"
#include "lib/os/rights.h"
#include "shm/base/cancel.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define OPEN_FLAGS (BP_RDONLY | BP_RDWR | BP_CREATE | BP_EXCL | BP_DIRECT | AGREED_FLAGS)

static int check_flags(unsigned flags)
{
	if (flags & ~OPEN_FLAGS)
		return fail(-EINVAL, "bp_open: unknown flags %#x", flags & ~OPEN_FLAGS);
	if (!(flags & BP_RDONLY) == !(flags & BP_RDWR))
		return fail(-EINVAL, "bp_open: the flags need one of BP_RDONLY and BP_RDWR");
	if (flags & BP_DURABLE && flags & BP_WRITE_THROUGH)
		return fail(-EINVAL, "bp_open: a file that outsiders write to, as with "
				     "BP_WRITE_THROUGH, cannot be BP_DURABLE");
	if (flags & BP_EXCL && !(flags & BP_CREATE))
		return fail(-EINVAL, "bp_open: the flag BP_EXCL needs BP_CREATE");
	return 0;
}

static void release_handle(bp_file *file)
{
	pool_lock_drop(file);
	if (file->journal_fd)
		fd_cache_detach(file->pool, file->journal_fd);
	if (file->direct)
		fd_cache_detach(file->pool, file->direct);
	if (file->plain)
		fd_cache_detach(file->pool, file->plain);
	if (file->id)
		use_drop(file->pool, file->id, USE_HANDLE);
	free(file);
}

static void bind_handle(bp_file *file, uint32_t id)
{
	const struct segment *seg = &file->pool->seg;

	file->id = id;
	file->entry = &seg->files[id];
	file->generation = atomic_load(&file->entry->generation);
	file->header = seg->header;
	file->buckets = seg->buckets;
	file->buffers = seg->buffers;
	file->pages = seg->pages;
	file->page_size = seg->geometry.page_size;
	file->first_tag = tag_make(id, 0);
}

/* Returns 0, an error, or ENTRY_NAME_GONE. */
static int open_found(struct session *session, bp_file *file, int fd,
		      const struct inode_state *state, struct file_identity *gone)
{
	uint32_t id;
	int err = entry_lock(session, fd, state, gone, &id);

	if (err != 0)
		return err;
	bind_handle(file, id);
	use_add(file->pool, id, USE_HANDLE);
	/*
	 * We count the creation even if the file existed, since its creator may have died before it
	 * could do so. The creator of an empty file may also be just behind us.
	 */
	if ((file->flags & BP_CREATE || (file->flags & BP_RDWR && state->size == 0)) &&
	    !atomic_load(&file->entry->creation_noted)) {
		atomic_fetch_add(&file->entry->changes, 1);
		atomic_fetch_add(&file->entry->name_changes, 1);
		atomic_store(&file->entry->creation_noted, 1);
	}
	name_unlock(session, id);
	return handle_open(session, file, fd);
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
	return identity_equal(&before, &state->identity)
		       ? 0
		       : entry_follow_copy_up(session, path_fd, &before, &state->identity);
}

/* Returns as open_found() does. */
static int open_fd(struct session *session, const char *path, bp_file *file, int fd,
		   struct inode_state *state, struct file_identity *gone)
{
	int err = inode_check_regular(path, state);

	if (err == 0 && state->on_overlay && state->links > 1 && file->flags & BP_RDWR)
		err = copy_up(session, fd, state);
	return err < 0 ? err : open_found(session, file, fd, state, gone);
}

/* Unlinks the file that a failed open has created, unless another has it open or wrote to it. */
static void undo_creation(struct session *session, const char *path, bp_file *file, int fd,
			  const struct inode_state *state)
{
	struct inode_state now;

	if (pool_lock_check(file->pool, path, &state->identity) < 0)
		return;
	if (!file->id) {
		/* The table's lock keeps others from giving the file an entry meanwhile. */
		if (lock_acquire(&session->thread, &file->pool->seg.header->table_lock) < 0)
			return;
		if (!file_find(&file->pool->seg, &state->identity) &&
		    (inode_stat_size(fd, &now) < 0 || now.size == 0))
			(void)rights_unlink(file->pool, path);
		table_unlock(session);
	} else if (lock_try(&session->thread, &file->entry->name_lock) >= 0) {
		if (!atomic_load(&file->entry->journal_id) &&
		    use_by_others(file->pool, file->id, USE_HANDLE) == 0 &&
		    file_size(file->entry) == 0 && rights_unlink(file->pool, path) == 0)
			atomic_store(&file->entry->name, NAME_DELETED);
		name_unlock(session, file->id);
	}
}

/* The caller holds the path's lock. Returns as open_found() does. */
static int create_and_open(struct session *session, const char *path, bp_file *file,
			   struct file_identity *gone)
{
	struct inode_state state = {0};
	int journal = journal_begin_naming(session, NULL, path, false);

	if (journal < 0)
		return journal;
	int fd = rights_open(file->pool, path, O_RDONLY | O_CREAT | O_EXCL);
	bool created = fd >= 0;

	/* An exclusive open that fails may leave its file, and a repetition would find that. */
	if (created && file->flags & BP_EXCL)
		wait_set_unrepeatable(true);
	/* The path is a dangling symbolic link, or another has created the file first. */
	if (fd == -EEXIST && !(file->flags & BP_EXCL))
		fd = rights_open(file->pool, path, O_RDONLY | O_CREAT | O_NONBLOCK);

	int err = fd < 0 ? fd : inode_identify(fd, &state);
	int naming_err = journal_end_naming(session, (uint32_t)journal);

	if (err < 0)
		error_set_errno(err, "cannot create %s", path);
	else
		err = naming_err < 0 ? naming_err : open_fd(session, path, file, fd, &state, gone);
	/* Another pool that is at work in this folder may be opening the file right now. */
	if (err < 0 && err != -EBUSY && created)
		undo_creation(session, path, file, fd, &state);
	/* Even on a new file, another thread may have taken a POSIX lock by now. */
	if (fd >= 0)
		deferred_close_fd(fd);
	return err;
}

/* Returns as open_found() does. */
static int open_once(struct session *session, const char *path, bp_file *file,
		     struct file_identity *gone)
{
	struct inode_state state;
	int fd = inode_look(file->pool, path, 0, &state);
	int err;

	if (fd >= 0) {
		err = file->flags & BP_EXCL ? fail_errno(-EEXIST, "cannot open %s", path)
					    : open_fd(session, path, file, fd, &state, gone);
		close(fd);
		return err;
	}
	if (fd != -ENOENT || !(file->flags & BP_CREATE))
		return fail_errno(fd, "cannot open %s", path);
	/* Making room may take a sync, for which nobody should wait behind the path's lock. */
	err = table_make_room(session);
	if (err == 0)
		err = journal_prepare_folder(session, path);
	if (err == 0)
		err = paths_lock(session, path, path);
	if (err < 0)
		return err;
	err = create_and_open(session, path, file, gone);
	paths_unlock(session, path, path);
	return err;
}

static int open_handle(bp_pool *pool, const char *path, unsigned flags, bp_file **file)
{
	struct session *session;
	struct file_identity gone = {0};
	int err = path_enter(pool, path, &session);

	if (err < 0)
		return err;
	bp_file *handle = calloc(1, sizeof(*handle));

	if (!handle)
		return fail_errno(-ENOMEM, "cannot open %s", path);
	handle->open_in = handle;
	handle->pool = pool;
	handle->flags = flags;
	do
		err = open_once(session, path, handle, &gone);
	while (err == ENTRY_NAME_GONE);
	wait_set_unrepeatable(false);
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
	NO_CANCEL();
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

static int close_handle(bp_file *file, bool resumable)
{
	NO_CANCEL();
	if (sessions_use(file))
		return fail(-EBUSY, "cannot close %s with pages held; put them first",
			    path_of(&file->pool->seg, file->id).text);

	struct session *session = NULL;
	bp_pool *pool = file->pool;
	uint32_t id = file->id;
	/* An inherited handle that was never used has nothing to write, and so needs no slot. */
	int err = handle_is_open(file) ? handle_close(file, resumable, &session) : 0;

	if (err > 0)
		return fail(-EINTR, "the close of %s was interrupted; make it again",
			    path_of(&pool->seg, id).text);
	process_lock();
	for (struct scan_link *scan = file->scans; scan; scan = scan->next)
		scan->file = NULL;
	*file->prev = file->next;
	if (file->next)
		file->next->prev = file->prev;
	process_unlock();
	release_handle(file);
	/* The last close has left the file in its journal if there were other handles then. */
	if (err == 0 && !use_count(pool, id, USE_HANDLE) &&
	    journal_member_is_unused(&pool->seg, id) && (err = session_enter(pool, &session)) == 0)
		err = journal_release_file(session, id);
	if (session)
		names_purge(session, id);
	/* The handle is gone and its puts are stored, so a checkpoint can do what is left. */
	return resumable && wait_was_interrupted(err) ? 0 : error_as_final(err);
}

int bp_close(bp_file *file)
{
	return file ? close_handle(file, true) : fail_null();
}

int close_for_good(bp_file *file)
{
	return close_handle(file, false);
}
