/* The VFS itself, whose one method of its own opens a database. */
#include "attachment.h"

#include <stddef.h>

static sqlite3_vfs *unix_vfs;

static int open_pooled(struct database *db, const char *path, int flags)
{
	unsigned access = flags & SQLITE_OPEN_READWRITE ? BP_RDWR : BP_RDONLY;
	int moved = 0;

	sqlite3_mutex_enter(unix_mutex());

	int err = bp_open(db->attachment->pool, path, access | BP_WRITE_THROUGH, &db->pooled);

	sqlite3_mutex_leave(unix_mutex());
	if (err < 0)
		return cannot_open(path, bp_errmsg());
	/*
	 * If the file was replaced between the two opens, the locks and the pages would be on
	 * different files.
	 */
	db->plain->pMethods->xFileControl(db->plain, SQLITE_FCNTL_HAS_MOVED, &moved);
	return moved ? cannot_open(path, "the file was replaced meanwhile") : SQLITE_OK;
}

static int vfs_open(sqlite3_vfs *vfs, const char *path, sqlite3_file *file, int flags, int *granted)
{
	struct database *db = (struct database *)file;

	(void)vfs;
	if (!(flags & SQLITE_OPEN_MAIN_DB) || flags & SQLITE_OPEN_DELETEONCLOSE || !path)
		return unix_vfs->xOpen(unix_vfs, path, file, flags, granted);
	*db = (struct database){
		.plain = (sqlite3_file *)(db + 1),
		.immutable = sqlite3_uri_boolean(path, "immutable", 0),
	};
	db->plain->pMethods = NULL;

	/* Attach before the file is created, so that a missing pool leaves no empty file. */
	sqlite3_mutex_enter(unix_mutex());

	int rc = attachment_get(path, &db->attachment);

	sqlite3_mutex_leave(unix_mutex());
	if (rc != SQLITE_OK)
		return rc;
	rc = unix_vfs->xOpen(unix_vfs, path, db->plain, flags, &flags);
	if (rc == SQLITE_OK)
		rc = open_pooled(db, path, flags);
	if (rc != SQLITE_OK) {
		database_close(file);
		return rc;
	}
	db->plain->pMethods->xFileControl(db->plain, SQLITE_FCNTL_MMAP_SIZE, &(sqlite3_int64){0});
	if (granted)
		*granted = flags;
	file->pMethods = &database_methods;
	return SQLITE_OK;
}

int sqlite3_bufpoolvfs_init(sqlite3 *connection, char **error, const sqlite3_api_routines *api);

/* Apart from xOpen, the unix VFS's methods make no use of the VFS that they are called on. */
int sqlite3_bufpoolvfs_init(sqlite3 *connection, char **error, const sqlite3_api_routines *api)
{
	static sqlite3_vfs vfs;
	sqlite3_vfs *found;

	(void)connection;
	SQLITE_EXTENSION_INIT2(api);
	found = sqlite3_vfs_find("unix");
	if (!found) {
		*error = sqlite3_mprintf("bufpool: this SQLite has no unix VFS");
		return SQLITE_ERROR;
	}
	sqlite3_mutex_enter(unix_mutex());
	if (!unix_vfs) {
		unix_vfs = found;
		vfs = *found;
		vfs.iVersion = found->iVersion < 3 ? found->iVersion : 3;
		vfs.szOsFile += (int)sizeof(struct database);
		vfs.pNext = NULL;
		vfs.zName = "bufpool";
		vfs.xOpen = vfs_open;
	}
	sqlite3_mutex_leave(unix_mutex());

	int rc = sqlite3_vfs_find(vfs.zName) ? SQLITE_OK : sqlite3_vfs_register(&vfs, 0);

	return rc == SQLITE_OK ? SQLITE_OK_LOAD_PERMANENTLY : rc;
}
