/*
 * Deciding whether a database is used through the pool or directly.
 *
 * bp_refresh() notices outsiders' writes, but only under a lock that keeps them all out: SHARED
 * with a rollback journal, WAL_CHECKPOINT_LOCK with a WAL. Where neither can be had, the file is
 * read directly.
 *
 * The view_ functions are declared and described in vfs.h.
 */
#include "vfs.h"

#include <stdatomic.h>

/* From SQLite's "WAL-mode File Format": words of the wal-index, and a database header byte. */
enum {
	INDEX_SALT = 8,	       /* In the first copy of the header, which is written last. */
	INDEX_LAST_FRAME = 16, /* In the second copy of the header. */
	INDEX_BACKFILLED = 24,
	INDEX_ATTEMPTED = 32,
	HEADER_READ_VERSION = 19,
	VERSION_WAL = 2
};

static uint32_t index_word(const struct database *db, int at)
{
	return atomic_load((const volatile _Atomic uint32_t *)&db->wal_index[at]);
}

static uint64_t wal_salt(const struct database *db)
{
	return (uint64_t)index_word(db, INDEX_SALT) << 32 | index_word(db, INDEX_SALT + 1);
}

/*
 * Reads the position, with a salt of 0 if it cannot be trusted. A restart of the WAL changes the
 * salt first and the count later, so a mixture of old and new is rejected. So is a position that a
 * recovery can bring back: recovery clears the count, and for an empty WAL the salt, but not the
 * number of frames attempted.
 */
static struct wal_position wal_position(const struct database *db)
{
	uint64_t salt = wal_salt(db);
	uint32_t last_frame = index_word(db, INDEX_LAST_FRAME);
	uint32_t backfilled = index_word(db, INDEX_BACKFILLED);

	if (backfilled > last_frame || (backfilled == 0 && index_word(db, INDEX_ATTEMPTED) != 0) ||
	    salt != wal_salt(db))
		salt = 0;
	return (struct wal_position){salt, backfilled};
}

void view_give_up(struct database *db)
{
	sqlite3_log(SQLITE_WARNING, "bufpool: %s; going on without the pool", bp_errmsg());
	db->view = VIEW_FILE;
	db->wrote = false;
	db->refreshed_at.salt = 0;
}

static bool refresh(struct database *db)
{
	if (bp_refresh(db->pooled) >= 0)
		return true;
	view_give_up(db);
	return false;
}

static int set_checkpoint_lock(struct database *db, int how)
{
	return db->plain->pMethods->xShmLock(db->plain, WAL_CHECKPOINT_LOCK, 1,
					     SQLITE_SHM_SHARED | how);
}

/*
 * Refreshes the cache under WAL_CHECKPOINT_LOCK, unless the position is unchanged. A checkpoint
 * that has yet to move the position, whoever runs it, has written only pages that every reader
 * takes from the WAL.
 */
static bool refresh_for_wal(struct database *db)
{
	struct wal_position now = wal_position(db);

	if (now.salt && now.salt == db->refreshed_at.salt &&
	    now.backfilled == db->refreshed_at.backfilled)
		return true;
	if (!db->checkpoint_lock && set_checkpoint_lock(db, SQLITE_SHM_LOCK) != SQLITE_OK)
		return false;
	db->refreshed_at = wal_position(db);

	bool fresh = refresh(db);

	if (!db->checkpoint_lock)
		set_checkpoint_lock(db, SQLITE_SHM_UNLOCK);
	return fresh;
}

/*
 * Whether the header allows a WAL. SQLite reads a database under SHARED before it knows of its WAL,
 * and SHARED does not keep checkpoints out.
 */
static bool may_have_wal(struct database *db)
{
	unsigned char version = 0;
	int rc = db->plain->pMethods->xRead(db->plain, &version, 1, HEADER_READ_VERSION);

	return rc != SQLITE_OK || version >= VERSION_WAL;
}

static bool decide(struct database *db)
{
	if (db->immutable || db->lock == SQLITE_LOCK_EXCLUSIVE ||
	    db->checkpoint_lock == SQLITE_SHM_EXCLUSIVE)
		return refresh(db);
	if (db->lock == SQLITE_LOCK_NONE)
		return false;
	return db->wal_index ? refresh_for_wal(db) : !may_have_wal(db) && refresh(db);
}

bool view_is_pool(struct database *db)
{
	if (db->view == VIEW_UNDECIDED)
		db->view = decide(db) ? VIEW_POOL : VIEW_FILE;
	return db->view == VIEW_POOL;
}

void view_adopt_length(struct database *db)
{
	if (bp_vouch(db->pooled) < 0)
		view_give_up(db);
}

void view_end(struct database *db)
{
	if (db->wrote && bp_vouch(db->pooled) < 0)
		view_give_up(db);
	db->wrote = false;
	db->view = VIEW_UNDECIDED;
}
