/*
 * The I/O methods of a main database.
 *
 * There is no xFetch, because a held page cannot move between threads.
 */
#include "attachment.h"

#define DATABASE(file) ((struct database *)(file))
#define PLAIN(file, method, ...)                                                                   \
	DATABASE(file)->plain->pMethods->method(DATABASE(file)->plain, __VA_ARGS__)

/* A short or failed read goes to the unix VFS, which zero-fills and knows each error's code. */
static int database_read(sqlite3_file *file, void *to, int length, sqlite3_int64 offset)
{
	struct database *db = DATABASE(file);

	if (view_is_pool(db) &&
	    bp_pread(db->pooled, to, (size_t)length, (uint64_t)offset) == length)
		return SQLITE_OK;
	return PLAIN(file, xRead, to, length, offset);
}

static int database_write(sqlite3_file *file, const void *from, int length, sqlite3_int64 offset)
{
	struct database *db = DATABASE(file);

	if (view_is_pool(db)) {
		db->wrote = true;
		if (bp_pwrite(db->pooled, from, (size_t)length, (uint64_t)offset) == length)
			return SQLITE_OK;
		view_give_up(db);
	}
	return PLAIN(file, xWrite, from, length, offset);
}

/* Avoids bp_truncate(), which the pool would finish after a death, outside SQLite's locks. */
static int database_truncate(sqlite3_file *file, sqlite3_int64 size)
{
	struct database *db = DATABASE(file);
	bool pooled = view_is_pool(db);

	if (pooled && !db->chunked && bp_size(db->pooled) == size)
		return SQLITE_OK;

	int rc = PLAIN(file, xTruncate, size);

	if (pooled)
		view_adopt_length(db);
	return rc;
}

static int database_size(sqlite3_file *file, sqlite3_int64 *size)
{
	struct database *db = DATABASE(file);

	/* To the unix VFS, a file of one byte is empty. */
	if (view_is_pool(db) && (*size = bp_size(db->pooled)) > 1)
		return SQLITE_OK;
	return PLAIN(file, xFileSize, size);
}

static int database_sync(sqlite3_file *file, int flags)
{
	return PLAIN(file, xSync, flags);
}

static int database_lock(sqlite3_file *file, int lock)
{
	struct database *db = DATABASE(file);
	int rc = PLAIN(file, xLock, lock);

	if (rc == SQLITE_OK && lock > db->lock) {
		if (lock != SQLITE_LOCK_RESERVED)
			view_end(db);
		db->lock = lock;
	}
	return rc;
}

static int database_unlock(sqlite3_file *file, int lock)
{
	struct database *db = DATABASE(file);

	if (lock < db->lock) {
		view_end(db);
		db->lock = lock;
	}
	return PLAIN(file, xUnlock, lock);
}

static int database_check_reserved(sqlite3_file *file, int *reserved)
{
	return PLAIN(file, xCheckReservedLock, reserved);
}

static int database_control(sqlite3_file *file, int operation, void *argument)
{
	struct database *db = DATABASE(file);
	bool grows = operation == SQLITE_FCNTL_SIZE_HINT && db->chunked && view_is_pool(db);

	if (operation == SQLITE_FCNTL_VFSNAME) {
		*(char **)argument = sqlite3_mprintf("bufpool/unix");
		return SQLITE_OK;
	}
	/* Memory mapping stays off: with it, the unix VFS would grow the file at each size hint. */
	if (operation == SQLITE_FCNTL_MMAP_SIZE) {
		*(sqlite3_int64 *)argument = 0;
		return SQLITE_OK;
	}
	if (operation == SQLITE_FCNTL_CHUNK_SIZE)
		db->chunked = *(int *)argument > 0;

	int rc = PLAIN(file, xFileControl, operation, argument);

	if (grows)
		view_adopt_length(db);
	return rc;
}

static int database_sector_size(sqlite3_file *file)
{
	sqlite3_file *plain = DATABASE(file)->plain;

	return plain->pMethods->xSectorSize(plain);
}

/* Hides atomic batches, which would cover only the writes through the unix VFS's fd. */
static int database_characteristics(sqlite3_file *file)
{
	sqlite3_file *plain = DATABASE(file)->plain;

	return plain->pMethods->xDeviceCharacteristics(plain) & ~SQLITE_IOCAP_BATCH_ATOMIC;
}

static int database_shm_map(sqlite3_file *file, int region, int size, int extend,
			    void volatile **memory)
{
	int rc = PLAIN(file, xShmMap, region, size, extend, memory);

	if (region == 0)
		DATABASE(file)->wal_index =
			rc == SQLITE_OK || rc == SQLITE_READONLY ? *memory : NULL;
	return rc;
}

static int database_shm_lock(sqlite3_file *file, int first, int count, int flags)
{
	struct database *db = DATABASE(file);

	view_end(db);

	int rc = PLAIN(file, xShmLock, first, count, flags);

	if (first <= WAL_CHECKPOINT_LOCK && WAL_CHECKPOINT_LOCK < first + count &&
	    (rc == SQLITE_OK || flags & SQLITE_SHM_UNLOCK))
		db->checkpoint_lock = flags & SQLITE_SHM_UNLOCK ? 0 : flags & ~SQLITE_SHM_LOCK;
	return rc;
}

static void database_shm_barrier(sqlite3_file *file)
{
	sqlite3_file *plain = DATABASE(file)->plain;

	plain->pMethods->xShmBarrier(plain);
}

static int database_shm_unmap(sqlite3_file *file, int delete)
{
	struct database *db = DATABASE(file);

	view_end(db);
	db->wal_index = NULL;
	db->checkpoint_lock = 0;
	db->refreshed_at.salt = 0;
	return PLAIN(file, xShmUnmap, delete);
}

/* The unix VFS closes first, as the library defers its close while the process has another fd. */
int database_close(sqlite3_file *file)
{
	struct database *db = DATABASE(file);
	int rc = SQLITE_OK;

	view_end(db);
	if (db->plain->pMethods)
		rc = db->plain->pMethods->xClose(db->plain);
	sqlite3_mutex_enter(unix_mutex());
	/* SQLite's own sync reports a failed write-back, which stays recorded in the pool. */
	if (db->pooled)
		bp_close(db->pooled);
	attachment_put(db->attachment);
	sqlite3_mutex_leave(unix_mutex());
	return rc;
}

const sqlite3_io_methods database_methods = {
	.iVersion = 2,
	.xClose = database_close,
	.xRead = database_read,
	.xWrite = database_write,
	.xTruncate = database_truncate,
	.xSync = database_sync,
	.xFileSize = database_size,
	.xLock = database_lock,
	.xUnlock = database_unlock,
	.xCheckReservedLock = database_check_reserved,
	.xFileControl = database_control,
	.xSectorSize = database_sector_size,
	.xDeviceCharacteristics = database_characteristics,
	.xShmMap = database_shm_map,
	.xShmLock = database_shm_lock,
	.xShmBarrier = database_shm_barrier,
	.xShmUnmap = database_shm_unmap,
};
