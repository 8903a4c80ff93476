/* The indexes experiment: compares ways of eviction during an update of a much-indexed table. */
#include <string.h>

#include "harness.h"

#define BUFFERS 1000
#define TABLE_ROWS 100000
#define TABLE_PAGES 3876
#define INDEXES 20
/* The pages of all indexes. The first of each is its root, and the rest are leaves. */
#define INDEX_PAGES 11526
#define MIXED_CHANGED 5 /* So many indexes are changed; the others are only searched. */
#define QUICK_DIVISOR 10

enum workload {
	UPDATE,
	MIXED
};

static const char *const policies[] = {"density", "clock", "lru", "lru2"};

/* The trials of a part take turns in one pool, so these files stay open. */
static struct {
	bp_file *table;
	bp_file *indexes[INDEXES];
	uint64_t table_pages;
	uint64_t index_pages[INDEXES];
} files;

static int open_files(struct harness *harness, unsigned io)
{
	struct fixture *fixture = harness->fixtures;
	uint64_t divisor = harness->quick ? QUICK_DIVISOR : 1;

	files.table_pages = TABLE_PAGES / divisor;
	if (fixture_open(harness, fixture, BUFFERS / divisor, NULL) ||
	    numbered_file_create(fixture->dir, "table", files.table_pages) ||
	    fixture_file(fixture, fixture->dir, "table", BP_RDONLY | io, &files.table))
		return 1;
	for (int i = 0; i < INDEXES; i++) {
		char name[32];

		snprintf(name, sizeof(name), "index%d", i);
		files.index_pages[i] = (INDEX_PAGES + (uint64_t)i) / INDEXES / divisor;
		if (numbered_file_create(fixture->dir, name, files.index_pages[i]) ||
		    fixture_file(fixture, fixture->dir, name, BP_RDWR | io, &files.indexes[i]))
			return 1;
	}
	return 0;
}

/* If `skewed`, half of the visits go to a sixteenth of the leaves. */
static uint64_t choose_leaf(uint64_t *random, uint64_t leaves, bool skewed)
{
	const uint64_t steps = UINT64_C(1) << 32;
	double place = (double)random_below(random, steps) / (double)steps;

	return 1 + (uint64_t)((skewed ? place * place * place * place : place) * (double)leaves);
}

static int change_leaf(bp_file *index, uint64_t leaf)
{
	bp_page page;

	if (bp_get(index, leaf, BP_EDIT, &page) < 0)
		return pool_error();

	int failed = page_change(&page);

	bp_put(&page);
	return failed;
}

/* A row always has the same keys, so every trial makes the same accesses. */
static int update_rows(enum workload workload, uint64_t first, uint64_t count)
{
	for (uint64_t row = first; row < first + count; row++) {
		uint64_t random = hash64(row);

		if (page_visit(files.table, row * TABLE_PAGES / TABLE_ROWS % files.table_pages))
			return 1;
		for (int i = 0; i < INDEXES; i++) {
			bp_file *index = files.indexes[i];
			uint64_t leaf =
				choose_leaf(&random, files.index_pages[i] - 1, workload == MIXED);
			bool changed = workload == UPDATE || i < MIXED_CHANGED;

			if (page_visit(index, 0) ||
			    (changed ? change_leaf(index, leaf) : page_visit(index, leaf)))
				return 1;
		}
	}
	return 0;
}

static int find_default(const struct bp_setting_info *setting, void *value)
{
	if (strcmp(setting->name, "clean_preference") == 0)
		*(uint64_t *)value = setting->default_value;
	return 0;
}

static int plan(struct harness *harness, enum workload workload, bool direct, int rows)
{
	uint64_t preferences[] = {0, 0, 200, 1000, 10000};
	/* Direct I/O is slow, so it is tried only with no preference and with the default. */
	size_t count = direct ? 2 : ARRAY_COUNT(preferences);

	if (open_files(harness, direct ? BP_DIRECT : 0) ||
	    cli_status(bp_settings(harness->fixtures->pool, find_default, &preferences[1])))
		return 1;
	for (size_t policy = 0; policy < ARRAY_COUNT(policies); policy++) {
		for (size_t i = 0; i < count; i++) {
			struct trial *trial = trial_add(harness, direct);

			trial->choice = workload;
			LABEL(trial, policy) = policies[policy];
			FIGURE(trial, clean_preference) = (double)preferences[i];
			FIGURE(trial, rows) = harness->quick ? rows / QUICK_DIVISOR : rows;
		}
	}
	return 0;
}

static int plan_update(struct harness *harness)
{
	return plan(harness, UPDATE, false, harness->published ? 100000 : 200);
}

static int plan_mixed(struct harness *harness)
{
	return plan(harness, MIXED, false, 1000);
}

static int plan_direct(struct harness *harness)
{
	return harness->io_kinds > 1 && plan(harness, MIXED, true, 100);
}

static int run(struct harness *harness, struct trial *trial)
{
	bp_pool *pool = harness->fixtures->pool;
	uint64_t rows = (uint64_t)FIGURE(trial, rows);
	uint64_t warm_up = rows < 1000 ? rows : 1000;

	/* Some rows are updated first, unmeasured, to evict what the last trial left. */
	return cli_status(bp_set_policy(pool, LABEL(trial, policy))) ||
	       cli_status(bp_set(pool, "clean_preference",
				 (uint64_t)FIGURE(trial, clean_preference))) ||
	       update_rows(trial->choice, 0, warm_up) || trial_begin(trial, pool) ||
	       update_rows(trial->choice, warm_up, rows) || trial_end(trial, pool);
}

#define COLUMNS "policy,clean_preference,direct,rows,reads,writes,cpu_seconds,seconds"

static const struct part update = {
	{"update", "each row changes a random leaf of each of 20 indexes", COLUMNS, FIG_reads},
	3,
	plan_update,
	run,
};

static const struct part mixed = {
	{"mixed", "with skewed keys, each row changes 5 indexes and searches 15", COLUMNS,
	 FIG_writes},
	3,
	plan_mixed,
	run,
};

static const struct part direct = {
	{"direct", "the mixed rows under BP_DIRECT", COLUMNS, FIG_seconds},
	3,
	plan_direct,
	run,
};

const struct part *const indexes_parts[] = {&update, &mixed, &direct, NULL};
