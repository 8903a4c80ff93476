/* Tests that the checker notices and names each kind of damage. */
#include "shm/pool/occupy.h"
#include "tests/support/segment.h"

#include "lib/base/handle.h"
#include "shm/base/parts.h"
#include "shm/pool/check.h"

#include <string.h>

/* The buffers and slots of the pool that gets damaged. */
enum {
	CLEAN = 1,
	DIRTY,
	DIRTY_TOO,
	FREE,
	IDLE_SLOT = 2,
	FREE_SLOT
};

struct damage {
	const char *problem;
	void *field;
	size_t bytes;
	uint64_t value;
};
#define DAMAGE(problem, field, value)                                                              \
	{                                                                                          \
		problem, (void *)&(field), sizeof(field), value                                    \
	}

static void note_problem(const char *problem, void *arg)
{
	const char **wanted = arg;

	if (*wanted != NULL && strstr(problem, *wanted) != NULL)
		*wanted = NULL;
}

static void expect_noticed(const struct damage *damage)
{
	const char *wanted = damage->problem;
	uint32_t narrow = (uint32_t)damage->value;
	uint64_t saved = 0;

	memcpy(&saved, damage->field, damage->bytes);
	memcpy(damage->field, damage->bytes == 4 ? (const void *)&narrow : &damage->value,
	       damage->bytes);
	if (check_segment(first, note_problem, (void *)&wanted) <= 0 || wanted != NULL)
		fail_at(SITE("check_segment()"), "missed: %s", damage->problem);
	memcpy(damage->field, &saved, damage->bytes);
	expect_ok(check_segment(first, fail_on_problem, NULL));
}

static void fill_segment(void)
{
	expect_eq(load_buffer(tag_make(1, 0)), CLEAN);
	make_dirty(load_buffer(tag_make(1, 1)));
	make_dirty(load_buffer(tag_make(1, 2)));
	slot_release(new_actor());
}

START_TEST(damaged_hash_table)
{
	fill_segment();
	uint64_t tag = tag_make(1, 0);
	const struct damage damages[] = {
		DAMAGE("mask is impossible", bare->header->bucket_masks[3], 1000),
		DAMAGE("has a loop", bare->buffers[CLEAN].hash_next, CLEAN),
		DAMAGE("leaves the pool", bare->buffers[CLEAN].hash_next, BARE_BUFFERS + 1),
		DAMAGE("does not belong", bare->buffers[CLEAN].hash_next, FREE),
		DAMAGE("does not belong", bare->buffers[CLEAN].tag, tag + 5),
		DAMAGE("not in the hash table", *hash_bucket(bare, hash_of(tag)), 0),
	};

	for (int i = 0; i < COUNT_OF(damages); i++)
		expect_noticed(&damages[i]);
	uint32_t twin = tag_buffer(second, tag_make(1, 9));
	*hash_bucket(bare, hash_of(tag_make(1, 9))) = 0;
	bare->buffers[twin].tag = tag;
	expect_noticed(&(struct damage)DAMAGE("two buffers", bare->buffers[CLEAN].hash_next, twin));
}
END_TEST

START_TEST(damaged_lists)
{
	fill_segment();
	const struct damage damages[] = {
		DAMAGE("freelist", bare->header->free_count, 3),
		DAMAGE("freelist", bare->header->free_head, FREE + 1),
		DAMAGE("freelist", bare->links[FREE + 1].free_next, FREE),
		DAMAGE("is lost", bare->links[BARE_BUFFERS].free_next, 0),
		DAMAGE("list is broken", bare->links[DIRTY_TOO].dirty_prev, CLEAN),
		DAMAGE("list is broken", bare->links[DIRTY_TOO].dirty_next, DIRTY),
		DAMAGE("holds a clean page", bare->links[DIRTY].dirty_file, 0),
		DAMAGE("wrong end or length", bare->files[1].dirty_count, 1),
		DAMAGE("wrong end or length", bare->files[1].dirty_tail, DIRTY),
		DAMAGE("not on its file's list", bare->links[CLEAN].dirty_file, 1),
		DAMAGE("another file", bare->links[CLEAN].dirty_file, 2),
		DAMAGE("without a tag", bare->links[FREE].dirty_file, 1),
	};

	for (int i = 0; i < COUNT_OF(damages); i++)
		expect_noticed(&damages[i]);
}
END_TEST

START_TEST(damaged_descriptors_and_files)
{
	fill_segment();
	const struct damage damages[] = {
		DAMAGE("without a tag", bare->buffers[FREE].word, WORD_VALID),
		DAMAGE("names a log", bare->links[DIRTY].log_file, 2),
		DAMAGE("passes for dirty", bare->buffers[CLEAN].word, WORD_VALID | WORD_DIRTY),
		DAMAGE("never was", bare->buffers[FREE].tag, tag_make(BARE_FILES, 0)),
		DAMAGE("does not cover", bare->files[1].page_limit, 2),
		DAMAGE("free but has dirty pages", bare->files[1].generation, 2),
		DAMAGE("synced more", bare->files[2].synced, 1),
	};

	for (int i = 0; i < COUNT_OF(damages); i++)
		expect_noticed(&damages[i]);
}
END_TEST

START_TEST(damaged_locks_and_slots)
{
	fill_segment();
	struct slot *idle = &bare->slots[IDLE_SLOT];
	const struct damage damages[] = {
		DAMAGE("locked by a slot", bare->buffers[CLEAN].word, WORD_VALID | IDLE_SLOT),
		DAMAGE("locked by a slot", bare->buffers[CLEAN].word, WORD_VALID | WORD_WRITER),
		DAMAGE("held by a slot", bare->header->free_lock.word, FREE_SLOT),
		DAMAGE("held by a slot", bare->header->table_lock.word, IDLE_SLOT),
		DAMAGE("held by a slot", bare->header->partitions[PARTITIONS - 1].lock.word, 9),
		DAMAGE("held by a slot", bare->files[2].dirty_lock.word, IDLE_SLOT),
		DAMAGE("nobody would find", idle->holds[9], hold_make(HOLD_READ, CLEAN)),
		DAMAGE("nobody would find", idle->holds[0], hold_make(HOLD_PIN, BARE_BUFFERS + 1)),
		DAMAGE("has not locked", idle->undo_live, 1),
		DAMAGE("free but holds", bare->slots[FREE_SLOT].writing, 1),
	};

	for (int i = 0; i < COUNT_OF(damages); i++)
		expect_noticed(&damages[i]);
}
END_TEST

START_TEST(damaged_journals)
{
	struct journal *last = &bare->header->journals[MAX_JOURNALS - 1];
	const struct damage damages[] = {
		DAMAGE("held by a slot", last->members_lock.word, IDLE_SLOT),
		DAMAGE("synced or drained more", last->synced, 1),
		DAMAGE("synced or drained more", last->drained, 1),
		DAMAGE("than its ring holds", last->head, journal_ring_bytes(&bare->geometry) + 1),
		DAMAGE("lost the entry", last->file, 1),
		DAMAGE("but no journal", bare->files[1].journal_id, 1),
		DAMAGE("not in use", bare->files[1].journal, 1),
	};

	for (int i = 0; i < COUNT_OF(damages); i++)
		expect_noticed(&damages[i]);
}
END_TEST

START_TEST(public_call_counts_and_reports_problems)
{
	const char *wanted = "freelist";

	test_pool->seg.header->free_count++;
	expect_eq(bp_check(test_pool, NULL, NULL), 1);
	expect_eq(bp_check(test_pool, note_problem, (void *)&wanted), 1);
	expect(wanted == NULL);
	test_pool->seg.header->free_count--;
}
END_TEST

void add_tests(TCase *tests)
{
	use_bare_segment(tests);
	tcase_add_test(tests, damaged_hash_table);
	tcase_add_test(tests, damaged_lists);
	tcase_add_test(tests, damaged_descriptors_and_files);
	tcase_add_test(tests, damaged_locks_and_slots);
	tcase_add_test(tests, damaged_journals);
	tcase_add_test(tests, public_call_counts_and_reports_problems);
}
