/*
 * An SQLite VFS that wraps the unix one. See bufpool-sqlite(7).
 *
 * A main database is read and written through a pool. Everything else, its locks and syncs
 * included, is left to the unix VFS. Every write reaches the file at once, so whatever fails in the
 * pool is done again without it.
 */
#ifndef LIB_SQLITE_VFS_H
#define LIB_SQLITE_VFS_H

#include <bufpool.h>
#include <sqlite3ext.h>
#include <stdbool.h>

SQLITE_EXTENSION_INIT3

/* The WAL's read lock 0, which a checkpoint holds alone while it writes. */
#define WAL_CHECKPOINT_LOCK 3

/* Whether a database is used through the pool or directly. Each change of a lock resets it. */
enum view {
	VIEW_UNDECIDED,
	VIEW_POOL,
	VIEW_FILE
};

/* How far checkpoints have come. Every checkpoint that matters to a reader changes the position. */
struct wal_position {
	uint64_t salt; /* 0 if the position tells nothing. */
	uint32_t backfilled;
};

struct attachment;

struct database {
	sqlite3_file base;
	sqlite3_file *plain; /* The unix VFS's file, which lies just after this struct. */
	struct attachment *attachment;
	bp_file *pooled;

	enum view view;
	int lock;	     /* The SQLITE_LOCK_ level that is held. */
	int checkpoint_lock; /* The SQLITE_SHM_ mode in which WAL_CHECKPOINT_LOCK is held, or 0. */
	bool immutable;
	bool chunked; /* The unix VFS grows the file by itself. */
	bool wrote;   /* It has written through the pool, and has yet to vouch for that. */
	const volatile uint32_t *wal_index;
	struct wal_position refreshed_at;
};

extern const sqlite3_io_methods database_methods;
/* Closes a database, even a half-opened one. It must have its attachment. */
int database_close(sqlite3_file *file);

/* Whether the pool agrees with the file, for all that SQLite may read or write now. */
bool view_is_pool(struct database *db);
/*
 * Switches to the file after the pool has failed. The next refresh takes any write of this
 * connection for an outsider's.
 */
void view_give_up(struct database *db);
/* Tells the pool that the unix VFS has changed the file's length. Call it only in VIEW_POOL. */
void view_adopt_length(struct database *db);
/* Vouches for any writes and resets the view. Call it whenever a lock changes, before a release. */
void view_end(struct database *db);

#endif
