/* Tests undo space, up to the single store that commits a change. */
#include "shm/lock/pageword.h"
#include "shm/pool/occupy.h"
#include "tests/support/segment.h"

#include <string.h>
#include <sys/stat.h>

/* The thread is the buffer's writer. Returns the undo area. */
static uint32_t change_buffer(struct thread *thread, uint32_t id)
{
	int area = undo_alloc(thread);

	expect(area >= 0);
	undo_begin(thread, area, id);
	undo_save(thread, area, 0, PAGE);
	fill_pattern(buffer_data(bare, id), 0, PAGE, CHANGED);
	return area;
}

START_TEST(rollback_restores_every_range)
{
	const size_t edges[] = {0, 1, 63, 64, 65, 128, PAGE - 65, PAGE - 64, PAGE - 1, PAGE};
	uint32_t id = load_buffer(tag_make(1, 0));
	char *data = buffer_data(bare, id);

	expect_ok(lock_to_write(first, 0, id));
	expect_eq(undo_alloc(first), 0);
	for (int from = 0; from < COUNT_OF(edges); from++) {
		for (int to = from; to < COUNT_OF(edges); to++) {
			undo_begin(first, 0, id);
			undo_save(first, 0, 100, 1);
			data[100] = 0;
			undo_save(first, 0, edges[from], edges[to] - edges[from]);
			memset(data + edges[from], 0, edges[to] - edges[from]);
			undo_rollback(bare, first->id, 0);
			expect_pattern(data, 0, PAGE, ORIGINAL);
		}
	}
}
END_TEST

START_TEST(small_edit_saves_little)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	expect_ok(lock_to_write(first, 0, id));
	expect_eq(undo_alloc(first), 0);
	undo_begin(first, 0, id);
	undo_save(first, 0, 1024, 8);
	expect_eq(__builtin_popcountll(first->slot->undos[0].saved), 1);
}
END_TEST

static int64_t allocated_bytes(void)
{
	struct stat status;

	expect_ok(fstat(bare->fd, &status));
	return status.st_blocks * 512;
}

START_TEST(undo_space_is_bounded_and_given_back)
{
	int64_t before = allocated_bytes();

	for (int area = 0; area < SLOT_UNDOS; area++)
		expect_eq(undo_alloc(second), area);
	expect_eq(undo_alloc(second), -ENOBUFS);
	undo_free(second, 9);
	expect_eq(undo_alloc(second), 9);
	expect_eq(allocated_bytes() - before, SLOT_UNDOS * PAGE);
	actor_die(second);
	expect_eq(repair_all(bare), 1);
	expect_eq(allocated_bytes(), before);
}
END_TEST

enum moment {
	BEFORE_THE_STORE,
	JUST_AFTER_THE_STORE,
	AFTER_THE_COMMIT
};
static const enum moment moments[] = {BEFORE_THE_STORE, JUST_AFTER_THE_STORE, AFTER_THE_COMMIT};

/* Of the two pages, one was valid and one is being filled without having been read. */
START_TEST(death_keeps_all_of_a_commit_or_none)
{
	bool kept = moments[_i] != BEFORE_THE_STORE;
	uint32_t valid = load_buffer(tag_make(1, 0));
	uint32_t fresh = tag_buffer(second, tag_make(1, 1));

	expect_ok(lock_to_write(second, 1, valid));
	uint32_t areas = 1U << change_buffer(second, valid);
	areas |= 1U << change_buffer(second, fresh);
	if (moments[_i] == JUST_AFTER_THE_STORE)
		second->slot->undo_live = 0;
	else if (moments[_i] == AFTER_THE_COMMIT)
		undo_commit(second, areas);
	actor_die(second);

	/* A first repairer gets this far, and dies. */
	undo_repair(bare, second->id);
	expect_eq(repair_all(bare), 1);
	expect_pattern(buffer_data(bare, valid), 0, PAGE, kept ? CHANGED : ORIGINAL);
	expect_eq(page_is_valid(&bare->buffers[fresh]), kept);
	expect_ok(lock_to_write(first, 0, valid));
	expect_ok(lock_to_write(first, 1, fresh));
}
END_TEST

START_TEST(old_record_never_undoes_a_later_writer)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	expect_ok(lock_to_write(second, 0, id));
	undo_rollback(bare, second->id, change_buffer(second, id));
	page_unlock(second, 0);
	expect_ok(lock_to_write(first, 0, id));
	undo_commit(first, 1U << change_buffer(first, id));
	page_unlock(first, 0);
	actor_die(second);
	expect_eq(repair_all(bare), 1);
	expect_pattern(buffer_data(bare, id), 0, PAGE, CHANGED);
}
END_TEST

void add_tests(TCase *tests)
{
	use_bare_segment(tests);
	tcase_add_test(tests, rollback_restores_every_range);
	tcase_add_test(tests, small_edit_saves_little);
	tcase_add_test(tests, undo_space_is_bounded_and_given_back);
	add_table_test(tests, death_keeps_all_of_a_commit_or_none, moments);
	tcase_add_test(tests, old_record_never_undoes_a_later_writer);
}
