/* Races the B+tree example against LMDB, with one transaction for each operation. */
#include "man/btree.h"
#include "round.h"

#include <errno.h>
#include <fcntl.h>
#include <lmdb.h>
#include <string.h>
#include <sys/sendfile.h>

#define POOL_BYTES (UINT64_C(256) << 20)
#define MAP_BYTES ((size_t)1 << 30)
#define WARMING_GETS 100000 /* Of all workers together. */

static const struct race {
	const char *name;
	uint32_t workers;
	bool puts;
	bool synced;
} races[] = {
	{"gets", 1, false, false},	   {"unsynced puts", 1, true, false},
	{"unsynced puts", 4, true, false}, {"synced puts", 1, true, true},
	{"synced puts", 16, true, true},   {"synced puts", 64, true, true},
};

static const struct race *race;
static const struct store *store;
static uint32_t keys;

static bp_pool *pool;
static struct btree tree;
static MDB_env *env;
static MDB_txn *reader;
static MDB_dbi dbi;

/* Different indexes give different keys, in no order, and never 0. */
static uint64_t key_at(uint64_t index)
{
	uint64_t key = (index + 1) * UINT64_C(0xbf58476d1ce4e5b9);

	return (key ^ key >> 31) * UINT64_C(0x94d049bb133111eb);
}

static void tree_open(const char *path)
{
	must(bp_attach(NULL, &pool));
	must(bt_open(&tree, pool, path));
}

static void tree_close(void)
{
	must(bt_close(&tree));
	must(bp_detach(pool));
}

static uint64_t tree_get(uint64_t key)
{
	uint64_t value = UINT64_MAX;

	must(bt_get(&tree, key, &value));
	return value;
}

static void tree_put(uint64_t key, uint64_t value)
{
	must(bt_put(&tree, key, value));
	if (race->synced)
		must(bt_sync(&tree));
}

static void tree_load(void)
{
	for (uint64_t i = 0; i < keys; i++)
		must(bt_put(&tree, key_at(i), i));
}

static void lmdb_must(int result)
{
	if (result != 0)
		die("LMDB: %s", mdb_strerror(result));
}

static void lmdb_open(const char *path)
{
	lmdb_must(mdb_env_create(&env));
	lmdb_must(mdb_env_set_mapsize(env, MAP_BYTES));
	lmdb_must(mdb_env_open(env, path, MDB_NOSUBDIR | (race->synced ? 0 : MDB_NOSYNC), 0600));
	lmdb_must(mdb_txn_begin(env, NULL, MDB_RDONLY, &reader));
	lmdb_must(mdb_dbi_open(reader, NULL, 0, &dbi));
	mdb_txn_reset(reader);
}

static void lmdb_close(void)
{
	mdb_txn_abort(reader);
	mdb_env_close(env);
}

/* Renewing one transaction is LMDB's fastest way to read. */
static uint64_t lmdb_get(uint64_t key)
{
	uint64_t value;
	MDB_val found;

	lmdb_must(mdb_txn_renew(reader));
	lmdb_must(mdb_get(reader, dbi, &(MDB_val){sizeof(key), &key}, &found));
	memcpy(&value, found.mv_data, sizeof(value));
	mdb_txn_reset(reader);
	return value;
}

static void lmdb_add(MDB_txn *txn, uint64_t key, uint64_t value)
{
	lmdb_must(mdb_put(txn, dbi, &(MDB_val){sizeof(key), &key},
			  &(MDB_val){sizeof(value), &value}, 0));
}

static void lmdb_put(uint64_t key, uint64_t value)
{
	MDB_txn *txn;

	lmdb_must(mdb_txn_begin(env, NULL, 0, &txn));
	lmdb_add(txn, key, value);
	lmdb_must(mdb_txn_commit(txn));
}

static void lmdb_load(void)
{
	MDB_txn *txn;

	lmdb_must(mdb_txn_begin(env, NULL, 0, &txn));
	lmdb_must(mdb_dbi_open(txn, NULL, MDB_INTEGERKEY, &dbi));
	for (uint64_t i = 0; i < keys; i++)
		lmdb_add(txn, key_at(i), i);
	lmdb_must(mdb_txn_commit(txn));
}

static const struct store {
	const char *loaded; /* Each round works on a copy of this file, */
	const char *path;   /* which has this name. */
	bool pooled;
	void (*open)(const char *path);
	void (*close)(void);
	void (*load)(void);
	uint64_t (*get)(uint64_t key);
	void (*put)(uint64_t key, uint64_t value);
} stores[] = {
	{"loaded.tree", "round.tree", true, tree_open, tree_close, tree_load, tree_get, tree_put},
	{"loaded.mdb", "round.mdb", false, lmdb_open, lmdb_close, lmdb_load, lmdb_get, lmdb_put},
};

static void get_any(uint64_t *random)
{
	uint64_t index = scale_random(next_random(random), keys);

	if (store->get(key_at(index)) != index)
		die("%s has a wrong value", store->path);
}

static void work(struct control *control, uint32_t worker)
{
	uint64_t random = first_random(worker);
	uint64_t first = (worker + UINT64_C(1)) << 32; /* Its puts add keys of its own. */
	uint64_t done = 0;

	store->open(store->path);
	for (uint32_t i = 0; i < WARMING_GETS / race->workers && i < keys; i++)
		get_any(&random);
	control_await_start(control);
	for (; control_report(control, worker, done); done++)
		if (race->puts)
			store->put(key_at(first + done), done);
		else
			get_any(&random);
	if (race->puts && done > 0 && store->get(key_at(first + done - 1)) != done - 1)
		die("%s has lost a put", store->path);
	store->close();
}

static void copy_loaded(void)
{
	int from = open(store->loaded, O_RDONLY | O_CLOEXEC);
	int to = open(store->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t copied;

	while ((copied = sendfile(to, from, NULL, MAP_BYTES)) > 0)
		;
	if (copied < 0 || fsync(to) < 0)
		die("cannot copy %s: %s", store->loaded, strerror(errno));
	close(from);
	close(to);
}

static double run_round(void)
{
	static struct round round = {.work = work};

	copy_loaded();
	if (store->pooled)
		pool_start(POOL_BYTES);
	round.workers = race->workers;

	double rate = round_run(&round);

	if (store->pooled)
		pool_stop();
	unlink(store->path);
	return rate;
}

static void compare(struct table *table)
{
	double rates[ARRAY_COUNT(stores)][MAX_ROUNDS];
	uint32_t rounds = round_count();

	for (uint32_t turn = 0; turn < rounds * ARRAY_COUNT(stores); turn++) {
		size_t r = turn / ARRAY_COUNT(stores);
		size_t s = (turn + r) % ARRAY_COUNT(stores);

		store = &stores[s];
		rates[s][r] = run_round();
	}
	table_add_row(table);
	table_set_text(table, 0, race->name);
	table_set_number(table, 1, race->workers);
	table_set_real(table, 2, median(rates[0], rounds), 0);
	table_set_real(table, 3, median(rates[1], rounds), 0);
	table_set_real(table, 4, median(rates[0], rounds) / median(rates[1], rounds), 2);
}

int main(void)
{
	static const struct column columns[] = {
		{.name = "case"},
		{.name = "procs", .type = COLUMN_NUMBER},
		{.name = "btree/s", .type = COLUMN_NUMBER},
		{.name = "lmdb/s", .type = COLUMN_NUMBER},
		{.name = "ratio", .type = COLUMN_NUMBER},
		{0},
	};

	cli_init("btree");
	keys = 1000000 / setting_or("SHRINK", 1, 1000);
	race = races;
	pool_start(POOL_BYTES);
	for (store = stores; store < stores + ARRAY_COUNT(stores); store++) {
		store->open(store->loaded);
		store->load();
		store->close();
	}
	pool_stop();

	struct table *table = table_new("btree", columns, &(struct table_options){0});

	for (; race < races + ARRAY_COUNT(races); race++)
		compare(table);

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
