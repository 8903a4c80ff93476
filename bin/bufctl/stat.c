/* bufctl stat: prints a pool's statistics, once or as rates at intervals. */
#include "snapshot.h"

#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

enum {
	RATE_TIME,
	RATE_HITS,
	RATE_HIT_PERCENT = 3
};

/* Each column but "time" and "hit_percent" is named after a statistic. */
static const struct column rate_columns[] = {
	[RATE_TIME] = {"time", COLUMN_TEXT, false, "when the interval ended"},
	[RATE_HITS] = {"hits_per_second", COLUMN_RATE, false, "gets that found their page"},
	{"misses_per_second", COLUMN_RATE, false, "gets that did not"},
	[RATE_HIT_PERCENT] = {"hit_percent", COLUMN_NUMBER, false, "the hits' share of the gets"},
	{"reads_per_second", COLUMN_RATE, false, "pages read"},
	{"writes_per_second", COLUMN_RATE, false, "pages written"},
	{"buffers_backend_per_second", COLUMN_RATE, true, "of those, by workers, to free buffers"},
	{"buffers_clean_per_second", COLUMN_RATE, true, "by bgwriter"},
	{"buffers_checkpoint_per_second", COLUMN_RATE, true, "by checkpoints"},
	{"evictions_per_second", COLUMN_RATE, true, "pages evicted"},
	{"fsyncs_per_second", COLUMN_RATE, false, "fsyncs of files"},
	{"journal_syncs_per_second", COLUMN_RATE, true, "syncs of journals"},
	{"journal_bytes", COLUMN_BYTES, true, "disk space that journals take"},
	{"journal_lag_bytes", COLUMN_BYTES, true, "their records that are not yet synced"},
	{"used", COLUMN_NUMBER, true, "buffers with a page"},
	{"dirty", COLUMN_NUMBER, false, "pages with unwritten changes"},
	{"threads", COLUMN_NUMBER, false, "threads attached"},
	{NULL, COLUMN_TEXT, false, NULL},
};

/* The columns are wide enough that the lines, printed one by one, stay under their headings. */
static struct table *new_table(const struct table_options *options)
{
	struct table *table = table_new("rates", rate_columns, options);
	size_t widths[ARRAY_COUNT(rate_columns)] = {0};

	for (size_t i = 0; rate_columns[i].name; i++)
		widths[i] = i == RATE_HITS ? 9 : 6;
	if (table)
		table_stream(table, widths);
	return table;
}

static uint64_t value_of(const struct column *column, const struct snapshot *before,
			 const struct snapshot *now)
{
	char counter[FORMAT_MAX];

	if (column->type != COLUMN_RATE)
		return snapshot_value(now, column->name);
	snprintf(counter, sizeof(counter), "%.*s",
		 (int)(strlen(column->name) - strlen("_per_second")), column->name);
	return snapshot_rate(before, now, counter);
}

static int print_line(struct table *table, const struct snapshot *before,
		      const struct snapshot *now, bool json)
{
	char text[FORMAT_MAX];
	time_t seconds = time(NULL);
	struct tm local;

	table_add_row(table);
	if (localtime_r(&seconds, &local) &&
	    strftime(text, sizeof(text), json ? "%FT%T%z" : "%T", &local))
		table_set_text(table, RATE_TIME, text);
	table_set_real(table, RATE_HIT_PERCENT, snapshot_hit_percent(before, now), 1);
	for (size_t i = 0; rate_columns[i].name; i++)
		if (i != RATE_TIME && i != RATE_HIT_PERCENT)
			table_set_number(table, i, value_of(&rate_columns[i], before, now));
	return table_print_row(table);
}

/* On a terminal, the headings come again before they scroll away. */
static bool headings_are_due(uint64_t line)
{
	struct winsize window;

	return ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 2 &&
	       line % (window.ws_row - 2U) == 0;
}

static int print_rates(const struct request *request)
{
	struct table_options options = request_table_options(request);
	uint64_t interval = 0;
	uint32_t count = 0;
	struct snapshot before;
	struct snapshot now;

	if (!request_interval(request, &interval) || !request_count(request, OPT_COUNT, &count))
		return EXIT_USAGE;

	struct table *table = new_table(&options);

	if (!table)
		return EXIT_USAGE;

	int status = cli_status(snapshot_visit(request->name, SNAPSHOT_STATS, &before));

	for (uint64_t line = 0; status == EXIT_SUCCESS && (!count || line < count); line++) {
		if (headings_are_due(line)) {
			table_free(table);
			table = new_table(&options);
		}
		sleep_until(before.time_ns + interval);
		status = cli_status(snapshot_visit(request->name, SNAPSHOT_STATS, &now));
		if (status == EXIT_SUCCESS)
			status = print_line(table, &before, &now, options.json);
		snapshot_free(&before);
		before = now;
		if (!cli_flush())
			break;
	}
	snapshot_free(&before);
	table_free(table);
	return status;
}

enum column_type column_type_of(enum bp_unit unit)
{
	switch (unit) {
	case BP_UNIT_BYTES:
		return COLUMN_BYTES;
	case BP_UNIT_MICROSECONDS:
		return COLUMN_MICROSECONDS;
	case BP_UNIT_BOOLEAN:
		return COLUMN_BOOLEAN;
	default:
		return COLUMN_NUMBER;
	}
}

static int print_record(const struct snapshot *now, bool json)
{
	struct table *record = record_new(json);

	for (const struct bp_stat_info *stat = now->stats; stat < now->stats + now->stat_count;
	     stat++)
		if (stat->unit == BP_UNIT_TEXT)
			record_add_text(record, stat->name, stat->text);
		else if (stat->unit == BP_UNIT_TIME && !json)
			record_add_text(record, stat->name,
					format_time((char[FORMAT_MAX]){0}, stat->value));
		else
			record_add_number(record, stat->name, column_type_of(stat->unit),
					  stat->value);

	int status = table_print(record);

	table_free(record);
	return status;
}

/* Prints the statistics that --output chose, each as a column. */
static int print_chosen(const struct snapshot *now, const struct table_options *options)
{
	struct column *columns = cli_allocated(calloc(now->stat_count + 1, sizeof(*columns)));

	for (size_t i = 0; i < now->stat_count; i++) {
		const struct bp_stat_info *stat = &now->stats[i];

		columns[i].name = stat->name;
		columns[i].type =
			stat->unit == BP_UNIT_TEXT ? COLUMN_TEXT : column_type_of(stat->unit);
	}

	struct table *table = table_new("stat", columns, options);
	int status = EXIT_USAGE;

	if (table) {
		table_add_row(table);
		for (size_t i = 0; i < now->stat_count; i++)
			if (columns[i].type == COLUMN_TEXT)
				table_set_text(table, i, now->stats[i].text);
			else
				table_set_number(table, i, now->stats[i].value);
		status = table_print_row(table);
	}
	table_free(table);
	free(columns);
	return status;
}

static int print_state(bp_pool *pool, const struct request *request)
{
	struct table_options options = request_table_options(request);
	struct snapshot now;
	int warnings = 0;
	uint64_t doubtful = 0;

	/* Listing the files looks at every buffer, so we do it only for a warning. */
	(void)bp_stat(pool, "doubtful", &doubtful);

	unsigned parts = doubtful ? SNAPSHOT_ALL : SNAPSHOT_STATS | SNAPSHOT_THREADS;
	int status = cli_status(snapshot_take(pool, parts, &now));

	bool plain = !options.json && !options.output && !options.no_headings;
	bool overview = plain && isatty(STDOUT_FILENO);

	if (status == EXIT_SUCCESS && overview)
		print_overview(&now, request->options[OPT_ALL]);
	else if (status == EXIT_SUCCESS)
		status = options.output ? print_chosen(&now, &options)
					: print_record(&now, options.json);
	if (status == EXIT_SUCCESS && plain && !overview)
		each_warning(NULL, &now, false, print_warning, &warnings);
	snapshot_free(&now);
	/* Only counters that were shown are reset; cli_finish() reports a failed write. */
	if (status == EXIT_SUCCESS && request->options[OPT_RESET] && cli_flush())
		status = cli_status(bp_stats_reset(pool));
	return status;
}

static int run_stat(const struct request *request)
{
	bp_pool *pool;

	if (request->options[OPT_INTERVAL] && request->options[OPT_RESET])
		return cli_usage_error("give either --interval or --reset");
	if (request->options[OPT_INTERVAL])
		return print_rates(request);
	if (request->options[OPT_COUNT])
		return cli_usage_error("--count needs --interval");
	if (cli_status(bp_attach(request->name, &pool)))
		return EXIT_FAILURE;

	int status = print_state(pool, request);

	bp_detach(pool);
	return status;
}

const struct command stat_command = {
	.name = "stat",
	.summary = "show a pool's state, counters and warnings, or its rates",
	.details =
		"Show a pool's state, its counters and whatever needs a person: on a terminal as\n"
		"an overview, in a pipe a line for each, and with --json as one flat object.\n"
		"--output picks among those names. With --interval, print a line of the columns\n"
		"below after each interval.",
	.options = TAKES(OPT_ALL) | TAKES(OPT_RESET) | TAKES(OPT_INTERVAL) | TAKES(OPT_COUNT),
	.pool_use = POOL_NAMED,
	.columns = rate_columns,
	.run = run_stat,
};
