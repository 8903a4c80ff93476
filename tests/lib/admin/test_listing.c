/* Tests the calls that list or trace what is in a pool. */
#include "lib/base/handle.h"
#include "tests/support/support.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE (1U << 20)

static void read_page(bp_file *file, uint64_t number)
{
	bp_page page;

	expect_ok(bp_get(file, number, BP_READ, &page));
	expect_ok(bp_put(&page));
}

START_TEST(few_hits_of_a_file_are_exact)
{
	bp_file *a = open_pages("a", 10);
	bp_file *b = open_pages("b", 10);

	for (int round = 0; round < 3; round++)
		expect_pages(a, 0, 7, ORIGINAL);
	change_pages(b, 0, 2, CHANGED);
	expect_eq(info_of("a").cached, 7);
	expect_eq(info_of("a").hits, 14);
	expect_eq(info_of("a").misses, 7);
	expect_eq(info_of("b").cached, 2);
	expect_eq(info_of("b").hits, 0);
	expect(info_of("a").id != info_of("b").id);
	expect_ok(bp_stats_reset(test_pool));
	expect_eq(info_of("a").hits + info_of("a").misses, 0);
}
END_TEST

/* Sampling exactly every nth hit would credit all these hits to one file. */
START_TEST(many_hits_are_shared_out_whatever_their_rhythm)
{
	bp_file *a = open_pages("a", 1);
	bp_file *b = open_pages("b", 1);

	for (uint32_t i = 0; i < 2000000; i++)
		read_page(i % 4 ? a : b, 0);
	ck_assert_double_eq_tol((double)info_of("a").hits, 1500000, 75000);
	ck_assert_double_eq_tol((double)info_of("b").hits, 500000, 50000);
}
END_TEST

struct buffers {
	uint32_t count;
	uint32_t used;
	struct bp_buffer_info of_page[8];
};

static int note_buffer(const struct bp_buffer_info *buffer, void *arg)
{
	struct buffers *buffers = arg;

	expect_eq(buffer->buffer, ++buffers->count);
	if (buffer->path) {
		buffers->used++;
		buffers->of_page[buffer->page] = *buffer;
	}
	return 0;
}

static int note_hold(const struct bp_hold_info *hold, void *arg)
{
	unsigned *modes = arg;

	expect_eq(modes[hold->page], 0);
	expect(strcmp(strrchr(hold->path, '/'), "/a") == 0);
	modes[hold->page] = hold->mode;
	return 0;
}

START_TEST(buffers_and_holds_show_holders_and_not_waiters)
{
	bp_file *file = open_pages("a", 8);
	struct child writer = start_holder(file, 1, BP_WRITE);
	struct child reader = start_holder(file, 2, BP_READ);
	struct child pinner = start_holder(file, 3, BP_PIN);
	struct child waiter = start_waiter(file, 2, BP_WRITE);
	struct buffers buffers = {0};
	unsigned modes[8] = {0};

	for (int i = 0; i < 101; i++)
		read_page(file, 4);
	expect_ok(bp_buffers(test_pool, note_buffer, &buffers));
	expect_eq(buffers.count, BUFFERS);
	expect_eq(buffers.used, 4);
	expect_eq(buffers.of_page[1].holder_pid, writer.pid);
	expect(buffers.of_page[1].dirty_microseconds > 0);
	expect_eq(buffers.of_page[2].holder_pid, reader.pid);
	expect_eq(buffers.of_page[2].dirty_microseconds, 0);
	expect_eq(buffers.of_page[4].holders, 0);
	/* The count of recent hits may just have been halved. */
	expect(buffers.of_page[4].recent_hits >= 50 && buffers.of_page[4].recent_hits <= 100);
	expect_eq(buffers.of_page[3].recent_hits, 0);
	expect_ok(bp_holds(test_pool, note_hold, modes));
	expect(modes[1] == BP_WRITE && modes[2] == BP_READ && modes[3] == BP_PIN && !modes[4]);
	child_kill(&waiter);
	child_kill(&writer);
	child_kill(&reader);
	child_kill(&pinner);
	memset(modes, 0, sizeof(modes));
	expect_ok(bp_holds(test_pool, note_hold, modes));
	expect_eq(modes[1] + modes[2] + modes[3], 0);
}
END_TEST

static int find_thread(const struct bp_thread_info *thread, void *arg)
{
	struct bp_thread_info *wanted = arg;

	if (thread->pid != wanted->pid)
		return 0;
	*wanted = *thread;
	return 1;
}

static void read_much(void *file)
{
	for (int i = 0; i < 50; i++)
		read_page(file, 0);
}

START_TEST(a_thread_does_not_inherit_the_counts_of_its_slot)
{
	bp_file *file = open_pages("a", 2);

	child_run(read_much, file);
	expect_eq(stat_of("deaths"), 1);

	struct child holder = start_holder(file, 1, BP_WRITE);
	struct bp_thread_info info = {.pid = holder.pid};

	expect_eq(bp_threads(test_pool, find_thread, &info), 1);
	expect(info.hits == 0 && info.misses == 1 && info.reads == 1 && !info.wait_for);
	child_finish(&holder);
}
END_TEST

struct accesses {
	uint64_t count;
	struct bp_access first[8];
};

static int note_access(const struct bp_access *access, void *arg)
{
	struct accesses *accesses = arg;

	if (accesses->count < 8)
		accesses->first[accesses->count] = *access;
	accesses->count++;
	return 0;
}

START_TEST(a_trace_has_every_kind_of_access_in_order)
{
	static const struct bp_access wanted[] = {
		{.page = 2},
		{.page = 2},
		{.page = 1, .write = 1},
		{.page = 3},
		{.page = 4, .write = 1},
	};
	bp_file *file = open_pages("a", 4);
	struct accesses accesses = {0};
	bp_trace *trace;
	bp_trace *second;
	bp_page page;
	char byte;

	read_page(file, 0);
	expect_ok(bp_trace_open(test_pool, &trace));
	expect_error(bp_trace_open(test_pool, &second), EBUSY);
	read_page(file, 2);
	read_page(file, 2);
	change_pages(file, 1, 1, CHANGED);
	expect_eq(bp_pread(file, &byte, 1, 3 * PAGE), 1);
	expect_ok(bp_append(file, &page));
	expect_ok(bp_put(&page));
	expect_ok(bp_trace_read(trace, note_access, &accesses));
	expect_eq(accesses.count, COUNT_OF(wanted));
	for (int i = 0; i < COUNT_OF(wanted); i++) {
		expect_eq(accesses.first[i].page, wanted[i].page);
		expect_eq(accesses.first[i].write, wanted[i].write);
		expect_eq(accesses.first[i].file_id, info_of("a").id);
	}
	expect_eq(bp_trace_dropped(trace), 0);
	bp_trace_close(trace);
}
END_TEST

#define LAPS_WORTH (QUEUE * 5 / 4)

static void *read_laps(void *file)
{
	for (uint32_t i = 0; i < LAPS_WORTH; i++)
		read_page(file, i % 8);
	return NULL;
}

START_TEST(each_access_is_either_read_or_counted_as_dropped)
{
	bp_file *file = open_pages("a", 8);
	struct accesses accesses = {0};
	bp_trace *trace;

	expect_ok(bp_trace_open(test_pool, &trace));
	read_laps(file);
	expect_eq(bp_trace_dropped(trace), LAPS_WORTH - QUEUE);

	pthread_t threads[] = {thread_start(read_laps, file), thread_start(read_laps, file)};

	while (stat_of("hits") + stat_of("misses") < 3 * (uint64_t)LAPS_WORTH)
		expect_ok(bp_trace_read(trace, note_access, &accesses));
	thread_join(threads[0]);
	thread_join(threads[1]);
	expect_ok(bp_trace_read(trace, note_access, &accesses));
	expect_eq(accesses.count + bp_trace_dropped(trace), 3 * (uint64_t)LAPS_WORTH);
	bp_trace_close(trace);
}
END_TEST

static void trace_until_killed(void *arg)
{
	bp_trace *trace;

	(void)arg;
	expect_ok(bp_trace_open(test_pool, &trace));
	child_pause();
}

START_TEST(workers_end_the_trace_of_a_dead_tracer)
{
	bp_file *file = open_pages("a", 8);
	int64_t before = segment_bytes();
	struct child tracer = child_start_paused(trace_until_killed, NULL);

	expect(segment_bytes() > before);
	child_kill(&tracer);
	read_laps(file);
	expect_eq(segment_bytes(), before);
}
END_TEST

START_TEST(a_newcomer_frees_the_queue_of_a_dead_tracer)
{
	int64_t before = segment_bytes();
	struct child tracer = child_start_paused(trace_until_killed, NULL);
	bp_pool *pool;

	/* The test pretends that the tracer died before it could switch the trace on. */
	atomic_store(&test_pool->seg.header->policy.tracing, 0);
	child_kill(&tracer);
	pool = attach_again();
	expect_ok(bp_checkpoint(pool));
	expect_eq(segment_bytes(), before);
	expect_ok(bp_detach(pool));
}
END_TEST

START_TEST(a_straggler_of_one_trace_does_not_harm_the_next)
{
	bp_file *file = open_pages("a", 4);
	struct segment *seg = &test_pool->seg;
	struct accesses accesses = {0};
	int64_t before = segment_bytes();
	bp_trace *trace;

	expect_ok(bp_trace_open(test_pool, &trace));

	uint64_t head = atomic_load(&seg->header->trace.head);

	/* The test pretends that a thread has stopped before it could move the queue's head. */
	atomic_store(&seg->slots[1].in_trace, 1);
	bp_trace_close(trace);
	expect(segment_bytes() > before);
	expect_ok(bp_trace_open(test_pool, &trace));
	atomic_compare_exchange_strong(&seg->header->trace.head, &head, head + 1);
	read_page(file, 1);
	expect_ok(bp_trace_read(trace, note_access, &accesses));
	expect_eq(accesses.count, 1);
	bp_trace_close(trace);
	expect_eq(segment_bytes(), before);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, few_hits_of_a_file_are_exact);
	tcase_add_test(tests, many_hits_are_shared_out_whatever_their_rhythm);
	tcase_add_test(tests, buffers_and_holds_show_holders_and_not_waiters);
	tcase_add_test(tests, a_thread_does_not_inherit_the_counts_of_its_slot);
	tcase_add_test(tests, a_trace_has_every_kind_of_access_in_order);
	tcase_add_test(tests, each_access_is_either_read_or_counted_as_dropped);
	tcase_add_test(tests, workers_end_the_trace_of_a_dead_tracer);
	tcase_add_test(tests, a_newcomer_frees_the_queue_of_a_dead_tracer);
	tcase_add_test(tests, a_straggler_of_one_trace_does_not_harm_the_next);
}
