/* Tests the SQLite VFS, one behaviour at a time. */
#include "tests/support/sqlite.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define ROWS 300
#define SUM "SELECT sum(n) FROM t"

static const char *const modes[] = {"DELETE", "TRUNCATE", "PERSIST", "WAL"};

static sqlite3 *fill(sqlite3 *db, const char *mode, int n)
{
	run_sql(db,
		"PRAGMA journal_mode = %s; CREATE TABLE t(id INTEGER PRIMARY KEY, n, pad);"
		"WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < %d)"
		"INSERT INTO t SELECT i, %d, randomblob(500) FROM r; PRAGMA wal_checkpoint",
		mode, ROWS, n);
	return db;
}

static sqlite3 *start(const char *mode)
{
	load_vfs();
	return fill(connect_pooled(), mode, 0);
}

/* Expects the pool to serve the query: nothing was dropped, and no read bypasses it. */
static void expect_served(sqlite3 *db, int n)
{
	uint64_t reads = stat_of("reads");
	uint64_t hits = stat_of("hits");

	expect_eq(ask(db, SUM), n * ROWS);
	expect_eq(stat_of("reads"), reads);
	expect(stat_of("hits") >= hits + ROWS / 10);
}

START_TEST(the_cache_outlasts_commits_checkpoints_and_connections)
{
	sqlite3 *writer = start(modes[_i]);
	sqlite3 *reader = connect_pooled();

	for (int n = 1; n <= 3; n++) {
		run_sql(writer, "UPDATE t SET n = %d; PRAGMA wal_checkpoint(%s)", n,
			n == 2 ? "TRUNCATE" : "PASSIVE");
		expect_served(reader, n);
	}
	run_sql(writer, "UPDATE t SET n = 4");
	disconnect(reader);
	disconnect(writer);
	expect_served(reader = connect_pooled(), 4);
	disconnect(reader);
	expect_eq(ask(reader = connect_plain(), SUM), 4 * ROWS);
	expect_intact(reader);
	expect_eq(stat_of("dirty"), 0);
	expect(!strstr(sqlite_log, "bufpool"));
}
END_TEST

START_TEST(an_outsiders_writes_are_noticed)
{
	static const char *const checkpoints[] = {"PASSIVE", "RESTART", "TRUNCATE"};
	sqlite3 *db = start(modes[_i]);
	sqlite3 *outsider = connect_plain();

	for (int n = 1; n < 30; n++) {
		/* The change may run twice, so that a restarted WAL is as long as it was before. */
		for (int again = 0; again < 1 + n % 2; again++)
			run_sql(outsider, "UPDATE t SET n = %d; PRAGMA wal_checkpoint(%s)", n,
				checkpoints[n % 3]);
		if (n % 4 == 0)
			run_sql(db, "UPDATE t SET pad = randomblob(500) WHERE id = 1; PRAGMA "
				    "wal_checkpoint");
		expect_eq(ask(db, SUM), n * ROWS);
	}
	expect_served(db, 29);
	run_sql(outsider, "DELETE FROM t WHERE id > 10; VACUUM; PRAGMA wal_checkpoint");
	expect_eq(ask(db, SUM), 290);
	run_sql(db, "INSERT INTO t(n, pad) SELECT n, pad FROM t; PRAGMA wal_checkpoint");
	expect_intact(outsider);
}
END_TEST

START_TEST(an_outsider_changes_the_journal_mode_under_an_idle_connection)
{
	sqlite3 *db = start("DELETE");
	sqlite3 *outsider = connect_plain();

	run_sql(outsider, "PRAGMA journal_mode = WAL; UPDATE t SET n = 1; PRAGMA wal_checkpoint; "
			  "PRAGMA journal_mode = DELETE");
	expect_eq(ask(db, SUM), ROWS);
	run_sql(outsider, "PRAGMA journal_mode = WAL; UPDATE t SET n = 2; PRAGMA wal_checkpoint");
	expect_eq(ask(db, SUM), 2 * ROWS);
}
END_TEST

static void damage_wal_index(sqlite3 *db)
{
	sqlite3_file *file;
	volatile void *index;

	expect_ok(sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file));
	expect_ok(file->pMethods->xShmMap(file, 0, 32768, 0, &index));
	/* A death between writing the header's two copies leaves them different like this. */
	((volatile uint32_t *)index)[2]++;
}

START_TEST(a_recovery_of_the_wal_does_not_hide_a_checkpoint)
{
	sqlite3 *db = start("WAL");
	sqlite3 *outsider = connect_plain();

	run_sql(db, "CREATE TABLE u(n); PRAGMA cache_size = 1000; PRAGMA wal_checkpoint");
	run_sql(outsider, "UPDATE t SET n = 1 WHERE id = %d", ROWS / 2);
	run_sql(db, "SELECT * FROM u");
	run_sql(outsider, "PRAGMA wal_checkpoint");
	run_sql(db, "BEGIN; SELECT * FROM u");
	damage_wal_index(outsider);
	expect_eq(ask(outsider, SUM), 1);
	expect_eq(ask(db, SUM), 1);
}
END_TEST

START_TEST(vacuum_changes_the_page_size)
{
	sqlite3 *db = start("DELETE");
	sqlite3 *other = connect_pooled();
	sqlite3 *plain = connect_plain();
	static const int sizes[] = {512, 65536, 1024, 16384, 2048, 8192, 32768, 4096};

	for (int i = 0; i < COUNT_OF(sizes); i++) {
		run_sql(db, "UPDATE t SET n = %d; PRAGMA page_size = %d; VACUUM", i, sizes[i]);
		expect_eq(ask(other, SUM), i * ROWS);
		expect_eq(stored_size("app.db"), ask(other, "PRAGMA page_count") * sizes[i]);
		expect_eq(info_of("app.db").size_bytes, stored_size("app.db"));
		expect_intact(other);
		expect_intact(plain);
	}
}
END_TEST

START_TEST(shrinking_and_growing_in_chunks_keep_the_cache)
{
	sqlite3 *db = start(modes[_i]);
	int chunk = 1 << 16;

	run_sql(db, "PRAGMA auto_vacuum = FULL; VACUUM; PRAGMA wal_checkpoint");
	for (int round = 0; round < 2; round++) {
		run_sql(db, "CREATE TABLE u AS SELECT * FROM t; PRAGMA wal_checkpoint");
		run_sql(db, "DROP TABLE u; PRAGMA wal_checkpoint");
		expect_served(db, 0);
		expect_eq(info_of("app.db").size_bytes, stored_size("app.db"));
		expect_ok(sqlite3_file_control(db, "main", SQLITE_FCNTL_CHUNK_SIZE, &chunk));
	}
	expect_eq(stored_size("app.db") % chunk, 0);
	expect_intact(connect_plain());
}
END_TEST

START_TEST(a_short_read_is_filled_with_zeros)
{
	sqlite3 *db = start("DELETE");
	sqlite3_file *file;
	char bytes[200];
	char stored[100];

	run_sql(db, "BEGIN;" SUM);
	expect_ok(sqlite3_file_control(db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file));
	memset(bytes, 1, sizeof(bytes));
	expect_eq(file->pMethods->xRead(file, bytes, 200, stored_size("app.db") - 100),
		  SQLITE_IOERR_SHORT_READ);
	read_stored("app.db", stored, (uint64_t)stored_size("app.db") - 100, 100);
	expect_ok(memcmp(bytes, stored, 100));
	expect_pattern(bytes + 100, 0, 100, ZEROS);
}
END_TEST

static void expect_busy(void)
{
	/* This takes a new program, since SQLite's record of locks does not survive a fork. */
	expect_eq(system("sqlite3 app.db 'BEGIN IMMEDIATE' 2>&1 | grep -q locked"), 0); /* NOLINT */
}

START_TEST(a_write_lock_holds_while_other_connections_come_and_go)
{
	if (!require_program("sqlite3"))
		return;

	char query[256];
	sqlite3 *db = start("DELETE");
	bp_pool *second = other_pool("b");

	disconnect(db);
	db = _i ? connect_plain() : connect_pooled();
	run_sql(db, "BEGIN IMMEDIATE");
	(void)snprintf(query, sizeof(query), "vfs=bufpool&pool=%s", other_pool_name("b"));
	for (int round = 0; round < 3; round++) {
		sqlite3 *other = connect_pooled();
		sqlite3 *refused;

		expect_eq(ask(other, SUM), 0);
		expect_eq(try_connect(query, &refused), SQLITE_CANTOPEN);
		disconnect(other);
		disconnect(connect_plain());
		evict_everything();
		expect_ok(bp_checkpoint(test_pool));
		expect_busy();
	}
	expect(strstr(sqlite_log, "open in another pool"));
	expect_ok(bp_detach(second));
}
END_TEST

START_TEST(a_database_is_deleted_and_made_again)
{
	sqlite3 *first = start("DELETE");

	for (int n = 1; n < 10; n++) {
		expect_ok(unlink("app.db"));
		disconnect(fill(n % 2 ? connect_plain() : connect_pooled(), "DELETE", n));

		sqlite3 *db = connect_pooled();

		expect_eq(ask(db, SUM), n * ROWS);
		disconnect(db);
	}
	expect_eq(ask(first, SUM), 0);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

static void *step_once(void *statement)
{
	expect_eq(sqlite3_step(statement), SQLITE_ROW);
	return NULL;
}

START_TEST(a_statement_moves_between_threads)
{
	sqlite3 *db = start(modes[_i]);
	sqlite3_stmt *statement;

	expect_ok(sqlite3_prepare_v2(db, "SELECT id FROM t", -1, &statement, NULL));
	for (int id = 1; id <= 50; id++) {
		thread_join(thread_start(step_once, statement));
		expect_eq(sqlite3_column_int(statement, 0), id);
	}
	expect_eq(stat_of("held") + stat_of("deaths"), 0);
	expect_ok(sqlite3_finalize(statement));
	disconnect(db);
}
END_TEST

START_TEST(a_missing_pool_is_logged_and_leaves_no_file)
{
	sqlite3 *db;

	load_vfs();
	expect_ok(unsetenv("BUFPOOL_NAME"));
	expect_eq(try_connect("vfs=bufpool", &db), SQLITE_CANTOPEN);
	expect(strstr(sqlite_log, "BUFPOOL_NAME"));
	expect_ok(setenv("BUFPOOL_NAME", other_pool_name("absent"), 1));
	expect_eq(try_connect("vfs=bufpool", &db), SQLITE_CANTOPEN);
	expect(strstr(sqlite_log, other_pool_name("absent")));
	expect_eq(access("app.db", F_OK), -1);
	expect_ok(setenv("BUFPOOL_NAME", test_pool_name, 1));
	expect_ok(try_connect("vfs=bufpool", &db));
	expect(info_of("app.db").open);
}
END_TEST

START_TEST(attach_and_vacuum_into_use_the_same_pool)
{
	sqlite3 *db = start("WAL");

	expect_ok(unsetenv("BUFPOOL_NAME"));
	run_sql(db, "VACUUM INTO 'copy.db'; ATTACH 'copy.db' AS copy");
	expect_eq(ask(db, "SELECT count(*) FROM copy.t"), ROWS);
	expect(info_of("copy.db").hits > 0);
}
END_TEST

START_TEST(read_only_immutable_and_exclusive_connections_are_served)
{
	static const char *const queries[] = {"mode=ro", "immutable=1", "cache=private"};
	char query[256];
	sqlite3 *db;

	disconnect(start(modes[_i]));
	for (int i = 0; i < COUNT_OF(queries); i++) {
		(void)snprintf(query, sizeof(query), "vfs=bufpool&pool=%s&%s", test_pool_name,
			       queries[i]);
		expect_ok(try_connect(query, &db));
		if (i == 2)
			run_sql(db, "PRAGMA locking_mode = EXCLUSIVE; UPDATE t SET n = 1 WHERE id "
				    "= 1; UPDATE t SET n = 0 WHERE id = 1");
		expect_served(db, 0);
		disconnect(db);
	}
	expect_served(connect_pooled(), 0);
}
END_TEST

START_TEST(it_works_on_when_the_pool_has_no_buffer)
{
	bp_page pages[16];

	use_pool_of(16);

	sqlite3 *db = start(modes[_i]);
	bp_file *file = open_pages("other", 16);

	for (int i = 0; i < 16; i++)
		expect_ok(bp_get(file, (uint64_t)i, BP_READ, &pages[i]));
	run_sql(db, "UPDATE t SET n = 1, pad = randomblob(900); PRAGMA wal_checkpoint");
	expect_eq(ask(db, SUM), ROWS);
	expect(strstr(sqlite_log, "no buffer"));
	for (int i = 0; i < 16; i++)
		expect_ok(bp_put(&pages[i]));
	expect_intact(db);
	expect(info_of("app.db").cached > 0);
}
END_TEST

START_TEST(a_file_that_cannot_grow_loses_only_the_transaction)
{
	sqlite3 *db = start("DELETE");
	struct rlimit limit = {(rlim_t)stored_size("app.db") + 10000, RLIM_INFINITY};

	(void)signal(SIGXFSZ, SIG_IGN);
	expect_ok(setrlimit(RLIMIT_FSIZE, &limit));
	expect(sqlite3_exec(db, "INSERT INTO t(n, pad) SELECT 1, pad FROM t", NULL, NULL, NULL) !=
	       SQLITE_OK);
	expect_eq(ask(db, SUM), 0);
	expect_intact(db);
	expect_intact(connect_plain());
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, disconnect_all);
	add_table_test(tests, the_cache_outlasts_commits_checkpoints_and_connections, modes);
	add_table_test(tests, an_outsiders_writes_are_noticed, modes);
	tcase_add_test(tests, an_outsider_changes_the_journal_mode_under_an_idle_connection);
	tcase_add_test(tests, a_recovery_of_the_wal_does_not_hide_a_checkpoint);
	tcase_add_test(tests, vacuum_changes_the_page_size);
	add_table_test(tests, shrinking_and_growing_in_chunks_keep_the_cache, modes);
	tcase_add_test(tests, a_short_read_is_filled_with_zeros);
	tcase_add_loop_test(tests, a_write_lock_holds_while_other_connections_come_and_go, 0, 2);
	tcase_add_test(tests, a_database_is_deleted_and_made_again);
	add_table_test(tests, a_statement_moves_between_threads, modes);
	tcase_add_test(tests, a_missing_pool_is_logged_and_leaves_no_file);
	tcase_add_test(tests, attach_and_vacuum_into_use_the_same_pool);
	add_table_test(tests, read_only_immutable_and_exclusive_connections_are_served, modes);
	add_table_test(tests, it_works_on_when_the_pool_has_no_buffer, modes);
	tcase_add_test(tests, a_file_that_cannot_grow_loses_only_the_transaction);
}
