/* Reading and setting a file's size: bp_size(), bp_truncate() and bp_extend(). */
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/cut.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/locks.h"
#include "lib/file/open_close.h"
#include "lib/file/size.h"
#include "lib/journal/append.h"
#include "lib/store/length.h"
#include "shm/base/cancel.h"
#include "shm/lock/filetable.h"

#include <inttypes.h>

int64_t bp_size(bp_file *file)
{
	struct session *session;

	if (!file)
		return fail_null();
	int err = handle_is_open(file) ? 0 : handle_enter(file, &session);
	uint64_t word = atomic_load(&file->entry->size_word);

	if (err < 0)
		return err;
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
	if (atomic_load(&file->entry->journal)) {
		err = append_growth(session, file->id, bytes);
	} else {
		file_set_size_state(file->entry, SIZE_EXTENDING);
		err = length_extend(session, file->id, bytes);
		size_adopt(file->entry, err < 0 ? 0 : bytes);
	}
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

	if (handle_is_open(file) && !(word & SIZE_STATE) &&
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
	int err = handle_enter(file, &session);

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
	journal_tend_if_due(session);
	return err;
}

int bp_truncate(bp_file *file, uint64_t bytes)
{
	NO_CANCEL();
	if (!file)
		return fail_null();
	int err = file_check_writable(file);

	return err < 0 ? err : set_size(file, bytes, true);
}

int bp_extend(bp_file *file, uint64_t bytes)
{
	NO_CANCEL();
	if (!file)
		return fail_null();
	int err = file_check_writable(file);

	return err < 0 ? err : set_size(file, bytes, false);
}
