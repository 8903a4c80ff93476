/*
 * Giving a durable file back what a failed write-back has lost.
 *
 * No checkpoint ends while a member's sync_error stands, so the journal has every change since the
 * file's last good fsync. That error keeps readers from the half-replayed file, also after a death
 * here, and makes each write-back take the length lock. One that is older than the error writes
 * only what the replay leaves too.
 */
#include "lib/file/journal_mend.h"

#include "lib/base/describe.h"
#include "lib/file/journal_table.h"
#include "lib/file/size.h"
#include "lib/journal/journal_sync.h"
#include "lib/journal/live_replay.h"
#include "lib/os/deferred_close.h"
#include "lib/store/evict.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "lib/store/length.h"
#include "lib/store/target.h"
#include "shm/base/futex.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/pool/occupy.h"
#include "shm/table/tier.h"

#define HOLDER_NAPS 250 /* Of a millisecond each, for all pages together. A pin may never end. */

/*
 * A miss that did not hear of the error may have cached older bytes, and a put may have built on
 * them. Such a page is written before the replay, which corrects it, and is read again afterwards.
 */
static int evict_pages(struct session *session, uint32_t file)
{
	struct segment *seg = session->thread.seg;
	uint32_t naps = 0;

	(void)repair_all(seg);

	int result = flush_file_unheld(session, file);
	bool suspended = tier_suspend_file(&session->thread, file);

	/* A shrink moves pages to lower buffers, so this goes downwards too. */
	for (uint32_t id = buffer_top(seg); id > 0 && result >= 0; id--) {
		uint64_t tag = atomic_load(&seg->buffers[id].tag);

		while (tag_file(tag) == file && atomic_load(&seg->buffers[id].tag) == tag &&
		       (result = evict_and_free(session, id, tag)) == 0 && naps++ < HOLDER_NAPS)
			sleep_ns(MILLISECOND_NS);
	}
	if (suspended)
		tier_resume_file(&seg->files[file]);
	return result < 0 ? result : 0;
}

/* The caller holds the length lock, so that target_end() records the length that is left. */
static int replay_into(struct session *session, uint32_t journal, uint32_t file, uint64_t end)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	struct target target = {.file = file, .data = true};
	int err = target_begin(session, &target, false, file_size(entry));

	if (err < 0)
		return fail_io(seg, err, "cannot mend", file);
	/* The replay seeks, which would disturb the cached fd. */
	int fd = target_open_witness(session, &target);

	if (fd < 0) {
		err = fail_io(seg, fd, "cannot mend", file);
	} else {
		/*
		 * The replay cuts the file for a while. A death then must not pass for an
		 * outsider's cut.
		 */
		atomic_store(&entry->disk_size, 0);
		err = live_replay(session, journal, end,
				  &(struct replica){atomic_load(&entry->journal_id), fd}, 1);
		deferred_close_fd(fd);
	}
	target_end(session, &target);
	return err;
}

int journal_mend(struct session *session, uint32_t file)
{
	uint32_t journal = atomic_load(&session->thread.seg->files[file].journal);
	int result = size_settle_locked(session, file);

	if (result == 0)
		result = evict_pages(session, file);
	if (result == 0)
		result = length_lock(session, file);
	if (result < 0)
		return result;
	result = journal_sync(session, journal, JOURNAL_ALL);
	if (result == 0)
		result =
			replay_into(session, journal, file,
				    atomic_load(&journal_at(session->thread.seg, journal)->synced));
	if (result == 0)
		result = fsync_clear_error(session, file);
	length_unlock(session, file);
	return result;
}

int journal_mend_closed(struct session *session, uint32_t file)
{
	struct segment *seg = session->thread.seg;
	struct file_entry *entry = &seg->files[file];
	uint32_t journal = atomic_load(&entry->journal);
	int err = size_settle_locked(session, file);

	/* A checkpoint looks for `replaying` under this lock, before its journal forgets. */
	if (err < 0 || (err = members_lock(session, journal)) < 0)
		return err;
	err = journal_sync(session, journal, JOURNAL_ALL);

	uint64_t end = atomic_load(&journal_at(seg, journal)->synced);

	members_unlock(session, journal);
	if (err < 0 || (err = length_lock(session, file)) < 0)
		return err;
	err = replay_into(session, journal, file, end);
	if (err == 0) {
		uint64_t changes = atomic_load(&entry->changes);

		/* The replay has synced every byte that the file's writes could have lost. */
		file_raise_checked(seg, file, changes);
		atomic_store(&entry->replayed, (uint32_t)changes);
	}
	length_unlock(session, file);
	return err;
}
