/*
 * The steps before and after each change that the pool makes to a file itself.
 *
 * A death between the two leaves the slot's note, by which repair lets the entry accept that
 * change.
 */
#include "lib/store/target.h"

#include "lib/base/uses.h"
#include "lib/os/bytes.h"
#include "lib/os/change_detect.h"
#include "lib/os/pool_lock.h"
#include "lib/os/rights.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>

#define LOOKS 8

bool file_has_vanished(const struct file_entry *entry, const struct inode_state *state)
{
	return state->links == 0 && !atomic_load(&entry->name_intent) &&
	       atomic_load(&entry->name) == NAME_LINKED;
}

int file_check_intact(const struct file_entry *entry, int fd)
{
	for (int look = 0; look < LOOKS; look++) {
		struct inode_state state;
		uint64_t changes = atomic_load(&entry->changes);
		uint64_t length = atomic_load(&entry->disk_size);
		int err = inode_stat_size(fd, &state);

		if (err < 0)
			return err;
		if (file_has_vanished(entry, &state))
			return -ESTALE;
		/* Outsiders may cut a write-through file. */
		if (state.size >= length || atomic_load(&entry->flags) & BP_WRITE_THROUGH ||
		    atomic_load(&entry->size_word) & SIZE_FINAL_CUT)
			return 0;
		/* A cut of the pool's own would have counted as a change. */
		if (changes == atomic_load(&entry->changes))
			return -ESTALE;
	}
	return 0;
}

/* Whether an outsider has cut off a part of the file that lies below `end`. */
static bool is_cut_short(const struct file_entry *entry, const struct inode_state *state,
			 uint64_t disk_size, uint64_t end)
{
	if (atomic_load(&entry->size_word) & SIZE_FINAL_CUT)
		end = least(end, atomic_load(&entry->cut_to));
	return state->size < least(end, disk_size);
}

/* Anybody may have changed a file that nobody has open, or opened it in another pool. */
static int check_closed_file(bp_pool *pool, uint32_t file, int fd, struct inode_state *state)
{
	struct file_entry *entry = &pool->seg.files[file];
	int change = change_detect(&pool->seg, file, fd, state);

	if (change < 0)
		return change;
	if (file_has_vanished(entry, state))
		return -ESTALE;
	int open = file_is_open(&pool->seg, file);

	if (open != 0)
		return open < 0 ? open : 0;
	/* The last users may have changed it after that look, and closed it since. */
	if (change > OUTSIDE_TOUCHED && (change = change_detect(&pool->seg, file, fd, state)) < 0)
		return change;
	if (change_is_doubtful(entry, change) || change > OUTSIDE_TOUCHED)
		return -ESTALE;
	/* Our write is about to hide the evidence from the next open. */
	if (change == OUTSIDE_TOUCHED)
		atomic_store(&entry->distrusted, 1);
	return pool_lock_check_entry(pool, file, fd);
}

static int check_file(bp_pool *pool, struct target *target, uint64_t end)
{
	const struct file_entry *entry = &pool->seg.files[target->file];
	uint64_t disk_size = atomic_load(&entry->disk_size);
	struct inode_state state;
	int err = use_count(pool, target->file, USE_OPEN)
			  ? inode_stat_size(target->fd, &state)
			  : check_closed_file(pool, target->file, target->fd, &state);

	if (err < 0)
		return err;
	if (!identity_equal(&state.identity, &target->cached_fd->identity) ||
	    is_cut_short(entry, &state, disk_size, end))
		return -ESTALE;
	target->length = state.size;
	return (target->data || end > state.size) && end > file_size_limit() ? -EFBIG : 0;
}

int target_begin(struct session *session, struct target *target, bool direct, uint64_t end)
{
	bp_pool *pool = PEEK(session->pool);
	struct file_entry *entry = &pool->seg.files[target->file];
	int err = direct ? fd_cache_get(pool, target->file, O_RDWR | O_DIRECT, &target->cached_fd)
			 : -EINVAL;

	if (err < 0)
		err = fd_cache_get(pool, target->file, O_RDWR, &target->cached_fd);
	if (err < 0)
		return err;
	target->fd = fd_cache_number(pool, target->cached_fd);
	err = target->fd < 0 ? target->fd : check_file(pool, target, end);
	if (err < 0) {
		fd_cache_put(target->cached_fd);
		return err;
	}
	atomic_store(&session->thread.slot->writing, target->file);
	if (target->data)
		atomic_raise(&entry->last_write, atomic_load(&entry->changes) + 1);
	return 0;
}

int target_open_witness(struct session *session, const struct target *target)
{
	int fd = rights_reopen(PEEK(session->pool), target->fd, O_RDWR);

	/* A new fd is still told of an older error that nobody has taken. */
	if (fd >= 0)
		(void)bytes_sync(fd);
	return fd;
}

void target_end(struct session *session, const struct target *target)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[target->file];
	bool has_length = lock_is_held_by(thread, &entry->length_lock);
	struct inode_state state;

	/*
	 * The note in our slot stands in for `unrecorded` while that is clear. It stays clear only
	 * if the file's length is recorded too.
	 */
	bool was_unrecorded = PEEK(entry->unrecorded) && atomic_exchange(&entry->unrecorded, 0);

	if (times_record(entry, target->fd, &state) < 0 ||
	    (was_unrecorded && !has_length && state.size != atomic_load(&entry->disk_size)))
		atomic_store(&entry->unrecorded, 1);
	else if (has_length)
		atomic_store(&entry->disk_size, state.size);
	file_changed(entry, target->data);
	if (target->data && !(target->cached_fd->access & O_DIRECT))
		atomic_raise(&entry->last_cached_write, atomic_load(&entry->changes));
	PUBLISH(thread->slot->writing, 0);
	fd_cache_put(target->cached_fd);
}
