/* Tests the structures that find buffers: hash table, freelist, dirty lists and clock. */
#include "shm/lock/pageword.h"
#include "shm/pool/occupy.h"
#include "tests/support/segment.h"

/* Returns the next tag after `tag` that falls into the same bucket. */
static uint64_t next_collision(uint64_t tag)
{
	uint64_t other = tag + 1;

	while (hash_bucket(bare, hash_of(other)) != hash_bucket(bare, hash_of(tag)))
		other++;
	return other;
}

START_TEST(long_chain_is_found_under_the_lock_and_cut_anywhere)
{
	enum {
		LENGTH = HASH_PEEK_STEPS + 5
	};
	uint64_t tags[LENGTH];
	uint32_t ids[LENGTH];

	for (int i = 0; i < LENGTH; i++) {
		tags[i] = i == 0 ? tag_make(1, 0) : next_collision(tags[i - 1]);
		ids[i] = load_buffer(tags[i]);
	}
	expect_eq(hash_peek(bare, tags[LENGTH - 1]), ids[LENGTH - 1]);
	expect_eq(hash_peek(bare, tags[0]), 0);
	for (int cut = 0; cut < LENGTH; cut++) {
		int gone = (cut * 10) % LENGTH;

		drop_buffer(ids[gone]);
		ids[gone] = 0;
		for (int i = 0; i < LENGTH; i++)
			expect_eq(hash_lookup(second, tags[i]), ids[i]);
	}
}
END_TEST

START_TEST(tags_tell_files_and_distant_pages_apart)
{
	const uint64_t tags[] = {tag_make(1, 7), tag_make(2, 7), tag_make(1, 7 + (1ULL << 32)),
				 tag_make(1, MAX_FILE_PAGES - 1)};

	for (int i = 0; i < COUNT_OF(tags); i++) {
		expect_eq(hash_lookup(second, tags[i]), 0);
		uint32_t id = load_buffer(tags[i]);
		expect_eq(hash_peek(bare, tags[i]), id);
	}
	expect_eq(bare->files[1].page_limit, MAX_FILE_PAGES);
	expect_eq(bare->files[2].page_limit, 8);
}
END_TEST

START_TEST(buffer_that_a_death_left_out_of_its_chain_is_reused)
{
	uint64_t tag = tag_make(1, 0);
	uint32_t orphan = tag_buffer(second, tag);

	expect_ok(hash_lock(second, tag));
	*hash_bucket(bare, hash_of(tag)) = 0;
	actor_die(second);
	uint32_t id = load_buffer(tag);
	drop_buffer(orphan);
	expect_eq(hash_lookup(first, tag), id);
	expect_eq(bare->header->free_count, BARE_BUFFERS - 1);
}
END_TEST

/* Takes the rest of the freelist, and returns how many that were. */
static uint32_t use_up_the_freelist(void)
{
	uint32_t taken = 0;

	while (freelist_take(first, 0) > 0) {
		freelist_give(first, 0);
		(void)load_buffer(tag_make(2, taken++));
	}
	expect_eq(bare->header->free_count, 0);
	return taken;
}

START_TEST(freelist_gives_each_buffer_once)
{
	expect_eq(use_up_the_freelist(), BARE_BUFFERS);
	drop_buffer(17);
	expect_eq(freelist_take(second, 0), 17);
	expect_eq(page_writer(&bare->buffers[17]), second->id);
	expect_eq(freelist_take(first, 0), 0);
}
END_TEST

START_TEST(buffer_taken_by_the_dead_returns_to_the_freelist)
{
	expect(freelist_take(second, 0) > 0);
	actor_die(second);
	expect_eq(repair_all(bare), 1);
	expect_eq(use_up_the_freelist(), BARE_BUFFERS);
}
END_TEST

/* The dead thread had made the first _i stores that take buffer 2 off the list. */
START_TEST(freelist_is_mended_after_a_death_under_its_lock)
{
	(void)load_buffer(tag_make(1, 0));
	expect_ok(freelist_lock(second));
	expect_eq(bare->header->free_head, 2);
	bare->header->free_others = BARE_BUFFERS - 2;
	bare->header->free_step = 2;
	if (_i >= 1)
		bare->header->free_head = bare->links[2].free_next;
	if (_i >= 2)
		bare->links[2].free_next = 0;
	if (_i >= 3)
		bare->header->free_count = BARE_BUFFERS - 2;
	actor_die(second);
	expect_eq(use_up_the_freelist(), BARE_BUFFERS - 1);
}
END_TEST

/* The file's list must hold the pages with these one-digit numbers, in this order. */
static void expect_dirty(uint32_t file, const char *numbers)
{
	struct dirty_page pages[10];
	char found[11] = "";
	int total = dirty_collect(first, file, pages, 10);

	expect(total >= 0 && total <= 10);
	for (int i = 0; i < total; i++) {
		expect_eq(bare->buffers[pages[i].buffer].tag, pages[i].tag);
		found[i] = (char)('0' + tag_page(pages[i].tag));
	}
	ck_assert_str_eq(found, numbers);
}

/* Dirties pages 0 to 4 of file 1, in buffers 1 to 5, and page 9 of file 2. */
static void dirty_six(void)
{
	for (uint32_t page = 0; page < 5; page++)
		make_dirty(load_buffer(tag_make(1, page)));
	make_dirty(load_buffer(tag_make(2, 9)));
}

START_TEST(dirty_lists_are_per_file_and_oldest_first)
{
	dirty_six();
	expect_eq(dirty_total(bare), 6);
	expect_eq(dirty_collect(first, 1, NULL, 4), 5);
	expect_dirty(1, "01234");
	expect_ok(dirty_remove(first, (uint32_t[]){1, 3, 5, 3}, 4));
	expect(!buffer_is_dirty(bare, 3));
	make_dirty(1);
	expect_dirty(1, "130");
	expect_ok(dirty_remove(first, (uint32_t[]){1, 2, 4}, 3));
	expect_dirty(1, "");
	expect_dirty(2, "9");
}
END_TEST

/* The dead thread had made the first _i stores that take buffer 3 off the list. */
START_TEST(dirty_list_is_mended_after_a_death_under_its_lock)
{
	dirty_six();
	expect_ok(dirty_lock(second, 1));
	bare->buffers[3].word &= ~WORD_DIRTY;
	bare->files[1].dirty_step =
		(struct dirty_step){.buffer = 3, .prev = 2, .next = 4, .others = 4};
	if (_i >= 1)
		bare->links[2].dirty_next = 4;
	if (_i >= 2)
		bare->links[4].dirty_prev = 2;
	if (_i >= 3)
		bare->links[3].dirty_file = 0;
	actor_die(second);
	expect_dirty(1, _i >= 3 ? "0134" : "01234");
	expect_dirty(2, "9");
}
END_TEST

START_TEST(clock_takes_unused_pages_first_and_all_in_the_end)
{
	(void)use_up_the_freelist();
	for (uint32_t id = 1; id <= BARE_BUFFERS; id += 2)
		policy_touch(&bare->policy, &bare->buffers[id]);
	for (uint32_t id = 2; id <= BARE_BUFFERS; id += 2) {
		expect_eq(policy_victim(&bare->policy, false), id);
		policy_admit(&bare->policy, id, bare->buffers[id].tag, false);
	}
	expect_eq(policy_victim(&bare->policy, false), 1);
}
END_TEST

START_TEST(hot_page_is_no_longer_written_to)
{
	struct buffer *buffer = &bare->buffers[load_buffer(tag_make(1, 0))];

	for (int i = 0; i < 10; i++)
		policy_touch(&bare->policy, buffer);
	expect_eq(buffer->history, bare->header->policy.hit_clock);
}
END_TEST

START_TEST(clock_foretells_its_victims)
{
	uint32_t ids[8];

	(void)use_up_the_freelist();
	(void)policy_victim(&bare->policy, false);
	policy_touch(&bare->policy, &bare->buffers[4]);
	expect_eq(policy_upcoming(&bare->policy, 8, ids, 8), 8);
	for (int i = 0; i < 8; i++) {
		expect(ids[i] != 4);
		expect_eq(policy_victim(&bare->policy, false), ids[i]);
	}
}
END_TEST

START_TEST(clock_survives_any_history)
{
	uint64_t random = test_seed();

	for (int round = 0; round < 100; round++) {
		bare->header->policy.hand = random_below(&random, UINT64_MAX);
		for (uint32_t id = 1; id <= BARE_BUFFERS; id++)
			bare->buffers[id].history = random_below(&random, UINT64_MAX);
		uint32_t victim = policy_victim(&bare->policy, false);
		expect(victim >= 1 && victim <= BARE_BUFFERS);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	use_bare_segment(tests);
	tcase_add_test(tests, long_chain_is_found_under_the_lock_and_cut_anywhere);
	tcase_add_test(tests, tags_tell_files_and_distant_pages_apart);
	tcase_add_test(tests, buffer_that_a_death_left_out_of_its_chain_is_reused);
	tcase_add_test(tests, freelist_gives_each_buffer_once);
	tcase_add_test(tests, buffer_taken_by_the_dead_returns_to_the_freelist);
	tcase_add_loop_test(tests, freelist_is_mended_after_a_death_under_its_lock, 0, 4);
	tcase_add_test(tests, dirty_lists_are_per_file_and_oldest_first);
	tcase_add_loop_test(tests, dirty_list_is_mended_after_a_death_under_its_lock, 0, 4);
	tcase_add_test(tests, clock_takes_unused_pages_first_and_all_in_the_end);
	tcase_add_test(tests, hot_page_is_no_longer_written_to);
	tcase_add_test(tests, clock_foretells_its_victims);
	tcase_add_test(tests, clock_survives_any_history);
}
