/* Runs scans, long ranges, the log rule and bgwriter at once, under kills and policy changes. */
#include "tests/support/fault.h"

#include <unistd.h>

#define PAGES (3 * (uint64_t)BUFFERS)
#define WORDS (PAGE / sizeof(uint64_t))

static bp_file *data;
static bp_file *wal;
static bp_file *loaded;
static uint64_t chance;
static atomic_uint *passes;

/*
 * The first and last words of a page of `data` both count its changes. The log has each count too.
 */
static uint64_t count_in(const uint64_t *words)
{
	expect_eq(words[WORDS - 1], words[0]);
	return words[0];
}

static void count_change(bp_page *page)
{
	uint64_t *words = page->data;
	bp_page record;

	words[0] = count_in(words) + 1;
	expect_ok(bp_write_after(page, wal));
	expect_ok(bp_get(wal, 0, BP_WRITE, &record));
	((uint64_t *)record.data)[page->number] = words[WORDS - 1] = words[0];
	expect_ok(bp_put_all((bp_page *[]){page, &record}, 2));
}

static void scan_data(unsigned mode)
{
	int ring = (int)random_below(&chance, 4) * 5 + BP_RING_AUTO;
	bool seen[PAGES] = {false};
	bp_scan *scan;
	bp_page page;

	expect_ok(bp_scan_open(data, 0, BP_TO_END, mode | BP_ANY_ORDER, ring, &scan));
	for (uint64_t i = 0; i < PAGES; i++) {
		expect_eq(bp_scan_next(scan, &page), 1);
		expect(!seen[page.number]);
		seen[page.number] = true;
		(void)count_in(page.data);
		if (mode == BP_WRITE)
			count_change(&page);
		else
			expect_ok(bp_put(&page));
	}
	expect_eq(bp_scan_next(scan, &page), 0);
	expect_ok(bp_scan_close(scan));
}

static void read_all(void)
{
	scan_data(BP_READ);
}

static void change_all(void)
{
	scan_data(BP_WRITE);
}

static void read_range(void)
{
	static uint64_t pages[40][WORDS];
	uint64_t first = random_below(&chance, PAGES - 40);

	expect_ok(bp_prefetch(data, first + 20, 30));
	expect_eq(bp_pread(data, pages, sizeof(pages), first * PAGE), sizeof(pages));
	for (int i = 0; i < COUNT_OF(pages); i++)
		(void)count_in(pages[i]);
	expect(bp_pread(loaded, pages, sizeof(pages), 0) >= 0);
}

static void load(void)
{
	uint64_t pages = random_below(&chance, BUFFERS);
	bp_scan *scan;
	bp_page page;

	expect_ok(bp_truncate(loaded, 0));
	expect_ok(bp_scan_open(loaded, 0, BUFFERS, BP_OVERWRITE, 8, &scan));
	for (uint64_t i = 0; i < pages; i++) {
		expect_eq(bp_scan_next(scan, &page), 1);
		fill_page(&page, CHANGED);
		expect_ok(bp_put(&page));
	}
	expect_ok(bp_scan_close(scan));
	write_pattern(loaded, pages * PAGE, 20 * PAGE, CHANGED);
	expect_eq(bp_size(loaded), (pages + 20) * PAGE);
	expect_pages(loaded, 0, pages + 20, CHANGED);
}

static void write_behind(void)
{
	static bp_writer *writer;

	if (!writer)
		expect_ok(bp_writer_open(test_pool, &writer));
	int result = bp_writer_step(writer);

	if (result < 0)
		expect_failed(result, ETIMEDOUT);
}

static void (*const jobs[])(void) = {read_all,	 change_all, change_all,
				     read_range, load,	     write_behind};

static void work(void *job)
{
	for (;;) {
		jobs[*(int *)job]();
		passes[*(int *)job]++;
	}
}

/* The log is read after the data, so its counts can only be higher. */
static void expect_log_ahead(void)
{
	static uint64_t pages[PAGES][WORDS];
	uint64_t logged[PAGES];

	read_stored("data", pages, 0, sizeof(pages));
	read_stored("wal", logged, 0, sizeof(logged));
	for (uint64_t number = 0; number < PAGES; number++)
		expect(pages[number][0] <= logged[number]);
}

static bp_file *open_zeros(const char *path, uint64_t pages)
{
	make_file(path, pages * PAGE, ZEROS);
	return open_file(path, BP_RDWR);
}

START_TEST(everything_at_once)
{
	static const char *const policies[] = {"density", "clock", "lru", "lru2"};
	struct child workers[COUNT_OF(jobs)];
	uint64_t logged[PAGES];

	(void)faults();
	passes = shared_memory(COUNT_OF(jobs) * sizeof(*passes));
	chance = test_seed();
	data = open_zeros("data", PAGES);
	wal = open_zeros("wal", 1);
	loaded = open_zeros("loaded", 0);
	expect_ok(bp_set(test_pool, "max_dirty_age", 5000));
	expect_ok(bp_set(test_pool, "checkpoint_interval", 20000));
	for (int job = 0; job < COUNT_OF(jobs); job++)
		workers[job] = child_start(work, &job);
	for (unsigned round = 0; round < test_rounds(60); round++) {
		int job = (int)random_below(&chance, COUNT_OF(jobs));
		unsigned before = passes[job];

		/* If a worker has failed, child_kill() notices that it is already gone. */
		for (int wait = 0; wait < 1000 && passes[job] == before; wait++)
			(void)usleep(1000);
		child_kill(&workers[job]);
		workers[job] = child_start(work, &job);
		expect_ok(bp_set_policy(test_pool, policies[random_below(&chance, 4)]));
		expect_log_ahead();
	}
	for (int job = 0; job < COUNT_OF(jobs); job++) {
		child_kill(&workers[job]);
		expect(passes[job] > 0);
	}
	expect_eq(bp_pread(wal, logged, sizeof(logged), 0), sizeof(logged));
	for (uint64_t number = 0; number < PAGES; number++) {
		bp_page page;

		expect_ok(bp_get(data, number, BP_READ, &page));
		expect_eq(count_in(page.data), logged[number]);
		expect(logged[number] > 0);
		expect_ok(bp_put(&page));
	}
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, everything_at_once);
}
