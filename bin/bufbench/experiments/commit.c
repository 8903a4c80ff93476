/* The commit experiment: measures what a commit costs, by pool size or number of committers. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

#define TABLE_ROWS 8192
#define INSERT_BYTES 128
#define ROWS_PER_PAGE (PAGE_BYTES / INSERT_BYTES)
#define TABLE_PAGES (TABLE_ROWS / ROWS_PER_PAGE)

struct inserter {
	bp_file *table;
	uint64_t transactions;
	uint64_t rows; /* The rows in each commit. */
	bool fsync;
	_Atomic uint64_t *next_row;
};

static int insert(const struct inserter *inserter)
{
	uint64_t row = atomic_fetch_add(inserter->next_row, 1) % TABLE_ROWS;
	size_t offset = row % ROWS_PER_PAGE * INSERT_BYTES;
	bp_page page;

	if (bp_get(inserter->table, row / ROWS_PER_PAGE, BP_EDIT, &page) < 0)
		return pool_error();

	int failed = cli_status(bp_edit(&page, offset, INSERT_BYTES));

	if (!failed)
		memset((char *)page.data + offset, (int)row, INSERT_BYTES);
	bp_put(&page);
	return failed;
}

static int run_transactions(uint32_t child, void *arg)
{
	const struct inserter *inserter = arg;

	(void)child;
	for (uint64_t i = 0; i < inserter->transactions; i++) {
		for (uint64_t row = 0; row < inserter->rows; row++)
			if (insert(inserter))
				return 1;
		if (stop_signal || (inserter->fsync && cli_status(bp_sync(inserter->table))))
			return 1;
	}
	return 0;
}

/* The table starts in the pool, clean, whatever the pool's size. */
static int open_table(struct fixture *fixture, const struct trial *trial, bp_file **table)
{
	const char *name = trial_io(trial) ? "direct" : "cached";

	return numbered_file_create(fixture->dir, name, TABLE_PAGES) ||
	       fixture_file(fixture, fixture->dir, name, BP_RDWR | trial_io(trial), table) ||
	       cli_status(bp_prefetch(*table, 0, TABLE_PAGES)) || cli_status(bp_sync(*table));
}

/* Fills the pool with the pages of a sparse file, which takes no disk space. */
static int fill_pool(struct fixture *fixture, uint64_t buffers)
{
	char path[PATH_MAX];
	bp_file *file;
	bp_page page;

	if (path_join(path, fixture->dir, "filler"))
		return 1;

	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
	int err = fd < 0 || ftruncate(fd, (off_t)(buffers * PAGE_BYTES)) < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	if (err)
		return cli_error("cannot make %s: %s", path, strerror(err));
	if (fixture_file(fixture, fixture->dir, "filler", BP_RDONLY, &file))
		return 1;
	for (uint64_t i = 0; i < buffers && !stop_signal; i++) {
		if (bp_get(file, i, BP_READ, &page) < 0)
			return pool_error();
		bp_put(&page);
	}
	return stop_signal != 0;
}

static int plan_size(struct harness *harness)
{
	const uint64_t buffers[MAX_FIXTURES] = {256, 2048, harness->quick ? 8192 : 262144};

	for (int fixture = 0; fixture < MAX_FIXTURES; fixture++)
		if (fixture_open(harness, &harness->fixtures[fixture], buffers[fixture], NULL) ||
		    fill_pool(&harness->fixtures[fixture], buffers[fixture]))
			return 1;
	/* The kinds are: without fsync, with it, and with it under BP_DIRECT. */
	for (int kind = 0; kind <= harness->io_kinds; kind++) {
		for (int each = 0; each < 2; each++) {
			/* Where each row waits for the disk, a round does only some of the rows. */
			int rows = !(each && kind) || harness->published ? TABLE_ROWS
				   : harness->quick			 ? 16
									 : 64;

			for (int fixture = 0; fixture < MAX_FIXTURES; fixture++) {
				struct trial *trial = trial_add(harness, kind == 2);

				trial->choice = fixture;
				trial->base = trial - fixture;
				FIGURE(trial, buffers) = (double)buffers[fixture];
				FIGURE(trial, fsync) = kind > 0;
				FIGURE(trial, rows) = rows;
				FIGURE(trial, commits) = each ? rows : 1;
			}
		}
	}
	return 0;
}

static int run_size(struct harness *harness, struct trial *trial)
{
	struct fixture *fixture = &harness->fixtures[trial->choice];
	double rows = FIGURE(trial, rows);
	struct inserter inserter = {.transactions = (uint64_t)FIGURE(trial, commits),
				    .rows = (uint64_t)(rows / FIGURE(trial, commits)),
				    .fsync = FIGURE(trial, fsync) > 0,
				    .next_row = harness->shared};

	if (open_table(fixture, trial, &inserter.table) || trial_begin(trial, fixture->pool) ||
	    run_transactions(0, &inserter) || trial_end(trial, fixture->pool))
		return 1;
	FIGURE(trial, row_us) = FIGURE(trial, seconds) * 1e6 / rows;
	FIGURE(trial, row_without_fsync_us) =
		FIGURE(trial, row_us) - FIGURE(trial, fsync_time_us) / rows;
	return cli_status(bp_close(inserter.table));
}

static int plan_group(struct harness *harness)
{
	for (int direct = 0; direct < harness->io_kinds; direct++) {
		for (int processes = 1; processes <= 16; processes *= 4) {
			struct trial *trial = trial_add(harness, direct);

			FIGURE(trial, processes) = processes;
			FIGURE(trial, commits) = processes * (harness->quick ? 16 : 64);
		}
	}
	return fixture_open(harness, harness->fixtures, 2048, NULL);
}

static int run_group(struct harness *harness, struct trial *trial)
{
	double commits = FIGURE(trial, commits);
	struct inserter inserter = {.transactions = (uint64_t)(commits / FIGURE(trial, processes)),
				    .rows = 1,
				    .fsync = true,
				    .next_row = harness->shared};

	if (open_table(harness->fixtures, trial, &inserter.table) ||
	    parallel_run(harness->fixtures, trial, (uint32_t)FIGURE(trial, processes),
			 run_transactions, &inserter))
		return 1;
	FIGURE(trial, commits_per_fsync) = commits / FIGURE(trial, fsyncs);
	FIGURE(trial, tps) = commits / FIGURE(trial, seconds);
	return cli_status(bp_close(inserter.table));
}

static const struct part size = {
	{"size", "inserts into a full pool, in one transaction and in one each",
	 "fsync,direct,rows,commits,buffers,fsyncs,row_without_fsync_us,row_us,relative",
	 FIG_row_us},
	15,
	plan_size,
	run_size,
};

static const struct part group = {
	{"group", "processes that each insert a row and sync, again and again",
	 "direct,processes,commits,fsyncs,tps,commits_per_fsync", FIG_commits_per_fsync},
	3,
	plan_group,
	run_group,
};

const struct part *const commit_parts[] = {&size, &group, NULL};
