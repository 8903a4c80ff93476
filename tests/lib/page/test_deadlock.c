/* Tests deadlock detection: a cycle has one victim, other waits have none, nobody starves. */
#include "tests/support/fault.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_MEMBERS 48

/* How a member of a ring comes to wait for the next one, who holds page 0 of a file of its own. */
enum link {
	WRITE_AFTER_WRITE,
	READ_AFTER_WRITE,
	WRITE_AFTER_READ,
	UPGRADE_AFTER_READ,
	PIN_UPGRADE_AFTER_WRITE,
	PWRITE_AFTER_READ,
	SYNC_AFTER_WRITE,
	TRUNCATE_AFTER_READ,
	TRUNCATE_AFTER_PIN,
	LINKS /* As an argument, this picks a link at random. */
};

static const unsigned held_modes[LINKS] = {
	[WRITE_AFTER_WRITE] = BP_WRITE,	     [READ_AFTER_WRITE] = BP_WRITE,
	[WRITE_AFTER_READ] = BP_READ,	     [UPGRADE_AFTER_READ] = BP_READ,
	[PIN_UPGRADE_AFTER_WRITE] = BP_EDIT, [PWRITE_AFTER_READ] = BP_READ,
	[SYNC_AFTER_WRITE] = BP_WRITE,	     [TRUNCATE_AFTER_READ] = BP_READ,
	[TRUNCATE_AFTER_PIN] = BP_PIN,
};

struct member {
	bp_file *file;
	enum link link; /* This is how the previous member waits for this one. */
	const struct member *next;
};

static int wait_for_next(const struct member *next)
{
	bp_page page;

	if (next->link == SYNC_AFTER_WRITE)
		return bp_sync(next->file);
	if (next->link == TRUNCATE_AFTER_READ || next->link == TRUNCATE_AFTER_PIN)
		return bp_truncate(next->file, 0);
	if (next->link == PWRITE_AFTER_READ) {
		ssize_t written = bp_pwrite(next->file, "x", 1, 0);

		return written < 0 ? (int)written : 0;
	}
	bool upgrade = next->link == UPGRADE_AFTER_READ || next->link == PIN_UPGRADE_AFTER_WRITE;
	unsigned mode = next->link == PIN_UPGRADE_AFTER_WRITE	    ? BP_PIN
			: upgrade || next->link == READ_AFTER_WRITE ? BP_READ
								    : BP_WRITE;
	int result = bp_get(next->file, 0, mode, &page);

	if (result < 0)
		return result;
	result = upgrade ? bp_relock(&page, BP_WRITE) : 0;
	expect_ok(bp_put(&page));
	return result;
}

static atomic_int *victims;

static void join_ring(void *arg)
{
	const struct member *member = arg;
	bp_page page;

	expect_ok(bp_get(member->file, 0, held_modes[member->link], &page));
	child_pause();
	int result = wait_for_next(member->next);
	if (result != 0) {
		expect_failed(result, EDEADLK);
		expect_message("deadlock with process");
		++*victims;
	}
	expect_ok(bp_put(&page));
}

static void run_ring(unsigned length, enum link link, uint64_t *random)
{
	struct member members[MOST_MEMBERS];
	struct child children[MOST_MEMBERS];
	uint64_t deadlocks = stat_of("deadlocks");
	char name[16];

	*victims = 0;
	for (unsigned i = 0; i < length; i++) {
		(void)snprintf(name, sizeof(name), "%u", i);
		members[i] = (struct member){open_pages(name, 1),
					     link == LINKS ? random_below(random, LINKS) : link,
					     &members[(i + 1) % length]};
		change_pages(members[i].file, 0, 1, CHANGED);
	}
	for (unsigned i = 0; i < length; i++)
		children[i] = child_start_paused(join_ring, &members[i]);
	for (unsigned i = 0, first = random_below(random, length); i < length; i++)
		child_resume(&children[(first + i) % length]);
	for (unsigned i = 0; i < length; i++)
		child_join(&children[i]);
	expect_eq(*victims, 1);
	expect_eq(stat_of("deadlocks"), deadlocks + 1);
	for (unsigned i = 0; i < length; i++)
		expect_ok(bp_close(members[i].file));
}

START_TEST(ring_of_any_length_has_one_victim)
{
	uint64_t random = test_seed() + _i;

	(void)faults();
	victims = shared_memory(sizeof(*victims));
	run_ring(2, _i, &random);
	run_ring(3, _i, &random);
	run_ring(MOST_MEMBERS, _i, &random);
	for (unsigned i = 0; _i == LINKS && i < test_rounds(20); i++)
		run_ring(2 + random_below(&random, 8), _i, &random);
}
END_TEST

static void write_first(void *file)
{
	bp_page page;

	expect_ok(bp_get(file, 0, BP_WRITE, &page));
	expect_ok(bp_put(&page));
}

static void hold_second_and_read_first(void *file)
{
	bp_page pages[2];

	expect_ok(bp_get(file, 1, BP_WRITE, &pages[1]));
	expect_ok(bp_get(file, 0, BP_READ, &pages[0]));
}

/* These waits form a cycle only because a waiting writer keeps new readers out. */
START_TEST(cycle_through_a_waiting_writer_fails_its_last_member)
{
	bp_file *file = open_pages("data", 2);
	bp_page pages[2];

	expect_ok(bp_get(file, 0, BP_READ, &pages[0]));
	struct child writer = child_start(write_first, file);
	await_blocked(writer.pid, 1);
	struct child reader = child_start(hold_second_and_read_first, file);
	await_blocked(reader.pid, 1);
	struct child bystander = start_waiter(file, 1, BP_READ);

	expect_error(bp_get(file, 1, BP_READ, &pages[1]), EDEADLK);
	expect_held(&pages[0], ORIGINAL);
	expect_ok(bp_put(&pages[0]));
	child_join(&writer);
	child_join(&reader);
	child_await(&bystander);
	child_finish(&bystander);
	expect_eq(stat_of("deadlocks"), 1);
}
END_TEST

#define WORKERS 12
#define ORDERED_PAGES 8

struct crowd {
	bp_file *file;
	unsigned mode;
	atomic_uint started;
	atomic_uint turns;
	atomic_bool done;
};

static void lock_in_order(void *arg)
{
	struct crowd *crowd = arg;
	uint64_t random = (test_seed() * WORKERS) + crowd->started++;
	bp_page pages[ORDERED_PAGES];

	for (unsigned round = 0; round < test_rounds(300); round++) {
		unsigned held = 0;

		for (uint64_t number = random_below(&random, 4); number < ORDERED_PAGES;
		     number += 1 + random_below(&random, 4)) {
			unsigned mode = BP_READ + random_below(&random, 3);

			expect_ok(bp_get(crowd->file, number, mode, &pages[held++]));
			if (random_below(&random, 4) == 0)
				expect_ok(bp_relock(&pages[held - 1], BP_WRITE));
			if (random_below(&random, 16) == 0)
				(void)usleep(100);
		}
		while (held > 0)
			expect_ok(bp_put(&pages[--held]));
		if (random_below(&random, 16) == 0)
			expect_ok(bp_sync(crowd->file));
	}
}

START_TEST(ordered_lockers_get_no_false_deadlock)
{
	struct crowd *crowd = shared_memory(sizeof(*crowd));
	struct child workers[WORKERS];

	crowd->file = open_pages("data", ORDERED_PAGES);
	for (int i = 0; i < WORKERS; i++)
		workers[i] = child_start(lock_in_order, crowd);
	for (int i = 0; i < WORKERS; i++)
		child_join(&workers[i]);
	expect_eq(stat_of("deadlocks"), 0);
}
END_TEST

/* Each worker holds the page long and comes back at once, so that it is never seen free. */
static void stream(void *arg)
{
	struct crowd *crowd = arg;
	bp_page page;

	child_pause();
	while (!crowd->done) {
		expect_ok(bp_get(crowd->file, 0, crowd->mode, &page));
		crowd->turns++;
		(void)usleep(1000);
		expect_ok(bp_put(&page));
	}
}

static const unsigned stream_and_straggler[][2] = {
	{BP_READ, BP_WRITE}, {BP_WRITE, BP_READ}, {BP_WRITE, BP_WRITE}};

/* A wait is measured in the others' turns, which a busy machine slows down too. */
START_TEST(stream_starves_nobody)
{
	struct crowd *crowd = shared_memory(sizeof(*crowd));
	struct child workers[4];
	cpu_set_t cpus;
	bp_page page;

	/*
	 * The workers share one CPU and no sleeper preempts its waker, so that luck cannot pass for
	 * fairness.
	 */
	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	expect_ok(sched_setaffinity(0, sizeof(cpus), &cpus));
	expect_ok(sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0}));
	crowd->file = open_pages("data", 1);
	crowd->mode = stream_and_straggler[_i][0];
	for (int i = 0; i < COUNT_OF(workers); i++)
		workers[i] = child_start_paused(stream, crowd);
	for (int i = 0; i < COUNT_OF(workers); i++)
		child_resume(&workers[i]);
	for (unsigned round = 0; round < test_rounds(15); round++) {
		for (unsigned turns = crowd->turns; crowd->turns < turns + 8;)
			(void)usleep(500);
		unsigned before = crowd->turns;
		expect_ok(bp_get(crowd->file, 0, stream_and_straggler[_i][1], &page));
		expect(crowd->turns - before < 500);
		expect_ok(bp_put(&page));
	}
	crowd->done = true;
	for (int i = 0; i < COUNT_OF(workers); i++)
		child_join(&workers[i]);
}
END_TEST

#define RING_THREADS 400U

struct thread_ring {
	bp_file *file;
	pthread_barrier_t all_hold;
	atomic_uint joined;
	atomic_uint victims;
};

static void *hold_one_and_get_the_next(void *arg)
{
	struct thread_ring *ring = arg;
	unsigned number = ring->joined++;
	bp_page own;
	bp_page next;

	expect_ok(bp_get(ring->file, number, BP_EDIT, &own));
	pthread_barrier_wait(&ring->all_hold);

	int err = bp_get(ring->file, (number + 1) % RING_THREADS, BP_EDIT, &next);

	if (err == -EDEADLK)
		ring->victims++;
	else
		expect_ok(err < 0 ? err : bp_put(&next));
	expect_ok(bp_put(&own));
	return NULL;
}

START_TEST(deadlock_of_hundreds_has_one_victim)
{
	pthread_t threads[RING_THREADS];

	use_pool_of(2 * (uint64_t)RING_THREADS);

	struct thread_ring ring = {.file = open_pages("data", RING_THREADS)};

	expect_ok(pthread_barrier_init(&ring.all_hold, NULL, RING_THREADS));
	for (unsigned i = 0; i < RING_THREADS; i++)
		threads[i] = thread_start(hold_one_and_get_the_next, &ring);
	for (unsigned i = 0; i < RING_THREADS; i++)
		thread_join(threads[i]);
	expect_eq(ring.victims, 1);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, ring_of_any_length_has_one_victim, 0, LINKS + 1);
	tcase_add_test(tests, cycle_through_a_waiting_writer_fails_its_last_member);
	tcase_add_test(tests, ordered_lockers_get_no_false_deadlock);
	add_table_test(tests, stream_starves_nobody, stream_and_straggler);
	tcase_add_test(tests, deadlock_of_hundreds_has_one_victim);
}
