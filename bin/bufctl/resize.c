/* bufctl resize: changes the size of a live pool. */
#include "progress.h"

#include <inttypes.h>
#include <string.h>

enum {
	QUIET_WAIT_MS = 500
};

struct display {
	uint64_t waiting_since_ms;
	pid_t named_holder;
};

static void name_holder(struct display *display, const struct bp_resize_progress *progress)
{
	if (!display->waiting_since_ms)
		display->waiting_since_ms = now_ns() / NS_PER_MS;
	if (now_ns() / NS_PER_MS - display->waiting_since_ms < QUIET_WAIT_MS ||
	    display->named_holder == progress->holder_pid)
		return;
	display->named_holder = progress->holder_pid;
	progress_clear();
	cli_warn("waiting for page %" PRIu64 " of %s, held by process %d", progress->held_page,
		 progress->held_path, progress->holder_pid);
}

static int show_progress(const struct bp_resize_progress *progress, void *arg)
{
	struct display *display = arg;

	if (progress->held_path)
		name_holder(display, progress);
	progress_show(progress->done, progress->total);
	return stop_signal;
}

/* After a sign, a percentage is of the pool's present size. */
static bool parse_change(const char *text, uint64_t present, int64_t *bytes, unsigned *flags)
{
	bool relative = text[0] == '+' || text[0] == '-';
	uint64_t amount = 0;
	char *end;
	double percent = strtod(text + relative, &end);

	if (relative && strspn(text + 1, "0123456789.") == (size_t)(end - text - 1) &&
	    end > text + 1 && strcmp(end, "%") == 0 && percent <= 1e6)
		amount = (uint64_t)((double)present * percent / 100);
	else if (!option_size("SIZE", text + relative, &amount))
		return false;
	if (amount > INT64_MAX) {
		cli_usage_error("invalid SIZE '%s': it is too large", text);
		return false;
	}
	*bytes = text[0] == '-' ? -(int64_t)amount : (int64_t)amount;
	*flags = relative ? BP_RELATIVE : 0;
	return true;
}

static int resize_buffers(const struct request *request)
{
	struct display display = {0};
	char before_text[FORMAT_MAX];
	char after_text[FORMAT_MAX];
	uint64_t before;
	uint64_t after;
	int64_t bytes;
	unsigned flags;

	if (cli_status(bp_stat(request->pool, "size_bytes", &before)))
		return EXIT_FAILURE;
	if (!parse_change(request->operands[0], before, &bytes, &flags))
		return EXIT_USAGE;
	stop_catch_with(SA_RESETHAND, NULL);

	int err = bp_resize(request->pool, bytes, flags, show_progress, &display);

	stop_release();
	progress_clear();
	if (cli_status(err) || cli_status(bp_stat(request->pool, "size_bytes", &after)))
		return EXIT_FAILURE;
	printf("%s: resized from %s to %s\n", request->name, format_size(before_text, before),
	       format_size(after_text, after));
	return EXIT_SUCCESS;
}

static int run_resize(const struct request *request)
{
	const char *compress = request->options[OPT_COMPRESS];
	uint64_t tier_bytes = 0;

	if (!compress && !request->operands[0])
		return cli_usage_error("SIZE is missing");
	if (compress && !option_size("--compress", compress, &tier_bytes))
		return EXIT_USAGE;

	int status = request->operands[0] ? resize_buffers(request) : EXIT_SUCCESS;

	return status || !compress ? status : cli_status(bp_resize_tier(request->pool, tier_bytes));
}

const struct command resize_command = {
	.name = "resize",
	.summary = "grow or shrink a live pool",
	.details = "Give a live pool a new SIZE, such as 2G, or change it by +512M, -1G or -25%.\n"
		   "A shrink keeps the most valuable pages. Ctrl-C leaves the size as it was.",
	.optional_operand = "SIZE",
	.signed_operand = true,
	.options = TAKES(OPT_TIMEOUT) | TAKES(OPT_COMPRESS),
	.run = run_resize,
};
