/* Tests that BUFPOOL_CHECK finds a caller's stray stores, and lets a correct caller be. */
#include "tests/support/support.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static bp_file *file;

/* The pages are cached and dirty, as the shortcuts like them. */
static void start_checking(const char *value)
{
	expect_ok(setenv("BUFPOOL_CHECK", value, 1));
	use_pool_of(BUFFERS);
	file = open_pages("data", 4);
	change_pages(file, 0, 4, ORIGINAL);
}

static void flip(const bp_page *page, size_t offset)
{
	((char *)page->data)[offset] ^= 1;
}

static void store_under_read(bp_page *page)
{
	expect_ok(bp_get(file, 2, BP_READ, page));
	flip(page, 108);
}

static void store_unannounced(bp_page *page)
{
	expect_ok(bp_get(file, 2, BP_EDIT, page));
	flip(page, 108);
}

static void store_one_byte_too_far(bp_page *page)
{
	expect_ok(bp_get(file, 2, BP_EDIT, page));
	expect_ok(bp_edit(page, 100, 8));
	flip(page, 107);
	flip(page, 108);
}

static void store_too_early(bp_page *page)
{
	store_unannounced(page);
	expect_ok(bp_edit(page, 108, 1));
}

static void store_by_an_old_announcement(bp_page *page)
{
	expect_ok(bp_get(file, 2, BP_EDIT, page));
	expect_ok(bp_edit(page, 108, 1));
	expect_ok(bp_relock(page, BP_EDIT));
	flip(page, 108);
}

static const struct {
	void (*make)(bp_page *page);
	const char *words;
} mistakes[] = {
	{store_under_read, "under BP_READ"},
	{store_unannounced, "outside the ranges"},
	{store_one_byte_too_far, "outside the ranges"},
	{store_too_early, "before its bp_edit"},
	{store_by_an_old_announcement, "outside the ranges"},
};

static void expect_report(int row)
{
	expect_message("offset 108 of page 2 of /");
	expect_message(mistakes[row].words);
}

static int is_misuse(const struct bp_event_info *event, void *unused)
{
	(void)unused;
	return strcmp(event->kind, "misuse") == 0 && event->page == 2 && strstr(event->text, "108");
}

START_TEST(put_reports_a_stray_store_and_keeps_nothing)
{
	bp_page pages[2];

	start_checking("1");
	mistakes[_i].make(&pages[0]);
	expect_error(bp_put(&pages[0]), EFAULT);
	expect_report(_i);
	expect_eq(bp_events(test_pool, 0, is_misuse, NULL), 1);

	expect_ok(bp_get(file, 1, BP_WRITE, &pages[1]));
	fill_page(&pages[1], CHANGED);
	mistakes[_i].make(&pages[0]);
	expect_error(bp_put_all((bp_page *[]){&pages[1], &pages[0]}, 2), EFAULT);
	expect_report(_i);

	mistakes[_i].make(&pages[0]);
	expect_error(bp_relock(&pages[0], BP_READ), EFAULT);
	expect_report(_i);
	expect_ok(bp_put(&pages[0]));
	expect_pages(file, 0, 4, ORIGINAL);
}
END_TEST

START_TEST(correct_caller_notices_nothing)
{
	bp_page page;

	start_checking("1");
	for (int round = 0; round < 300; round++)
		expect_pages(file, 0, 4, ORIGINAL);
	expect_ok(bp_get(file, 0, BP_PIN, &page));

	void *data = page.data;

	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_relock(&page, BP_EDIT));
	expect(page.data == data);
	expect_held(&page, CHANGED);
	expect_ok(bp_edit(&page, 0, PAGE));
	fill_page(&page, 3);
	expect_ok(bp_relock(&page, BP_WRITE));
	fill_page(&page, 4);
	expect_ok(bp_undo(&page));
	expect_ok(bp_append(file, &page));
	fill_page(&page, 5);
	expect_ok(bp_put(&page));
	expect_ok(bp_close(file));
	expect_stored("data", 0, PAGE, 3);
	expect_stored("data", 4 * PAGE, PAGE, 5);
}
END_TEST

START_TEST(largest_page_is_checked_to_its_last_byte)
{
	const size_t size = 65536;
	bp_page page;
	char byte;

	expect_ok(setenv("BUFPOOL_CHECK", "1", 1));
	replace_pool((struct bp_config){.size_bytes = BUFFERS * size, .page_size = size});
	make_file("data", size, ZEROS);
	file = open_file("data", BP_RDWR);
	for (size_t announced = size - 2; announced < size; announced++) {
		expect_ok(bp_get(file, 0, BP_EDIT, &page));
		expect_ok(bp_edit(&page, announced, 1));
		flip(&page, size - 1);
		expect_eq(bp_put(&page), announced == size - 1 ? 0 : -EFAULT);
	}
	expect_eq(bp_pread(file, &byte, 1, size - 1), 1);
	expect_eq(byte, 1);
}
END_TEST

static void use_out_of_turn(void *row)
{
	bp_page page;

	expect_ok(bp_get(file, 0, *(int *)row ? BP_READ : BP_PIN, &page));

	volatile char *data = page.data;

	if (*(int *)row)
		expect_ok(bp_put(&page));
	expect_pages(file, 0, 4, ORIGINAL);
	expect_ok(setrlimit(RLIMIT_CORE, &(struct rlimit){0}));
	expect(signal(SIGSEGV, SIG_DFL) != SIG_ERR);
	_exit(*data & 0);
}

START_TEST(data_of_a_pinned_or_put_page_faults)
{
	int status;

	start_checking("1");
	expect(waitpid(child_start(use_out_of_turn, &_i).pid, &status, 0) > 0);
	expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}
END_TEST

START_TEST(zero_leaves_checking_off)
{
	bp_page pages[2];

	start_checking(_i ? "1" : "0");
	expect_ok(bp_get(file, 0, BP_READ, &pages[0]));
	expect_ok(bp_get(file, 0, BP_READ, &pages[1]));
	expect_eq(pages[0].data != pages[1].data, _i);
	expect_ok(bp_put_all((bp_page *[]){&pages[0], &pages[1]}, 2));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, put_reports_a_stray_store_and_keeps_nothing, mistakes);
	tcase_add_test(tests, correct_caller_notices_nothing);
	tcase_add_test(tests, largest_page_is_checked_to_its_last_byte);
	tcase_add_loop_test(tests, data_of_a_pinned_or_put_page_faults, 0, 2);
	tcase_add_loop_test(tests, zero_leaves_checking_off, 0, 2);
}
