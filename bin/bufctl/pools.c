/* The commands on whole pools: create, remove, list. */
#include "bufctl.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

static bool request_mode(const struct request *request, uint32_t *mode)
{
	const char *text = request->options[OPT_MODE];

	if (!text)
		return true;

	unsigned long value = strtoul(text, NULL, 8);

	if (text[strspn(text, "01234567")] != '\0' || value == 0 || value > 0777) {
		cli_usage_error("invalid --mode '%s': it must be octal, such as 0660", text);
		return false;
	}
	*mode = (uint32_t)value;
	return true;
}

/*
 * Warns if the existing pool differs from the request, which the user would otherwise find out too
 * late.
 */
static void warn_if_different(const char *name, const struct bp_config *config)
{
	char size_text[FORMAT_MAX];
	char page_text[FORMAT_MAX];
	uint64_t size = 0;
	bp_pool *pool;

	if (bp_attach(name, &pool) < 0)
		return;

	size_t page_size = bp_page_size(pool);

	if (bp_stat(pool, "size_bytes", &size) == 0 &&
	    (size / page_size != config->size_bytes / page_size ||
	     (config->page_size && config->page_size != page_size)))
		cli_warn("pool '%s' exists, and keeps its size of %s in pages of %s", name,
			 format_size(size_text, size), format_size(page_text, page_size));
	bp_detach(pool);
}

static int run_create(const struct request *request)
{
	struct bp_config config = {
		.struct_size = sizeof(config),
		.policy = request->options[OPT_POLICY],
	};

	if (!request->options[OPT_SIZE])
		return cli_usage_error("--size is missing");
	if (!request_size(request, OPT_SIZE, &config.size_bytes) ||
	    !request_size(request, OPT_MAX_SIZE, &config.max_size_bytes) ||
	    !request_size(request, OPT_COMPRESS, &config.compress_bytes) ||
	    !request_page_size(request, &config.page_size) ||
	    !request_count(request, OPT_MAX_THREADS, &config.max_threads) ||
	    !request_count(request, OPT_MAX_FILES, &config.max_files) ||
	    !request_mode(request, &config.mode))
		return EXIT_USAGE;

	unsigned flags = request->options[OPT_IF_MISSING] ? BP_IF_MISSING : 0;
	int result = bp_create(request->name, &config, flags);

	if (result == -EINVAL)
		return cli_usage_error("%s", bp_errmsg());
	if (result == 1)
		warn_if_different(request->name, &config);
	return cli_status(result);
}

const struct command create_command = {
	.name = "create",
	.summary = "create a pool",
	.details = "Create a pool of --size, which is required. K, M, G and T are powers of 1024.\n"
		   "Pages are 8K by default.",
	.options = TAKES(OPT_SIZE) | TAKES(OPT_MAX_SIZE) | TAKES(OPT_PAGE_SIZE) |
		   TAKES(OPT_POLICY) | TAKES(OPT_MAX_THREADS) | TAKES(OPT_MAX_FILES) |
		   TAKES(OPT_MODE) | TAKES(OPT_IF_MISSING) | TAKES(OPT_COMPRESS),
	.pool_use = POOL_NAMED,
	.run = run_create,
};

static int run_remove(const struct request *request)
{
	int result = bp_remove(request->name, request->options[OPT_FORCE] ? BP_FORCE : 0);

	if (result == 1)
		cli_warn("removed by force: %s", bp_errmsg());
	return cli_status(result);
}

const struct command remove_command = {
	.name = "remove",
	.summary = "checkpoint a pool and remove it",
	.details = "Checkpoint a pool and remove it. A pool in use is refused.",
	.options = TAKES(OPT_FORCE),
	.pool_use = POOL_NAMED,
	.run = run_remove,
};

/* The columns between the first and the last are statistics, by their names. */
enum {
	POOL_NAME,
	POOL_SIZE,
	POOL_PAGE_SIZE,
	POOL_BUFFERS,
	POOL_USED,
	POOL_DIRTY,
	POOL_ERROR
};

static const struct column pool_columns[] = {
	[POOL_NAME] = {"name", COLUMN_TEXT, false, "the pool's name"},
	[POOL_SIZE] = {"size_bytes", COLUMN_BYTES, false, "memory for pages"},
	[POOL_PAGE_SIZE] = {"page_size", COLUMN_BYTES, false, "size of a page"},
	[POOL_BUFFERS] = {"buffers", COLUMN_NUMBER, false, "pages that fit"},
	[POOL_USED] = {"used", COLUMN_NUMBER, false, "buffers that hold a page"},
	[POOL_DIRTY] = {"dirty", COLUMN_NUMBER, false, "pages with unwritten changes"},
	[POOL_ERROR] = {"error", COLUMN_TEXT, false, "why the pool cannot be examined"},
	{NULL, COLUMN_TEXT, false, NULL},
};

static int add_pool_stat(const struct bp_stat_info *stat, void *table)
{
	for (size_t column = POOL_NAME + 1; column < POOL_ERROR; column++)
		if (strcmp(stat->name, pool_columns[column].name) == 0)
			table_set_number(table, column, stat->value);
	return 0;
}

static int add_pool(const char *name, void *arg)
{
	const struct request *request = arg;
	const char *pattern = request->options[OPT_MATCH];
	struct table *table = request->table;
	bool names_only = true;
	bp_pool *pool;

	if (pattern && fnmatch(pattern, name, 0) != 0)
		return 0;
	table_add_row(table);
	table_set_text(table, POOL_NAME, name);
	for (size_t column = POOL_NAME + 1; column <= POOL_ERROR; column++)
		names_only &= !table_shows(table, column);
	if (names_only)
		return 0;

	int err = bp_attach(name, &pool);

	if (err < 0 || bp_stats(pool, add_pool_stat, table) < 0)
		table_set_text(table, POOL_ERROR, bp_errmsg());
	return err < 0 ? 0 : bp_detach(pool);
}

static int run_list(const struct request *request)
{
	return cli_status(bp_list(add_pool, (void *)request));
}

const struct command list_command = {
	.name = "list",
	.summary = "list this machine's pools",
	.details = "List this machine's pools.",
	.options = TAKES(OPT_MATCH),
	.pool_use = POOL_NONE,
	.columns = pool_columns,
	.json_name = "pools",
	.run = run_list,
};
