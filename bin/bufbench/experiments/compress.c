/* The compress experiment: compares buffers with the compressed tier, on the user's data. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "harness.h"

#define MAX_PAGES (1024 * MIB / PAGE_BYTES)
#define QUICK_PAGES (4 * MIB / PAGE_BYTES)
#define MIN_PAGES (2 * MIB / PAGE_BYTES)
#define GETS 20000
#define QUICK_GETS 1000
#define BUFFER_SHARE 16 /* With a tier, the buffers get one part in so many of the memory. */
#define FEWEST_BUFFERS 16
#define COPY_NAME "data"

static struct {
	uint64_t pages;
	uint64_t digests[MAX_PAGES];
} copy;

/* Digests a word from each eighth of the page, which tells a wrong page at no measurable cost. */
static uint64_t digest(const char *data)
{
	uint64_t sum = 0;

	for (size_t at = 0; at < PAGE_BYTES; at += PAGE_BYTES / 8) {
		uint64_t word;

		memcpy(&word, data + at, sizeof(word));
		sum = hash64(sum ^ word);
	}
	return sum;
}

static int copy_pages(const struct harness *harness, FILE *from, FILE *to)
{
	static char page[PAGE_BYTES];
	uint64_t limit = harness->quick ? QUICK_PAGES : MAX_PAGES;

	copy.pages = 0;
	while (copy.pages < limit && !stop_signal && fread(page, PAGE_BYTES, 1, from) == 1 &&
	       fwrite(page, PAGE_BYTES, 1, to) == 1)
		copy.digests[copy.pages++] = digest(page);
	if (stop_signal)
		return 1;
	if (ferror(from))
		return cli_error("cannot read %s: %s", harness->input, strerror(errno));
	/* The copy is synced now, or the kernel would write it during a measurement. */
	if (ferror(to) || fflush(to) != 0 || fdatasync(fileno(to)) < 0)
		return cli_error("cannot write in %s: %s", harness->dir, strerror(errno));
	return copy.pages < MIN_PAGES
		       ? cli_error("%s is too short: it must have 2 MiB", harness->input)
		       : 0;
}

/* The pools use a copy of the input, so the original may lie on any file system. */
static int copy_input(const struct harness *harness)
{
	char path[PATH_MAX];

	if (path_join(path, harness->dir, COPY_NAME))
		return 1;

	FILE *from = fopen(harness->input, "rbe");

	if (!from)
		return cli_error("cannot open %s: %s", harness->input, strerror(errno));

	FILE *to = fopen(path, "wbe");
	int failed = to ? copy_pages(harness, from, to)
			: cli_error("cannot make %s: %s", path, strerror(errno));

	if (to)
		fclose(to);
	fclose(from);
	return failed;
}

static void add_pair(struct harness *harness, bool direct, uint64_t percent)
{
	uint64_t memory = copy.pages * percent / 100;
	uint64_t few = memory / BUFFER_SHARE;
	const struct trial *base = NULL;

	for (int with_tier = 0; with_tier <= 1; with_tier++) {
		struct trial *trial = trial_add(harness, direct);
		uint64_t buffers = !with_tier		  ? memory
				   : few > FEWEST_BUFFERS ? few
							  : FEWEST_BUFFERS;

		base = base ? base : trial;
		trial->base = base;
		FIGURE(trial, memory_percent) = (double)percent;
		FIGURE(trial, buffers) = (double)buffers;
		FIGURE(trial, size_bytes) = (double)(buffers * PAGE_BYTES);
		FIGURE(trial, compress_bytes) = (double)((memory - buffers) * PAGE_BYTES);
		FIGURE(trial, pages) = harness->quick ? QUICK_GETS : GETS;
	}
}

static int plan(struct harness *harness)
{
	static const uint64_t percents[] = {25, 50, 100};

	if (copy_input(harness))
		return 1;
	for (int direct = harness->io_kinds - 1; direct >= 0; direct--)
		for (size_t i = 0; i < ARRAY_COUNT(percents); i++)
			add_pair(harness, direct, percents[i]);
	return 0;
}

/* The warm-up uses gets, since the pages of a scan would stay out of the tier. */
static int warm_up(bp_file *file)
{
	for (uint64_t first = 0; first < copy.pages && !stop_signal; first += FEWEST_BUFFERS)
		if (bp_prefetch(file, first, FEWEST_BUFFERS) < 0)
			return pool_error();
	return stop_signal != 0;
}

static int read_at_random(bp_file *file, uint64_t gets, uint64_t seed)
{
	for (; gets > 0 && !stop_signal; gets--) {
		uint64_t number = random_below(&seed, copy.pages);
		bp_page page;

		if (bp_get(file, number, BP_READ, &page) < 0)
			return pool_error();

		bool right = digest(page.data) == copy.digests[number];

		bp_put(&page);
		if (!right)
			return cli_error("page %" PRIu64 " has the wrong contents", number);
	}
	return 0;
}

static int run(struct harness *harness, struct trial *trial)
{
	uint64_t gets = (uint64_t)FIGURE(trial, pages);
	uint64_t ratio;
	bp_file *file;

	if (fixture_open(harness, harness->fixtures, (uint64_t)FIGURE(trial, buffers), NULL))
		return 1;

	bp_pool *pool = harness->fixtures->pool;

	if (cli_status(bp_resize_tier(pool, (uint64_t)FIGURE(trial, compress_bytes))) ||
	    fixture_file(harness->fixtures, harness->dir, COPY_NAME, BP_RDONLY | trial_io(trial),
			 &file) ||
	    warm_up(file) || read_at_random(file, gets, 1) || trial_begin(trial, pool) ||
	    read_at_random(file, gets, 2) || trial_end(trial, pool) ||
	    cli_status(bp_stat(pool, "compress_ratio_percent", &ratio)))
		return 1;
	if (ratio)
		FIGURE(trial, compress_ratio) = (double)ratio / 100;
	return 0;
}

static const struct part reads = {
	{"reads", "random reads at equal memory, without and with a compressed tier",
	 "direct,memory_percent,size_bytes,compress_bytes,compress_ratio,hits,compress_hits,reads,"
	 "mib_per_second,relative",
	 FIG_mib_per_second},
	3,
	plan,
	run,
};

const struct part *const compress_parts[] = {&reads, NULL};
