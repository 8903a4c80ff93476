/* Tests the locks in the segment (spinlocks, slots, page locks), with their repair. */
#include "shm/base/clock.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/lock/wait.h"
#include "shm/pool/occupy.h"
#include "tests/support/segment.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

START_TEST(lock_names_its_owner_and_excludes_others)
{
	struct lock *lock = &bare->header->table_lock;

	expect_ok(lock_acquire(second, lock));
	expect_eq(lock->word, second->id);
	expect_eq(lock_try(first, lock), -EAGAIN);
	expect_eq(lock_acquire(first, lock), -EAGAIN);
	wait_begin(first, MILLISECOND_NS, false);
	expect_eq(lock_acquire(first, lock), -ETIMEDOUT);
	wait_begin(second, -1, false);
	expect_eq(lock_acquire(second, lock), -EDEADLK);
	lock_release(second, lock);
	expect_ok(lock_try(first, lock));
	lock_release(first, lock);
}
END_TEST

START_TEST(lock_of_the_dead_is_damaged_until_a_living_owner_frees_it)
{
	struct lock *lock = &bare->header->table_lock;
	struct thread *third = new_actor();

	expect_ok(lock_acquire(first, lock));
	actor_die(first);
	wait_begin(second, -1, false);
	expect_eq(lock_acquire(second, lock), 1);
	actor_die(second);
	expect_eq(lock_acquire(third, lock), 1);
	lock_release(third, lock);
	expect_ok(lock_acquire(third, lock));
	lock_release(third, lock);
}
END_TEST

START_TEST(repair_spares_a_lock_that_the_dead_had_freed)
{
	struct lock *lock = &bare->header->table_lock;

	expect_ok(lock_acquire(first, lock));
	lock_release(first, lock);
	expect_ok(lock_acquire(second, lock));
	actor_die(first);
	expect_eq(repair_all(bare), 1);
	expect_eq(lock->word, second->id);
	lock_release(second, lock);
}
END_TEST

static void count_under_the_lock(void *arg)
{
	volatile uint64_t *total = arg;
	struct thread *thread = new_actor();

	thread->slot->thread_key = getpid();
	child_pause();
	for (unsigned i = 0; i < test_rounds(20000); i++) {
		wait_begin(thread, -1, false);
		expect_ok(spin_acquire(thread, &bare->header->table_lock));
		uint64_t seen = *total;
		if (i % 1000 == 0)
			(void)sched_yield();
		*total = seen + 1;
		lock_release(thread, &bare->header->table_lock);
	}
}

START_TEST(spinlock_loses_no_increment)
{
	uint64_t *total = shared_memory(sizeof(*total));
	struct child children[4];

	for (int i = 0; i < 4; i++)
		children[i] = child_start_paused(count_under_the_lock, total);
	for (int i = 0; i < 4; i++)
		child_resume(&children[i]);
	for (int i = 0; i < 4; i++)
		child_join(&children[i]);
	expect_eq(*total, 4 * test_rounds(20000));
}
END_TEST

START_TEST(only_the_dead_are_repaired_and_only_once)
{
	count(first, COUNT_hits, 3);
	count(second, COUNT_hits, 4);
	expect_eq(repair_all(bare), 0);
	actor_die(first);
	expect_eq(repair_if_dead(bare, second->id), 0);
	expect_eq(repair_if_dead(bare, first->id), 1);
	expect_eq(repair_if_dead(bare, first->id), 0);
	expect(!slot_in_use(first->slot));
	expect_eq(repair_deaths(bare), 1);
	expect_eq(counter_sum(bare, COUNT_hits), 7);
}
END_TEST

START_TEST(slots_run_out_and_come_back)
{
	struct thread extra;

	for (uint32_t id = 3; id <= BARE_SLOTS; id++)
		expect_eq(new_actor()->id, id);
	expect_eq(slot_occupy(bare, actor_process(first), 0, &extra), -EUSERS);
	actor_die(second);
	expect_ok(slot_occupy(bare, actor_process(first), 0, &extra));
	expect_eq(extra.id, second->id);
	slot_release(&extra);
	expect(!slot_in_use(second->slot));
	expect_eq(repair_deaths(bare), 1);
}
END_TEST

START_TEST(holds_are_taken_lowest_first)
{
	for (uint32_t hold = 2; hold < SLOT_HOLDS; hold++)
		expect_eq(hold_alloc(first), hold);
	expect_eq(holds_left(first), 0);
	for (uint32_t hold = 70; hold < SLOT_HOLDS; hold++)
		hold_free(first, hold);
	hold_free(first, 5);
	holds_trim(first);
	expect_eq(first->slot->hold_top, 70);
	expect_eq(hold_alloc(first), 5);
	expect_eq(hold_alloc(first), 70);
}
END_TEST

START_TEST(repeated_read_leaves_the_word_alone)
{
	uint32_t id = load_buffer(tag_make(1, 0));
	struct buffer *buffer = &bare->buffers[id];

	expect_ok(lock_to_read(second, 0, id, HOLD_READ));
	uint64_t word = buffer->word;
	page_unlock(second, 0);
	expect(page_announce(second, 0, buffer, hold_make(HOLD_READ, id)));
	expect_eq(buffer->word, word);
	page_unlock(second, 0);

	/* A writer clears the idle group's bit, so its readers must take the general path again. */
	expect_ok(lock_to_write(first, 0, id));
	page_unlock(first, 0);
	expect_eq(buffer->word, WORD_VALID);
	expect(!page_announce(second, 0, buffer, hold_make(HOLD_READ, id)));
	page_unlock(second, 0);
}
END_TEST

START_TEST(writer_and_evictor_see_a_reader_in_any_slot)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	for (uint32_t slot = 3; slot < BARE_SLOTS; slot++) {
		struct thread *reader = new_actor();

		expect_ok(lock_to_read(reader, 1, id, HOLD_READ));
		expect_eq(lock_to_write(first, 0, id), -EAGAIN);
		expect(!page_try_claim(first, 0, id));
		page_unlock(reader, 1);
		expect_ok(lock_to_write(first, 0, id));
		expect_eq(lock_to_read(reader, 1, id, HOLD_READ), -EAGAIN);
		expect_eq(slot_held(reader->slot), 0);
		page_unlock(first, 0);
	}
}
END_TEST

START_TEST(pin_admits_writers_but_no_evictor)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	expect_ok(lock_to_read(second, 0, id, HOLD_PIN));
	expect_ok(lock_to_write(first, 0, id));
	page_unlock(first, 0);
	expect(!page_try_claim(first, 0, id));
	expect_eq(page_claim(first, 0, id, tag_make(1, 0)), -EAGAIN);
	page_unlock(second, 0);
	drop_buffer(id);
}
END_TEST

START_TEST(pin_that_comes_after_the_look_stops_the_eviction)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	expect_ok(lock_to_read(second, 0, id, HOLD_READ));
	page_unlock(second, 0);
	expect(page_try_claim(first, 0, id));
	expect_ok(lock_to_read(second, 0, id, HOLD_PIN));
	expect(!page_try_empty(&bare->buffers[id]));
	page_unlock(first, 0);
	expect(!page_try_claim(first, 0, id));
}
END_TEST

START_TEST(outdated_lookup_and_empty_buffer_are_told_apart)
{
	uint64_t tag = tag_make(1, 0);
	uint32_t id = tag_buffer(first, tag);

	expect_eq(page_lock_read(second, 0, id, tag, HOLD_PIN), -EAGAIN);
	page_unlock(first, 0);
	expect_eq(page_lock_read(second, 0, id, tag, HOLD_READ), PAGE_EMPTY);
	expect_eq(page_lock_read(second, 0, id, tag + 1, HOLD_READ), PAGE_MOVED);
	expect_eq(page_lock_write(second, 0, id, tag + 1), PAGE_MOVED);
	expect_eq(slot_held(second->slot), 0);
	expect_ok(page_lock_write(second, 0, id, tag));
}
END_TEST

START_TEST(dead_reader_frees_its_share_only)
{
	uint32_t id = load_buffer(tag_make(1, 0));
	struct thread *third = new_actor();

	expect_ok(lock_to_read(second, 0, id, HOLD_READ));
	expect_ok(lock_to_read(third, 0, id, HOLD_READ));
	actor_die(second);
	expect_eq(lock_to_write(first, 0, id), -EAGAIN);
	expect(!slot_in_use(second->slot));
	actor_die(third);
	expect_ok(lock_to_write(first, 0, id));
}
END_TEST

START_TEST(repair_spares_a_buffer_that_the_dead_only_wanted)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	expect_ok(lock_to_write(first, 0, id));
	second->slot->holds[0] = hold_make(HOLD_NOTE, id);
	actor_die(second);
	expect_eq(repair_all(bare), 1);
	expect_eq(page_writer(&bare->buffers[id]), first->id);
}
END_TEST

static void wait_to_write(void *id)
{
	struct thread *thread = new_actor();

	thread->slot->thread_key = getpid();
	wait_begin(thread, -1, false);
	expect_eq(page_lock_write(thread, 0, *(uint32_t *)id, tag_make(1, 0)), PAGE_MOVED);
}

static void sleep_without_naps(void *id)
{
	struct buffer *buffer = &bare->buffers[*(uint32_t *)id];

	while (atomic_load(&buffer->tag))
		futex_sleep(word_futex(buffer), (uint32_t)atomic_load(&buffer->word), -1);
}

/* A requeue to the same futex wakes nobody, and counts the sleepers. */
static long count_sleepers(const void *futex)
{
	return syscall(SYS_futex, futex, FUTEX_REQUEUE, 0, (long)INT_MAX, futex);
}

START_TEST(writer_whose_page_has_moved_wakes_the_other_sleepers)
{
	uint32_t id = load_buffer(tag_make(1, 0));

	expect_ok(lock_to_write(first, 0, id));

	struct child writer = child_start(wait_to_write, &id);
	struct child other = child_start(sleep_without_naps, &id);

	while (count_sleepers(word_futex(&bare->buffers[id])) < 2)
		(void)sched_yield();
	expect(page_try_empty(&bare->buffers[id]));
	expect_ok(hash_remove(first, id));
	child_join(&writer);
	child_join(&other);
	freelist_give(first, 0);
}
END_TEST

void add_tests(TCase *tests)
{
	use_bare_segment(tests);
	tcase_add_test(tests, lock_names_its_owner_and_excludes_others);
	tcase_add_test(tests, lock_of_the_dead_is_damaged_until_a_living_owner_frees_it);
	tcase_add_test(tests, repair_spares_a_lock_that_the_dead_had_freed);
	tcase_add_test(tests, spinlock_loses_no_increment);
	tcase_add_test(tests, only_the_dead_are_repaired_and_only_once);
	tcase_add_test(tests, slots_run_out_and_come_back);
	tcase_add_test(tests, holds_are_taken_lowest_first);
	tcase_add_test(tests, repeated_read_leaves_the_word_alone);
	tcase_add_test(tests, writer_and_evictor_see_a_reader_in_any_slot);
	tcase_add_test(tests, pin_admits_writers_but_no_evictor);
	tcase_add_test(tests, pin_that_comes_after_the_look_stops_the_eviction);
	tcase_add_test(tests, outdated_lookup_and_empty_buffer_are_told_apart);
	tcase_add_test(tests, dead_reader_frees_its_share_only);
	tcase_add_test(tests, repair_spares_a_buffer_that_the_dead_only_wanted);
	tcase_add_test(tests, writer_whose_page_has_moved_wakes_the_other_sleepers);
}
