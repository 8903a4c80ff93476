/*
 * Changing a file's length.
 *
 * The file's lock guards cuts and extensions. A thread that grows the file with a page held takes
 * no such lock, but notes the file in its slot. A death leaves SIZE_CUT or SIZE_ADOPT in the size
 * word, and the next user finishes the work.
 */
#include "lib/file/size.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/os/change_detect.h"
#include "lib/os/fd_cache.h"
#include "lib/store/drop.h"
#include "lib/store/reserve.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/lock/repair.h"
#include "shm/table/hash.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define SIZE_FLAGS ((uint64_t)(SIZE_CUT | SIZE_ADOPT))

/* Raises the size to at least `bytes`. Returns false, and changes nothing, if a cut is pending. */
static bool raise_size(struct file_entry *entry, uint64_t bytes)
{
	uint64_t word = atomic_load(&entry->size_word);

	while (!(word & SIZE_CUT))
		if (word >> SIZE_SHIFT >= bytes ||
		    atomic_compare_exchange_weak(&entry->size_word, &word,
						 bytes << SIZE_SHIFT | (word & SIZE_FLAGS)))
			return true;
	return false;
}

void size_adopt(struct file_entry *entry, uint64_t bytes)
{
	raise_size(entry, bytes);
	atomic_fetch_and(&entry->size_word, ~(uint64_t)SIZE_ADOPT);
}

bool size_begin_growth(struct thread *thread, bp_file *file)
{
	/*
	 * We store the note and then load the flag. A cut sets SIZE_CUT, and then prepare_cut()
	 * loads the slots' notes. One of the two sees the other.
	 */
	atomic_store(&thread->slot->growing, file->id);
	return !(atomic_load(&file->entry->size_word) & SIZE_CUT);
}

void size_end_growth(struct thread *thread)
{
	PUBLISH(thread->slot->growing, 0);
}

int size_grow(struct session *session, bp_file *file, uint64_t from, uint64_t to)
{
	int result = size_begin_growth(&session->thread, file) ? 0 : SIZE_RETRY;

	if (result == 0 && file_size(file->entry) < to)
		result = reserve_space(session, file, from, to);
	if (result == 0 && !raise_size(file->entry, to))
		result = SIZE_RETRY;
	size_end_growth(&session->thread);
	return result;
}

/* Waits for the holders of a partial last page. With `trim`, it zeroes the page past the end. */
static int visit_last_page(struct session *session, uint32_t file, uint64_t size, bool trim)
{
	struct thread *thread = &session->thread;
	uint64_t tag = tag_make(file, size >> thread->seg->page_shift);
	int id = size % thread->seg->geometry.page_size ? hash_lookup(thread, tag) : 0;
	int result = id;

	/* An uncached page needs nothing: whoever reads it in from now on sees the new size. */
	while (id > 0) {
		uint32_t hold = hold_alloc(thread);

		result = page_lock_write(thread, hold, (uint32_t)id, tag);
		if (result == 0 && trim)
			file_trim_page(thread->seg, (uint32_t)id);
		page_unlock(thread, hold);
		hold_free(thread, hold);
		if (result != PAGE_MOVED)
			break;
		/* A shrink may have moved the page into another buffer, with its old bytes. */
		result = id = hash_lookup(thread, tag);
	}
	return result < 0 ? fail_page(session, result, tag) : 0;
}

static int visit_cut_pages(struct session *session, uint32_t file, uint64_t size, uint64_t old_size,
			   enum drop which)
{
	struct segment *seg = session->thread.seg;
	int64_t result =
		drop_range(session, file, pages_in(seg, size), pages_in(seg, old_size), which);

	return result < 0 ? (int)result : visit_last_page(session, file, size, which != DROP_NONE);
}

/* With `cut`, shortens the file to the entry's size. Otherwise raises that size to the file's. */
static int reconcile_length(struct session *session, uint32_t file, int fd, bool cut)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;
	int err = inode_stat(fd, &state);

	if (err == 0 && !cut)
		size_adopt(entry, state.size);
	if (err < 0 || !cut)
		return err;
	if (state.size < file_size(entry) ||
	    (change_detect(seg, file, &state) == OUTSIDE_REWRITTEN &&
	     liveness_test(seg, file_liveness_byte(file)) == 0))
		return -ESTALE;
	err = fd_cache_check_pool_lock(PEEK(session->pool), file, fd);
	if (err < 0)
		return err;
	own_write_begin(&session->thread, file);
	do
		err = ftruncate(fd, (off_t)file_size(entry)) < 0 ? last_error() : 0;
	while (err == -EINTR);
	own_write_end(&session->thread, file);
	if (err == 0)
		atomic_fetch_and(&entry->size_word, ~SIZE_FLAGS);
	return err;
}

/*
 * Drops the pages that a committed cut removes, and waits for the threads that are growing the
 * file.
 */
static int prepare_cut(struct session *session, uint32_t file)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = &thread->seg->files[file];
	int err = visit_cut_pages(session, file, file_size(entry), atomic_load(&entry->cut_from),
				  DROP_ALL);

	for (uint32_t id = slot_top(thread->seg); id > 0 && err == 0; id--) {
		err = wait_for_note(thread, id, &thread->seg->slots[id].growing, file);
		if (err < 0)
			error_set_wait(session, err, "the end of ", file);
	}
	return err;
}

int size_settle_locked(struct session *session, uint32_t file)
{
	bp_pool *pool = PEEK(session->pool);
	uint64_t flags = atomic_load(&pool->seg.files[file].size_word) & SIZE_FLAGS;
	bool cut = flags & SIZE_CUT;
	struct cached_fd *cached_fd;

	if (!flags || !file_in_use(&pool->seg.files[file]))
		return 0;
	int err = cut ? prepare_cut(session, file) : 0;

	if (err < 0)
		return err;
	err = fd_cache_get(pool, file, cut ? O_RDWR : O_RDONLY, &cached_fd);
	if (err == 0) {
		err = fd_cache_number(pool, cached_fd);
		if (err >= 0)
			err = reconcile_length(session, file, err, cut);
		fd_cache_put(cached_fd);
	}
	/* A file that is gone has no length to adopt. */
	if (err == -ESTALE && !cut)
		return 0;
	return err < 0 ? fail_io(&pool->seg, err, "cannot set the length of", file) : 0;
}

int size_settle(struct session *session, uint32_t file)
{
	if (!(atomic_load(&session->thread.seg->files[file].size_word) & SIZE_FLAGS))
		return 0;
	int err = file_lock(session, file);

	if (err < 0)
		return err;
	err = size_settle_locked(session, file);
	file_unlock(session, file);
	return err;
}

int size_settle_cut(struct session *session, bp_file *file)
{
	return atomic_load(&file->entry->size_word) & SIZE_CUT ? size_settle(session, file->id) : 0;
}

uint64_t size_current(struct session *session, bp_file *file)
{
	struct thread *thread = &session->thread;
	struct file_entry *entry = file->entry;
	uint64_t pending = atomic_load(&entry->size_word) & SIZE_FLAGS;

	/* A write-through file shows in its cache only what the file itself has, even in a cut. */
	if (pending == SIZE_ADOPT || (pending && atomic_load(&entry->flags) & BP_WRITE_THROUGH)) {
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

	if (word & SIZE_FLAGS && session_enter(file->pool, &session) == 0)
		return (int64_t)size_current(session, file);
	return (int64_t)(word >> SIZE_SHIFT);
}

static int cut(struct session *session, bp_file *file, uint64_t bytes)
{
	struct file_entry *entry = file->entry;
	uint64_t word = atomic_load(&entry->size_word);
	/*
	 * We wait for the pages' holders before the commit, so that giving up on one changes
	 * nothing.
	 */
	int err = visit_cut_pages(session, file->id, bytes, word >> SIZE_SHIFT, DROP_NONE);

	if (err < 0)
		return err;
	do
		atomic_store(&entry->cut_from, word >> SIZE_SHIFT);
	while (!atomic_compare_exchange_weak(&entry->size_word, &word,
					     bytes << SIZE_SHIFT | SIZE_CUT));
	return size_settle_locked(session, file->id);
}

static int extend(struct session *session, bp_file *file, uint64_t bytes)
{
	atomic_fetch_or(&file->entry->size_word, SIZE_ADOPT);

	int err = size_grow(session, file, file_size(file->entry), bytes);

	if (err == 0)
		size_adopt(file->entry, bytes);
	return err;
}

/* Growth that a dead thread began must not take effect after a truncation has returned. */
static int repair_growers(struct segment *seg, uint32_t file)
{
	for (uint32_t id = slot_top(seg); id > 0; id--) {
		int err =
			atomic_load(&seg->slots[id].growing) == file ? repair_if_dead(seg, id) : 0;

		if (err < 0)
			return fail_file(seg, err, "cannot set the length of", file);
	}
	return 0;
}

int size_extend(struct session *session, bp_file *file, uint64_t bytes)
{
	int err = file_lock(session, file->id);

	if (err < 0)
		return err;
	err = size_settle_locked(session, file->id);
	if (err == 0 && bytes > file_size(file->entry))
		err = extend(session, file, bytes);
	file_unlock(session, file->id);
	return err;
}

int size_take_back(struct session *session, bp_file *file, uint64_t grown, uint64_t bytes)
{
	uint64_t word = grown << SIZE_SHIFT;
	int err = file_lock(session, file->id);

	if (err < 0)
		return err;
	err = size_settle_locked(session, file->id);
	if (err == 0) {
		atomic_store(&file->entry->cut_from, grown);
		atomic_compare_exchange_strong(&file->entry->size_word, &word,
					       bytes << SIZE_SHIFT | SIZE_CUT);
		err = size_settle_locked(session, file->id);
	}
	file_unlock(session, file->id);
	return err;
}

int bp_truncate(bp_file *file, uint64_t bytes)
{
	struct session *session;

	if (!file)
		return fail_null();
	struct segment *seg = &file->pool->seg;
	int err = file_check_writable(file);

	if (err == 0)
		err = repair_growers(seg, file->id);
	if (err < 0 || (bytes <= INT64_MAX >> SIZE_SHIFT &&
			atomic_load(&file->entry->size_word) == bytes << SIZE_SHIFT))
		return err;
	if (bytes > MAX_FILE_PAGES << seg->page_shift)
		return fail_file(seg, -EFBIG, "cannot grow", file->id);
	if (file->flags & BP_CHECKSUM && bytes % seg->geometry.page_size)
		return fail(-EINVAL,
			    "%s has checksums, so its length must be whole pages, not %" PRIu64
			    " bytes",
			    path_of(seg, file->id).text, bytes);
	err = session_enter(file->pool, &session);
	if (err == 0)
		err = file_lock(session, file->id);
	if (err < 0)
		return err;
	err = size_settle_locked(session, file->id);
	if (err == 0 && bytes < file_size(file->entry))
		err = cut(session, file, bytes);
	else if (err == 0)
		err = extend(session, file, bytes);
	file_unlock(session, file->id);
	return err;
}
