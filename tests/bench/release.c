/* Compares two installed releases, given by their prefixes, by running the same programs. */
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
static int time_gets(enum measure measure)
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

	printf("%s %f\n", keys[measure],
	       1e6 / peer_round(measure == COPY ? &peer_bufpool_whole : &peer_bufpool,
				&workloads[measure], measure == HOT ? 2 : 1));
	return cli_finish(EXIT_SUCCESS);
}

/* Preloading overrides the search path that an installed program may have built in. */
static void measure(const char *prefix, enum measure which, uint32_t round,
		    double results[MEASURES][MAX_ROUNDS])
{
	static const char command[] = "export PATH=\"$PREFIX/bin:$PATH\" LD_PRELOAD=\"$LD_PRELOAD "
				      "$PREFIX/lib/libbufpool.so.1\"; "
				      "case $MEASURE in resum*) \"$BASELINE/bin/bufbench\" chaos "
				      "--kills \"${KILLS:-2000}\" --json;; "
				      "*) ./release \"$MEASURE\";; esac";
	char line[256];

	setenv("PREFIX", prefix, 1);
	setenv("MEASURE", names[which], 1);

	FILE *output = popen(command, "re"); // NOLINT(cert-env33-c): The command is a constant.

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
	for (enum measure which = HIT; argc == 2 && which <= MISS; which++)
		if (strcmp(argv[1], names[which]) == 0)
			return time_gets(which);
	if (argc != 3)
		die("give the prefixes of two releases");

	uint32_t rounds = round_count();

	setenv("BASELINE", argv[1], 1);
	/* The machine's speed drifts, so each round's two runs follow each other at once. */
	for (enum measure which = HIT; which <= RESUME_P50; which++)
		for (uint32_t turn = 0; turn < 2 * rounds; turn++) {
			uint32_t side = (turn + turn / 2) % 2;

			measure(argv[1 + side], which, turn / 2, results[side]);
		}

	struct table *table = table_new("release", columns, &(struct table_options){0});

	for (int i = 0; i < MEASURES; i++) {
		double ratios[MAX_ROUNDS];

		for (uint32_t round = 0; round < rounds; round++)
			ratios[round] = results[1][i][round] / results[0][i][round];

		double before = median(results[0][i], rounds);
		double after = median(results[1][i], rounds);

		table_add_row(table);
		table_set_text(table, 0, names[i]);
		table_set_real(table, 1, before, i <= MISS ? 3 : 0);
		table_set_real(table, 2, after, i <= MISS ? 3 : 0);
		table_set_real(table, 3, median(ratios, rounds), 2);
	}

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
