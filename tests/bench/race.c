/* Races bufpool against its peers, in interleaved rounds, and prints the medians and a ratio. */
#include "peer.h"

#include <math.h>
#include <string.h>

enum runner {
	OURS,
	POSTGRES,
	BDB,
	PREAD,
	MMAP,
	READ,
	MUTEX,
	OURS_PLAIN, /* peer_bufpool runs on the same pages, with `plain_workers`. */
	RUNNERS
};

#define MANAGERS (1U << POSTGRES | 1U << BDB)
#define ALL (MANAGERS | 1U << PREAD | 1U << MMAP)
#define PLAIN (1U << OURS_PLAIN)

static const struct workload hit = {.pages = 16384, .pool_pages = POOL_PAGES};
static const struct workload small = {.pages = 64, .pool_pages = POOL_PAGES};
static const struct workload hot = {.pages = 1, .pool_pages = POOL_PAGES};
static const struct workload chain = {.pages = 16384, .pool_pages = POOL_PAGES, .chained = true};
static const struct workload change = {.pages = 16384, .pool_pages = POOL_PAGES, .writes = true};
static const struct workload hot_change = {.pages = 1, .pool_pages = POOL_PAGES, .writes = true};
static const struct workload miss = {.pages = 8 * POOL_PAGES, .pool_pages = POOL_PAGES};

static const struct race {
	const char *name;
	const struct workload *workload;
	const struct peer *ours;
	uint32_t workers;
	unsigned others;
	unsigned against; /* The ratio is to the fastest of these. */
	uint32_t plain_workers;
} races[] = {
	{"hit", &hit, &peer_bufpool, 1, ALL, MANAGERS, 0},
	{"hit", &hit, &peer_bufpool, 2, ALL, MANAGERS, 0},
	{"hit", &hit, &peer_bufpool, 64, ALL, MANAGERS, 0},
	{"small", &small, &peer_bufpool, 1, ALL, MANAGERS, 0},
	{"hot", &hot, &peer_bufpool, 2, ALL, MANAGERS, 0},
	{"hot", &hot, &peer_bufpool, 64, ALL, MANAGERS, 0},
	{"write", &change, &peer_bufpool, 2, ALL, MANAGERS, 0},
	{"miss", &miss, &peer_bufpool, 1, ALL, MANAGERS, 0},
	{"miss", &miss, &peer_bufpool, 2, ALL, MANAGERS, 0},
	{"chain", &chain, &peer_bufpool, 1, ALL, 1U << MMAP, 0},
	{"copy", &hit, &peer_bufpool_whole, 1, 1U << PREAD, 1U << PREAD, 0},
	{"write-page", &change, &peer_bufpool_whole, 2, MANAGERS | PLAIN, MANAGERS, 2},
	{"write-hot", &hot_change, &peer_bufpool, 500, 1U << MUTEX, 1U << MUTEX, 0},
	{"scan", &miss, &peer_bufpool_scan, 1, 1U << READ, 1U << READ, 0},
	{"hot-scale", &hot, &peer_bufpool, 2, PLAIN, PLAIN, 1},
	{"hit-scale", &hit, &peer_bufpool, 500, PLAIN, PLAIN, 2},
	{"write-idle", &change, &peer_bufpool_crowded, 2, PLAIN, PLAIN, 2},
	{"miss-idle", &miss, &peer_bufpool_crowded, 2, PLAIN, PLAIN, 2},
};

enum {
	FIRST_RATE = 2,
	RATIO = FIRST_RATE + RUNNERS
};

static const struct column columns[] = {
	{.name = "case"},
	{.name = "procs", .type = COLUMN_NUMBER},
	{.name = "bufpool", .type = COLUMN_NUMBER},
	{.name = "postgres", .type = COLUMN_NUMBER},
	{.name = "bdb", .type = COLUMN_NUMBER},
	{.name = "pread", .type = COLUMN_NUMBER},
	{.name = "mmap", .type = COLUMN_NUMBER},
	{.name = "read", .type = COLUMN_NUMBER},
	{.name = "mutex", .type = COLUMN_NUMBER},
	{.name = "plain", .type = COLUMN_NUMBER},
	{.name = "ratio", .type = COLUMN_NUMBER},
	{.name = "to"},
	{0},
};

/* Returns NULL for a peer that does not run in this race, or is not installed. */
static const struct peer *peer_of(const struct race *race, enum runner runner)
{
	const struct peer *peers[RUNNERS] = {
		[OURS] = race->ours,
		[POSTGRES] = getenv("RACE_POSTGRES") ? &peer_postgres : NULL,
#ifdef HAVE_BDB
		[BDB] = &peer_bdb,
#endif
		[PREAD] = &peer_pread,
		[MMAP] = &peer_mmap,
		[READ] = &peer_read,
		[MUTEX] = &peer_mutex,
		[OURS_PLAIN] = &peer_bufpool,
	};

	return runner == OURS || race->others & 1U << runner ? peers[runner] : NULL;
}

static void run_race(const struct race *race, struct table *table)
{
	double rates[RUNNERS][MAX_ROUNDS];
	uint32_t rounds = round_count();
	double best = 0;

	for (uint32_t turn = 0; turn < rounds * RUNNERS; turn++) {
		enum runner runner = (turn + turn / RUNNERS) % RUNNERS;
		const struct peer *peer = peer_of(race, runner);

		if (peer)
			rates[runner][turn / RUNNERS] = peer_round(
				peer, race->workload,
				runner == OURS_PLAIN ? race->plain_workers : race->workers);
	}
	table_add_row(table);
	table_set_text(table, 0, race->name);
	table_set_number(table, 1, race->workers);
	for (enum runner runner = OURS; runner < RUNNERS; runner++) {
		double rate = peer_of(race, runner) ? median(rates[runner], rounds) : NAN;

		table_set_real(table, FIRST_RATE + runner, rate / 1e6, 2);
		if (race->against & 1U << runner && rate > best) {
			best = rate;
			table_set_real(table, RATIO, median(rates[OURS], rounds) / best, 2);
			table_set_text(table, RATIO + 1, columns[FIRST_RATE + runner].name);
		}
	}
}

/* $CASES is a list of words. */
static bool is_chosen(const char *name)
{
	const char *list = getenv("CASES");

	if (!list || !*list)
		return true;
	for (size_t length; *(list += strspn(list, " ,")); list += length) {
		length = strcspn(list, " ,");
		if (length == strlen(name) && strncmp(list, name, length) == 0)
			return true;
	}
	return false;
}

int main(void)
{
	size_t run = 0;

	cli_init("race");

	struct table *table = table_new("race", columns, &(struct table_options){0});

	for (size_t i = 0; i < ARRAY_COUNT(races); i++)
		if (is_chosen(races[i].name)) {
			if (isatty(STDERR_FILENO))
				cli_warn("%s, %u processes", races[i].name, races[i].workers);
			run_race(&races[i], table);
			run++;
		}
	if (run == 0)
		die("CASES names no case; bufpool-speed(7) lists them");
	printf("Million operations a second; medians of %u rounds.\n", round_count());

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
