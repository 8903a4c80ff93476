/* Measures how costs grow from one size of pool to ten times that. */
#include "peer.h"

enum measure {
	HIT,
	HIT_SAME,
	MISS,
	CHECKPOINT_FEW,
	CHECKPOINT_ALL,
	CREATE,
	ATTACH,
	MEASURES
};

static const char *const names[MEASURES] = {
	[HIT] = "hit, anywhere in 80% of the pool",
	[MISS] = "get, in a file of twice the pool",
	[CHECKPOINT_FEW] = "checkpoint of 100 pages, in a full pool",
	[CHECKPOINT_ALL] = "checkpoint of a pool that is all dirty",
	[CREATE] = "create",
	[ATTACH] = "attach, open and first get",
};

static double microseconds_since(uint64_t start)
{
	return (double)(now_ns() - start) / NS_PER_US;
}

static double microseconds_a_get(uint32_t pages, uint32_t pool_pages)
{
	return 1e6 / peer_round(&peer_bufpool,
				&(struct workload){.pages = pages, .pool_pages = pool_pages}, 1);
}

static double time_checkpoint(bp_pool *pool, bp_file *file, uint32_t pages, uint32_t step)
{
	bp_page page;

	for (uint32_t number = 0; number < pages; number += step) {
		must(bp_get(file, number, BP_EDIT, &page));
		must(bp_edit(&page, 0, 1));
		must(bp_put(&page));
	}

	uint64_t start = now_ns();

	must(bp_checkpoint(pool));
	return microseconds_since(start);
}

static void time_calls(uint32_t pages, double *results)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = (uint64_t)pages * PAGE_BYTES};
	uint64_t start = now_ns();
	bp_pool *pool;
	bp_file *file;
	bp_page page;

	must(bp_create(NULL, &config, 0));
	results[CREATE] = microseconds_since(start);
	must(bp_attach(NULL, &pool));
	must(bp_prewarm(pool, DATA_FILE, 0));
	must(bp_detach(pool));

	start = now_ns();
	must(bp_attach(NULL, &pool));
	must(bp_open(pool, DATA_FILE, BP_RDWR, &file));
	must(bp_get(file, 0, BP_READ, &page));
	must(bp_put(&page));
	results[ATTACH] = microseconds_since(start);

	results[CHECKPOINT_FEW] = time_checkpoint(pool, file, pages, pages / 100);
	results[CHECKPOINT_ALL] = time_checkpoint(pool, file, pages, 1);
	must(bp_detach(pool));
	must(bp_remove(NULL, 0));
}

int main(void)
{
	cli_init("growth");

	uint32_t large = setting_or("GROWTH_MIB", 4096, 16384) * 128;
	const uint32_t sizes[] = {large / 128 * 25 / 2, large}; /* 400 MiB to 4 GiB */
	char headings[2][FORMAT_MAX];
	char same[FORMAT_MAX + 8];
	double results[MEASURES][2][MAX_ROUNDS];
	uint32_t rounds = round_count();

	if (sizes[0] < 100)
		die("GROWTH_MIB must be at least 8");
	snprintf(same, sizeof(same), "hit, in %s",
		 format_size(headings[0], (uint64_t)large / 32 * PAGE_BYTES));
	for (uint32_t turn = 0; turn < 2 * rounds; turn++) {
		uint32_t pages = sizes[turn % 2];
		double now[MEASURES];

		now[MISS] = microseconds_a_get(2 * pages, pages);
		now[HIT] = microseconds_a_get(pages / 5 * 4, pages);
		now[HIT_SAME] = microseconds_a_get(large / 32, pages);
		time_calls(pages, now);
		for (int i = 0; i < MEASURES; i++)
			results[i][turn % 2][turn / 2] = now[i];
	}

	const struct column columns[] = {
		{.name = "microseconds for"},
		{.name = format_size(headings[0], (uint64_t)sizes[0] * PAGE_BYTES),
		 .type = COLUMN_NUMBER},
		{.name = format_size(headings[1], (uint64_t)sizes[1] * PAGE_BYTES),
		 .type = COLUMN_NUMBER},
		{.name = "ratio", .type = COLUMN_NUMBER},
		{0},
	};
	struct table *table = table_new("growth", columns, &(struct table_options){0});

	for (int i = 0; i < MEASURES; i++) {
		double before = median(results[i][0], rounds);
		double after = median(results[i][1], rounds);

		table_add_row(table);
		table_set_text(table, 0, i == HIT_SAME ? same : names[i]);
		table_set_real(table, 1, before, before < 100 ? 3 : 0);
		table_set_real(table, 2, after, before < 100 ? 3 : 0);
		table_set_real(table, 3, after / before, 2);
	}

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
