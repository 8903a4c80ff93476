/* Connects tests to SQLite, with the VFS of the build tree loaded. */
#include "tests/support/sqlite.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char sqlite_log[4096];
static sqlite3 *connections[16];

static void replace_connection(const sqlite3 *old, sqlite3 *new)
{
	for (int i = 0; i < COUNT_OF(connections); i++)
		if (connections[i] == old) {
			connections[i] = new;
			return;
		}
	fail_at(SITE("connections"), "too many are open");
}

static void keep_log(void *unused, int code, const char *text)
{
	size_t used = strlen(sqlite_log);

	(void)unused;
	(void)snprintf(sqlite_log + used, sizeof(sqlite_log) - used, "%d: %s\n", code, text);
}

void load_vfs(void)
{
	char *error = NULL;
	sqlite3 *db;

	expect_ok(sqlite3_config(SQLITE_CONFIG_LOG, keep_log, NULL));
	expect_ok(sqlite3_open(":memory:", &db));
	expect_ok(sqlite3_enable_load_extension(db, 1));

	/* The module finds its library only once installed, so the test loads that first. */
	expect(dlopen(build_path("lib/.libs/libbufpool.so"), RTLD_NOW));
	if (sqlite3_load_extension(db, build_path("lib/sqlite/bufpoolvfs"), NULL, &error) !=
	    SQLITE_OK)
		fail_at(SITE("the VFS"), "%s", error);
	expect_ok(sqlite3_close(db));
}

int try_connect(const char *query, sqlite3 **db)
{
	char *uri = sqlite3_mprintf("file:app.db?%s", query);
	int rc = sqlite3_open_v2(
		uri, db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_URI, NULL);

	sqlite3_free(uri);
	replace_connection(NULL, *db);
	if (rc != SQLITE_OK)
		disconnect(*db);
	return rc;
}

static int wait_briefly(void *unused, int count)
{
	(void)unused;
	usleep(200);
	return count < 100000;
}

static sqlite3 *connect_with(const char *query)
{
	sqlite3 *db;

	if (try_connect(query, &db) != SQLITE_OK)
		fail_at(SITE("open"), "%s", sqlite_log);
	expect_ok(sqlite3_busy_handler(db, wait_briefly, NULL));
	run_sql(db, "PRAGMA cache_size = 1; PRAGMA synchronous = OFF");
	return db;
}

sqlite3 *connect_pooled(void)
{
	char query[256];

	(void)snprintf(query, sizeof(query), "vfs=bufpool&pool=%s", test_pool_name);
	return connect_with(query);
}

sqlite3 *connect_plain(void)
{
	return connect_with("vfs=unix");
}

void disconnect(sqlite3 *db)
{
	replace_connection(db, NULL);
	expect_ok(sqlite3_close(db));
}

void disconnect_all(void)
{
	for (int i = 0; i < COUNT_OF(connections); i++)
		if (connections[i])
			disconnect(connections[i]);
}

static int keep_first(void *value, int count, char **values, char **names)
{
	(void)names;
	*(int64_t *)value = count > 0 && values[0] ? strtoll(values[0], NULL, 10) : -1;
	return 0;
}

int64_t ask_at(struct site site, sqlite3 *db, const char *format, ...)
{
	int64_t value = -1;
	va_list args;

	va_start(args, format);

	char *sql = sqlite3_vmprintf(format, args);

	va_end(args);
	if (sqlite3_exec(db, sql, keep_first, &value, NULL) != SQLITE_OK)
		fail_at(site, "%s: %s\n%s", sql, sqlite3_errmsg(db), sqlite_log);
	sqlite3_free(sql);
	return value;
}
