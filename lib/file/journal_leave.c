/*
 * Ending a file's membership of its journal.
 *
 * The entry names its journal until the OP_DROP is stored. Until then no plain writer gets in,
 * since a recovery would replay old ops over its work.
 */
#include "lib/file/journal_leave.h"

#include "lib/file/journal_table.h"
#include "lib/journal/append.h"
#include "lib/journal/journal_sync.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "shm/lock/journal_ring.h"

static int drop(struct session *session, uint32_t file, bool if_stored)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);

	if (!journal || file == atomic_load(&journal_at(session->thread.seg, journal)->file))
		return 0;
	int result = members_lock(session, journal);

	if (result < 0)
		return result;
	if (atomic_load(&entry->journal_id))
		result = append_drop(session, file, if_stored);
	if (result == 0)
		result = journal_sync(session, journal, JOURNAL_ALL);
	if (result == 0) {
		atomic_store(&entry->journal, 0);
		journal_remove_if_empty(session, journal);
	}
	members_unlock(session, journal);
	return result < 0 ? result : 0;
}

int journal_leave(struct session *session, uint32_t file)
{
	const struct file_entry *entry = &session->thread.seg->files[file];
	bool store = atomic_load(&entry->journal_id) && atomic_load(&entry->name) != NAME_DELETED;
	int result = store ? flush_file_unheld(session, file) : 0;

	if (store && result >= 0)
		result = fsync_file(session, file, true);
	return result < 0 ? result : drop(session, file, store);
}

int journal_forget(struct session *session, uint32_t file)
{
	return drop(session, file, false);
}
