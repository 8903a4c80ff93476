/*
 * Sharing a write-through file with outsiders.
 *
 * The entry's `vouched` is the fingerprint that the file had when the cache last agreed with it,
 * taken so that any later write changes it. It is set under the file's lock. A death after a write,
 * or in this module, leaves one that does not match, which costs only the cached pages.
 */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/file/open_close.h"
#include "lib/os/change_detect.h"
#include "lib/os/fd_cache.h"
#include "lib/store/drop.h"
#include "lib/store/length.h"
#include "shm/base/cancel.h"
#include "shm/lock/filetable.h"

static int check_handle(const bp_file *file)
{
	if (!file)
		return fail(-EINVAL, "the file is NULL");
	if (!(file->flags & BP_WRITE_THROUGH))
		return fail(-EINVAL,
			    "%s is not open with BP_WRITE_THROUGH, so nobody else may write to it",
			    path_of(&file->pool->seg, file->id).text);
	return 0;
}

/*
 * Makes the cache agree with the file. The caller holds the file's lock. With `trusted`, the cached
 * pages are right as far as the file still reaches. Returns 1 if it dropped all the pages, 0 if
 * not, or an error.
 */
static int adopt_file(struct session *session, bp_file *file, bool trusted)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = file->entry;
	struct inode_state state;
	int fd = fd_cache_number(file->pool, file->plain);
	int err = fd < 0 ? fd : inode_stat(fd, &state);

	if (err < 0)
		return fail_io(seg, err, "cannot examine", file->id);
	if (times_fingerprint(&state) == atomic_load(&entry->vouched))
		return 0;
	atomic_store(&entry->vouched, 0);

	/* Outsiders' changes are in the length, so a cut that a dead thread left is void. */
	trusted = trusted && !(atomic_load(&entry->size_word) & SIZE_FINAL_CUT);

	uint64_t old_size = file_size(entry);
	/* The size is set before the drop, so a page read in meanwhile has the right length. */
	int64_t result = length_adopt(session, file->id, fd);
	uint64_t size = file_size(entry);

	if (result == 0 && (!trusted || size < old_size))
		result = drop_range(session, file->id, trusted ? size >> seg->page_shift : 0,
				    MAX_FILE_PAGES, DROP_ALL);
	if (result < 0)
		return (int)result;
	file_set_size_state(entry, SIZE_STEADY);
	/* We record the times too, so that the last close and the next open trust the pages. */
	err = times_record(entry, fd, &state);
	if (err < 0)
		return fail_io(seg, err, "cannot examine", file->id);
	if (times_settle(entry, fd, &state, true))
		atomic_store(&entry->vouched, times_fingerprint(&state));
	return !trusted;
}

static int lock_and_adopt(bp_file *file, bool trusted)
{
	NO_CANCEL();
	struct session *session;
	int result = handle_enter(file, &session);

	if (result == 0)
		result = file_lock(session, file->id);
	if (result < 0)
		return result;
	result = adopt_file(session, file, trusted);
	file_unlock(session, file->id);
	return result;
}

int bp_refresh(bp_file *file)
{
	struct inode_state state;
	int err = check_handle(file);

	if (err < 0)
		return err;
	/* The fd's cookie needs no check: a reused number gives another file's fingerprint. */
	if (handle_is_open(file) && inode_stat(PEEK(file->plain->fd), &state) == 0 &&
	    times_fingerprint(&state) == atomic_load(&file->entry->vouched))
		return 0;
	return lock_and_adopt(file, false);
}

int bp_vouch(bp_file *file)
{
	int result = check_handle(file);

	if (result == 0)
		result = lock_and_adopt(file, true);
	return result < 0 ? result : 0;
}
