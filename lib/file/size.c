/* A file's size, which everybody in the pool sees at once. */
#include "lib/file/size.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/cut.h"
#include "lib/file/locks.h"
#include "lib/os/fd_cache.h"
#include "lib/os/inode.h"
#include "lib/store/length.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/lock/repair.h"

#include <fcntl.h>
#include <inttypes.h>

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
	if (!fd_cache_has_handle(pool, file))
		return 0;
	int err = fd_cache_get(pool, file, O_RDONLY, &cached_fd);

	if (err == 0) {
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

int64_t bp_size(bp_file *file)
{
	struct session *session;

	if (!file)
		return fail_null();
	uint64_t word = atomic_load(&file->entry->size_word);

	if (word & SIZE_STATE && session_enter(file->pool, &session) == 0)
		return (int64_t)size_current(session, file);
	return (int64_t)(word >> SIZE_SHIFT);
}

/* The space is reserved first, since a failure must leave the length as it was. */
static int extend(struct session *session, bp_file *file, uint64_t bytes)
{
	int err = length_reserve(session, file, file_size(file->entry), bytes);

	if (err < 0)
		return err;
	file_set_size_state(file->entry, SIZE_EXTENDING);
	err = length_extend(session, file->id, bytes);
	size_adopt(file->entry, err < 0 ? 0 : bytes);
	if (err < 0) {
		atomic_store(&file->entry->overreserved, 1);
		length_release(session, file->id);
	}
	return err;
}

static int set_size(bp_file *file, uint64_t bytes, bool may_cut)
{
	struct segment *seg = &file->pool->seg;
	uint64_t word = atomic_load(&file->entry->size_word);
	struct session *session;

	if (!(word & SIZE_STATE) &&
	    (may_cut ? word >> SIZE_SHIFT == bytes : word >> SIZE_SHIFT >= bytes))
		return 0;
	if (bytes > MAX_FILE_PAGES << seg->page_shift)
		return fail_file(seg, -EFBIG, "cannot grow", file->id);
	if (file->flags & BP_CHECKSUM && !may_cut)
		bytes = pages_in(seg, bytes) << seg->page_shift;
	if (file->flags & BP_CHECKSUM && bytes % seg->geometry.page_size)
		return fail(-EINVAL,
			    "%s has checksums, so its length must be whole pages, not %" PRIu64
			    " bytes",
			    path_of(seg, file->id).text, bytes);
	int err = session_enter(file->pool, &session);

	if (err == 0)
		err = file_lock(session, file->id);
	if (err < 0)
		return err;
	err = size_settle_locked(session, file->id);

	uint64_t size = file_size(file->entry);

	if (err == 0 && bytes < size && may_cut)
		err = cut_file(session, file, bytes);
	else if (err == 0 && bytes > size)
		err = extend(session, file, bytes);
	file_unlock(session, file->id);
	return err;
}

int bp_truncate(bp_file *file, uint64_t bytes)
{
	if (!file)
		return fail_null();
	int err = file_check_writable(file);

	return err < 0 ? err : set_size(file, bytes, true);
}

int bp_extend(bp_file *file, uint64_t bytes)
{
	if (!file)
		return fail_null();
	int err = file_check_writable(file);

	return err < 0 ? err : set_size(file, bytes, false);
}
