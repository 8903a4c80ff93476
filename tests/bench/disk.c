/* Sets lists of pages against single gets, and batches of direct I/O against fio. */
#include "peer.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

/* The writes go to a file of their own, since fio leaves random bytes. */
#define SPARE_FILE "spare"
#define LIST_FILE "list"
#define DISK_LIST 64
#define CACHED_LIST 16
#define READ_STRIDE 16 /* A round reads one page in so many, */
#define WRITE_STRIDE 8 /* or writes one in so many. */

static uint32_t data_pages;
static uint32_t spare_pages;
static uint32_t pool_pages;
static uint64_t random_state;
static bp_pool *pool;
static bp_file *file;

static uint32_t random_below(uint32_t limit)
{
	return scale_random(next_random(&random_state), limit);
}

/* Returns `count` page numbers in random order, of which no two are equal or neighbours. */
static uint64_t *scatter(uint32_t count, uint32_t stride)
{
	uint64_t *numbers = calloc(count, sizeof(*numbers));

	if (!numbers)
		die("out of memory");
	for (uint32_t i = 0; i < count; i++) {
		uint32_t place = random_below(i + 1);

		numbers[i] = numbers[place];
		numbers[place] = i * stride + random_below(stride - 1);
	}
	return numbers;
}

static double rate_since(uint64_t start, uint64_t pages)
{
	return (double)pages * NS_PER_S / (double)(now_ns() - start);
}

static void drop_from_kernel(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fdatasync(fd) < 0 || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) != 0)
		die("cannot drop %s from the kernel's cache", path);
	close(fd);
}

static void begin(uint32_t buffers, const char *path, unsigned flags)
{
	pool_start((uint64_t)buffers * PAGE_BYTES);
	must(bp_attach(NULL, &pool));
	must(bp_open(pool, path, flags, &file));
}

static void end(void)
{
	must(bp_detach(pool));
	pool_stop();
}

/* Reads one of the first `words` words of each page, after a prefetch of all if `listed`. */
static void visit(const uint64_t *numbers, uint32_t count, bool listed, uint32_t words)
{
	bp_page page;

	if (listed)
		must(bp_prefetch_pages(file, numbers, count));
	for (uint32_t i = 0; i < count; i++) {
		uint32_t word = random_below(words);

		must(bp_get(file, numbers[i], BP_READ, &page));
		if (((uint64_t *)page.data)[word] != word_index((uint32_t)numbers[i], word))
			die("word %u of page %u is wrong", word, (uint32_t)numbers[i]);
		must(bp_put(&page));
	}
}

/* The pool starts full of another file's pages, as it would be in use. */
static double read_from_disk(unsigned flags, bool listed)
{
	uint32_t count = data_pages / READ_STRIDE;
	uint64_t *numbers = scatter(count, READ_STRIDE);

	drop_from_kernel(DATA_FILE);
	begin(pool_pages, DATA_FILE, BP_RDONLY | flags);
	must(bp_prewarm(pool, SPARE_FILE, BP_DIRECT));

	uint64_t start = now_ns();

	for (uint32_t at = 0; at < count; at += DISK_LIST)
		visit(numbers + at, count - at < DISK_LIST ? count - at : DISK_LIST, listed, 1);

	double rate = rate_since(start, count);

	end();
	free(numbers);
	return rate;
}

/* Returns the operations a second of one job of fio, or NAN if fio is not installed. */
static double run_fio(const char *path, bool writing, uint32_t pages)
{
	/* In version 3 of fio's terse output, these fields count from 0. */
	int wanted = writing ? 48 : 7;
	char text[8192];

	if (!getenv("DISK_FIO"))
		return NAN;
	drop_from_kernel(path);
	snprintf(
		text, sizeof(text),
		"\"$DISK_FIO\" --name=disk --filename=%s --rw=%s --bs=%d --io_size=%llu --direct=1 "
		"--ioengine=libaio --iodepth=32 --randrepeat=0 --end_fsync=%d "
		"--output-format=terse --terse-version=3",
		path, writing ? "randwrite" : "randread", PAGE_BYTES,
		(unsigned long long)pages * PAGE_BYTES, writing);

	FILE *output = popen(text, "re"); // NOLINT(cert-env33-c): No user's text is in the command.
	char *field = output ? fgets(text, sizeof(text), output) : NULL;

	for (int i = 0; field && i < wanted; i++)
		field = strchr(field + 1, ';');

	double rate = field ? strtod(field + 1, NULL) : 0;

	if (!output || pclose(output) != 0 || rate <= 0)
		die("fio failed");
	return rate;
}

/* Each of these returns the pages a second of one round: of the case itself, or of its control. */

static double direct_lists(bool ours)
{
	return ours ? read_from_disk(BP_DIRECT, true)
		    : run_fio(DATA_FILE, false, data_pages / READ_STRIDE);
}

static double buffered_lists(bool ours)
{
	return read_from_disk(0, ours);
}

static double direct_load(bool ours)
{
	uint32_t count = data_pages / READ_STRIDE;

	if (!ours)
		return run_fio(DATA_FILE, false, count);

	uint64_t *numbers = scatter(count, READ_STRIDE);

	drop_from_kernel(DATA_FILE);
	begin(pool_pages, DATA_FILE, BP_RDONLY | BP_DIRECT);
	visit(numbers, count, true, 1);
	must(bp_save(pool, LIST_FILE));
	end();
	free(numbers);
	begin(pool_pages, DATA_FILE, BP_RDONLY | BP_DIRECT);

	uint64_t start = now_ns();
	int64_t loaded = bp_load(pool, LIST_FILE, NULL, NULL);
	double rate = rate_since(start, count);

	must(loaded);
	if (loaded != count)
		die("bp_load read %u pages of %u", (uint32_t)loaded, count);
	end();
	return rate;
}

static double direct_checkpoint(bool ours)
{
	uint32_t count = spare_pages / WRITE_STRIDE;
	uint64_t written;
	bp_page page;

	if (!ours)
		return run_fio(SPARE_FILE, true, count);

	uint64_t *numbers = scatter(count, WRITE_STRIDE);

	begin(pool_pages, SPARE_FILE, BP_RDWR | BP_DIRECT);
	for (uint32_t i = 0; i < count; i++) {
		must(bp_get(file, numbers[i], BP_OVERWRITE, &page));
		for (uint32_t word = 0; word < PAGE_WORDS; word++)
			((uint64_t *)page.data)[word] = next_random(&random_state);
		must(bp_put(&page));
	}
	/* What bgwriter has written by now does not count. */
	must(bp_stats_reset(pool));

	uint64_t start = now_ns();

	must(bp_checkpoint(pool));
	must(bp_stat(pool, "writes", &written));

	double rate = rate_since(start, written);

	end();
	free(numbers);
	return rate;
}

static double read_cached(bool listed, uint32_t words)
{
	uint64_t length = setting_or("ROUND_MS", 500, 60000) * NS_PER_MS;
	uint64_t numbers[CACHED_LIST];
	uint64_t start = now_ns();
	uint64_t done = 0;

	do {
		for (int list = 0; list < 256; list++, done += CACHED_LIST) {
			for (int i = 0; i < CACHED_LIST; i++)
				numbers[i] = random_below(data_pages);
			visit(numbers, CACHED_LIST, listed, words);
		}
	} while (now_ns() - start < length);
	return rate_since(start, done);
}

static double cached_first_word(bool ours)
{
	return read_cached(ours, 1);
}

static double cached_any_word(bool ours)
{
	return read_cached(ours, PAGE_WORDS);
}

/* Reading every page also fills this process's page tables. */
static void begin_cached(void)
{
	begin(data_pages, DATA_FILE, BP_RDONLY | BP_DIRECT);
	must(bp_prefetch(file, 0, data_pages));
	for (uint64_t number = 0; number < data_pages; number++)
		for (int i = 0; i < 8; i++)
			visit(&number, 1, false, PAGE_WORDS);
}

static void add_row(struct table *table, const char *name, double (*measure)(bool ours),
		    const char *control)
{
	double rates[2][MAX_ROUNDS];
	uint32_t rounds = round_count();

	for (uint32_t turn = 0; turn < 2 * rounds; turn++) {
		bool ours = (turn + turn / 2) % 2;

		rates[ours][turn / 2] = measure(ours);
	}
	table_add_row(table);
	table_set_text(table, 0, name);
	table_set_real(table, 1, median(rates[true], rounds) / 1e3, 1);
	table_set_real(table, 2, median(rates[false], rounds) / 1e3, 1);
	table_set_real(table, 3, median(rates[true], rounds) / median(rates[false], rounds), 2);
	table_set_text(table, 4, control);
}

int main(void)
{
	static const struct column columns[] = {
		{.name = "thousand pages a second"},
		{.name = "bufpool", .type = COLUMN_NUMBER},
		{.name = "control", .type = COLUMN_NUMBER},
		{.name = "ratio", .type = COLUMN_NUMBER},
		{.name = "to"},
		{0},
	};

	cli_init("disk");

	uint32_t shrink = setting_or("SHRINK", 1, 100);
	struct table *table = table_new("disk", columns, &(struct table_options){0});

	data_pages = (2048 * 128) / shrink;
	spare_pages = data_pages / 4;
	pool_pages = POOL_PAGES / shrink;
	random_state = first_random(0);
	data_grow(DATA_FILE, data_pages);
	data_grow(SPARE_FILE, spare_pages);
	drop_from_kernel(SPARE_FILE);
	add_row(table, "direct, lists of 64", direct_lists, "fio");
	add_row(table, "direct, bp_load", direct_load, "fio");
	add_row(table, "direct, checkpoint", direct_checkpoint, "fio");
	add_row(table, "in no cache, lists of 64", buffered_lists, "gets");
	begin_cached();
	add_row(table, "cached, lists of 16", cached_first_word, "gets");
	add_row(table, "the same, any word", cached_any_word, "gets");
	end();

	int status = table_print(table);

	table_free(table);
	return cli_finish(status);
}
