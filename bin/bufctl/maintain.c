/* The maintenance commands: checkpoint, check, verify, clear-error, keep, discard, recover. */
#include "files.h"

#include <inttypes.h>
#include <string.h>

static int run_checkpoint(const struct request *request)
{
	return cli_status(bp_checkpoint(request->pool));
}

const struct command checkpoint_command = {
	.name = "checkpoint",
	.summary = "put every change so far on stable storage",
	.details = "Put every change so far, by anybody, on stable storage.",
	.options = TAKES(OPT_TIMEOUT),
	.run = run_checkpoint,
};

static int conclude(const char *subject, int64_t count, const char *what)
{
	if (count < 0)
		return cli_status(count);
	cli_flush();
	if (count > 0)
		return cli_error("%s: %" PRId64 " %s%s", subject, count, what, plural(count));
	begin_report(subject);
	puts("ok");
	return EXIT_SUCCESS;
}

static void print_problem(const char *problem, void *stream)
{
	cli_print_text(stream, problem);
	fputc('\n', stream);
}

static int run_check(const struct request *request)
{
	return conclude(request->name, bp_check(request->pool, print_problem, stdout), "problem");
}

const struct command check_command = {
	.name = "check",
	.summary = "verify every invariant of a live pool",
	.details = "Repair what dead workers left, then verify every invariant of a live pool.",
	.options = TAKES(OPT_TIMEOUT),
	.run = run_check,
};

static void print_bad_page(uint64_t page, void *path)
{
	begin_report(path);
	printf("page %" PRIu64 " does not match its checksum\n", page);
}

static int run_verify(const struct request *request)
{
	char *path = request->operands[0];
	uint32_t page_size = 0;

	if (!request_page_size(request, &page_size))
		return EXIT_USAGE;
	return conclude(path, bp_verify(request->pool, path, page_size, print_bad_page, path),
			"bad page");
}

const struct command verify_command = {
	.name = "verify",
	.summary = "verify the page checksums of a file",
	.details = "Verify the stored pages of a file that was written with checksums.\n"
		   "Through a pool, FILE may be in use. With --page-size, no pool is needed.",
	.operands = {"FILE"},
	.options = TAKES(OPT_PAGE_SIZE) | TAKES(OPT_TIMEOUT),
	.pool_use = POOL_UNLESS_PAGE_SIZE,
	.run = run_verify,
};

static int run_clear_error(const struct request *request)
{
	static const char *const outcomes[] = {
		[FILE_IS_PLAIN] = "changes since its last successful sync may be lost",
		[FILE_IS_DURABLE] = "its journal has given back all that it lost",
		[FILE_IS_JOURNAL] = "its records are stored again",
	};
	enum file_kind kind;

	if (find_file_kind(request, request->operands[0], &kind))
		return EXIT_FAILURE;

	int cleared = bp_clear_error(request->pool, request->operands[0]);

	if (cleared < 0)
		return cli_status(cleared);
	begin_report(request->operands[0]);
	if (cleared == 0)
		puts("no failed fsync to clear");
	else
		printf("cleared \"%s\"; %s\n", strerror(cleared), outcomes[kind]);
	return EXIT_SUCCESS;
}

const struct command clear_error_command = {
	.name = "clear-error",
	.summary = "let a file be read and synced again after a failed fsync",
	.details = "Let a file be read and synced again after a failed fsync. A durable file is\n"
		   "mended from its journal. In any other, changes since its last successful sync\n"
		   "may be lost.",
	.operands = {"FILE"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_clear_error,
};

static int run_keep(const struct request *request)
{
	int64_t written = bp_keep(request->pool, request->operands[0]);

	if (written < 0)
		return cli_status(written);
	begin_report(request->operands[0]);
	if (written == 0)
		puts("no page had unwritten changes");
	else
		printf("kept; wrote %" PRId64 " page%s, which the next checkpoint syncs\n", written,
		       plural(written));
	return EXIT_SUCCESS;
}

const struct command keep_command = {
	.name = "keep",
	.summary = "write the doubtful pages of a file that was only touched",
	.details = "Write the changed pages that wait because FILE's modification time or device\n"
		   "changed while nobody had it open. If FILE was restored or rewritten, use\n"
		   "'bufctl discard'.",
	.operands = {"FILE"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_keep,
};

static int run_discard(const struct request *request)
{
	int64_t lost = bp_discard(request->pool, request->operands[0]);

	if (lost < 0)
		return cli_status(lost);
	begin_report(request->operands[0]);
	if (lost == 0)
		puts("discarded; no page had unwritten changes");
	else
		printf("discarded; the unwritten changes in %" PRId64 " page%s are lost\n", lost,
		       plural(lost));
	return EXIT_SUCCESS;
}

const struct command discard_command = {
	.name = "discard",
	.summary = "drop the pages of a file that is gone or was rewritten",
	.details = "Drop the pages of a file that was removed or changed behind the pool's back.\n"
		   "Their unwritten changes are lost. Pages that surely belong are refused.\n"
		   "If FILE was only touched, use 'bufctl keep'.",
	.operands = {"FILE"},
	.options = TAKES(OPT_TIMEOUT),
	.run = run_discard,
};

static int run_recover(const struct request *request)
{
	int count = bp_recover(request->operands[0], request->options[OPT_FORCE] ? BP_FORCE : 0);

	if (count < 0)
		return cli_status(count);
	begin_report(request->operands[0]);
	if (count == 0)
		puts("no file was recovered");
	else
		printf("recovered %d file%s\n", count, plural(count));
	return EXIT_SUCCESS;
}

const struct command recover_command = {
	.name = "recover",
	.summary = "replay the journal that a power cut has left in a folder",
	.details =
		"Recover the durable files of FOLDER from their journal, as the next open would.\n"
		"No pool is needed. With --force, stop at any damage, pass over missing or\n"
		"replaced files, and set such a journal aside.",
	.operands = {"FOLDER"},
	.options = TAKES(OPT_FORCE),
	.pool_use = POOL_NONE,
	.run = run_recover,
};
