/*
 * Cuts a file while other processes append, write past its end, load, pin and relock.
 *
 * Every writer writes ORIGINAL bytes, so a byte is either that or zero. Now and then all stop, and
 * the file itself must then agree with the pool.
 */
#include "lib/store/length.h"
#include "tests/support/support.h"

#include <string.h>

#define PATH "data"
#define REACH 24U /* Cuts, writes and loads start below this page. */
#define STEPS 60
#define MOST_BYTES ((REACH + 4 + STEPS) * PAGE)

static char pattern[MOST_BYTES];
static uint64_t random_state;

static size_t below(size_t limit)
{
	return random_below(&random_state, limit);
}

static void expect_pattern_or_zeros(const char *bytes, size_t offset, size_t length)
{
	for (size_t i = 0; i < length; i++)
		expect(bytes[i] == 0 || bytes[i] == pattern[offset + i]);
}

static void fill_and_put(bp_page *page)
{
	expect(page->number < MOST_BYTES / PAGE);
	memcpy(page->data, pattern + page->number * PAGE, PAGE);
	expect_ok(bp_put(page));
}

static void cut(bp_file *file)
{
	expect_ok(bp_truncate(file, below(REACH * PAGE)));
}

static void append(bp_file *file)
{
	bp_page page;

	expect_ok(bp_append(file, &page));
	expect_held(&page, ZEROS);
	expect(bp_size(file) >= (int64_t)((page.number + 1) * PAGE));
	fill_and_put(&page);
}

static void write_range(bp_file *file)
{
	size_t offset = below(REACH * PAGE);
	size_t length = 1 + below(3 * PAGE);

	expect_eq(bp_pwrite(file, pattern + offset, length, offset), length);
}

static void load(bp_file *file)
{
	bp_scan *scan;
	bp_page page;
	int result;

	expect_ok(bp_scan_open(file, below(REACH), 3, BP_OVERWRITE, 0, &scan));
	while ((result = bp_scan_next(scan, &page)) > 0)
		fill_and_put(&page);
	expect_ok(result);
	expect_ok(bp_scan_close(scan));
}

/* No cut may take a page from its holder, or leave bytes past the end in it. */
static void pin_and_relock(bp_file *file)
{
	bp_page page;
	int err = bp_get(file, below(REACH), BP_PIN, &page);

	if (err == -ENXIO)
		return;
	expect_ok(err);
	expect_ok(bp_relock(&page, BP_READ));

	size_t base = page.number * PAGE;
	size_t size = (size_t)bp_size(file);

	expect(size > base);
	expect_pattern_or_zeros(page.data, base, PAGE);
	if (size - base < PAGE)
		expect_pattern((char *)page.data + (size - base), 0, base + PAGE - size, ZEROS);
	expect_ok(bp_relock(&page, BP_PIN));
	expect_ok(bp_relock(&page, BP_WRITE));
	fill_and_put(&page);
}

static void (*const jobs[])(bp_file *) = {cut, cut, append, write_range, load, pin_and_relock};

static void do_job(void *arg)
{
	int job = *(int *)arg;

	random_state = test_seed() + (uint64_t)job;
	test_pool = attach_again();
	expect_ok(bp_set_timeout(test_pool, 20000));

	bp_file *file = open_file(PATH, BP_RDWR);

	for (;;) {
		child_pause();
		for (int step = 0; step < STEPS; step++)
			jobs[job](file);
	}
}

/* Ends with a cut and a growth, which would bring back any page that an earlier cut had missed. */
static void audit(bp_file *file)
{
	static char cached[MOST_BYTES];
	static char stored[MOST_BYTES];
	size_t size = (size_t)bp_size(file);

	expect_sound(test_pool);
	expect_ok(bp_sync(file));
	expect_eq(stored_size(PATH), size);
	expect_eq(bp_pread(file, cached, MOST_BYTES, 0), size);
	read_stored(PATH, stored, 0, size);
	expect(memcmp(cached, stored, size) == 0);
	expect_pattern_or_zeros(cached, 0, size);
	expect_ok(bp_extend(file, MOST_BYTES));
	expect_read(file, size, MOST_BYTES - size, ZEROS);
	cut(file);
}

static const uint64_t pool_buffers[] = {24, BUFFERS};

START_TEST(cuts_and_growth_leave_a_sound_file)
{
	struct child workers[COUNT_OF(jobs)];

	use_pool_of(pool_buffers[_i]);
	fill_pattern(pattern, 0, MOST_BYTES, ORIGINAL);
	random_state = test_seed();

	bp_file *file = open_pages(PATH, 1);

	for (int job = 0; job < COUNT_OF(jobs); job++)
		workers[job] = child_start_paused(do_job, &job);
	for (unsigned round = test_rounds(30); round; round--) {
		for (int job = 0; job < COUNT_OF(jobs); job++)
			child_resume(&workers[job]);
		for (int job = 0; job < COUNT_OF(jobs); job++)
			child_await(&workers[job]);
		audit(file);
	}
	for (int job = 0; job < COUNT_OF(jobs); job++)
		child_kill(&workers[job]);
}
END_TEST

/* The workers above meet this only when an append falls between two loads of the size. */
START_TEST(growth_that_an_append_has_overtaken_needs_no_space)
{
	bp_file *file = open_pages(PATH, 3);
	struct session *session;

	expect_ok(session_enter(test_pool, &session));
	expect_ok(length_reserve(session, file, 3 * PAGE, 2 * PAGE));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, cuts_and_growth_leave_a_sound_file, pool_buffers);
	tcase_add_test(tests, growth_that_an_append_has_overtaken_needs_no_space);
}
