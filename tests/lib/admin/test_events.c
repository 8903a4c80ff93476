/* Tests what a pool remembers: its events, and its histograms of durations. */
#include "tests/support/support.h"

#include "lib/base/session.h"
#include "shm/base/event_ring.h"
#include "shm/lock/events.h"
#include "shm/lock/repair.h"
#include "shm/lock/wait.h"

#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

struct found {
	const char *kind;
	unsigned count;
	struct bp_event_info last; /* Without its strings. */
	char text[1024];
};

static int keep(const struct bp_event_info *event, void *arg)
{
	struct found *found = arg;

	if (strcmp(event->kind, found->kind) == 0) {
		found->count++;
		found->last = *event;
		(void)snprintf(found->text, sizeof(found->text), "%s", event->text);
	}
	return 0;
}

static struct found find(const char *kind)
{
	struct found found = {.kind = kind};

	expect_ok(bp_events(test_pool, 0, keep, &found));
	return found;
}

static struct bp_event_info expect_event(const char *kind, unsigned count, const char *words)
{
	struct found found = find(kind);

	expect_eq(found.count, count);
	ck_assert_msg(strstr(found.text, words), "no \"%s\" in: %s", words, found.text);
	return found.last;
}

static int has_waited(const struct bp_thread_info *thread, void *microseconds)
{
	return thread->wait_microseconds >= *(uint64_t *)microseconds;
}

static void await_wait_of(uint64_t microseconds)
{
	while (bp_threads(test_pool, has_waited, &microseconds) == 0)
		usleep(1000);
}

static const unsigned clashes[][2] = {
	{BP_WRITE, BP_READ}, {BP_WRITE, BP_WRITE}, {BP_READ, BP_WRITE}};

START_TEST(long_wait_is_one_event_that_names_both_sides)
{
	bp_file *file = open_pages("data", 4);

	expect_ok(bp_set(test_pool, "event_threshold", 20000));

	struct child holder = start_holder(file, 3, clashes[_i][0]);
	struct child waiter = start_waiter(file, 3, clashes[_i][1]);
	pid_t pids[] = {holder.pid, waiter.pid};

	await_wait_of(60000);
	child_finish(&holder);
	child_await(&waiter);
	child_finish(&waiter);

	struct bp_event_info event = expect_event("wait", 1, "for page 3 of /");

	expect_eq(event.holder_pid, pids[0]);
	expect_eq(event.pid, pids[1]);
	expect_eq(event.page, 3);
	expect(event.microseconds >= 20000);
	expect_eq(stat_of("lock_waits"), 1);
	expect(stat_of("lock_wait_p99_us") >= event.microseconds / 2);
}
END_TEST

START_TEST(wait_below_the_threshold_is_only_counted)
{
	bp_file *file = open_pages("data", 1);
	struct child holder = start_holder(file, 0, BP_WRITE);
	bp_page page;

	expect_ok(bp_set_timeout(test_pool, 5));
	expect_ok(bp_set(test_pool, "event_threshold", 3600000000));
	expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
	expect_eq(find("wait").count, 0);
	expect_eq(stat_of("lock_waits"), 1);
	expect_ok(bp_set(test_pool, "event_threshold", 1000));
	expect_error(bp_get(file, 0, BP_READ, &page), ETIMEDOUT);
	expect_eq(expect_event("wait", 1, "gave up").error, ETIMEDOUT);
	child_finish(&holder);
}
END_TEST

START_TEST(death_tells_what_was_undone_or_awaited)
{
	bp_file *file = open_pages("data", 4);
	struct child holder = start_holder(file, 2, BP_WRITE);
	struct child waiter = start_waiter(file, 2, BP_READ);
	pid_t pid = holder.pid;

	/* From then on the waiter stays noted between its naps. */
	await_wait_of(200000);
	child_kill(&waiter);
	expect_eq(expect_event("death", 1, "died while it waited behind").holder_pid, pid);
	child_kill(&holder);

	struct bp_event_info event = expect_event("death", 2, "1 page were undone: page 2 of");

	expect(event.pid == pid && event.undone == 1 && event.serious);
}
END_TEST

START_TEST(dead_waiter_blames_no_newcomer)
{
	bp_file *file = open_pages("data", 4);
	struct child holder = start_holder(file, 2, BP_WRITE);
	struct child waiter = start_waiter(file, 2, BP_READ);
	struct segment *seg = &test_pool->seg;
	uint32_t id = 1;

	await_wait_of(200000);
	child_kill(&waiter);
	while (seg->slots[id].pid != holder.pid)
		id++;
	child_finish(&holder);
	/* The holder left without detaching, so its death is the first. */
	expect(repair_if_dead(seg, id) >= 0);
	holder = start_holder(file, 1, BP_READ);
	expect_eq(seg->slots[id].pid, holder.pid);
	expect_eq(expect_event("death", 2, "died while it waited for page 2 of").holder_pid, 0);
	child_finish(&holder);
}
END_TEST

/* The cutter takes and frees the page's lock between its naps. */
START_TEST(wait_behind_a_pin_is_one_event)
{
	bp_file *file = open_pages("data", 4);
	struct child holder = start_holder(file, 3, BP_PIN);

	expect_ok(bp_set_timeout(test_pool, 30));
	expect_ok(bp_set(test_pool, "event_threshold", 29000));
	expect_error(bp_truncate(file, 0), ETIMEDOUT);
	expect_eq(expect_event("wait", 1, "for page 3 of").holder_pid, holder.pid);
	expect_eq(stat_of("lock_waits"), 1);
	child_finish(&holder);
}
END_TEST

START_TEST(wait_that_ended_well_is_not_given_up_with_the_next)
{
	const uint32_t word = 0;

	open_pages("data", 1);
	expect_ok(bp_set(test_pool, "event_threshold", 1000));

	struct thread *thread = &current_session->thread;

	wait_begin(thread, -1, false);
	{
		ONE_WAIT(thread);
		while (thread->waited_ns < MILLISECOND_NS)
			expect_ok(wait_for(thread,
					   &(struct wait){.kind = WAIT_SLOT, .futex = &word}));
		thread->nowait = true;
		expect_eq(wait_for(thread, &(struct wait){.kind = WAIT_WRITER, .tag = 1}), -EAGAIN);
	}
	expect_eq(expect_event("wait", 1, " waited ").error, 0);
}
END_TEST

START_TEST(wait_for_oneself_is_a_deadlock_without_a_sleep)
{
	bp_file *file = open_pages("data", 2);
	bp_page pages[2];

	expect_ok(bp_get(file, 1, BP_WRITE, &pages[0]));
	expect_error(bp_get(file, 1, BP_READ | BP_NOWAIT, &pages[1]), EAGAIN);
	expect_error(bp_get(file, 1, BP_READ, &pages[1]), EDEADLK);
	expect_eq(expect_event("deadlock", 1, "for page 1 of").holder_pid, getpid());
	expect_eq(stat_of("lock_waits"), 0);
	expect_eq(stat_of("lock_wait_p99_us"), 0);
	expect_ok(bp_put(&pages[0]));
}
END_TEST

static void cross_over(void *file)
{
	bp_page pages[2];

	expect_ok(bp_get(file, 1, BP_WRITE, &pages[1]));
	child_pause();
	expect_ok(bp_get(file, 0, BP_WRITE, &pages[0]));
	expect_ok(bp_put_all((bp_page *[]){&pages[0], &pages[1]}, 2));
}

START_TEST(deadlock_names_the_other)
{
	bp_file *file = open_pages("data", 2);
	struct child other = child_start_paused(cross_over, file);
	bp_page pages[2];

	expect_ok(bp_get(file, 0, BP_WRITE, &pages[0]));
	child_resume(&other);
	await_blocked(other.pid, 1);
	expect_error(bp_get(file, 1, BP_WRITE, &pages[1]), EDEADLK);
	expect_eq(expect_event("deadlock", 1, "for page 1 of").holder_pid, other.pid);
	expect_ok(bp_put(&pages[0]));
	child_join(&other);
}
END_TEST

START_TEST(lasting_error_is_recorded_once)
{
	bp_file *file = open_pages("data", 8);
	struct rlimit limit;

	change_pages(file, 7, 1, CHANGED);
	expect_ok(getrlimit(RLIMIT_FSIZE, &limit));
	expect_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){PAGE, limit.rlim_max}));

	int results[] = {bp_sync(file), bp_checkpoint(test_pool)};

	expect_ok(setrlimit(RLIMIT_FSIZE, &limit));
	expect(results[0] == -EFBIG && results[1] == -EFBIG);
	expect_eq(expect_event("io_error", 1, "failed to write page 7 of").error, EFBIG);
	expect_eq(expect_event("checkpoint", 1, "failed").error, EFBIG);
}
END_TEST

START_TEST(bad_checksum_is_recorded)
{
	bp_page page;

	make_file("data", 2 * PAGE, ORIGINAL);
	expect_error(bp_get(open_file("data", BP_RDONLY | BP_CHECKSUM), 1, BP_READ, &page),
		     EBADMSG);
	expect_eq(expect_event("io_error", 1, "bad checksum").page, 1);
}
END_TEST

START_TEST(maintenance_is_recorded)
{
	change_pages(open_pages("data", 3), 0, 3, CHANGED);
	expect_ok(bp_checkpoint(test_pool));
	expect_event("checkpoint", 1, "ended a checkpoint of 3 pages");
	expect_ok(bp_resize(test_pool, 1 << 20, 0, NULL, NULL));
	expect_event("resize", 1, "the pool from 512 KiB to 1 MiB");
	expect_ok(bp_resize_tier(test_pool, 2 << 20));
	expect_event("resize", 2, "compressed tier from 0 MiB to 2 MiB");
	expect_ok(bp_set(test_pool, "max_dirty_age", 5000000));
	expect_ok(bp_set(test_pool, "max_dirty_age", 5000000));
	expect_eq(expect_event("setting", 1, "max_dirty_age from 30 s to 5 s").pid, getpid());
	expect_ok(bp_set_policy(test_pool, "lru"));
	expect_event("setting", 2, "policy from density to lru");
}
END_TEST

static int keep_first(const struct bp_event_info *event, void *first)
{
	*(struct bp_event_info *)first = *event;
	return 7;
}

START_TEST(overwritten_events_are_counted)
{
	struct bp_event_info first;

	for (uint64_t i = 0; i < EVENT_RING + 10; i++)
		expect_ok(bp_set(test_pool, "bgwriter_max_pages", i));
	expect_eq(bp_events(test_pool, 0, keep_first, &first), 7);
	expect(first.number == 11 && first.missed == 10);
	expect_eq(bp_events(test_pool, 500, keep_first, &first), 7);
	expect(first.number == 501 && first.missed == 0);
	expect_ok(bp_events(test_pool, EVENT_RING + 10, keep_first, &first));
	expect_ok(bp_events(test_pool, UINT64_MAX, keep_first, &first));
	expect_error(bp_events(test_pool, 0, NULL, NULL), EINVAL);
}
END_TEST

static void add_for_ever(void *unused)
{
	(void)unused;
	child_pause();
	for (uint64_t i = 0;; i++)
		event_ring_add(&test_pool->seg.header->events,
			       &(struct event){.kind = EVENT_SETTING, .value = i, .before = ~i});
}

START_TEST(killed_writers_leave_no_torn_event_and_no_obstacle)
{
	struct event_ring *ring = &test_pool->seg.header->events;
	struct event event;
	uint64_t after = 0;

	for (unsigned round = 0; round < test_rounds(20); round++) {
		struct child writers[] = {child_start_paused(add_for_ever, NULL),
					  child_start_paused(add_for_ever, NULL)};

		child_resume(&writers[0]);
		child_resume(&writers[1]);
		for (uint64_t seen = 0, number; seen < 200;)
			if ((number = event_ring_next(ring, after, &event))) {
				expect(number > after && event.before == ~event.value);
				after = number;
				seen++;
			}
		child_kill(&writers[0]);
		child_kill(&writers[1]);
		for (uint64_t number; (number = event_ring_next(ring, after, &event));)
			after = number;
		event_ring_add(ring, &(struct event){.kind = EVENT_DEATH, .before = UINT64_MAX});
		expect_eq(event_ring_next(ring, after, &event), after + 1);
		expect_eq(event.kind, EVENT_DEATH);
	}
}
END_TEST

static int check_reads(const struct bp_histogram_info *histogram, void *unused)
{
	(void)unused;
	if (strcmp(histogram->name, "read") != 0)
		return 0;
	expect(histogram->bounds_microseconds[3] == 8 && histogram->counts[3] == 97);
	expect(histogram->counts[4] == 1 && histogram->counts[histogram->buckets - 1] == 2);
	expect_eq(histogram->sum_microseconds, 98 * 8 + 200000000);
	return 1;
}

START_TEST(durations_fall_into_their_buckets)
{
	change_pages(open_pages("data", 1), 0, 1, CHANGED);
	expect_ok(bp_checkpoint(test_pool));
	expect(stat_of("read_p50_us") && stat_of("write_p50_us") && stat_of("sync_p50_us"));
	expect_ok(bp_stats_reset(test_pool));
	expect_eq(stat_of("sync_p99_us"), 0);

	unsigned slow = find("slow_io").count;

	for (int i = 0; i < 100; i++)
		event_io(&current_session->thread, TIMING_READ, 1, 5,
			 i < 97	   ? 8000
			 : i == 97 ? 8001
				   : 100 * SECOND_NS);
	expect_eq(bp_histograms(test_pool, check_reads, NULL), 1);
	expect_eq(stat_of("read_p50_us"), 7);
	expect(stat_of("read_p99_us") > 30000000);
	expect_event("slow_io", slow + 2, "took 100 s to read page 5 of");
}
END_TEST

START_TEST(failed_growth_is_recorded_under_the_end_of_a_long_path)
{
	char name[201] = "";
	struct rlimit limit;

	for (size_t at = 0; at < 200; at += 2)
		memcpy(name + at, "\xc3\xa9", 3);

	bp_file *file = open_pages(name, 1);

	expect_ok(getrlimit(RLIMIT_FSIZE, &limit));
	expect_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){PAGE, limit.rlim_max}));

	int result = bp_extend(file, 9 * PAGE);

	expect_ok(setrlimit(RLIMIT_FSIZE, &limit));
	expect_failed(result, EFBIG);
	expect_eq(expect_event("io_error", 1, "failed to write ....\xc3\xa9").error, EFBIG);
}
END_TEST

START_TEST(writing_a_page_that_one_reads_is_a_deadlock)
{
	bp_file *file = open_pages("data", 1);
	bp_page pages[2];

	expect_ok(bp_get(file, 0, BP_READ, &pages[0]));
	expect_error(bp_get(file, 0, BP_WRITE, &pages[1]), EDEADLK);
	expect_eq(expect_event("deadlock", 1, "page 0 of").holder_pid, getpid());
	expect_ok(bp_put(&pages[0]));
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, long_wait_is_one_event_that_names_both_sides, clashes);
	tcase_add_test(tests, wait_below_the_threshold_is_only_counted);
	tcase_add_test(tests, death_tells_what_was_undone_or_awaited);
	tcase_add_test(tests, dead_waiter_blames_no_newcomer);
	tcase_add_test(tests, wait_behind_a_pin_is_one_event);
	tcase_add_test(tests, wait_that_ended_well_is_not_given_up_with_the_next);
	tcase_add_test(tests, wait_for_oneself_is_a_deadlock_without_a_sleep);
	tcase_add_test(tests, deadlock_names_the_other);
	tcase_add_test(tests, lasting_error_is_recorded_once);
	tcase_add_test(tests, bad_checksum_is_recorded);
	tcase_add_test(tests, maintenance_is_recorded);
	tcase_add_test(tests, overwritten_events_are_counted);
	tcase_add_test(tests, killed_writers_leave_no_torn_event_and_no_obstacle);
	tcase_add_test(tests, durations_fall_into_their_buckets);
	tcase_add_test(tests, failed_growth_is_recorded_under_the_end_of_a_long_path);
	tcase_add_test(tests, writing_a_page_that_one_reads_is_a_deadlock);
}
