/*
 * The pool's table of journals, one for each folder that has durable files.
 *
 * A place is claimed before its file is made, and freed after that is removed. What a death leaves
 * in between has no members, and the next user of the folder takes it over.
 */
#include "lib/file/journal_table.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/file/locks.h"
#include "lib/journal/append.h"
#include "lib/journal/drain.h"
#include "lib/journal/journal_sync.h"
#include "lib/os/fd_cache.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <unistd.h>

static uint32_t journal_of_folder(const struct segment *seg, struct folder_identity folder)
{
	for (uint32_t journal = 0; (journal = journal_next(seg, journal));) {
		const struct journal *state = journal_at(seg, journal);

		if (atomic_load(&state->folder_inode) == folder.inode &&
		    atomic_load(&state->folder_device) == folder.device)
			return journal;
	}
	return 0;
}

static int find_folder(bp_pool *pool, const char *path, struct folder_identity *folder)
{
	int err = folder_find(pool, path, folder);

	return err < 0 ? fail_errno(err, "cannot examine the folder of %s", path) : 0;
}

int journal_of_path(bp_pool *pool, const char *path)
{
	struct folder_identity folder;

	if (!journal_next(&pool->seg, 0))
		return 0;
	int err = find_folder(pool, path, &folder);

	return err < 0 ? err : (int)journal_of_folder(&pool->seg, folder);
}

uint32_t member_next(const struct segment *seg, uint32_t journal, uint32_t after)
{
	for (uint32_t file = after + 1; file <= file_top(seg); file++)
		if (atomic_load(&seg->files[file].journal) == journal &&
		    file != atomic_load(&journal_at(seg, journal)->file))
			return file;
	return 0;
}

bool journal_has_open_member(struct segment *seg, uint32_t journal)
{
	for (uint32_t file = 0; (file = member_next(seg, journal, file));)
		if (file_is_open(seg, file) != 0)
			return true;
	return false;
}

/* Returns 1 if the name that was to change is gone, else 0 or an error. */
static int has_moved(bp_pool *pool, const struct journal *state)
{
	struct path own = path_of(&pool->seg, atomic_load(&state->file));
	char path[PATH_MAX];
	int fd = path_beside(own.text, state->moving_from, path);

	if (folder_identify(pool, own.text).inode != atomic_load(&state->folder_inode))
		return fail_io(&pool->seg, -ESTALE, "cannot look for", atomic_load(&state->file));
	if (fd == 0)
		fd = rights_open(pool, path, O_PATH | O_NOFOLLOW);
	if (fd >= 0)
		close(fd);
	return fd >= 0 || fd == -ENOENT ? fd < 0 : fail_errno(fd, "cannot look for %s", path);
}

int members_settle_names(struct session *session, uint32_t journal)
{
	struct journal *state = journal_at(session->thread.seg, journal);

	if (!atomic_load(&state->names_unsynced))
		return 0;
	int result = atomic_load(&state->moving) ? has_moved(PEEK(session->pool), state) : 0;

	/* Even without an OP_MOVE, this op gives the sync a frame, so it syncs the folder. */
	if (result >= 0)
		result = append_op(session, journal,
				   &(struct op){.type = OP_OUTCOME, .offset = (uint64_t)result});
	if (result == 0)
		result = journal_sync(session, journal, JOURNAL_ALL);
	if (result < 0)
		return result;
	atomic_store(&state->moving, 0);
	atomic_store(&state->names_unsynced, 0);
	return 0;
}

static int lock_unsettled(struct session *session, uint32_t journal)
{
	struct journal *state = journal_at(session->thread.seg, journal);
	int err = lock_acquire(&session->thread, &state->members_lock);

	return err < 0 ? fail_wait(session, err, "the members of ", atomic_load(&state->file)) : 0;
}

int members_lock(struct session *session, uint32_t journal)
{
	int err = lock_unsettled(session, journal);

	if (err == 0 && (err = members_settle_names(session, journal)) < 0)
		members_unlock(session, journal);
	return err;
}

void members_unlock(struct session *session, uint32_t journal)
{
	lock_release(&session->thread, &journal_at(session->thread.seg, journal)->members_lock);
}

static int claim_place(struct session *session, struct folder_identity folder)
{
	struct segment *seg = session->thread.seg;
	int err = table_lock(session);
	uint64_t used = atomic_load(&seg->header->journals_used);

	if (err < 0)
		return err;
	if (journal_of_folder(seg, folder)) {
		err = 0;
	} else if (used == UINT64_MAX) {
		err = fail(-EMFILE,
			   "a pool can have durable files open in %d folders at a time; close "
			   "some, or run a checkpoint",
			   MAX_JOURNALS);
	} else {
		uint32_t journal = (uint32_t)__builtin_ctzll(~used) + 1;

		atomic_store(&journal_at(seg, journal)->folder_device, folder.device);
		atomic_store(&journal_at(seg, journal)->folder_inode, folder.inode);
		atomic_store(&seg->header->journals_used, used | journal_bit(journal));
	}
	table_unlock(session);
	return err;
}

int journal_lock_path(struct session *session, const char *path, bool claim)
{
	struct segment *seg = session->thread.seg;

	if (!claim && !journal_next(seg, 0))
		return 0;
	struct folder_identity folder;
	int err = find_folder(PEEK(session->pool), path, &folder);

	if (err < 0)
		return err;
	if (!folder.inode)
		return claim ? fail(-ESTALE,
				    "cannot reach the folder of %s, where its journal belongs",
				    path)
			     : 0;
	for (;;) {
		uint32_t journal = journal_of_folder(seg, folder);

		err = journal ? lock_unsettled(session, journal)
		      : claim ? claim_place(session, folder)
			      : 0;
		if (err < 0 || (!journal && !claim))
			return err;
		if (journal && journal_of_folder(seg, folder) == journal)
			return (int)journal;
		if (journal)
			members_unlock(session, journal);
	}
}

/* The caller holds sync_lock and drain_lock, so nobody is writing or about to. */
static void free_place(struct session *session, uint32_t journal)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);
	uint32_t own = atomic_load(&state->file);
	uint64_t head = atomic_load(&state->head);

	for (uint32_t file = 0; (file = member_next(seg, journal, file));) {
		atomic_store(&seg->files[file].journal_id, 0);
		atomic_store(&seg->files[file].journal, 0);
	}
	atomic_store(&state->moving, 0);
	atomic_store(&state->names_unsynced, 0);
	atomic_raise(&state->drained, head);
	atomic_raise(&state->synced, head);
	if (own) {
		atomic_store(&seg->files[own].sync_error, 0);
		atomic_store(&seg->files[own].name, NAME_DELETED);
		/* A death here leaves the entry as a member without an id, which is soon let go. */
		atomic_store(&state->file, 0);
		atomic_store(&seg->files[own].journal, 0);
	}
	segment_give_back(seg, ring_of(seg, journal), journal_ring_bytes(&seg->geometry));
}

int journal_give_up(struct session *session, uint32_t journal)
{
	struct segment *seg = session->thread.seg;
	struct lock *sync_lock = &journal_at(seg, journal)->sync_lock;
	int err = lock_acquire(&session->thread, sync_lock);

	if (err < 0)
		return fail_wait(session, err, "the sync of a journal", 0);
	err = drain_lock(session, journal);
	if (err == 0) {
		free_place(session, journal);
		drain_unlock(session, journal);
	}
	lock_release(&session->thread, sync_lock);
	if (err == 0 && (err = table_lock(session)) == 0) {
		atomic_fetch_and(&seg->header->journals_used, ~journal_bit(journal));
		table_unlock(session);
	}
	fd_cache_trim(PEEK(session->pool));
	return err;
}

/* Returns whether the journal's file is no longer in its folder. */
static bool unlink_journal(bp_pool *pool, const struct journal *state)
{
	uint32_t own = atomic_load(&state->file);
	struct path path = path_of(&pool->seg, own);
	struct file_identity identity;

	file_identity(&pool->seg.files[own], &identity);

	int fd = inode_find(pool, path.text, &identity);

	if (fd < 0)
		return fd == -ESTALE &&
		       folder_check_on(pool, path.text, atomic_load(&state->folder_device));
	close(fd);
	return rights_unlink(pool, path.text) == 0;
}

/* Every member's OP_DROP is stored, so a journal that comes back after a power cut does nothing. */
void journal_remove_if_empty(struct session *session, uint32_t journal)
{
	struct segment *seg = session->thread.seg;
	struct journal *state = journal_at(seg, journal);

	if (!(atomic_load(&seg->header->journals_used) & journal_bit(journal)) ||
	    member_next(seg, journal, 0) || lock_try(&session->thread, &state->checkpoint_lock) < 0)
		return;
	if (!atomic_load(&state->file) || unlink_journal(PEEK(session->pool), state))
		(void)journal_give_up(session, journal);
	lock_release(&session->thread, &state->checkpoint_lock);
}
