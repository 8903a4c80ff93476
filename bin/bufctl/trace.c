/* bufctl trace: records a live pool's accesses; see bufpool-formats(5). */
#include "bin/common/lz4_stream.h"
#include "files.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define IDLE_US 1000

/* Files are numbered from 0, in the order in which they appear. */
struct numbered {
	uint64_t id;
	uint64_t number;
};

struct recording {
	FILE *stream;
	void *files; /* A tree of struct numbered. */
	uint64_t file_count;
	struct numbered last;
	uint64_t accesses;
	uint64_t most;
};

static int compare_id(const void *left, const void *right)
{
	uint64_t a = ((const struct numbered *)left)->id;
	uint64_t b = ((const struct numbered *)right)->id;

	return (a > b) - (a < b);
}

static struct numbered number_file(struct recording *recording, const struct bp_access *access)
{
	struct numbered file = {access->file_id, recording->file_count};
	struct numbered **known = tfind(&file, &recording->files, compare_id);

	if (known)
		return **known;
	struct numbered *kept = cli_allocated(malloc(sizeof(*kept)));

	*kept = file;
	cli_allocated(tsearch(kept, &recording->files, compare_id));
	recording->file_count++;
	fprintf(recording->stream, "# file %" PRIu64 ": ", file.number);
	cli_print_text(recording->stream, access->path);
	fputc('\n', recording->stream);
	return file;
}

/*
 * Writes a number backwards from `at`. fprintf() would take most of the time, so that more accesses
 * would be dropped.
 */
static char *prepend_number(char *at, uint64_t number)
{
	do
		*--at = (char)('0' + number % 10);
	while ((number /= 10) != 0);
	*--at = ' ';
	return at;
}

static int write_access(const struct bp_access *access, void *arg)
{
	struct recording *recording = arg;
	char line[48];
	char *end = line + sizeof(line);

	if (access->file_id != recording->last.id)
		recording->last = number_file(recording, access);
	end[-1] = '\n';

	char *start = prepend_number(prepend_number(end - 1, access->page), recording->last.number);

	*--start = access->write ? 'w' : 'r';
	fwrite_unlocked(start, 1, (size_t)(end - start), recording->stream);
	return ++recording->accesses == recording->most || ferror_unlocked(recording->stream);
}

/* Returns how many accesses were dropped. */
static uint64_t record(bp_trace *trace, struct recording *recording, uint64_t duration_us)
{
	uint64_t start = now_ns();

	for (;;) {
		bool last = stop_signal || (now_ns() - start) / NS_PER_US >= duration_us;
		uint64_t before = recording->accesses;
		/* Drops are counted first: a later one follows all that this read gives. */
		uint64_t dropped = bp_trace_dropped(trace);

		if (bp_trace_read(trace, write_access, recording) != 0 || last)
			return dropped;
		if (recording->accesses == before && fflush(recording->stream) != 0)
			return dropped;
		if (recording->accesses - before < 1000)
			usleep(IDLE_US);
	}
}

/*
 * A user could mistake FILE for the data file to be traced, so replacing an existing file takes
 * --overwrite.
 */
static FILE *open_output(const struct request *request, const char *path)
{
	struct stat st;
	bool overwrite =
		request->options[OPT_OVERWRITE] || (stat(path, &st) == 0 && !S_ISREG(st.st_mode));

	if (check_unused(request, path))
		return NULL;

	FILE *stream = fopen(path, overwrite ? "we" : "wex");

	if (!stream && errno == EEXIST)
		cli_warn("'%s' exists; give --overwrite to replace it with a trace", path);
	else if (!stream)
		cli_warn("cannot write '%s': %s", path, strerror(errno));
	return stream;
}

static int finish(const struct recording *recording, const char *path, uint64_t dropped)
{
	int error = ferror(recording->stream) ? errno : 0;

	if (dropped)
		fprintf(recording->stream, "# %" PRIu64 " accesses were dropped\n", dropped);
	if (fclose(recording->stream) != 0)
		error = errno;
	if (error)
		return cli_error("cannot write the trace to %s: %s",
				 path ? path : "standard output", strerror(error));
	if (dropped)
		cli_warn("recorded %" PRIu64 " accesses; %" PRIu64 " more were dropped, "
			 "since they came faster than they could be written",
			 recording->accesses, dropped);
	else
		cli_warn("recorded %" PRIu64 " accesses; none were dropped", recording->accesses);
	return EXIT_SUCCESS;
}

static int run_trace(const struct request *request)
{
	const char *const *options = request->options;
	const char *path = request->operands[0];
	bool lz4 = options[OPT_LZ4] || (path && ends_with(path, ".lz4"));
	struct recording recording = {.most = UINT64_MAX};
	uint64_t duration_us = UINT64_MAX;
	bp_trace *trace;

	if (path && strcmp(path, "-") == 0)
		path = NULL;
	if ((options[OPT_DURATION] &&
	     !option_duration("--duration", options[OPT_DURATION], &duration_us)) ||
	    (options[OPT_COUNT] &&
	     !option_count("--count", options[OPT_COUNT], 1, UINT64_MAX, &recording.most)))
		return EXIT_USAGE;
	if (lz4 && !path && isatty(STDOUT_FILENO))
		return cli_usage_error("an LZ4 frame is not for a terminal; name a FILE");
	/*
	 * We catch signals, since dying would leave the workers tracing. A second signal still ends
	 * a stuck write.
	 */
	stop_catch_with(SA_RESTART | SA_RESETHAND, NULL);
	if (cli_status(bp_trace_open(request->pool, &trace)))
		return EXIT_FAILURE;
	recording.stream =
		path ? open_output(request, path) : cli_allocated(fdopen(dup(STDOUT_FILENO), "w"));
	if (!recording.stream) {
		bp_trace_close(trace);
		return EXIT_FAILURE;
	}
	if (lz4)
		recording.stream = lz4_stream_writer(recording.stream);
	fprintf(recording.stream, "# pages of %zu bytes\n", bp_page_size(request->pool));

	uint64_t dropped = record(trace, &recording, duration_us);
	int error = errno;

	bp_trace_close(trace);
	tdestroy(recording.files, free);
	errno = error;
	return finish(&recording, path, dropped);
}

const struct command trace_command = {
	.name = "trace",
	.summary = "record the accesses, for bufbench replay",
	.details = "Record every access to the pool in FILE, or on standard output, until "
		   "interrupted.\n"
		   "'bufbench replay' reads the result. Hits are slower meanwhile.",
	.optional_operand = "FILE",
	.options = TAKES(OPT_DURATION) | TAKES(OPT_COUNT) | TAKES(OPT_LZ4) | TAKES(OPT_OVERWRITE),
	.run = run_trace,
};
