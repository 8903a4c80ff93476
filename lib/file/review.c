/*
 * Deciding what becomes of the cached pages of a file that an outsider may have changed.
 *
 * The times are recorded last, so after a death the next open decides again.
 */
#include "lib/file/review.h"

#include "lib/base/describe.h"
#include "lib/file/journal_leave.h"
#include "lib/os/change_detect.h"
#include "lib/store/drop.h"
#include "lib/store/fsync.h"
#include "lib/store/length.h"
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"

static int record_times(struct segment *seg, uint32_t file, int fd)
{
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;
	int err = times_record(entry, fd, &state);

	if (err < 0)
		return fail_file(seg, err, "cannot examine", file);
	atomic_store(&entry->doubtful, 0);
	atomic_store(&entry->distrusted, 0);
	return 0;
}

/* Gives up all pages and takes the file's own length and times. */
static int start_afresh(struct session *session, uint32_t file, int fd)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	int64_t lost = journal_forget(session, file);

	if (lost == 0)
		lost = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_ALL);
	if (lost < 0)
		return (int)lost;
	count(&session->thread, COUNT_pages_discarded, (uint64_t)lost);
	file_set_size_state(entry, SIZE_STEADY);
	atomic_store(&entry->write_error, 0);
	atomic_store(&entry->unrecorded, 0);

	int err = length_adopt(session, file, fd);

	return err < 0 ? err : record_times(session->thread.seg, file, fd);
}

/* The dirty pages stay, and with them whatever length the pool's own last change gave the file. */
static int keep_dirty_pages(struct session *session, uint32_t file, int fd, uint64_t length)
{
	struct file_entry *entry = &session->thread.seg->files[file];

	atomic_store(&entry->distrusted, 1);
	if (!(atomic_load(&entry->size_word) & SIZE_FINAL_CUT))
		atomic_raise(&entry->disk_size, length);

	int64_t result = drop_range(session, file, 0, MAX_FILE_PAGES, DROP_CLEAN);

	if (result == 0)
		result = record_times(session->thread.seg, file, fd);
	if (result == 0)
		atomic_store(&entry->unrecorded, 0);
	return (int)result;
}

int review_closed_file(struct session *session, uint32_t file, int fd, bool keep)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;

	/*
	 * The dead may have left pages listed as dirty, or a commit that has yet to raise the size.
	 */
	if (atomic_load(&entry->dirty_count))
		(void)repair_all(seg);

	int change = change_detect(seg, file, fd, &state);

	if (change < 0)
		return fail_file(seg, change, "cannot examine", file);
	/* After a mere touch the journal may be let go only if the file really has all its puts. */
	if (change == OUTSIDE_MODIFIED && atomic_load(&entry->journal_id) &&
	    !atomic_load(&entry->dirty_count)) {
		int err = fsync_file(session, file, true);

		if (err < 0 && !atomic_load(&entry->sync_error))
			return err;
	}
	bool doubtful = change_is_doubtful(entry, change);

	if (doubtful && !keep)
		return fail_io(seg, -ESTALE, "cannot open", file);
	if (change == OUTSIDE_NONE && !change_outdates_pages(entry, change, &state) &&
	    !atomic_load(&entry->distrusted) && !atomic_load(&entry->unrecorded)) {
		atomic_store(&entry->known_as_read, state.atime_ns > state.mtime_ns);
		return 0;
	}
	int err = change <= OUTSIDE_TOUCHED || doubtful
			  ? keep_dirty_pages(session, file, fd, state.size)
			  : start_afresh(session, file, fd);

	return err < 0 ? err : 1;
}
