/* Prints the figures of an experiment as tables. */
#include "report.h"

#include <langinfo.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "bin/common/cli.h"

#define BAR_CELLS 20
#define BLOCK_MAX sizeof("█")

const struct column figure_columns[FIGURE_COUNT + 1] = {
#define X(name, type, decimals) {#name, COLUMN_##type, false, ""},
	FIGURES(X)
#undef X
};

static const int figure_decimals[FIGURE_COUNT] = {
#define X(name, type, decimals) decimals,
	FIGURES(X)
#undef X
};

void report_open_json(struct report *report, const char *name, const char *columns)
{
	struct table_options options = {.output = columns, .json = true};

	report->json = cli_allocated(table_new(name, figure_columns, &options));
}

static void draw_bar(struct table *table, double share)
{
	static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
	bool unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
	char bar[BAR_CELLS * BLOCK_MAX] = "";
	char *end = bar;

	if (!(share > 0))
		return;
	for (long eighths = lround(share * BAR_CELLS * 8); eighths > 0; eighths -= 8)
		end = stpcpy(end, unicode ? blocks[eighths < 8 ? eighths : 8] : "#");
	table_set_text(table, FIG_bar, bar);
}

/* Adds a row to `table`, with only the columns that `shown` has. */
static void add_row(struct table *table, const struct table *shown, const struct figures *row)
{
	table_add_row(table);
	for (size_t i = 0; i < FIGURE_COUNT; i++) {
		if (!table_shows(shown, i))
			continue;
		if (figure_columns[i].type == COLUMN_TEXT)
			table_set_text(table, i, row->text[i]);
		else if (figure_columns[i].type == COLUMN_NUMBER)
			table_set_real(table, i, row->number[i], figure_decimals[i]);
		else if (isfinite(row->number[i]))
			table_set_number(table, i, (uint64_t)row->number[i]);
	}
}

int report_section(struct report *report, const struct section *section, const struct figures *rows,
		   size_t count)
{
	bool bars = !report->json && isatty(STDOUT_FILENO);
	char columns[512];
	double most = 0;
	int status = 0;

	snprintf(columns, sizeof(columns), "%s%s", section->columns, bars ? ",bar" : "");

	struct table *table = cli_allocated(table_new(section->name, figure_columns,
						      &(struct table_options){.output = columns}));

	for (size_t i = 0; i < count; i++)
		most = fmax(most, rows[i].number[section->bar]);
	for (size_t i = 0; i < count; i++) {
		add_row(report->json ? report->json : table, table, &rows[i]);
		if (report->json)
			table_set_text(report->json, FIG_part, section->name);
		if (bars)
			draw_bar(table, rows[i].number[section->bar] / most);
	}
	if (!report->json) {
		printf("%s%s: %s", report->begun ? "\n" : "", section->name, section->title);
		if (bars)
			printf(" (bars: %s)", figure_columns[section->bar].name);
		putchar('\n');
		status = table_print(table);
	}
	report->begun = true;
	table_free(table);
	return status;
}

int report_close(struct report *report, int failed)
{
	if (report->json && !failed)
		failed = table_print(report->json);
	table_free(report->json);
	return failed;
}
