/* A file's size, which everybody in the pool sees at once. */
#include "lib/file/size.h"

#include "lib/base/describe.h"
#include "lib/base/uses.h"
#include "lib/file/cut.h"
#include "lib/file/locks.h"
#include "lib/os/fd_cache.h"
#include "lib/os/inode.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/lock/repair.h"

#include <fcntl.h>

void size_adopt(struct file_entry *entry, uint64_t bytes)
{
	atomic_raise(&entry->disk_size, bytes);
	file_raise_size(entry, bytes);
	if (file_size_state(entry) != SIZE_STEADY)
		file_set_size_state(entry, SIZE_STEADY);
}

/* A dead thread may have lengthened the file, as it was asked to, and not yet raised the size. */
static int finish_extension(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	struct cached_fd *cached_fd;
	struct inode_state state;

	/* The next open does it, once it has made sure that the length is not an outsider's. */
	if (!use_count(pool, file, USE_OPEN))
		return 0;
	int err = fd_cache_get(pool, file, O_RDONLY, &cached_fd);

	if (err >= 0) {
		err = fd_cache_number(pool, cached_fd);
		if (err >= 0)
			err = inode_stat_size(err, &state);
		fd_cache_put(cached_fd);
	}
	if (err < 0)
		return fail_io(&pool->seg, err, "cannot examine", file);
	size_adopt(&pool->seg.files[file], state.size);
	return 0;
}

int size_settle_locked(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	enum size_state state = file_size_state(entry);

	if (state == SIZE_STEADY || !file_in_use(entry))
		return 0;
	if (state == SIZE_EXTENDING)
		return finish_extension(session, file);
	if (state & SIZE_FINAL_CUT)
		return cut_finish(session, file);
	file_set_size_state(entry, SIZE_STEADY);
	return 0;
}

int size_settle(struct session *session, uint32_t file)
{
	if (file_size_state(&session->thread.seg->files[file]) == SIZE_STEADY)
		return 0;
	int err = file_lock(session, file);

	if (err < 0)
		return err;
	err = size_settle_locked(session, file);
	file_unlock(session, file);
	return err;
}

int size_await(struct session *session, uint32_t file)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	uint32_t cuts = atomic_load(&entry->cuts);
	uint32_t owner = atomic_load(&entry->lock.word) & LOCK_OWNER;

	if (!owner || !(atomic_load(&entry->size_word) & SIZE_FINAL_CUT))
		return size_settle(session, file);
	/*
	 * The lock's next owner may be a cutter that waits for our pages, so we wait for this cut
	 * only.
	 */
	int err = wait_for(thread, &(struct wait){.kind = WAIT_SLOT,
						  .blocker = owner,
						  .futex = &entry->cuts,
						  .expected = cuts});

	return err < 0 ? fail_wait(session, err, "", file) : 0;
}

uint64_t size_current(struct session *session, bp_file *file)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = file->entry;

	if (file_size_state(entry) != SIZE_STEADY) {
		uint32_t owner = atomic_load(&entry->lock.word) & LOCK_OWNER;
		bool nowait = thread->nowait;

		if (owner && owner <= slot_top(thread->seg))
			(void)repair_if_dead(thread->seg, owner);
		if (lock_try(thread, &entry->lock) >= 0) {
			thread->nowait = true;
			(void)size_settle_locked(session, file->id);
			thread->nowait = nowait;
			file_unlock(session, file->id);
		}
	}
	return file_size(entry);
}
