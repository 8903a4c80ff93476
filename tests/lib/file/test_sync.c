/* Tests how pages reach their files: by eviction, sync or checkpoint. */
#include "lib/base/handle.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/pageword.h"
#include "shm/table/hash.h"
#include "tests/support/support.h"

START_TEST(evicted_pages_are_written_and_read_again)
{
	use_pool_of(16);
	bp_file *file = open_pages("data", 100);
	change_pages(file, 0, 100, CHANGED);
	expect(stat_of("dirty") <= 16);
	expect(stat_of("evictions") >= 84);
	expect_pages(file, 0, 100, CHANGED);
	evict_everything();
	expect_stored("data", 0, 100 * PAGE, CHANGED);
}
END_TEST

START_TEST(nothing_is_evicted_while_buffers_are_free)
{
	bp_file *file = open_pages("data", BUFFERS);

	expect_pages(file, 0, BUFFERS, ORIGINAL);
	expect_pages(file, 0, BUFFERS, ORIGINAL);
	expect_eq(stat_of("misses"), BUFFERS);
	expect_eq(stat_of("evictions"), 0);
}
END_TEST

static const unsigned holding_modes[] = {BP_READ, BP_WRITE, BP_PIN};

START_TEST(held_page_is_not_evicted)
{
	bp_file *file = open_pages("data", 2);
	struct child holder = start_holder(file, 1, holding_modes[_i]);
	bp_page page;

	change_pages(file, 0, 1, 3);
	expect_ok(bp_get(file, 0, holding_modes[_i], &page));
	evict_everything();
	uint64_t misses = stat_of("misses");
	expect_ok(bp_relock(&page, BP_READ));
	expect_held(&page, 3);
	expect_ok(bp_put(&page));
	child_finish(&holder);
	expect_pages(file, 1, 1, holding_modes[_i] == BP_WRITE ? CHANGED : ORIGINAL);
	expect_eq(stat_of("misses"), misses);
}
END_TEST

START_TEST(hot_page_outlasts_a_stream_of_cold_ones)
{
	bp_file *file = open_pages("data", 4 * BUFFERS);

	for (uint64_t number = 1; number < 4 * BUFFERS; number++) {
		expect_pages(file, 0, 1, ORIGINAL);
		expect_pages(file, number, 1, ORIGINAL);
	}
	expect_eq(stat_of("misses"), 4 * BUFFERS);
}
END_TEST

START_TEST(sync_writes_its_own_file_and_checkpoint_all)
{
	bp_file *a = open_pages("a", 60);
	bp_file *b = open_pages("b", 9);

	for (uint64_t i = 0; i < 60; i++)
		if (i % 7 != 3)
			change_pages(a, (i * 37) % 60, 1, CHANGED);
	change_pages(b, 0, 9, CHANGED);
	expect_ok(bp_sync(open_file("a", BP_RDONLY)));
	for (uint64_t i = 0; i < 60; i++)
		expect_stored("a", ((i * 37) % 60) * PAGE, PAGE, i % 7 != 3 ? CHANGED : ORIGINAL);
	expect_eq(stat_of("dirty"), 9);
	expect_stored("b", 0, 9 * PAGE, ORIGINAL);

	change_pages(a, 0, 60, 3);
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stat_of("dirty"), 0);
	expect_eq(stat_of("used"), 69);
	expect_stored("a", 0, 60 * PAGE, 3);
	expect_stored("b", 0, 9 * PAGE, CHANGED);
}
END_TEST

START_TEST(sync_works_with_the_most_pages_held)
{
	bp_file *file = open_pages("data", 100);
	bp_page pages[64];

	change_pages(file, 0, 100, CHANGED);
	for (int i = 0; i < 64; i++)
		expect_ok(bp_get(file, i, i % 2 ? BP_READ : BP_PIN, &pages[i]));
	expect_ok(bp_sync(file));
	expect_stored("data", 0, 100 * PAGE, CHANGED);
	for (int i = 0; i < 64; i++)
		expect_ok(bp_put(&pages[i]));
}
END_TEST

START_TEST(sync_waits_for_a_writer_and_stores_only_what_was_put)
{
	bp_file *file = open_pages("data", 1);
	bp_page page;

	change_pages(file, 0, 1, CHANGED);
	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	fill_page(&page, 3);
	struct child syncer = child_start(sync_file, file);
	await_blocked(syncer.pid, 1);
	expect_ok(bp_undo(&page));
	child_join(&syncer);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

static void change_and_stay(void *arg)
{
	(void)arg;
	change_pages(open_pages("data", 5), 0, 5, CHANGED);
	child_pause();
}

START_TEST(anybody_writes_pages_of_files_that_others_opened)
{
	struct child owner = child_start_paused(change_and_stay, NULL);

	evict_everything();
	expect_stored("data", 0, 5 * PAGE, CHANGED);
	child_finish(&owner);
}
END_TEST

START_TEST(death_is_not_a_close)
{
	struct child owner = child_start_paused(change_and_stay, NULL);

	expect(info_of("data").open);
	child_kill(&owner);
	expect_sound(test_pool);
	expect(!info_of("data").open);
	expect_eq(info_of("data").dirty, 5);
	expect_stored("data", 0, 5 * PAGE, ORIGINAL);
	bp_file *file = open_file("data", BP_RDWR);
	expect_pages(file, 0, 5, CHANGED);
	expect_ok(bp_close(file));
	expect_stored("data", 0, 5 * PAGE, CHANGED);
}
END_TEST

START_TEST(nothing_to_clear_on_a_healthy_file)
{
	expect_ok(bp_sync(open_pages("data", 1)));
	expect_eq(info_of("data").sync_error, 0);
	expect_ok(bp_clear_error(test_pool, "data"));
	expect_error(bp_clear_error(test_pool, "missing"), ENOENT);
}
END_TEST

START_TEST(sync_ends_when_an_empty_listed_page_is_filled_meanwhile)
{
	bp_file *file = open_pages("data", 1);

	change_pages(file, 0, 1, CHANGED);

	struct segment *seg = &test_pool->seg;
	struct buffer *buffer = &seg->buffers[hash_peek(seg, tag_make(file->id, 0))];
	struct child reader = start_holder(file, 0, BP_READ);

	/* The reader keeps the sync between seeing the buffer empty and becoming its writer. */
	page_set_valid(buffer, false);

	struct child syncer = child_start(sync_file, file);

	await_blocked(syncer.pid, 1);
	page_set_valid(buffer, true);
	child_finish(&reader);
	child_join(&syncer);
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

START_TEST(pages_of_the_dead_wait_while_another_pool_has_the_file)
{
	bp_pool *other = other_pool("other");
	bp_file *file;

	make_file("data", PAGE, ORIGINAL);
	leave_changes("data", 1);
	expect_ok(bp_open(other, "data", BP_RDONLY, &file));
	expect_error(bp_checkpoint(test_pool), EBUSY);
	expect_message("another pool");
	expect_stored("data", 0, PAGE, ORIGINAL);

	expect_ok(bp_detach(other));
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, evicted_pages_are_written_and_read_again);
	tcase_add_test(tests, nothing_is_evicted_while_buffers_are_free);
	add_table_test(tests, held_page_is_not_evicted, holding_modes);
	tcase_add_test(tests, hot_page_outlasts_a_stream_of_cold_ones);
	tcase_add_test(tests, sync_writes_its_own_file_and_checkpoint_all);
	tcase_add_test(tests, sync_works_with_the_most_pages_held);
	tcase_add_test(tests, sync_waits_for_a_writer_and_stores_only_what_was_put);
	tcase_add_test(tests, anybody_writes_pages_of_files_that_others_opened);
	tcase_add_test(tests, death_is_not_a_close);
	tcase_add_test(tests, nothing_to_clear_on_a_healthy_file);
	tcase_add_test(tests, sync_ends_when_an_empty_listed_page_is_filled_meanwhile);
	tcase_add_test(tests, pages_of_the_dead_wait_while_another_pool_has_the_file);
}
