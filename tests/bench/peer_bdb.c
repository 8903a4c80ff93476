/* Berkeley DB's mpool alone: no lock manager, log, transactions or thread tracking. */
#include "peer.h"

#include <db.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define BDB(call) check(call, #call)

/* In 5.3 the public get drops DB_MPOOL_DIRTY: it takes no exclusive latch, and loses the write. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
int __memp_fget(DB_MPOOLFILE *file, db_pgno_t *page, void *thread, DB_TXN *transaction,
		uint32_t flags, void *data);

static DB_MPOOLFILE *file;

static void check(int error, const char *call)
{
	if (error)
		die("%s: %s", call, db_strerror(error));
}

static const char *home(void)
{
	static char path[256];

	snprintf(path, sizeof(path), "/dev/shm/%s.bdb", getenv("BUFPOOL_NAME"));
	return path;
}

static DB_ENV *new_environment(void)
{
	DB_ENV *env;

	BDB(db_env_create(&env, 0));
	BDB(env->set_flags(env, DB_NOMMAP, 1));
	BDB(env->set_mp_pagesize(env, PAGE_BYTES));
	BDB(env->mutex_set_align(env, 64));
	return env;
}

static void set_up(const struct workload *workload)
{
	DB_ENV *env = new_environment();
	/*
	 * Each buffer has a header, and a cache under 500 MB is given a quarter more than it asks.
	 */
	uint32_t bytes = workload->pool_pages * (PAGE_BYTES + 200) / 5 * 4;

	if (mkdir(home(), 0700) < 0 && errno != EEXIST)
		die("cannot create %s: %s", home(), strerror(errno));
	BDB(env->set_cachesize(env, 0, bytes, 1));
	BDB(env->set_mp_tablesize(env, workload->pool_pages));
	/* A mutex for each buffer and each bucket. */
	BDB(env->mutex_set_init(env, 3 * workload->pool_pages + 4096));
	BDB(env->mutex_set_max(env, 3 * workload->pool_pages + 4096));
	BDB(env->open(env, home(), DB_INIT_MPOOL | DB_CREATE, 0600));
	BDB(env->close(env, 0));
}

static void tear_down(void)
{
	DB_ENV *env = new_environment();

	BDB(env->remove(env, home(), DB_FORCE));
}

static uint64_t read_word(uint32_t page, uint32_t word)
{
	uint64_t *words;

	BDB(file->get(file, &page, NULL, 0, (void *)&words));

	uint64_t value = words[word];

	BDB(file->put(file, words, DB_PRIORITY_UNCHANGED, 0));
	return value;
}

static void write_word(uint32_t page, uint32_t word, uint64_t value)
{
	uint64_t *words;

	BDB(__memp_fget(file, &page, NULL, NULL, DB_MPOOL_DIRTY, (void *)&words));
	words[word] = value;
	BDB(file->put(file, words, DB_PRIORITY_UNCHANGED, 0));
}

static void work(const struct workload *workload, struct control *control, uint32_t worker)
{
	DB_ENV *env = new_environment();
	char *path = cli_allocated(realpath(DATA_FILE, NULL));

	BDB(env->open(env, home(), DB_INIT_MPOOL, 0600));
	BDB(env->memp_fcreate(env, &file, 0));
	BDB(file->open(file, path, DB_NOMMAP, 0600, PAGE_BYTES));
	free(path);
	workload_run(workload, &(struct operations){read_word, write_word, wrong_word}, control,
		     worker);
	BDB(file->close(file, 0));
	BDB(env->close(env, 0));
}

/* Berkeley DB sometimes panics under this workload, so its rounds may fail. */
const struct peer peer_bdb = {"bdb", set_up, tear_down, work, true};
