/* bufctl map: draws the state of each part of the cached files. */
#include "files.h"

#include <inttypes.h>
#include <langinfo.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
	MAP_FIRST,
	MAP_PAGES,
	MAP_CACHED,
	MAP_HITS,
	MAP_DIRTY,
	MAP_PATH
};

static const struct column map_columns[] = {
	[MAP_FIRST] = {"first_page", COLUMN_NUMBER, false, "where a cell of the picture begins"},
	[MAP_PAGES] = {"pages", COLUMN_NUMBER, false, "how many pages it stands for"},
	[MAP_CACHED] = {"cached", COLUMN_NUMBER, false, "those in buffers"},
	[MAP_HITS] = {"recent_hits", COLUMN_NUMBER, false,
		      "their hits; sampled, halved every 16 s"},
	[MAP_DIRTY] = {"dirty", COLUMN_NUMBER, false, "those with unwritten changes"},
	[MAP_PATH] = {"path", COLUMN_TEXT, false, "the file"},
	{NULL, COLUMN_TEXT, false, NULL},
};

enum layer {
	CACHED,
	HOT,
	DIRTY,
	LAYERS
};

enum {
	MARGIN = 16, /* The margin holds an offset and a layer's name. */
	LEVELS = 8
};

struct picture {
	uint64_t id;
	char *path;
	uint64_t bytes;
	uint64_t pages;
	uint64_t cell_pages;
	size_t cell_count;
	uint64_t (*cells)[LAYERS];
	uint64_t totals[LAYERS];
};

struct map {
	bp_pool *pool;
	uint64_t only; /* The one file wanted, or 0. */
	size_t width;  /* In cells. */
	size_t bands;  /* The most bands that one file gets. */
	struct picture *pictures;
	size_t count;
	uint64_t hottest; /* The most hits of a cell. */
};

/* The map's dimensions are powers of two where there is room, so that the offsets are round. */
static void fit_terminal(struct map *map)
{
	struct winsize size = {0};
	size_t room;

	if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || !size.ws_col || !size.ws_row)
		size = (struct winsize){.ws_row = 24, .ws_col = 80};
	room = size.ws_col > MARGIN + 8 ? size.ws_col - MARGIN : 8;
	for (map->width = 8; 2 * map->width <= room;)
		map->width *= 2;
	for (map->bands = 1; map->only && 2 * map->bands * (LAYERS + 1) + 5 <= size.ws_row;)
		map->bands *= 2;
}

static int add_picture(const struct bp_file_info *file, void *arg)
{
	struct map *map = arg;
	struct picture picture = {.id = file->id, .bytes = file->size_bytes, .cell_pages = 1};

	if (map->only ? file->id != map->only : file->cached == 0)
		return 0;
	picture.path = cli_allocated(strdup(file->path));
	picture.pages = file_pages(map->pool, file->size_bytes);
	while (picture.cell_pages * map->width * map->bands < picture.pages)
		picture.cell_pages *= 2;
	picture.cell_count = (picture.pages + picture.cell_pages - 1) / picture.cell_pages;
	picture.cells = cli_allocated(calloc(picture.cell_count + 1, sizeof(*picture.cells)));
	map->pictures = cli_allocated(reallocarray(map->pictures, map->count + 1, sizeof(picture)));
	map->pictures[map->count++] = picture;
	return 0;
}

static int compare_id(const void *left, const void *right)
{
	uint64_t a = ((const struct picture *)left)->id;
	uint64_t b = ((const struct picture *)right)->id;

	return (a > b) - (a < b);
}

static int add_buffer(const struct bp_buffer_info *buffer, void *arg)
{
	struct map *map = arg;
	struct picture *picture = bsearch(&(struct picture){.id = buffer->file_id}, map->pictures,
					  map->count, sizeof(*picture), compare_id);
	uint64_t adds[LAYERS] = {1, buffer->recent_hits, buffer->dirty_microseconds != 0};

	if (!picture || buffer->page >= picture->pages)
		return 0;
	uint64_t *cell = picture->cells[buffer->page / picture->cell_pages];

	for (enum layer layer = 0; layer < LAYERS; layer++) {
		cell[layer] += adds[layer];
		picture->totals[layer] += adds[layer];
	}
	if (cell[HOT] > map->hottest)
		map->hottest = cell[HOT];
	return 0;
}

static uint64_t pages_of_cell(const struct picture *picture, size_t cell)
{
	uint64_t left = picture->pages - cell * picture->cell_pages;

	return left < picture->cell_pages ? left : picture->cell_pages;
}

static const char *glyph(int level)
{
	static const char *const blocks[] = {"·", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
	static const char *const plain[] = {".", "1", "2", "3", "4", "5", "6", "7", "#"};

	return (strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? blocks : plain)[level];
}

/*
 * The lowest level means no page, and the highest all. Hits differ widely, so each of their levels
 * is half the next.
 */
static int level_of(const struct map *map, const struct picture *picture, size_t cell,
		    enum layer layer)
{
	uint64_t value = picture->cells[cell][layer];
	uint64_t whole = pages_of_cell(picture, cell);
	int level = LEVELS;

	if (value == 0)
		return 0;
	if (layer != HOT)
		return value >= whole ? LEVELS : 1 + (int)(value * (LEVELS - 1) / whole);
	for (; level > 1 && 2 * value <= map->hottest; value *= 2)
		level--;
	return level;
}

static void print_band(const struct map *map, const struct picture *picture, size_t first)
{
	static const char *const names[] = {"cached", "hot", "dirty"};
	static const char *const colours[] = {"\033[32m", "\033[31m", "\033[33m"};
	char offset[FORMAT_MAX];

	format_size(offset, first * picture->cell_pages * bp_page_size(map->pool));
	for (enum layer layer = 0; layer < LAYERS; layer++) {
		printf("%8s %-6s %s", layer == CACHED && map->only ? offset : "", names[layer],
		       cli_colour() ? colours[layer] : "");
		for (size_t i = first; i < first + map->width && i < picture->cell_count; i++)
			fputs(glyph(level_of(map, picture, i, layer)), stdout);
		puts(cli_colour() ? "\033[m" : "");
	}
	putchar('\n');
}

static void print_picture(const struct map *map, const struct picture *picture)
{
	char size[FORMAT_MAX];
	char cell[FORMAT_MAX];

	cli_print_text(stdout, picture->path);
	printf("\n%s, %.1f%% cached, %" PRIu64 " dirty page%s; a cell is %s\n",
	       format_size(size, picture->bytes),
	       percent_of(picture->totals[CACHED], picture->pages), picture->totals[DIRTY],
	       plural((int64_t)picture->totals[DIRTY]),
	       format_size(cell, picture->cell_pages * bp_page_size(map->pool)));
	for (size_t first = 0; first < picture->cell_count; first += map->width)
		print_band(map, picture, first);
}

static void print_legend(const struct map *map)
{
	if (map->count == 0) {
		puts("No file has a page in the pool.");
		return;
	}
	printf("%s none, %s some, %s half, %s all. Hot: %s the most recent hits, each step half.\n",
	       glyph(0), glyph(1), glyph(LEVELS / 2), glyph(LEVELS), glyph(LEVELS));
}

static void list_cells(struct table *table, const struct picture *picture)
{
	for (size_t i = 0; i < picture->cell_count; i++) {
		table_add_row(table);
		table_set_number(table, MAP_FIRST, i * picture->cell_pages);
		table_set_number(table, MAP_PAGES, pages_of_cell(picture, i));
		table_set_number(table, MAP_CACHED, picture->cells[i][CACHED]);
		table_set_number(table, MAP_HITS, picture->cells[i][HOT]);
		table_set_number(table, MAP_DIRTY, picture->cells[i][DIRTY]);
		table_set_text(table, MAP_PATH, picture->path);
	}
}

static int run_map(const struct request *request)
{
	const char *const *options = request->options;
	bool draws = !options[OPT_JSON] && !options[OPT_OUTPUT] && !options[OPT_NO_HEADINGS];
	struct map map = {.pool = request->pool};

	if (request->operands[0] && find_file(request, request->operands[0], &map.only))
		return EXIT_FAILURE;
	fit_terminal(&map);

	int status = cli_status(bp_files(request->pool, add_picture, &map));

	if (status == EXIT_SUCCESS && map.count) {
		qsort(map.pictures, map.count, sizeof(*map.pictures), compare_id);
		status = cli_status(bp_buffers(request->pool, add_buffer, &map));
	}
	for (size_t i = 0; i < map.count; i++) {
		if (status == EXIT_SUCCESS && draws)
			print_picture(&map, &map.pictures[i]);
		else
			list_cells(request->table, &map.pictures[i]);
		free(map.pictures[i].path);
		free(map.pictures[i].cells);
	}
	if (status == EXIT_SUCCESS && draws)
		print_legend(&map);
	free(map.pictures);
	return status;
}

const struct command map_command = {
	.name = "map",
	.summary = "draw which parts of files are cached, hot and dirty",
	.details =
		"Draw which parts of FILE are cached, hot and dirty; without FILE, of every file\n"
		"that has pages in the pool. With a listing's option, list the picture's cells.",
	.optional_operand = "FILE",
	.columns = map_columns,
	.json_name = "cells",
	.run = run_map,
};
