/* Tests that a journal keeps to its set size, and that no holder makes that a deadlock. */
#include "tests/lib/durable/folder.h"

#include <signal.h>

#define SIZE (1 << 20)
#define MOST_STORED (SIZE + 4096) /* The header comes on top. */
#define PAGES 32U
#define ROUNDS (3 * SIZE / (PAGES * PAGE))

static bp_file *open_small_journal(void)
{
	expect_ok(bp_set(test_pool, "journal_size", SIZE));
	return open_durable("db/a", PAGES + 1);
}

/* Puts three journals' worth of changes, and returns the journal's greatest length. */
static int64_t churn(bp_file *file)
{
	int64_t longest = 0;

	for (unsigned round = 1; round <= ROUNDS; round++)
		for (uint64_t number = 0; number < PAGES; number++) {
			change_pages(file, number, 1, CHANGED + round);
			if (longest < stored_size(JOURNAL))
				longest = stored_size(JOURNAL);
		}
	return longest;
}

static void be_bgwriter(void *unused)
{
	bp_writer *writer;

	(void)unused;
	expect_ok(bp_writer_open(attach_again(), &writer));
	child_pause();
	for (;;)
		expect(bp_writer_step(writer) >= 0);
}

START_TEST(journal_keeps_its_size_without_bgwriter)
{
	bp_file *file = open_small_journal();

	expect(churn(file) <= MOST_STORED);
	expect(stat_of("journal_checkpoints") >= 3);
	expect_ok(bp_sync(file));
	expect_recoverable("db", PAGES, CHANGED + ROUNDS);
}
END_TEST

START_TEST(journal_keeps_its_size_with_bgwriter)
{
	struct child bgwriter = child_start_paused(be_bgwriter, NULL);
	bp_file *file = open_small_journal();

	child_resume(&bgwriter);
	expect(churn(file) <= MOST_STORED);
	child_kill(&bgwriter);
	expect_ok(bp_sync(file));
	expect_recoverable("db", PAGES, CHANGED + ROUNDS);
}
END_TEST

START_TEST(bulk_writes_keep_to_the_size)
{
	bp_file *file = open_small_journal();
	bp_scan *scan;
	bp_page page;

	write_pattern(file, 0, 3 * SIZE, CHANGED);
	expect(stored_size(JOURNAL) <= MOST_STORED);
	expect_ok(bp_scan_open(file, 0, 4 * SIZE / PAGE, BP_OVERWRITE, BP_RING_AUTO, &scan));
	while (bp_scan_next(scan, &page) == 1) {
		fill_page(&page, 3);
		expect_ok(bp_put(&page));
		expect(stored_size(JOURNAL) <= MOST_STORED);
	}
	expect_ok(bp_scan_close(scan));
	expect_ok(bp_sync(file));
	expect_recoverable("db", 4 * SIZE / PAGE, 3);
}
END_TEST

static const unsigned harmless_modes[] = {BP_READ, BP_PIN};

START_TEST(reader_delays_no_checkpoint)
{
	bp_file *file = open_small_journal();
	bp_page page;

	change_pages(file, PAGES, 1, 3);
	expect_ok(bp_get(file, PAGES, harmless_modes[_i], &page));
	expect(churn(file) <= MOST_STORED);
	expect_ok(bp_put(&page));
}
END_TEST

static void continue_holder(struct child *holder)
{
	expect_ok(kill(holder->pid, SIGCONT));
	child_finish(holder);
}

static void (*const releases[])(struct child *) = {continue_holder, child_kill};

START_TEST(journal_grows_past_a_stopped_holder_and_shrinks_again)
{
	bp_file *file = open_small_journal();

	change_pages(file, PAGES, 1, 3);

	struct child holder = start_holder(file, PAGES, BP_WRITE);

	child_stop(&holder);
	expect(churn(file) > MOST_STORED);
	expect_ok(bp_sync(file));
	expect_recoverable("db", PAGES, CHANGED + ROUNDS);
	expect_stored("copy1/a", PAGES * PAGE, PAGE, 3);
	releases[_i](&holder);
	(void)churn(file);
	expect(stored_size(JOURNAL) <= MOST_STORED);
}
END_TEST

START_TEST(thread_does_not_wait_for_the_page_that_it_holds)
{
	bp_file *file = open_small_journal();
	bp_page page;

	change_pages(file, PAGES, 1, 3);
	expect_ok(bp_get(file, PAGES, BP_WRITE, &page));
	(void)churn(file);
	expect_ok(bp_put(&page));
	(void)churn(file);
	expect(stored_size(JOURNAL) <= MOST_STORED);
}
END_TEST

START_TEST(plain_page_delays_no_checkpoint)
{
	bp_file *file = open_small_journal();
	bp_page page;

	expect_ok(bp_get(open_pages("plain", 1), 0, BP_WRITE, &page));
	expect(churn(file) <= MOST_STORED);
	expect_ok(bp_put(&page));
}
END_TEST

START_TEST(put_of_a_plain_or_read_page_makes_no_checkpoint)
{
	bp_file *file = open_small_journal();
	bp_page page;

	expect_ok(bp_get(file, PAGES, BP_WRITE, &page));
	(void)churn(file);
	expect_ok(bp_abandon(&page));
	change_pages(open_pages("plain", 1), 0, 1, CHANGED);
	expect_ok(bp_get(file, 0, BP_READ, &page));
	expect_ok(bp_put_all((bp_page *[]){&page}, 1));
	expect_eq(stat_of("journal_checkpoints"), 0);
	change_pages(file, 0, 1, CHANGED);
	expect_eq(stat_of("journal_checkpoints"), 1);
}
END_TEST

static const unsigned reading_modes[] = {BP_READ, BP_READ | BP_NOWAIT};

START_TEST(changes_that_end_in_a_read_keep_to_the_size)
{
	bp_file *file = open_small_journal();
	bp_page page;

	for (unsigned round = 1; round <= ROUNDS * PAGES; round++) {
		expect_ok(bp_get(file, 0, BP_WRITE, &page));
		fill_page(&page, CHANGED + round);
		expect_ok(bp_relock(&page, reading_modes[_i]));
		expect_ok(bp_put(&page));
	}
	expect(stored_size(JOURNAL) <= MOST_STORED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, journal_keeps_its_size_without_bgwriter);
	tcase_add_test(tests, journal_keeps_its_size_with_bgwriter);
	tcase_add_test(tests, bulk_writes_keep_to_the_size);
	add_table_test(tests, reader_delays_no_checkpoint, harmless_modes);
	add_table_test(tests, journal_grows_past_a_stopped_holder_and_shrinks_again, releases);
	tcase_add_test(tests, thread_does_not_wait_for_the_page_that_it_holds);
	tcase_add_test(tests, plain_page_delays_no_checkpoint);
	tcase_add_test(tests, put_of_a_plain_or_read_page_makes_no_checkpoint);
	add_table_test(tests, changes_that_end_in_a_read_keep_to_the_size, reading_modes);
}
