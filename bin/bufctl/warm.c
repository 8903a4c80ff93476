/* The commands that choose what is cached: save, load, prewarm, evict. */
#include "bufctl.h"

#include <inttypes.h>

/* Prints no newline, so that the caller can add to the line. */
static void report_pages(const struct request *request, const char *done, int64_t pages)
{
	char size[FORMAT_MAX];

	begin_report(request->operands[0]);
	printf("%s %" PRId64 " page%s (%s)", done, pages, plural(pages),
	       format_size(size, (uint64_t)pages * bp_page_size(request->pool)));
}

/* `others` is a count of `what`, and is printed unless it is 0. */
static int conclude(const struct request *request, const char *done, int64_t pages,
		    const char *done_to_others, int64_t others, const char *what)
{
	if (pages < 0)
		return cli_status(pages);
	report_pages(request, done, pages);
	if (others)
		printf("; %s %" PRId64 " %s%s", done_to_others, others, what, plural(others));
	putchar('\n');
	return EXIT_SUCCESS;
}

static int run_save(const struct request *request)
{
	return conclude(request, "listed", bp_save(request->pool, request->operands[0]), "", 0, "");
}

const struct command save_command = {
	.name = "save",
	.summary = "write the list of cached pages to a file",
	.details = "Write the list of cached pages, most valuable first, for a later load.\n"
		   "The file LIST is replaced atomically. No worker is held up.",
	.operands = {"LIST"},
	.run = run_save,
};

static void note_skipped(const char *path, int error, void *count)
{
	(void)path;
	(void)error;
	cli_warn("skipped: %s", bp_errmsg());
	++*(int64_t *)count;
}

static int run_load(const struct request *request)
{
	int64_t skipped = 0;
	int64_t pages = bp_load(request->pool, request->operands[0], note_skipped, &skipped);

	return conclude(request, "loaded", pages, "skipped", skipped, "file");
}

const struct command load_command = {
	.name = "load",
	.summary = "read the pages of a saved list into a pool",
	.details = "Read the most valuable pages of a saved list, as many as fit, into the pool.\n"
		   "Files that are gone are skipped. Other pages give way if need be.",
	.operands = {"LIST"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_load,
};

static int run_prewarm(const struct request *request)
{
	unsigned flags = (request->options[OPT_CHECKSUM] ? BP_CHECKSUM : 0) |
			 (request->options[OPT_DIRECT] ? BP_DIRECT : 0);

	return conclude(request, "loaded", bp_prewarm(request->pool, request->operands[0], flags),
			"", 0, "");
}

const struct command prewarm_command = {
	.name = "prewarm",
	.summary = "read a file into a pool",
	.details = "Read a file into the pool, from its start, as far as it fits. If the pool\n"
		   "does not know the file yet, give the options that its workers will use.",
	.operands = {"FILE"},
	.options = TAKES(OPT_CHECKSUM) | TAKES(OPT_DIRECT) | TAKES(OPT_TIMEOUT),
	.run = run_prewarm,
};

static int run_evict(const struct request *request)
{
	uint64_t held;
	int64_t pages = bp_evict(request->pool, request->operands[0], &held);

	return conclude(request, "evicted", pages, "passed over", (int64_t)held, "held page");
}

const struct command evict_command = {
	.name = "evict",
	.summary = "drop a file's pages from a pool",
	.details = "Write a file's dirty pages, and free the buffers of all that are not held.",
	.operands = {"FILE"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_evict,
};
