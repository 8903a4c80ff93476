/* bufctl metrics: exports the statistics in Prometheus's text format. */
#include "files.h"
#include "snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FIRST_WORDS "# HELP bufpool_"

struct output {
	FILE *stream;
	const struct snapshot *now;
	char metric[128];
};

static void print_label(FILE *stream, const char *name, const char *text)
{
	char *printable = cli_printable(text);

	fprintf(stream, "%s=\"", name);
	for (const char *c = printable; *c; c++) {
		if (*c == '\\' || *c == '"')
			fputc('\\', stream);
		fputc(*c, stream);
	}
	fputc('"', stream);
	free(printable);
}

/* Prometheus wants base units, named in the metric. Returns what to divide its values by. */
static uint64_t begin_family(struct output *out, const struct bp_stat_info *stat)
{
	size_t length = strlen(stat->name);
	const char *unit = "";
	uint64_t divisor = 1;

	if (stat->unit == BP_UNIT_MICROSECONDS) {
		length -= strlen("_us");
		unit = "_seconds";
		divisor = 1000000;
	} else if (ends_with(stat->name, "_percent")) {
		length -= strlen("_percent");
		divisor = 100;
	} else if (stat->unit == BP_UNIT_TIME) {
		unit = "_timestamp_seconds";
	} else if (stat->unit == BP_UNIT_BYTES && !ends_with(stat->name, "_bytes")) {
		unit = "_bytes";
	}
	snprintf(out->metric, sizeof(out->metric), "bufpool_%.*s%s%s", (int)length, stat->name,
		 unit, stat->counter ? "_total" : "");
	fprintf(out->stream, "# HELP %s %s%s\n# TYPE %s %s\n", out->metric, stat->help,
		divisor == 100 ? " divided by 100" : "", out->metric,
		stat->counter ? "counter" : "gauge");
	return divisor;
}

/* `label` may be NULL. We avoid floating point, which would round and would follow the locale. */
static void print_value(const struct output *out, const char *label, const char *text,
			uint64_t value, uint64_t divisor)
{
	FILE *stream = out->stream;

	fprintf(stream, "%s{", out->metric);
	print_label(stream, "pool", snapshot_stat(out->now, "name")->text);
	if (label) {
		fputc(',', stream);
		print_label(stream, label, text);
	}
	fprintf(stream, "} %" PRIu64, value / divisor);
	if (divisor > 1)
		fprintf(stream, ".%06" PRIu64, value % divisor * (1000000 / divisor));
	fputc('\n', stream);
}

static void print_stat(struct output *out, const struct bp_stat_info *stat)
{
	print_value(out, NULL, NULL, stat->value, begin_family(out, stat));
}

static int compare_text(const void *left, const void *right)
{
	return strcmp(left, right);
}

/*
 * Chooses files with distinct labels. Two files can have one path, and two paths one label; the
 * collector would then refuse the whole output.
 */
static bool *choose_files(const struct snapshot *now)
{
	bool *chosen = cli_allocated(calloc(now->file_count + 1, sizeof(*chosen)));
	void *labels = NULL;

	for (size_t i = 0; i < now->file_count; i++) {
		char *label = cli_printable(now->files[i].path);

		chosen[i] = !now->files[i].unlinked && !tfind(label, &labels, compare_text);
		if (chosen[i])
			cli_allocated(tsearch(label, &labels, compare_text));
		else
			free(label);
	}
	tdestroy(labels, free);
	return chosen;
}

static void print_doubts(struct output *out, const bool *chosen)
{
	static const struct bp_stat_info family = {
		.name = "file_doubtful_pages",
		.help = "Changed pages that wait for `bufctl keep` or `bufctl discard`, since the "
			"file's modification time changed while nobody had it open",
	};
	const struct bp_file_info *files = out->now->files;

	begin_family(out, &family);
	for (size_t i = 0; i < out->now->file_count; i++)
		if (chosen[i])
			print_value(out, "path", files[i].path,
				    files[i].doubtful ? files[i].dirty : 0, 1);
}

static void print_files(struct output *out)
{
	static const struct {
		struct bp_stat_info family;
		size_t offset;
	} fields[] = {
#define FIELD(field, name, unit, counter, help)                                                    \
	{{name, help, NULL, 0, BP_UNIT_##unit, counter}, offsetof(struct bp_file_info, field)}
		FIELD(size_bytes, "file_size_bytes", BYTES, 0, "Length of the file"),
		FIELD(cached, "file_cached_pages", COUNT, 0, "Pages of the file in buffers"),
		FIELD(dirty, "file_dirty_pages", COUNT, 0,
		      "Pages of the file with unwritten changes"),
		FIELD(hits, "file_hits", COUNT, 1, "Gets that found a page of the file; sampled"),
		FIELD(misses, "file_misses", COUNT, 1, "Gets that missed a page of the file"),
#undef FIELD
	};
	const struct snapshot *now = out->now;
	bool *chosen = choose_files(now);

	for (size_t f = 0; f < ARRAY_COUNT(fields) && now->file_count > 0; f++) {
		begin_family(out, &fields[f].family);
		for (size_t i = 0; i < now->file_count; i++) {
			uint64_t value;

			memcpy(&value, (const char *)&now->files[i] + fields[f].offset,
			       sizeof(value));
			if (chosen[i])
				print_value(out, "path", now->files[i].path, value, 1);
		}
	}
	if (now->file_count > 0)
		print_doubts(out, chosen);
	free(chosen);
}

static int print_histogram(const struct bp_histogram_info *histogram, void *arg)
{
	struct output *out = arg;
	uint64_t count = 0;

	fprintf(out->stream, "# HELP bufpool_%s_duration_seconds Duration of the %s\n",
		histogram->name, histogram->help);
	fprintf(out->stream, "# TYPE bufpool_%s_duration_seconds histogram\n", histogram->name);
	snprintf(out->metric, sizeof(out->metric), "bufpool_%s_duration_seconds_bucket",
		 histogram->name);
	for (uint32_t i = 0; i < histogram->buckets; i++) {
		uint64_t bound = histogram->bounds_microseconds[i];
		char seconds[FORMAT_MAX];

		snprintf(seconds, sizeof(seconds), "%" PRIu64 ".%06" PRIu64, bound / 1000000,
			 bound % 1000000);
		count += histogram->counts[i];
		print_value(out, "le", bound == UINT64_MAX ? "+Inf" : seconds, count, 1);
	}
	snprintf(out->metric, sizeof(out->metric), "bufpool_%s_duration_seconds_sum",
		 histogram->name);
	print_value(out, NULL, NULL, histogram->sum_microseconds, 1000000);
	snprintf(out->metric, sizeof(out->metric), "bufpool_%s_duration_seconds_count",
		 histogram->name);
	print_value(out, NULL, NULL, count, 1);
	return 0;
}

static void print_metrics(FILE *stream, bp_pool *pool, const struct snapshot *now)
{
	const struct bp_thread_info *waiter = snapshot_longest_wait(now);
	const struct bp_stat_info info = {.name = "info",
					  .help = "Always 1; its label has the policy"};
	const struct bp_stat_info wait = {
		.name = "longest_wait_us",
		.help = "Longest that a thread has been waiting",
		.value = waiter ? waiter->wait_microseconds : 0,
		.unit = BP_UNIT_MICROSECONDS,
	};
	struct output out = {.stream = stream, .now = now};

	begin_family(&out, &info);
	print_value(&out, "policy", snapshot_stat(now, "policy")->text, 1, 1);
	for (size_t i = 0; i < now->stat_count; i++)
		if (now->stats[i].unit != BP_UNIT_TEXT)
			print_stat(&out, &now->stats[i]);
	print_stat(&out, &wait);
	bp_histograms(pool, print_histogram, &out);
	print_files(&out);
}

/* A mistyped path must not replace a data file with metrics. */
static int check_replaceable(const char *path, bool overwrite)
{
	char start[sizeof(FIRST_WORDS)] = "";
	struct stat st;

	if (stat(path, &st) < 0)
		return EXIT_SUCCESS;
	if (!S_ISREG(st.st_mode))
		return cli_error("'%s' is not a regular file", path);
	if (overwrite || st.st_size == 0)
		return EXIT_SUCCESS;

	FILE *old = fopen(path, "re");
	bool ours = old && fgets(start, sizeof(start), old) && strcmp(start, FIRST_WORDS) == 0;

	if (old)
		fclose(old);
	return ours ? EXIT_SUCCESS
		    : cli_error("'%s' does not hold metrics; give --overwrite to replace it", path);
}

static mode_t mode_for(const char *path)
{
	mode_t mask = umask(0);
	struct stat old;

	umask(mask);
	return stat(path, &old) == 0 ? old.st_mode & 0666 : 0666 & ~mask;
}

/* The collector reads *.prom at any moment, so the text gets that name only when it is whole. */
static int store_metrics(const char *path, bp_pool *pool, const struct snapshot *now)
{
	char *real = realpath(path, NULL);
	const char *target = real ? real : path;
	char *temporary =
		cli_format("%.*s.bufctl-XXXXXX", (int)(basename(target) - target), target);
	int fd = mkstemp(temporary);
	int error = fd < 0 ? errno : 0;

	if (fd >= 0) {
		FILE *stream = cli_allocated(fdopen(fd, "w"));

		print_metrics(stream, pool, now);
		if (fflush(stream) != 0 || ferror(stream) || fchmod(fd, mode_for(target)) < 0)
			error = errno;
		if (fclose(stream) != 0 || (!error && rename(temporary, target) < 0))
			error = errno;
		if (error)
			unlink(temporary);
	}
	free(temporary);
	free(real);
	return error ? cli_error("cannot write '%s': %s", path, strerror(error)) : EXIT_SUCCESS;
}

static int run_metrics(const struct request *request)
{
	const char *path = request->operands[0];
	struct snapshot now;
	int status = cli_status(snapshot_take(request->pool, SNAPSHOT_ALL, &now));

	if (status == EXIT_SUCCESS && path && strcmp(path, "-") != 0)
		status = check_unused(request, path) ||
			 check_replaceable(path, request->options[OPT_OVERWRITE] != NULL) ||
			 store_metrics(path, request->pool, &now);
	else if (status == EXIT_SUCCESS)
		print_metrics(stdout, request->pool, &now);
	snapshot_free(&now);
	return status;
}

const struct command metrics_command = {
	.name = "metrics",
	.summary = "print the statistics for Prometheus",
	.details = "Print the statistics in Prometheus's text format, or replace FILE with them in "
		   "one\n"
		   "step, as the node exporter's textfile collector needs.",
	.optional_operand = "FILE",
	.options = TAKES(OPT_OVERWRITE),
	.run = run_metrics,
};
