/*
 * Finding, recovering or making the journal of a file's folder.
 *
 * The journal's members_lock guards its making and each new member. After a death, a journal file
 * that is not yet live is removed by the next recovery, and the next join syncs a member's unsynced
 * record.
 */
#include "lib/file/journal_join.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/entry.h"
#include "lib/file/journal_leave.h"
#include "lib/file/journal_table.h"
#include "lib/file/locks.h"
#include "lib/file/reconcile.h"
#include "lib/journal/append.h"
#include "lib/journal/drain.h"
#include "lib/journal/journal_fd.h"
#include "lib/journal/journal_sync.h"
#include "lib/journal/recovery.h"
#include "lib/os/bytes.h"
#include "lib/os/folder.h"
#include "lib/os/rights.h"
#include "lib/store/flush.h"
#include "lib/store/fsync.h"
#include "shm/base/random.h"
#include "shm/base/wakeup.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/pool/occupy.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CREATION_TRIES 8 /* An opener may take our new, empty journal for a leftover. */

static int recover(struct session *session, const char *path, const char *wanted)
{
	struct recovery recovery = {.session = session, .path = path, .wanted = wanted};
	uint64_t start = monotonic_ns();
	int err = journal_recover(&recovery);

	if ((recovery.recovered && !wait_was_interrupted(err)) || err == -EBADMSG ||
	    err == -ESTALE || err == -EPROTO) {
		struct event event =
			event_begin(session->thread.seg, EVENT_RECOVERY, session->thread.id);

		event.duration_ns = monotonic_ns() - start;
		event.value = recovery.recovered;
		event.error = -err;
		event.serious = true;
		event_set_path(&event, path);
		event_end(session->thread.seg, &event);
	}
	count(&session->thread, COUNT_journal_recoveries, err == 0 && recovery.recovered);
	return err;
}

/* Gives the journal's file an entry, or its entry the path that it has now. Returns the entry. */
static int enter_file(struct session *session, uint32_t journal, int fd,
		      const struct inode_state *state)
{
	struct file_identity gone = {0};
	uint32_t file;
	int result = entry_lock(session, fd, state, &gone, &file);

	if (result != 0)
		return result < 0
			       ? result
			       : fail(-ESTALE, "a journal was removed while it was being opened");
	atomic_store(&session->thread.seg->files[file].journal, journal);
	name_unlock(session, file);
	return (int)file;
}

/*
 * Returns 1 if the journal's file is at `path`. If it is gone and its users are dead, the members
 * become plain files, whose next opens look for an outsider's changes. Needs members_lock.
 */
static int check_in_place(struct session *session, uint32_t journal, const char *path)
{
	bp_pool *pool = PEEK(session->pool);
	uint32_t own = atomic_load(&journal_at(&pool->seg, journal)->file);
	struct file_identity identity;
	struct inode_state state;

	if (!own)
		return 0;
	file_identity(&pool->seg.files[own], &identity);

	int fd = inode_look(pool, path, O_NOFOLLOW, &state);
	int result = fd >= 0 && identity_equal(&identity, &state.identity);

	if (result && strcmp(path, path_of(&pool->seg, own).text) != 0 &&
	    (result = enter_file(session, journal, fd, &state)) > 0)
		result = 1;
	if (fd >= 0)
		close(fd);
	if (result != 0)
		return result;
	if (fd < 0 && fd != -ENOENT)
		return fail_errno(fd, "cannot look for %s", path);
	if (journal_has_open_member(&pool->seg, journal))
		return fail(-ESTALE,
			    "the journal %s was removed or replaced; close the folder's durable "
			    "files, and open them again",
			    path);
	/* A recovery by another pool must not pass for the write in which a user of ours died. */
	(void)repair_all(&pool->seg);
	for (uint32_t file = 0; (file = member_next(&pool->seg, journal, file));)
		atomic_store(&pool->seg.files[file].unrecorded, 0);
	return journal_give_up(session, journal);
}

/* Returns as check_in_place() does, and 0 if the pool has no journal there. */
static int check_own(struct session *session, const char *path)
{
	int journal = journal_lock_path(session, path, false);

	if (journal <= 0)
		return journal;
	int result = check_in_place(session, (uint32_t)journal, path);

	members_unlock(session, (uint32_t)journal);
	return result;
}

int journal_prepare_folder(struct session *session, const char *path)
{
	char journal_path[PATH_MAX];

	if (strcmp(path_name(path), JOURNAL_NAME) == 0)
		return fail(-EINVAL,
			    "%s has the name of a journal, which only the pool itself may use",
			    path);
	/* No journal can have been made where its path would be too long. */
	if (path_beside(path, JOURNAL_NAME, journal_path) < 0)
		return 0;
	int result = check_own(session, journal_path);

	if (result == 0)
		result = recover(session, journal_path, path_name(path));
	/* Another user of this pool may have made the journal meanwhile. */
	if (result == -EBUSY && journal_of_path(PEEK(session->pool), path) > 0 &&
	    check_own(session, journal_path) > 0)
		result = 0;
	return result < 0 ? result : 0;
}

/* Whoever can use the pool can read the records there too, and must be able to write them out. */
static void share_like_segment(bp_pool *pool, int fd)
{
	struct stat st;
	int segment = segment_fd(&pool->seg);
	bool shared = segment >= 0 && fstat(segment, &st) == 0 && st.st_mode & S_IWGRP &&
		      fchown(fd, (uid_t)-1, st.st_gid) == 0;

	/* Some file systems have no modes. */
	(void)fchmod(fd, shared ? 0660 : 0600);
}

/* Returns -EAGAIN if an opener has removed the file. */
static int write_first_header(struct session *session, int fd, const char *path,
			      struct journal_header *header, struct inode_state *state)
{
	bp_pool *pool = PEEK(session->pool);
	char sector[JOURNAL_SECTOR];
	int err = journal_lock_fd(session, fd, false);

	if (err == 0)
		err = inode_identify(fd, state);
	if (err < 0 || !state->links)
		return err < 0 ? err : -EAGAIN;
	share_like_segment(pool, fd);
	header->identity = state->identity;
	header_encode(sector, header);
	err = file_size_limit() < sizeof(sector) ? -EFBIG
						 : bytes_write(fd, sector, sizeof(sector), 0);
	if (err == 0)
		err = bytes_sync(fd);
	if (err < 0)
		(void)rights_unlink(pool, path);
	return err;
}

/* The last store makes the journal live. Its folder is synced before its first frame. */
static int start(struct session *session, uint32_t journal, int fd,
		 const struct journal_header *header, const struct inode_state *inode)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	int file = segment_reserve(seg, ring_of(seg, journal), journal_ring_bytes(&seg->geometry));

	file = file < 0 ? fail_errno(file, "cannot get shared memory for a journal")
			: enter_file(session, journal, fd, inode);
	if (file < 0)
		return file;
	drain_set_cursor(state, header->epoch, header->position, 0, header->position);
	atomic_store(&state->first_epoch, header->epoch);
	atomic_store(&state->salt, header->salt);
	atomic_store(&state->synced_offset, 0);
	atomic_store(&state->doubtful, 0);
	atomic_store(&state->delayed, 0);
	atomic_store(&state->retry_position, 0);
	atomic_store(&state->prepared[0], 0);
	atomic_store(&state->prepared[1], 0);
	atomic_store(&state->last_id, 0);
	atomic_store(&state->file, (uint32_t)file);
	wakeup_now(seg->header);
	return 0;
}

/* Returns an fd that holds the new journal's lock, or an error. */
static int create(struct session *session, uint32_t journal, const char *path)
{
	bp_pool *pool = PEEK(session->pool);
	struct journal_header header = {
		.salt = random_word() | 1,
		.epoch = 2,
		.position = atomic_load(&journal_at(&pool->seg, journal)->head)};
	struct inode_state state = {0};
	int err = -EAGAIN;

	for (int tries = 0; tries < CREATION_TRIES && (err == -EAGAIN || err == -EEXIST); tries++) {
		int fd = rights_create(pool, path, O_RDWR | O_EXCL, 0600);

		if (fd == -EEXIST && (err = recover(session, path, NULL)) < 0)
			return err;
		err = fd < 0 ? fd : write_first_header(session, fd, path, &header, &state);
		if (err == 0 && (err = start(session, journal, fd, &header, &state)) < 0) {
			(void)rights_unlink(pool, path);
			close(fd);
			return err;
		}
		if (err == 0)
			return fd;
		if (fd >= 0)
			close(fd);
	}
	return fail_errno(err, "cannot create the journal %s", path);
}

/* The caller holds members_lock. */
static int add_member(struct session *session, uint32_t journal, uint32_t file)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	struct file_entry *entry = &session->thread.seg->files[file];
	int err = members_settle_names(session, journal);

	if (err < 0)
		return err;
	/* The names of the file and of the journal are stored before the record that needs them. */
	atomic_store(&state->names_unsynced, 1);
	atomic_store(&entry->replaying, false);
	atomic_store(&entry->replayed, (uint32_t)atomic_load(&entry->changes));
	atomic_store(&entry->journal, journal);
	err = append_member(session, file, atomic_fetch_add(&state->last_id, 1) + 1);
	if (err == 0)
		err = journal_sync(session, journal, JOURNAL_ALL);
	if (err == 0)
		atomic_store(&state->names_unsynced, 0);
	return err;
}

/* The handle keeps the journal open, and so locked, for as long as it lives. */
static int keep_journal_open(struct session *session, bp_file *file, uint32_t journal)
{
	uint32_t own = atomic_load(&journal_at(session->thread.seg, journal)->file);
	struct cached_fd *cached_fd;
	int err = fd_cache_attach(file->pool, own, -1, O_RDWR, false, &cached_fd);

	if (err < 0)
		return fail_io(session->thread.seg, err, "cannot open the journal", own);
	if (file->journal_fd)
		fd_cache_detach(file->pool, file->journal_fd);
	file->journal_fd = cached_fd;
	return journal_check_linked(session, journal);
}

/* Ops are replayed over what the file holds now, so that must be stored, whoever wrote it. */
static int store_file(struct session *session, bp_file *file)
{
	struct inode_state state;
	int err = fd_cache_number(file->pool, file->plain);

	if (err >= 0)
		err = inode_stat_size(err, &state);
	if (err < 0)
		return fail_io(session->thread.seg, err, "cannot examine", file->id);
	if (state.links > 1)
		return fail(-EMLINK,
			    "%s cannot be durable with %u hard links: an open by another would not "
			    "find its journal",
			    path_of(session->thread.seg, file->id).text, state.links);
	err = flush_file(session, file->id, COUNT_buffers_sync);
	if (err < 0)
		return err;
	file_changed(file->entry, false);
	return fsync_file(session, file->id, true);
}

/* Locks the folder's journal. Its last closer may have died just after it removed the file. */
static int claim_journal(struct session *session, const char *path)
{
	for (;;) {
		int journal = journal_lock_path(session, path, true);

		if (journal < 0 ||
		    !atomic_load(&journal_at(session->thread.seg, (uint32_t)journal)->file))
			return journal;
		int result = check_in_place(session, (uint32_t)journal, path);

		if (result > 0)
			return journal;
		members_unlock(session, (uint32_t)journal);
		if (result < 0)
			return result;
	}
}

/* Joins a file that is no member yet, and makes the folder's journal if there is none. */
static int join_first(struct session *session, bp_file *file)
{
	char path[PATH_MAX];
	int err = path_beside(path_of(session->thread.seg, file->id).text, JOURNAL_NAME, path);

	if (err < 0)
		return fail_file(session->thread.seg, err, "cannot journal", file->id);
	err = journal_forget(session, file->id);
	if (err == 0)
		err = store_file(session, file);

	int found = err < 0 ? err : claim_journal(session, path);

	if (found < 0)
		return found;
	uint32_t journal = (uint32_t)found;
	int fd = atomic_load(&journal_at(session->thread.seg, journal)->file)
			 ? 0
			 : create(session, journal, path);

	err = fd < 0 ? fd : keep_journal_open(session, file, journal);
	if (fd > 0)
		close(fd);
	if (err == 0)
		err = add_member(session, journal, file->id);
	if (err < 0 && !atomic_load(&file->entry->journal_id)) {
		atomic_store(&file->entry->journal, 0);
		journal_remove_if_empty(session, journal);
	}
	members_unlock(session, journal);
	return err;
}

int journal_join(struct session *session, bp_file *file)
{
	struct file_entry *entry = file->entry;
	int err = names_reconcile(session, file->id);

	/* After a power cut nobody could find a file without a name. */
	if (err < 0 || atomic_load(&entry->name) != NAME_LINKED)
		return err;
	if (!atomic_load(&entry->journal_id))
		return join_first(session, file);
	err = keep_journal_open(session, file, atomic_load(&entry->journal));
	/* Whoever made the file a member may have died before the sync. */
	return err < 0 ? err
		       : journal_sync(session, atomic_load(&entry->journal),
				      atomic_load(&entry->journal_joined));
}
