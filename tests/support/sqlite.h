/* SQLite with the VFS of the build tree, for the suites that `make check` runs. */
#ifndef TESTS_SUPPORT_SQLITE_H
#define TESTS_SUPPORT_SQLITE_H

#include "tests/support/support.h"

#include <sqlite3.h>

/* This holds what SQLite has logged since load_vfs(), as far as it fits. */
extern char sqlite_log[4096];

void load_vfs(void);
/* Returns SQLite's code. The path is app.db; `query` follows its "?". */
int try_connect(const char *query, sqlite3 **db);
/*
 * These connect through test_pool, or through the stock VFS. Either connection keeps next to
 * nothing in its own cache.
 */
sqlite3 *connect_pooled(void);
sqlite3 *connect_plain(void);
void disconnect(sqlite3 *db);
void disconnect_all(void);

#define run_sql(db, ...) (void)ask_at(SITE("SQL"), db, __VA_ARGS__)
/* Returns the first value of the last row, as a number. The format is sqlite3_mprintf()'s. */
#define ask(db, ...) ask_at(SITE("SQL"), db, __VA_ARGS__)
int64_t ask_at(struct site site, sqlite3 *db, const char *format, ...);

#define expect_intact(db)                                                                          \
	expect_eq(ask(db,                                                                          \
		      "SELECT group_concat(integrity_check) = 'ok' FROM pragma_integrity_check"),  \
		  1)

#endif
