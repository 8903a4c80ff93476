/* Tests one thread's use of pages: modes, undo, limits and mistakes. */
#include "tests/support/support.h"

#include <string.h>

static const unsigned all_modes[] = {BP_READ, BP_WRITE, BP_EDIT, BP_OVERWRITE, BP_PIN};
static const unsigned changing_modes[] = {BP_WRITE, BP_EDIT, BP_OVERWRITE};

static void change_held(bp_page *page, unsigned mode, unsigned version)
{
	if (mode == BP_EDIT)
		expect_ok(bp_edit(page, 0, PAGE));
	fill_page(page, version);
}

static void get_changed(bp_file *file, uint64_t number, unsigned mode, bp_page *page)
{
	expect_ok(bp_get(file, number, mode, page));
	expect_held(page, mode == BP_OVERWRITE ? ZEROS : ORIGINAL);
	change_held(page, mode, CHANGED);
}

START_TEST(put_keeps_changes)
{
	bp_file *file = open_pages("data", 3);
	bp_page page;

	get_changed(file, 1, changing_modes[_i], &page);
	expect_ok(bp_put(&page));
	expect_eq(stat_of("dirty"), 1);
	expect_pages(file, 0, 1, ORIGINAL);
	expect_pages(file, 1, 1, CHANGED);
	expect_pages(file, 2, 1, ORIGINAL);
	expect_ok(bp_sync(file));
	expect_stored("data", PAGE, PAGE, CHANGED);
}
END_TEST

START_TEST(undo_restores_missing_clean_and_dirty_pages)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	for (int cached = 0; cached < 2; cached++) {
		get_changed(file, 0, changing_modes[_i], &page);
		expect_ok(bp_undo(&page));
		expect_pages(file, 0, 1, ORIGINAL);
		expect_eq(stat_of("dirty"), 0);
	}
	change_pages(file, 0, 1, 3);
	expect_ok(bp_get(file, 0, changing_modes[_i], &page));
	change_held(&page, changing_modes[_i], 4);
	expect_ok(bp_undo(&page));
	expect_ok(bp_sync(file));
	expect_stored("data", 0, PAGE, 3);
}
END_TEST

START_TEST(edit_without_a_range_leaves_the_page_clean)
{
	bp_page page;

	expect_ok(bp_get(open_pages("data", 1), 0, BP_EDIT, &page));
	expect_ok(bp_put(&page));
	expect_eq(stat_of("dirty"), 0);
}
END_TEST

/* Together the ranges are many times the page, and each overlaps earlier changes. */
START_TEST(any_number_of_overlapping_edits_is_undone)
{
	bp_file *file = open_pages("data", 1);
	uint64_t random = test_seed();

	for (unsigned edits = 1; edits <= 4096; edits *= 2) {
		bp_page page;

		expect_ok(bp_get(file, 0, BP_EDIT, &page));
		for (unsigned i = 0; i < edits; i++) {
			size_t offset = random_below(&random, PAGE);
			size_t length = 1 + random_below(&random, i % 8 == 7 ? PAGE : 16);

			length = length < PAGE - offset ? length : PAGE - offset;
			expect_ok(bp_edit(&page, offset, length));
			memset((char *)page.data + offset, (int)i, length);
		}
		expect_ok(bp_undo(&page));
		expect_pages(file, 0, 1, ORIGINAL);
	}
}
END_TEST

START_TEST(bad_edits)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_ok(bp_get(file, 0, BP_EDIT, &page));
	expect_error(bp_edit(&page, PAGE, 1), EINVAL);
	expect_error(bp_edit(&page, 1, PAGE), EINVAL);
	expect_error(bp_edit(&page, SIZE_MAX, 2), EINVAL);
	expect_error(bp_edit(&page, 2, SIZE_MAX), EINVAL);
	expect_ok(bp_relock(&page, BP_READ));
	expect_error(bp_edit(&page, 0, 1), EINVAL);
	expect_ok(bp_relock(&page, BP_PIN));
	expect_error(bp_edit(&page, 0, 1), EINVAL);
	expect_ok(bp_put(&page));
	expect_eq(stat_of("dirty"), 0);
}
END_TEST

START_TEST(bad_gets)
{
	const unsigned modes[] = {0, BP_PIN + 1, BP_NOWAIT, BP_READ | 0x20, BP_RDWR, ~0U};
	bp_file *file = open_pages("data", 2);
	bp_page held;
	bp_page page;

	get_changed(file, 0, BP_WRITE, &held);
	for (int i = 0; i < COUNT_OF(modes); i++) {
		expect_error(bp_get(file, 1, modes[i], &page), EINVAL);
		expect_error(bp_relock(&held, modes[i]), EINVAL);
	}
	expect_error(bp_get(NULL, 0, BP_READ, &page), EINVAL);
	expect_error(bp_get(file, 1, BP_READ, NULL), EINVAL);
	expect_error(bp_append(NULL, &page), EINVAL);
	expect_error(bp_append(file, NULL), EINVAL);
	expect_ok(bp_undo(&held));
	expect_pages(file, 0, 2, ORIGINAL);
	expect_eq(bp_size(file), 2 * PAGE);
}
END_TEST

START_TEST(page_past_the_end)
{
	const uint64_t numbers[] = {2, 1ULL << 32, 1ULL << 40, 1ULL << 52, 1ULL << 63, UINT64_MAX};
	bp_file *file = open_pages("data", 2);
	bp_page page;

	expect_pages(file, 0, 2, ORIGINAL);
	for (int i = 0; i < COUNT_OF(numbers); i++) {
		expect_error(bp_get(file, numbers[i], all_modes[_i], &page), ENXIO);
		expect_message("data");
	}
	expect_eq(bp_size(file), 2 * PAGE);
}
END_TEST

START_TEST(read_only_handle_changes_nothing)
{
	bp_file *writable = open_pages("data", 1);
	bp_file *file = open_file("data", BP_RDONLY);
	bp_page page;

	expect_error(bp_get(file, 0, changing_modes[_i], &page), EBADF);
	expect_error(bp_append(file, &page), EBADF);
	expect_error(bp_pwrite(file, "x", 1, 0), EBADF);
	expect_error(bp_truncate(file, 0), EBADF);
	expect_ok(bp_get(file, 0, BP_READ, &page));
	expect_error(bp_relock(&page, changing_modes[_i]), EBADF);
	expect_held(&page, ORIGINAL);
	expect_ok(bp_put(&page));
	expect_eq(bp_size(writable), PAGE);
}
END_TEST

static void expect_refused(bp_page *page)
{
	expect_error(bp_put(page), EINVAL);
	expect_error(bp_undo(page), EINVAL);
	expect_error(bp_edit(page, 0, 1), EINVAL);
	expect_error(bp_relock(page, BP_READ), EINVAL);
	expect_error(bp_put_all(&page, 1), EINVAL);
}

START_TEST(page_may_be_moved_but_put_only_once)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	expect_ok(bp_get(file, 0, all_modes[_i], &page));
	bp_page moved = page;
	bp_page stale = page;
	memset(&page, 0, sizeof(page));
	expect_ok(bp_put(&moved));
	expect_refused(&moved);
	expect_refused(&stale);

	/* The old handle stays invalid even when the same page is held in the same mode again. */
	expect_ok(bp_get(file, 0, all_modes[_i], &page));
	expect_refused(&stale);
	expect_ok(bp_undo(&page));
	expect_refused(&page);
}
END_TEST

START_TEST(page_that_was_never_got)
{
	bp_page page = {0};

	expect_refused(NULL);
	expect_refused(&page);
	memset(&page, 0xa5, sizeof(page));
	expect_refused(&page);
}
END_TEST

START_TEST(page_of_a_detached_pool)
{
	bp_page page;

	expect_ok(bp_get(open_pages("data", 1), 0, BP_READ, &page));
	bp_page stale = page;
	expect_ok(bp_put(&page));
	detach_test_pool();
	expect_refused(&stale);
	test_pool = attach_again();
	expect_ok(bp_get(open_file("data", BP_RDONLY), 0, BP_READ, &page));
	expect_refused(&stale);
	expect_ok(bp_put(&page));
}
END_TEST

START_TEST(relock_between_all_modes_keeps_changes)
{
	bp_file *file = open_pages("data", COUNT_OF(all_modes));
	unsigned from = all_modes[_i];
	bool changes = from != BP_READ && from != BP_PIN;

	for (int i = 0; i < COUNT_OF(all_modes); i++) {
		unsigned to = all_modes[i];
		unsigned version = changes ? CHANGED : ORIGINAL;
		bp_page page;

		expect_ok(bp_get(file, i, from, &page));
		if (changes)
			change_held(&page, from, CHANGED);
		expect_ok(bp_relock(&page, to));
		expect_eq(page.number, i);
		if (to != BP_PIN)
			expect_held(&page, to == BP_OVERWRITE ? ZEROS : version);
		if (to != BP_READ && to != BP_PIN)
			change_held(&page, to, 3);
		expect_ok(bp_undo(&page));
		expect_pages(file, i, 1, version);
	}
}
END_TEST

START_TEST(put_all_spans_files_and_modes)
{
	bp_file *files[] = {open_pages("a", 3), open_pages("b", 3)};
	bp_page pages[5];
	bp_page *list[5];

	for (int i = 0; i < 5; i++) {
		list[i] = &pages[i];
		expect_ok(bp_get(files[i % 2], i / 2, all_modes[i], &pages[i]));
		if (all_modes[i] != BP_READ && all_modes[i] != BP_PIN)
			change_held(&pages[i], all_modes[i], CHANGED);
	}
	expect_ok(bp_put_all(list, 0));
	expect_ok(bp_put_all(list, 5));
	for (int i = 0; i < 5; i++) {
		expect_refused(&pages[i]);
		expect_pages(files[i % 2], i / 2, 1, i >= 1 && i <= 3 ? CHANGED : ORIGINAL);
	}
	expect_eq(stat_of("dirty"), 3);
}
END_TEST

START_TEST(put_all_with_a_bad_member_puts_none)
{
	bp_file *file = open_pages("data", 1);
	bp_pool *other = other_pool("other");
	bp_file *foreign_file = NULL;
	bp_page page;
	bp_page foreign;
	bp_page never = {0};

	expect_ok(bp_open(other, "foreign", BP_RDWR | BP_CREATE, &foreign_file));
	expect_ok(bp_append(foreign_file, &foreign));
	get_changed(file, 0, BP_WRITE, &page);
	bp_page copy = page;
	bp_page *bad[] = {NULL, &never, &page, &copy, &foreign};
	for (int i = 0; i < COUNT_OF(bad); i++)
		expect_error(bp_put_all((bp_page *[]){&page, bad[i]}, 2), EINVAL);
	expect_error(bp_put_all(NULL, 1), EINVAL);
	expect_ok(bp_undo(&page));
	expect_pages(file, 0, 1, ORIGINAL);
	expect_ok(bp_put(&foreign));
	expect_ok(bp_detach(other));
}
END_TEST

START_TEST(append_grows_at_once_and_undo_leaves_zeros)
{
	bp_file *file = open_pages("data", 1);
	bp_page pages[2];

	evict_everything();
	for (int i = 0; i < 2; i++) {
		expect_ok(bp_append(file, &pages[i]));
		expect_eq(pages[i].number, 1 + i);
		expect_eq(bp_size(file), (2 + i) * PAGE);
		expect_held(&pages[i], ZEROS);
		fill_page(&pages[i], CHANGED);
	}
	expect_ok(bp_put(&pages[0]));
	expect_ok(bp_undo(&pages[1]));
	expect_pages(file, 2, 1, ZEROS);
	expect_ok(bp_close(file));
	expect_eq(stored_size("data"), 3 * PAGE);
	expect_stored("data", PAGE, PAGE, CHANGED);
	expect_stored("data", 2 * PAGE, PAGE, ZEROS);
}
END_TEST

START_TEST(thread_may_read_or_pin_what_it_reads)
{
	bp_file *file = open_pages("data", 1);
	bp_page pages[3];
	bp_page page;

	expect_ok(bp_get(file, 0, BP_READ, &pages[0]));
	expect_ok(bp_get(file, 0, BP_READ, &pages[1]));
	expect_ok(bp_get(file, 0, BP_PIN, &pages[2]));
	expect(pages[0].data == pages[1].data);
	expect_read(file, 0, PAGE, ORIGINAL);
	expect_ok(bp_put(&pages[0]));
	expect_error(bp_get(file, 0, BP_WRITE, &page), EDEADLK);
	expect_ok(bp_put(&pages[1]));
	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_relock(&pages[2], BP_READ));
	expect_held(&pages[2], CHANGED);
	expect_ok(bp_put(&pages[2]));
}
END_TEST

START_TEST(waiting_for_itself_is_a_deadlock)
{
	bp_file *file = open_pages("data", 1);
	bp_page held;
	bp_page page;
	char byte = 0;

	change_pages(file, 0, 1, ORIGINAL);
	get_changed(file, 0, changing_modes[_i], &held);
	expect_error(bp_get(file, 0, BP_READ, &page), EDEADLK);
	expect_error(bp_get(file, 0, BP_WRITE, &page), EDEADLK);
	expect_error(bp_pread(file, &byte, 1, 0), EDEADLK);
	expect_error(bp_pwrite(file, &byte, 1, 0), EDEADLK);
	expect_error(bp_sync(file), EDEADLK);
	expect_error(bp_checkpoint(test_pool), EDEADLK);
	expect_error(bp_truncate(file, 0), EDEADLK);
	expect_error(bp_close(file), EBUSY);
	expect_ok(bp_put(&held));
	expect_eq(bp_size(file), PAGE);
	expect_pages(file, 0, 1, CHANGED);
}
END_TEST

START_TEST(thread_holds_64_pages)
{
	bp_file *file = open_pages("data", 65);
	bp_page pages[65];

	for (int i = 0; i < 64; i++)
		expect_ok(bp_get(file, i, i % 2 ? BP_READ : BP_PIN, &pages[i]));
	for (int i = 0; i < COUNT_OF(all_modes); i++)
		expect_error(bp_get(file, 64, all_modes[i], &pages[64]), ENOBUFS);
	expect_message("64");
	expect_error(bp_append(file, &pages[64]), ENOBUFS);
	expect_eq(bp_size(file), 65 * PAGE);
	expect_ok(bp_put(&pages[20]));
	expect_ok(bp_get(file, 64, BP_READ, &pages[20]));
	for (int i = 0; i < 64; i++)
		expect_ok(bp_put(&pages[i]));
}
END_TEST

START_TEST(thread_changes_32_pages)
{
	bp_file *file = open_pages("data", 33);
	bp_page pages[33];

	for (int i = 0; i < 32; i++)
		get_changed(file, i, changing_modes[_i], &pages[i]);
	expect_error(bp_get(file, 32, changing_modes[_i], &pages[32]), ENOBUFS);
	expect_message("32");
	expect_error(bp_append(file, &pages[32]), ENOBUFS);
	expect_eq(bp_size(file), 33 * PAGE);
	expect_ok(bp_get(file, 32, BP_READ, &pages[32]));
	expect_error(bp_relock(&pages[32], changing_modes[_i]), ENOBUFS);
	expect_held(&pages[32], ORIGINAL);
	expect_ok(bp_relock(&pages[0], BP_EDIT));
	for (int i = 0; i < 33; i++)
		expect_ok(bp_undo(&pages[i]));
	expect_pages(file, 0, 1, CHANGED);
	expect_pages(file, 1, 32, ORIGINAL);
}
END_TEST

START_TEST(every_buffer_held)
{
	bp_page pages[17];

	use_pool_of(16);
	bp_file *file = open_pages("data", 17);
	for (int i = 0; i < 16; i++)
		expect_ok(bp_get(file, i, all_modes[_i], &pages[i]));
	expect_error(bp_get(file, 16, BP_READ, &pages[16]), ENOBUFS);
	expect_ok(bp_undo(&pages[7]));
	expect_ok(bp_get(file, 16, BP_READ, &pages[7]));
	for (int i = 0; i < 16; i++)
		expect_ok(bp_undo(&pages[i]));
	expect_pages(file, 0, 17, ORIGINAL);
}
END_TEST

START_TEST(get_if_cached_reads_nothing)
{
	bp_file *file = open_pages("data", 2);
	bp_page page;

	expect_error(bp_get(file, 1, BP_READ | BP_IF_CACHED, &page), EAGAIN);
	expect_eq(stat_of("reads"), 0);
	expect_pages(file, 1, 1, ORIGINAL);
	expect_ok(bp_get(file, 1, BP_WRITE | BP_IF_CACHED, &page));
	expect_ok(bp_put(&page));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, put_keeps_changes, changing_modes);
	add_table_test(tests, undo_restores_missing_clean_and_dirty_pages, changing_modes);
	tcase_add_test(tests, edit_without_a_range_leaves_the_page_clean);
	tcase_add_test(tests, any_number_of_overlapping_edits_is_undone);
	tcase_add_test(tests, bad_edits);
	tcase_add_test(tests, bad_gets);
	add_table_test(tests, page_past_the_end, all_modes);
	add_table_test(tests, read_only_handle_changes_nothing, changing_modes);
	add_table_test(tests, page_may_be_moved_but_put_only_once, all_modes);
	tcase_add_test(tests, page_that_was_never_got);
	tcase_add_test(tests, page_of_a_detached_pool);
	add_table_test(tests, relock_between_all_modes_keeps_changes, all_modes);
	tcase_add_test(tests, put_all_spans_files_and_modes);
	tcase_add_test(tests, put_all_with_a_bad_member_puts_none);
	tcase_add_test(tests, append_grows_at_once_and_undo_leaves_zeros);
	tcase_add_test(tests, thread_may_read_or_pin_what_it_reads);
	add_table_test(tests, waiting_for_itself_is_a_deadlock, changing_modes);
	tcase_add_test(tests, thread_holds_64_pages);
	add_table_test(tests, thread_changes_32_pages, changing_modes);
	add_table_test(tests, every_buffer_held, all_modes);
	tcase_add_test(tests, get_if_cached_reads_nothing);
}
