/* Compares two installed releases, given by their prefixes, by running the same programs on both.
 */
#include "peer.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum measure {
	HIT,
	SMALL,
	HOT,
	CHAIN,
	COPY,
	EDIT,
	MISS,
	RESUME_P50,
	RESUME_P99,
	MEASURES
};

static const char *const names[MEASURES] = {"hit",
					    "small",
					    "hot",
					    "chain",
					    "copy",
					    "edit",
					    "miss",
					    "resuming, median",
					    "resuming, 99th percentile"};
static const char *const keys[MEASURES] = {"hit_us",   "small_us",	"hot_us",
					   "chain_us", "copy_us",	"edit_us",
					   "miss_us",  "resume_p50_us", "resume_p99_us"};

/* This runs in a process of its own, which has loaded one release's library. */
static int time_gets(void)
{
	const struct workload workloads[] = {
		[HIT] = {.pages = POOL_PAGES / 5 * 4, .pool_pages = POOL_PAGES},
		[SMALL] = {.pages = 64, .pool_pages = POOL_PAGES},
		[HOT] = {.pages = 1, .pool_pages = POOL_PAGES},
		[CHAIN] = {.pages = POOL_PAGES / 5 * 4, .pool_pages = POOL_PAGES, .chained = true},
		[COPY] = {.pages = POOL_PAGES / 5 * 4, .pool_pages = POOL_PAGES},
		[EDIT] = {.pages = POOL_PAGES / 5 * 4, .pool_pages = POOL_PAGES, .writes = true},
		[MISS] = {.pages = 2 * POOL_PAGES, .pool_pages = POOL_PAGES},
	};

	for (size_t i = 0; i < ARRAY_COUNT(workloads); i++)
		printf("%s %f\n", keys[i],
		       1e6 / peer_round(i == COPY ? &peer_bufpool_whole : &peer_bufpool,
					&workloads[i], i == HOT ? 2 : 1));
	return cli_finish(EXIT_SUCCESS);
}

/* Preloading overrides the search path that an installed program may have built in. */
static void measure(const char *prefix, uint32_t round, double results[MEASURES][MAX_ROUNDS])
{
	static const char command[] =
		"export PATH=\"$PREFIX/bin:$PATH\" LD_PRELOAD=\"$LD_PRELOAD "
		"$PREFIX/lib/libbufpool.so.1\"; "
		"./release && \"$BASELINE/bin/bufbench\" chaos --kills \"${KILLS:-2000}\" --json";
	char line[256];

	setenv("PREFIX", prefix, 1);

	FILE *output = popen(command, "re"); // NOLINT(cert-env33-c): The command is a constant.

	for (int i = 0; i < MEASURES; i++)
		results[i][round] = NAN;
	while (output && fgets(line, sizeof(line), output)) {
		for (int i = 0; i < MEASURES; i++) {
			const char *key = strstr(line, keys[i]);
			const char *value = key ? key + strlen(keys[i]) : "";
			char *end;

			value += strspn(value, "\": ");

			double time = strtod(value, &end);

			if (end != value)
				results[i][round] = time;
		}
	}
	if (!output || pclose(output) != 0)
		die("cannot measure the release in %s", prefix);
}

int main(int argc, char **argv)
{
	static double results[2][MEASURES][MAX_ROUNDS];
	static const struct column columns[] = {
		{.name = "microseconds for"},
		{.name = "baseline", .type = COLUMN_NUMBER},
		{.name = "this", .type = COLUMN_NUMBER},
		{.name = "ratio", .type = COLUMN_NUMBER},
		{0},
	};

	cli_init("release");
	if (argc != 3)
		return time_gets();

	uint32_t rounds = round_count();

	setenv("BASELINE", argv[1], 1);
	for (uint32_t turn = 0; turn < 2 * rounds; turn++)
		measure(argv[1 + turn % 2], turn / 2, results[turn % 2]);

	struct table *table = table_new("release", columns, &(struct table_options){0});

	for (int i = 0; i < MEASURES; i++) {
		double before = median(results[0][i], rounds);
		double after = median(results[1][i], rounds);

		table_add_row(table);
		table_set_text(table, 0, names[i]);
		table_set_real(table, 1, before, i <= MISS ? 3 : 0);
		table_set_real(table, 2, after, i <= MISS ? 3 : 0);
		table_set_real(table, 3, after / before, 2);
	}

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
