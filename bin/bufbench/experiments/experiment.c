/*
 * bufbench experiment: runs the parts of the experiment that the user names.
 *
 * Parts, trials, figures, `base`, `bar` and `io_kinds` are defined in harness.h and the report.h
 * that it includes. There, as here, a function that fails returns nonzero.
 */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bin/common/name_lookup.h"
#include "experiment.h"
#include "harness.h"

#define MAX_ROUNDS 15

static const struct experiment {
	const char *name;
	const struct part *const *parts;
	const char *help;
} experiments[] = {
	{"commit", commit_parts, "the cost of a commit by the pool's size; shared fsyncs"},
	{"length", length_parts, "the length of a file that many processes extend"},
	{"indexes", indexes_parts, "policies, and the preference for clean victims"},
	{"ring", ring_parts, "scans, bulk loads and vacuums by the size of their ring"},
	{"challenge", challenge_parts, "the bank in a small and in a large pool"},
	{"writer", writer_parts, "the share of the writes that is left to the workers"},
	{"cliff", cliff_parts, "many repeated scans as the pool gets too small"},
	{"compress", compress_parts, "the compressed tier, on the data of FILE"},
	{"resize", resize_parts, "what workers notice of a resize; a grown pool's speed"},
	{"advice", advice_parts, "the cost of advice on the size, and its errors"},
};

enum key {
	KEY_DIR = 256,
	KEY_JSON,
	KEY_PART,
	KEY_PUBLISHED,
	KEY_QUICK
};

static const struct option options[] = {
	{"dir", required_argument, NULL, KEY_DIR},
	{"json", no_argument, NULL, KEY_JSON},
	{"part", required_argument, NULL, KEY_PART},
	{"quick", no_argument, NULL, KEY_QUICK},
	{"published", no_argument, NULL, KEY_PUBLISHED},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct run {
	const struct experiment *experiment;
	const char *only; /* The name of a part, or NULL. */
	bool json;
	struct harness harness;
	struct report report;
	double samples[MAX_TRIALS][FIGURE_COUNT][MAX_ROUNDS];
	struct figures rows[MAX_TRIALS];
};

struct shared {
	struct trial trials[MAX_TRIALS];
	max_align_t bytes[TRIAL_SHARED_BYTES / sizeof(max_align_t)];
};

static void print_help(void)
{
	puts("Usage: bufbench experiment NAME [OPTION...]\n"
	     "       bufbench experiment compress FILE [OPTION...]\n"
	     "\n"
	     "Reruns an experiment from PostgreSQL's history, in private pools.\n"
	     "\n"
	     "  --part PART            run only this part\n"
	     "  --quick                a small scale: good for counts, not for times\n"
	     "  --published            the published sizes, where they take minutes\n"
	     "  --dir DIR              where to put the temporary files\n"
	     "  --json                 print the result as JSON\n"
	     "\n"
	     "Experiments, and their parts:");
	for (size_t i = 0; i < ARRAY_COUNT(experiments); i++) {
		printf("  %-10s %s\n%12s", experiments[i].name, experiments[i].help, "");
		for (const struct part *const *part = experiments[i].parts; *part; part++)
			printf(" %s%s", (*part)->section.name, part[1] ? "," : "\n");
	}
}

/* A terminal gets one line, rewritten; a log gets one for each part. */
static void show_progress(const struct run *run, const struct part *part, size_t done, size_t total)
{
	const char *name = run->experiment->name;

	if (isatty(STDERR_FILENO))
		fprintf(stderr, "\033[Kprogress: %s %s, %zu%%\r", name, part->section.name,
			total ? 100 * done / total : 0);
	else if (!total && !run->json)
		fprintf(stderr, "progress: %s %s\n", name, part->section.name);
	fflush(stderr);
}

static void clear_progress(void)
{
	if (isatty(STDERR_FILENO))
		fputs("\033[K", stderr);
	fflush(stderr);
}

/* NAN sorts last. */
static int compare_samples(const void *left, const void *right)
{
	double a = *(const double *)left;
	double b = *(const double *)right;

	return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : (a > b) - (a < b);
}

static void take_medians(struct run *run, enum figure compared, unsigned rounds)
{
	for (size_t i = 0; i < run->harness.trial_count; i++) {
		const struct trial *trial = &run->harness.trials[i];
		struct figures *row = &run->rows[i];

		*row = trial->figures;
		for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
			qsort(run->samples[i][figure], rounds, sizeof(double), compare_samples);
			row->number[figure] = run->samples[i][figure][rounds / 2];
		}
		if (trial->base)
			row->number[FIG_relative] =
				row->number[compared] /
				run->rows[trial->base - run->harness.trials].number[compared];
	}
}

/* The trials take turns, so that a slow period of the machine affects all of them. */
static int run_rounds(struct run *run, const struct part *part, unsigned rounds)
{
	struct harness *harness = &run->harness;

	for (size_t done = 0; done < rounds * harness->trial_count; done++) {
		size_t i = done % harness->trial_count;

		show_progress(run, part, done, rounds * harness->trial_count);
		memset(harness->shared, 0, TRIAL_SHARED_BYTES);
		if (stop_signal || part->run(harness, &harness->trials[i]))
			return 1;
		for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
			run->samples[i][figure][done / harness->trial_count] =
				harness->trials[i].figures.number[figure];
	}
	return 0;
}

static int run_part(struct run *run, const struct part *part)
{
	struct harness *harness = &run->harness;
	unsigned rounds = harness->quick || harness->published ? 1 : part->rounds;

	if (rounds > MAX_ROUNDS)
		abort();
	harness->trial_count = 0;
	show_progress(run, part, 0, 0);

	int failed = part->plan(harness) || run_rounds(run, part, rounds);

	for (size_t i = 0; i < MAX_FIXTURES; i++)
		failed |= fixture_close(&harness->fixtures[i]);
	clear_progress();
	if (failed || harness->trial_count == 0)
		return failed;
	take_medians(run, part->section.bar, rounds);
	return report_section(&run->report, &part->section, run->rows, harness->trial_count);
}

static int probe_direct(struct harness *harness)
{
	char path[PATH_MAX];

	if (path_join(path, harness->dir, "probe"))
		return 1;

	int fd = open(path, O_RDWR | O_CREAT | O_DIRECT | O_CLOEXEC, 0600);

	if (fd < 0 && errno != EINVAL)
		return cli_error("cannot make %s: %s", path, strerror(errno));
	harness->io_kinds = fd < 0 ? 1 : 2;
	if (fd < 0)
		cli_warn("%s has no direct I/O, so those rows are left out; try --dir",
			 harness->dir);
	else
		close(fd);
	return 0;
}

static bool is_chosen(const struct run *run, const struct part *part)
{
	return !run->only || strcmp(run->only, part->section.name) == 0;
}

static int run_experiment(struct run *run)
{
	const struct part *const *parts = run->experiment->parts;
	struct harness *harness = &run->harness;
	char columns[2048] = "part";
	bool any = false;

	for (size_t i = 0; parts[i]; i++) {
		size_t used = strlen(columns);

		snprintf(columns + used, sizeof(columns) - used, ",%s", parts[i]->section.columns);
		any |= is_chosen(run, parts[i]);
	}
	if (!any)
		return cli_usage_error("%s has no part '%s'", run->experiment->name, run->only);

	struct shared *shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return cli_error("cannot map memory for the workers: %s", strerror(errno));
	harness->trials = shared->trials;
	harness->shared = shared->bytes;
	if (run->json)
		report_open_json(&run->report, run->experiment->name, columns);

	int failed = scratch_dir_make(harness->dir, harness->parent) || probe_direct(harness);

	for (size_t i = 0; parts[i] && !failed; i++)
		failed = is_chosen(run, parts[i]) && run_part(run, parts[i]);
	failed |= scratch_dir_remove(harness->dir, NULL);
	munmap(shared, sizeof(*shared));
	return report_close(&run->report, failed);
}

int experiment_main(int argc, char **argv)
{
	static struct run run;

	for (int key; (key = cli_next_option(argc, argv, options)) != -1;) {
		switch (key) {
		case KEY_DIR:
			if (!option_dir(optarg, &run.harness.parent))
				return EXIT_USAGE;
			break;
		case KEY_JSON:
			run.json = true;
			break;
		case KEY_PART:
			run.only = optarg;
			break;
		case KEY_QUICK:
			run.harness.quick = true;
			run.harness.published = false;
			break;
		case KEY_PUBLISHED:
			run.harness.published = true;
			run.harness.quick = false;
			break;
		case 'h':
			print_help();
			return EXIT_SUCCESS;
		default:
			return EXIT_USAGE;
		}
	}
	if (optind == argc)
		return cli_usage_error("the name of an experiment is missing");

	struct name_lookup lookup = {.word = argv[optind]};

	for (size_t i = 0; i < ARRAY_COUNT(experiments); i++)
		if (name_lookup_matches(&lookup, experiments[i].name))
			run.experiment = &experiments[i];
	if (!run.experiment)
		return name_lookup_error(&lookup, "experiment");

	int operands = run.experiment->parts == compress_parts ? 2 : 1;

	if (argc - optind < operands)
		return cli_usage_error("FILE is missing: give real data, such as a tar archive");
	if (argc - optind > operands)
		return cli_usage_error("unexpected argument '%s'", argv[optind + operands]);
	run.harness.input = argv[optind + 1];
	return run_experiment(&run);
}
