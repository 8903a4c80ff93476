/* bufctl advise: shows the miss ratios that a pool predicts for other sizes. */
#include "bufctl.h"

#include <string.h>

enum {
	ADVICE_SIZE,
	ADVICE_MISS_RATIO,
	ADVICE_WRITES,
	ADVICE_CURVE,
	ADVICE_NOTE,
	ADVICE_CURRENT,
	ADVICE_RECOMMENDED,
	ADVICE_GETS
};

enum {
	MOST_SIZES = 64,
	CURVE_WIDTH = 24
};

static const struct column advice_columns[] = {
	[ADVICE_SIZE] = {"size_bytes", COLUMN_BYTES, false, "a size that the pool could have"},
	[ADVICE_MISS_RATIO] = {"miss_ratio", COLUMN_NUMBER, false,
			       "the share of gets that would miss"},
	[ADVICE_WRITES] = {"writes_per_get", COLUMN_NUMBER, false, "dirty pages evicted, per get"},
	[ADVICE_CURVE] = {"curve", COLUMN_TEXT, false, "the miss ratio as a bar"},
	[ADVICE_NOTE] = {"note", COLUMN_TEXT, false, "'now' and 'recommended'"},
	[ADVICE_CURRENT] = {"current", COLUMN_BOOLEAN, true, "whether it is the present size"},
	[ADVICE_RECOMMENDED] = {"recommended", COLUMN_BOOLEAN, true,
				"whether it is the size to choose"},
	[ADVICE_GETS] = {"gets", COLUMN_NUMBER, true, "the gets that the prediction rests on"},
	{NULL, COLUMN_TEXT, false, NULL},
};

static struct {
	struct bp_advice sizes[MOST_SIZES];
	size_t count;
	size_t current;
	size_t recommended;
	double worst;
} curve;

static int collect(const struct bp_advice *advice, void *arg)
{
	(void)arg;
	if (advice->current)
		curve.current = curve.count;
	if (advice->recommended)
		curve.recommended = curve.count;
	if (advice->miss_ratio > curve.worst)
		curve.worst = advice->miss_ratio;
	curve.sizes[curve.count++] = *advice;
	return curve.count == MOST_SIZES;
}

static void add_row(struct table *table, const struct bp_advice *advice)
{
	static const char *const notes[] = {"", "now", "recommended", "now, recommended"};
	char bar[CURVE_WIDTH + 1] = "";

	if (curve.worst > 0)
		memset(bar, '#', (size_t)(advice->miss_ratio / curve.worst * CURVE_WIDTH));
	table_add_row(table);
	table_set_number(table, ADVICE_SIZE, advice->size_bytes);
	table_set_real(table, ADVICE_MISS_RATIO, advice->miss_ratio, 4);
	table_set_real(table, ADVICE_WRITES, advice->writes_per_get, 4);
	table_set_text(table, ADVICE_CURVE, bar);
	table_set_text(table, ADVICE_NOTE, notes[advice->current + 2 * advice->recommended]);
	table_set_number(table, ADVICE_CURRENT, (uint64_t)advice->current);
	table_set_number(table, ADVICE_RECOMMENDED, (uint64_t)advice->recommended);
	table_set_number(table, ADVICE_GETS, advice->gets);
}

static int run_advise(const struct request *request)
{
	if (cli_status(bp_advise(request->pool, collect, NULL)))
		return EXIT_FAILURE;
	for (size_t i = 0; i < curve.count; i++)
		add_row(request->table, &curve.sizes[i]);
	return EXIT_SUCCESS;
}

static void print_reason(void)
{
	const struct bp_advice *now = &curve.sizes[curve.current];
	const struct bp_advice *best = &curve.sizes[curve.recommended];
	char size[FORMAT_MAX];

	format_size(size, best->size_bytes);
	if (curve.recommended > curve.current)
		printf("\nGrow to %s: misses would fall from %.1f%% to %.1f%% of gets.\n", size,
		       100 * now->miss_ratio, 100 * best->miss_ratio);
	else if (curve.recommended < curve.current)
		printf("\n%s would do: %.1f%% of gets would miss, against %.1f%% now.\n", size,
		       100 * best->miss_ratio, 100 * now->miss_ratio);
	else
		printf("\nKeep %s: no larger size that it can have would miss much less.\n", size);
	if (!now->warm)
		puts("Many pages are still being seen for the first time, so ask again later.");
}

const struct command advise_command = {
	.name = "advise",
	.summary = "predict the misses at other sizes, and recommend one",
	.details =
		"Predict from the live traffic what the pool would miss and write at sizes from\n"
		"1/8 to 8 times the present one. bgwriter must be running.",
	.columns = advice_columns,
	.json_name = "advice",
	.run = run_advise,
	.print_footer = print_reason,
};
