/*
 * Readers and writers of one database, under kills and resizes. Each commit moves money between
 * two rows and raises a version. A reader must find the books balanced, at a version no older than
 * the last that any writer saw committed.
 */
#include "tests/support/sqlite.h"

#include <stdatomic.h>
#include <unistd.h>

enum {
	ROWS = 400,
	/* Even-numbered workers write. With outsiders, the first two do without the VFS. */
	WORKERS = 6,
	KILLS = 25
};

static const char *const modes[] = {"DELETE", "TRUNCATE", "PERSIST", "WAL"};

static struct {
	_Atomic int64_t version;
	_Atomic uint64_t audits;
} * shared;

static const char *mode;
static bool full_sync;
static bool outsiders;

struct worker {
	int number;
	uint64_t random;
};

static void commit_one(sqlite3 *db, uint64_t *random)
{
	int amount = (int)random_below(random, 100);

	run_sql(db, "BEGIN IMMEDIATE");
	for (int side = -1; side <= 1; side += 2)
		run_sql(db,
			"UPDATE t SET money = money + %d, changes = changes + 1, pad = "
			"zeroblob(%d) WHERE id = %d",
			side * amount,
			(int)random_below(random, random_below(random, 20) ? 800 : 20000),
			(int)random_below(random, ROWS) + 1);

	int64_t version = ask(db, "UPDATE v SET n = n + 1; SELECT n FROM v");

	if (random_below(random, 8) == 0) {
		run_sql(db, "ROLLBACK");
		return;
	}
	run_sql(db, "COMMIT");
	for (int64_t seen = shared->version; seen < version;)
		atomic_compare_exchange_weak(&shared->version, &seen, version);
	if (random_below(random, 4) == 0)
		run_sql(db, "PRAGMA wal_checkpoint(%s)",
			random_below(random, 4) ? "PASSIVE" : "TRUNCATE");
	if (random_below(random, 100) == 0)
		run_sql(db, "VACUUM");
}

static void audit(sqlite3 *db)
{
	int64_t committed = shared->version;
	int64_t version = ask(db, "BEGIN; SELECT n FROM v");

	expect(version >= committed);
	expect_eq(ask(db, "SELECT sum(money) FROM t"), 0);
	expect_eq(ask(db, "SELECT sum(changes) FROM t NOT INDEXED"), 2 * version);
	expect_eq(ask(db, "SELECT sum(changes) FROM t INDEXED BY i WHERE changes > 0; COMMIT"),
		  version ? 2 * version : -1);
	shared->audits++;
}

static void work(void *arg)
{
	struct worker *worker = arg;

	for (;;) {
		sqlite3 *db = outsiders && worker->number < 2 ? connect_plain() : connect_pooled();

		run_sql(db, "PRAGMA journal_mode = %s; PRAGMA synchronous = %s", mode,
			full_sync ? "FULL" : "OFF");
		while (random_below(&worker->random, 50) != 0) {
			if (worker->number % 2)
				audit(db);
			else
				commit_one(db, &worker->random);
			/* Workers pause, because SQLite's locks are not fair. */
			usleep((useconds_t)random_below(&worker->random, 600));
		}
		disconnect(db);
	}
}

static struct child start_worker(int number, uint64_t *random)
{
	struct worker worker = {number, random_below(random, UINT64_MAX)};

	return child_start(work, &worker);
}

static void create_bank(void)
{
	sqlite3 *db = connect_pooled();

	run_sql(db,
		"PRAGMA page_size = 1024; PRAGMA auto_vacuum = FULL; VACUUM; PRAGMA journal_mode = "
		"%s;"
		"CREATE TABLE v AS SELECT 0 AS n; CREATE TABLE t(id INTEGER PRIMARY KEY, money, "
		"changes, pad);"
		"CREATE INDEX i ON t(changes);"
		"WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < %d)"
		"INSERT INTO t SELECT i, 0, 0, zeroblob(400) FROM r",
		mode, ROWS);
	disconnect(db);
}

START_TEST(the_books_balance_under_kills_and_resizes)
{
	uint64_t random = test_seed() + (uint64_t)_i;
	struct child children[WORKERS];

	mode = modes[_i % 4];
	full_sync = _i & 4;
	outsiders = _i & 8;
	shared = shared_memory(sizeof(*shared));
	load_vfs();
	create_bank();
	for (int i = 0; i < WORKERS; i++)
		children[i] = start_worker(i, &random);
	for (unsigned kills = 0;
	     kills < test_rounds(KILLS) || shared->version < KILLS || shared->audits < KILLS;
	     kills++) {
		int victim = (int)random_below(&random, WORKERS);

		usleep((useconds_t)random_below(&random, 30000));
		child_kill(&children[victim]);
		children[victim] = start_worker(victim, &random);
		if (kills % 3 == 0)
			expect_ok(bp_resize(test_pool,
					    (int64_t)((16 + random_below(&random, 100)) * PAGE), 0,
					    NULL, NULL));
	}
	for (int i = 0; i < WORKERS; i++)
		child_kill(&children[i]);
	expect(stat_of("hits") > 0);
	for (int pooled = 0; pooled < 2; pooled++) {
		sqlite3 *db = pooled == _i % 2 ? connect_pooled() : connect_plain();

		audit(db);
		expect_intact(db);
		disconnect(db);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_books_balance_under_kills_and_resizes, 0, 16);
}
