/* Prints its arguments as the rows of a table: lister json|lines|stream|text|render [TEXT...] */
#include "bin/common/cli.h"
#include "bin/common/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
	NUMBER,
	ODD,
	INVERSE,
	MIXED,
	TEXT
};

static const struct column columns[] = {
	[NUMBER] = {"number", COLUMN_NUMBER, false, NULL},
	[ODD] = {"odd", COLUMN_BOOLEAN, true, NULL},
	[INVERSE] = {"inverse", COLUMN_NUMBER, true, NULL},
	[MIXED] = {"mixed", COLUMN_MIXED, true, NULL},
	[TEXT] = {"text", COLUMN_TEXT, false, NULL},
	{NULL, COLUMN_TEXT, false, NULL},
};

static void add_row(struct table *table, uint64_t number, const char *text)
{
	table_add_row(table);
	table_set_number(table, NUMBER, number);
	table_set_number(table, ODD, number % 2);
	table_set_real(table, INVERSE, number ? 1 / (double)number : INFINITY, 2);
	table_set_text(table, MIXED, text);
	table_set_text(table, TEXT, text);
}

int main(int argc, char **argv)
{
	cli_init("lister");
	if (argc < 2)
		return cli_usage_error("the format is missing");

	bool lines = strcmp(argv[1], "lines") == 0;
	bool render = strcmp(argv[1], "render") == 0;
	struct table_options options = {.json = !render && strcmp(argv[1], "text") != 0};
	struct table *table = table_new("rows", columns, &options);
	int status = EXIT_SUCCESS;

	if (strcmp(argv[1], "stream") == 0)
		table_stream(table, (size_t[ARRAY_COUNT(columns)]){0});
	for (int i = 2; i < argc; i++) {
		add_row(table, (uint64_t)i - 2, argv[i]);
		if (lines && i % 2)
			status |= table_print_row(table);
	}
	if (render) {
		char *text = table_render(table, 30);

		fputs(text, stdout);
		free(text);
	} else {
		status |= lines ? table_print_row(table) : table_print(table);
	}
	table_free(table);
	return cli_finish(status);
}
