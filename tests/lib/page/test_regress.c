/* Interleavings that once went wrong. */
#include "lib/pool.h"
#include "shm/hash.h"
#include "shm/pagelock.h"
#include "tests/support/support.h"

#include <stdatomic.h>

#define RING 400U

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

static void read_page(void *file)
{
	expect_pages(file, 0, 1, ORIGINAL);
}

/* Both may see the buffer empty. The loser of the race to fill it must not wait for the winner. */
START_TEST(reader_that_came_to_fill_does_not_wait_for_readers)
{
	bp_file *file = open_pages("data", 1);
	struct child reader = start_holder(file, 0, BP_READ);
	uint64_t tag = tag_make(file->id, 0);
	struct actor actor;

	expect_ok(slot_claim(&test_pool->seg, 1, &actor));
	wait_begin(&actor, 0, true);
	expect_eq(page_lock_empty(&actor, hold_alloc(&actor), hash_peek(actor.seg, tag), tag),
		  PAGE_FILLED);
	child_run(read_page, file);
	hold_free(&actor, 0);
	slot_release(&actor);
	child_finish(&reader);
}
END_TEST

static void *get_while_cancelled(void *file)
{
	bp_page page;

	/* A thread's very first call would be cancelled before it came to any mutex. */
	expect_ok(bp_checkpoint(test_pool));
	expect_ok(pthread_cancel(pthread_self()));
	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	pthread_testcancel();
	return NULL;
}

START_TEST(cancelled_thread_leaves_no_mutex_locked)
{
	bp_pool *again = attach_again();
	bp_file *file;

	make_file("data", PAGE, ORIGINAL);
	expect_ok(bp_open(again, "data", BP_RDWR, &file));
	expect(thread_join(thread_start(get_while_cancelled, file)) == PTHREAD_CANCELED);
	expect_pages(file, 0, 1, ORIGINAL);
	expect_ok(bp_detach(again));
}
END_TEST

static void change_and_die(void *unused)
{
	(void)unused;
	change_pages(open_file("data", BP_RDWR), 0, 1, CHANGED);
}

START_TEST(pages_of_the_dead_wait_while_another_pool_has_the_file)
{
	bp_pool *other = other_pool("other");
	bp_file *file;

	make_file("data", PAGE, ORIGINAL);
	child_run(change_and_die, NULL);
	expect_ok(bp_open(other, "data", BP_RDONLY, &file));
	expect_error(bp_checkpoint(test_pool), EBUSY);
	expect_message("another pool");
	expect_stored("data", 0, PAGE, ORIGINAL);

	expect_ok(bp_detach(other));
	expect_ok(bp_checkpoint(test_pool));
	expect_stored("data", 0, PAGE, CHANGED);
}
END_TEST

struct ring {
	bp_file *file;
	pthread_barrier_t all_hold;
	atomic_uint joined;
	atomic_uint victims;
};

static void *hold_one_and_get_the_next(void *arg)
{
	struct ring *ring = arg;
	unsigned number = ring->joined++;
	bp_page own;
	bp_page next;

	expect_ok(bp_get(ring->file, number, BP_EDIT, &own));
	pthread_barrier_wait(&ring->all_hold);

	int err = bp_get(ring->file, (number + 1) % RING, BP_EDIT, &next);

	if (err == -EDEADLK)
		ring->victims++;
	else
		expect_ok(err < 0 ? err : bp_put(&next));
	expect_ok(bp_put(&own));
	return NULL;
}

START_TEST(deadlock_of_hundreds_has_one_victim)
{
	pthread_t threads[RING];

	use_pool_of(2 * (uint64_t)RING);

	struct ring ring = {.file = open_pages("data", RING)};

	expect_ok(pthread_barrier_init(&ring.all_hold, NULL, RING));
	for (unsigned i = 0; i < RING; i++)
		threads[i] = thread_start(hold_one_and_get_the_next, &ring);
	for (unsigned i = 0; i < RING; i++)
		thread_join(threads[i]);
	expect_eq(ring.victims, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, sync_ends_when_an_empty_listed_page_is_filled_meanwhile);
	tcase_add_test(tests, reader_that_came_to_fill_does_not_wait_for_readers);
	tcase_add_test(tests, cancelled_thread_leaves_no_mutex_locked);
	tcase_add_test(tests, pages_of_the_dead_wait_while_another_pool_has_the_file);
	tcase_add_test(tests, deadlock_of_hundreds_has_one_victim);
}
