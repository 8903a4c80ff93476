/* bufbench replay: one pass over a trace drives a private pool for each policy and size. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bin/bufbench/bgwriter_thread.h"
#include "bin/bufbench/prediction.h"
#include "bin/bufbench/random.h"
#include "bin/bufbench/scratch_dir.h"
#include "bin/bufbench/scratch_pool.h"
#include "bin/common/cli.h"
#include "bin/common/table.h"
#include "pagemap.h"
#include "replay.h"
#include "trace.h"

#define MAX_CHOICES 32	       /* Of policies, and of sizes. */
#define CHUNK_PAGES (1U << 18) /* Of each sparse data file. */
#define MAX_CHUNKS 4096

static const char help[] =
	"Usage: bufbench replay [TRACE] --size SIZE,... | --buffers N,... [OPTION...]\n"
	"\n"
	"Drives a private pool of each size and policy from TRACE, or standard input, whose\n"
	"lines are 'PAGE', 'r FILE PAGE' or 'w FILE PAGE', or have the columns named below.\n"
	"\n"
	"  --size SIZE,...        pool sizes in bytes\n"
	"  --buffers N,...        pool sizes in pages\n"
	"  --policy POLICY,...    replacement policies (density)\n"
	"  --clean-preference N   the pools' setting clean_preference (0)\n"
	"  --page-size SIZE       the size of a page (8K)\n"
	"  --read-only            take every access as a read\n"
	"  --advise               set beside each pool what the others predicted for its size\n"
	"  --dir DIR              where the temporary data files go ($TMPDIR)\n"
	"  --output LIST          print these columns; +LIST adds to the usual ones\n"
	"  --no-headings          leave out the line of headings\n"
	"  --json                 print the table as JSON\n"
	"\n"
	"For other traces, where COL is a number from 1 or a name in the header:\n"
	"  --column-page COL      the page's number, or\n"
	"  --column-offset COL    where the request starts, or\n"
	"  --column-object COL    any text that stands for one page\n"
	"  --column-length COL    the length of the request (one page)\n"
	"  --column-file COL,...  any text that tells files or disks apart\n"
	"  --column-op COL        r, read, w or write (all are reads)\n"
	"  --offset-unit UNIT     what offsets count: a size, or 'page' (bytes)\n"
	"  --length-unit UNIT     what lengths count (bytes, if offsets do)\n"
	"  --op-read WORD,...     more words for a read\n"
	"  --op-write WORD,...    more words for a write\n"
	"  --op-skip WORD,...     operations to leave out\n"
	"  --delimiter CHAR       what separates fields: a character, 'tab' or 'space'\n"
	"  --header yes|no        whether the first row names the columns\n"
	"  --skip-lines N         leave out the first N lines\n";

enum {
	COL_POLICY,
	COL_BUFFERS,
	COL_SIZE,
	COL_ACCESSES,
	COL_WRITES,
	COL_PAGES,
	COL_HITS,
	COL_MISSES,
	COL_EVICTIONS,
	COL_MISS_RATIO,
	COL_ADVISER,
	COL_WATCHED,
	COL_PREDICTED,
	COL_ERROR
};

static const struct column columns[] = {
	[COL_POLICY] = {"policy", COLUMN_TEXT, false, "replacement policy"},
	[COL_BUFFERS] = {"buffers", COLUMN_NUMBER, false, "size of the pool in pages"},
	[COL_SIZE] = {"size_bytes", COLUMN_BYTES, false, "size of the pool"},
	[COL_ACCESSES] = {"accesses", COLUMN_NUMBER, false, "length of the trace"},
	[COL_WRITES] = {"write_accesses", COLUMN_NUMBER, true, "accesses that changed their page"},
	[COL_PAGES] = {"distinct_pages", COLUMN_NUMBER, false, "also the fewest misses possible"},
	[COL_HITS] = {"hits", COLUMN_NUMBER, true, "accesses that found their page in the pool"},
	[COL_MISSES] = {"misses", COLUMN_NUMBER, false, "accesses that did not"},
	[COL_EVICTIONS] = {"evictions", COLUMN_NUMBER, true, "pages that had to give way"},
	[COL_MISS_RATIO] = {"miss_ratio", COLUMN_NUMBER, false, "misses per access"},
	[COL_ADVISER] = {"adviser_buffers", COLUMN_NUMBER, true, "size of the pool that predicted"},
	[COL_WATCHED] = {"watched_gets", COLUMN_NUMBER, true, "accesses that it went by"},
	[COL_PREDICTED] = {"predicted_miss_ratio", COLUMN_NUMBER, true, "its prediction"},
	[COL_ERROR] = {"error_points", COLUMN_NUMBER, true, "predicted less measured, times 100"},
	{0},
};

#define ADVICE_OUTPUT "policy,buffers,miss_ratio,adviser_buffers,predicted_miss_ratio,error_points"

enum key {
	KEY_ADVISE = 256,
	KEY_BUFFERS,
	KEY_CLEAN_PREFERENCE,
	KEY_DIR,
	KEY_JSON,
	KEY_NO_HEADINGS,
	KEY_OUTPUT,
	KEY_PAGE_SIZE,
	KEY_POLICY,
	KEY_READ_ONLY,
	KEY_SIZE
};

static const struct option options[] = {
	{"advise", no_argument, NULL, KEY_ADVISE},
	{"buffers", required_argument, NULL, KEY_BUFFERS},
	{"clean-preference", required_argument, NULL, KEY_CLEAN_PREFERENCE},
	{"dir", required_argument, NULL, KEY_DIR},
	{"json", no_argument, NULL, KEY_JSON},
	{"no-headings", no_argument, NULL, KEY_NO_HEADINGS},
	{"output", required_argument, NULL, KEY_OUTPUT},
	{"page-size", required_argument, NULL, KEY_PAGE_SIZE},
	{"policy", required_argument, NULL, KEY_POLICY},
	{"read-only", no_argument, NULL, KEY_READ_ONLY},
	{"size", required_argument, NULL, KEY_SIZE},
	{"column-file", required_argument, NULL, KEY_COLUMN + ROLE_FILE},
	{"column-length", required_argument, NULL, KEY_COLUMN + ROLE_LENGTH},
	{"column-object", required_argument, NULL, KEY_COLUMN + ROLE_OBJECT},
	{"column-offset", required_argument, NULL, KEY_COLUMN + ROLE_OFFSET},
	{"column-op", required_argument, NULL, KEY_COLUMN + ROLE_OP},
	{"column-page", required_argument, NULL, KEY_COLUMN + ROLE_PAGE},
	{"op-read", required_argument, NULL, KEY_OP + OP_READ},
	{"op-skip", required_argument, NULL, KEY_OP + OP_SKIP},
	{"op-write", required_argument, NULL, KEY_OP + OP_WRITE},
	{"delimiter", required_argument, NULL, KEY_DELIMITER},
	{"header", required_argument, NULL, KEY_HEADER},
	{"length-unit", required_argument, NULL, KEY_LENGTH_UNIT},
	{"offset-unit", required_argument, NULL, KEY_OFFSET_UNIT},
	{"skip-lines", required_argument, NULL, KEY_SKIP_LINES},
	{"help", no_argument, NULL, 'h'},
	{0},
};

/* One pool under test. It has data files of its own, since a file is in one pool at a time. */
struct trial {
	struct scratch_pool scratch;
	char dir[PATH_MAX];
	bp_file *chunks[MAX_CHUNKS];
	struct bgwriter_thread bgwriter;
	struct prediction prediction;
};

struct replay {
	const char *policies[MAX_CHOICES];
	size_t policy_count;
	struct {
		uint64_t amount;
		bool in_pages;
	} sizes[MAX_CHOICES];
	size_t size_count;
	uint64_t clean_preference;
	uint32_t page_size;
	const char *dir;
	bool read_only;
	bool advise;
	struct table_options format;
	struct layout layout;

	struct trial *trials;
	size_t trial_count;
	struct pagemap map;
	uint64_t accesses;
	uint64_t writes;
};

/* Creates a sparse data file without the pool, because bp_truncate() would reserve disk space. */
static int add_chunk(struct trial *trial, size_t index)
{
	char name[FORMAT_MAX];
	char path[PATH_MAX];

	snprintf(name, sizeof(name), "%zu", index);
	if (path_join(path, trial->dir, name))
		return 1;

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	off_t bytes = (off_t)(CHUNK_PAGES * bp_page_size(trial->scratch.pool));
	int err = fd < 0 || ftruncate(fd, bytes) < 0 ? errno : 0;

	if (fd >= 0)
		close(fd);
	if (err)
		return cli_error("cannot make the sparse file %s: %s", path, strerror(err));
	if (bp_open(trial->scratch.pool, path, BP_RDWR, &trial->chunks[index]) < 0)
		return pool_error();
	return 0;
}

static int touch(struct trial *trial, uint64_t number, bool write)
{
	size_t index = number / CHUNK_PAGES;
	bp_page page;

	if (index >= MAX_CHUNKS)
		return cli_error("the trace has over %u distinct pages", MAX_CHUNKS * CHUNK_PAGES);
	if (!trial->chunks[index] && add_chunk(trial, index))
		return 1;
	if (bp_get(trial->chunks[index], number % CHUNK_PAGES, write ? BP_EDIT : BP_READ, &page) <
	    0)
		return pool_error();

	int failed = write && bp_edit(&page, 0, sizeof(uint64_t)) < 0 ? pool_error() : 0;

	if (write && !failed)
		++*(uint64_t *)page.data;
	bp_put(&page);
	return failed;
}

static int play_request(struct replay *replay, const struct request *request)
{
	bool write = request->write && !replay->read_only;

	for (uint64_t done = 0; done < request->pages; done++) {
		uint64_t number;

		if (stop_signal ||
		    pagemap_number(&replay->map, request->file, request->page + done, &number))
			return 1;
		for (size_t i = 0; i < replay->trial_count; i++)
			if (touch(&replay->trials[i], number, write))
				return 1;
		replay->accesses++;
		replay->writes += write;
	}
	return 0;
}

static int play(struct replay *replay, struct trace *trace)
{
	struct request request;
	enum trace_result result;

	while ((result = trace_next(trace, &request)) == TRACE_MORE)
		if (play_request(replay, &request))
			return 1;
	if (result == TRACE_FAILED || stop_signal)
		return 1;
	return replay->accesses ? 0 : cli_error("%s: the trace has no accesses", trace->lines.name);
}

static int set_clean_preference(bp_pool *pool, uint64_t percent)
{
	int err = bp_set(pool, "clean_preference", percent);

	if (err == -ERANGE)
		return cli_usage_error("invalid --clean-preference: %s", bp_errmsg());
	return cli_status(err);
}

static size_t count_policies(const struct replay *replay)
{
	return replay->policy_count ? replay->policy_count : 1;
}

/* Trials of one size are adjacent, so that their policies are easy to compare. */
static int open_trials(struct replay *replay)
{
	size_t policies = count_policies(replay);
	size_t count = replay->size_count * policies;
	int status = EXIT_SUCCESS;

	replay->trials = cli_allocated(calloc(count, sizeof(*replay->trials)));
	while (replay->trial_count < count && status == EXIT_SUCCESS) {
		size_t i = replay->trial_count++;
		struct trial *trial = &replay->trials[i];
		uint64_t unit = replay->sizes[i / policies].in_pages ? replay->page_size : 1;
		struct bp_config config = {.struct_size = sizeof(config),
					   .size_bytes = replay->sizes[i / policies].amount * unit,
					   .policy = replay->policies[i % policies],
					   .page_size = replay->page_size};

		status = scratch_pool_open(&trial->scratch, NULL, &config);
		if (status == EXIT_SUCCESS)
			status =
				set_clean_preference(trial->scratch.pool, replay->clean_preference);
		if (status == EXIT_SUCCESS)
			status = scratch_dir_make(trial->dir, replay->dir);
		if (status == EXIT_SUCCESS && replay->advise)
			status = bgwriter_thread_start(&trial->bgwriter, &trial->scratch);
	}
	return status;
}

static int close_trials(struct replay *replay)
{
	int failed = 0;

	for (size_t i = 0; i < replay->trial_count; i++) {
		struct trial *trial = &replay->trials[i];

		failed |= bgwriter_thread_stop(&trial->bgwriter);
		failed |= scratch_dir_remove(trial->dir, trial->scratch.pool);
		failed |= scratch_pool_close(&trial->scratch);
	}
	free(replay->trials);
	return failed;
}

/* A column shows the pool's statistic of the same name, if there is one. */
static int show_statistic(const struct bp_stat_info *stat, void *table)
{
	for (size_t column = 0; columns[column].name; column++) {
		if (strcmp(columns[column].name, stat->name) != 0)
			continue;
		if (stat->unit == BP_UNIT_TEXT)
			table_set_text(table, column, stat->text);
		else
			table_set_number(table, column, stat->value);
	}
	return 0;
}

static int take_predictions(struct replay *replay)
{
	for (size_t i = 0; i < replay->trial_count && replay->advise; i++) {
		struct trial *trial = &replay->trials[i];

		if (prediction_take(&trial->prediction, &trial->bgwriter))
			return 1;
	}
	return 0;
}

/* `advice` is what `adviser` predicted for the trial, or NULL. */
static int add_row(const struct replay *replay, struct table *table, const struct trial *trial,
		   const struct trial *adviser, const struct bp_advice *advice)
{
	bp_pool *pool = trial->scratch.pool;
	uint64_t misses;
	uint64_t buffers;

	table_add_row(table);
	if (bp_stats(pool, show_statistic, table) < 0 || bp_stat(pool, "misses", &misses) < 0)
		return pool_error();

	double miss_ratio = (double)misses / (double)replay->accesses;

	table_set_number(table, COL_ACCESSES, replay->accesses);
	table_set_number(table, COL_WRITES, replay->writes);
	table_set_number(table, COL_PAGES, replay->map.count);
	table_set_real(table, COL_MISS_RATIO, miss_ratio, 6);
	if (!advice)
		return 0;
	if (bp_stat(adviser->scratch.pool, "buffers", &buffers) < 0)
		return pool_error();
	table_set_number(table, COL_ADVISER, buffers);
	table_set_number(table, COL_WATCHED, advice->gets);
	table_set_real(table, COL_PREDICTED, advice->miss_ratio, 6);
	table_set_real(table, COL_ERROR, 100 * (advice->miss_ratio - miss_ratio), 2);
	return 0;
}

/*
 * Adds a row for each other pool of the same policy that predicted this trial's size, or one row if
 * none did.
 */
static int add_rows(const struct replay *replay, struct table *table, size_t index)
{
	const struct trial *trial = &replay->trials[index];
	size_t policies = count_policies(replay);
	bool predicted = false;
	uint64_t bytes;

	if (bp_stat(trial->scratch.pool, "size_bytes", &bytes) < 0)
		return pool_error();
	for (size_t i = index % policies; i < replay->trial_count; i += policies) {
		const struct bp_advice *advice =
			prediction_for(&replay->trials[i].prediction, bytes);

		if (i == index || !advice)
			continue;
		if (add_row(replay, table, trial, &replay->trials[i], advice))
			return 1;
		predicted = true;
	}
	if (replay->advise && !predicted)
		cli_warn("no prediction for %s: add half or twice that size, or use a longer trace",
			 format_size((char[FORMAT_MAX]){0}, bytes));
	return predicted ? 0 : add_row(replay, table, trial, NULL, NULL);
}

static int print_results(const struct replay *replay, struct table *table)
{
	for (size_t i = 0; i < replay->trial_count; i++)
		if (add_rows(replay, table, i))
			return 1;
	return table_print(table);
}

static bool take_choice(struct replay *replay, int key, const char *text)
{
	size_t *count = key == KEY_POLICY ? &replay->policy_count : &replay->size_count;
	size_t i = (*count)++;

	if (i == MAX_CHOICES) {
		cli_usage_error("at most %d sizes and as many policies can be compared",
				MAX_CHOICES);
		return false;
	}
	if (key == KEY_POLICY) {
		replay->policies[i] = text;
		return true;
	}
	/* A leading zero is refused, or 1,024M would pass for two sizes. */
	if (text[0] == '0' && text[1] >= '0' && text[1] <= '9') {
		cli_usage_error("invalid size '%s': a comma separates sizes, not thousands", text);
		return false;
	}
	replay->sizes[i].in_pages = key == KEY_BUFFERS;
	if (key == KEY_BUFFERS)
		return option_count("--buffers", text, 1, UINT32_MAX, &replay->sizes[i].amount);
	return option_size("--size", text, &replay->sizes[i].amount);
}

static bool take_option(struct replay *replay, int key)
{
	switch (key) {
	case KEY_ADVISE:
		replay->advise = true;
		return true;
	case KEY_BUFFERS:
	case KEY_POLICY:
	case KEY_SIZE:
		for (char *list = optarg; list;)
			if (!take_choice(replay, key, strsep(&list, ",")))
				return false;
		return true;
	case KEY_CLEAN_PREFERENCE:
		return option_count("--clean-preference", optarg, 0, UINT64_MAX,
				    &replay->clean_preference);
	case KEY_DIR:
		return option_dir(optarg, &replay->dir);
	case KEY_JSON:
		replay->format.json = true;
		return true;
	case KEY_NO_HEADINGS:
		replay->format.no_headings = true;
		return true;
	case KEY_OUTPUT:
		replay->format.output = optarg;
		return true;
	case KEY_PAGE_SIZE:
		return option_page_size(optarg, &replay->page_size);
	case KEY_READ_ONLY:
		replay->read_only = true;
		return true;
	default:
		return layout_take_option(&replay->layout, key, optarg);
	}
}

static int run(struct replay *replay, const char *path, struct table *table)
{
	struct trace trace;

	if (trace_open(&trace, path, &replay->layout))
		return EXIT_FAILURE;

	int status = open_trials(replay);

	if (status == EXIT_SUCCESS)
		status = play(replay, &trace) || take_predictions(replay) ||
			 print_results(replay, table);
	if (close_trials(replay))
		status = EXIT_FAILURE;
	pagemap_free(&replay->map);
	trace_close(&trace);
	return status;
}

int replay_main(int argc, char **argv)
{
	struct replay replay = {.page_size = DEFAULT_PAGE_SIZE};

	for (int key; (key = cli_next_option(argc, argv, options)) != -1;) {
		if (key == 'h') {
			fputs(help, stdout);
			table_print_help(columns);
			return EXIT_SUCCESS;
		}
		if (!take_option(&replay, key))
			return EXIT_USAGE;
	}
	if (argc - optind > 1)
		return cli_usage_error("unexpected argument '%s'", argv[optind + 1]);
	if (replay.size_count == 0)
		return cli_usage_error("give the pool's size with --size or --buffers");
	if (!layout_finish(&replay.layout, replay.page_size))
		return EXIT_USAGE;
	if (optind == argc && isatty(STDIN_FILENO))
		return cli_usage_error("name a trace, or pipe one in");
	if (replay.advise && !replay.format.output && !replay.format.json)
		replay.format.output = ADVICE_OUTPUT;

	struct table *table = table_new("replay", columns, &replay.format);

	if (!table)
		return EXIT_USAGE;

	int status = run(&replay, optind < argc ? argv[optind] : "-", table);

	table_free(table);
	return status;
}
