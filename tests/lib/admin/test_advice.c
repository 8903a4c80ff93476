/* Tests the advice on a pool's size, which autosize follows. */
#include "tests/support/support.h"

#include "lib/base/handle.h"

#define POOL 2048 /* The pool is so large that only every second page is sampled. */
#define ROUND 1000

static bp_writer *writer;
static bp_file *file;
static uint64_t cursor;
static uint64_t random_state;

static struct {
	struct bp_advice sizes[16];
	int count;
} advice;

static void start(uint64_t buffers, uint64_t pages)
{
	use_pool_of(buffers);
	make_file("data", 0, ZEROS);
	file = open_file("data", BP_RDWR);
	expect_ok(bp_truncate(file, pages * PAGE));
	expect_ok(bp_set(test_pool, "advice_memory", UINT64_C(86400000000)));
	expect_ok(bp_writer_open(test_pool, &writer));
	random_state = test_seed();
}

static void step(void)
{
	bp_writer_wake(writer);
	expect(bp_writer_step(writer) >= 0);
}

static void traffic(uint64_t gets, uint64_t pages, bool looping, unsigned mode)
{
	for (uint64_t get = 1; get <= gets; get++) {
		uint64_t number = looping ? cursor++ % pages : random_below(&random_state, pages);
		bp_page page;

		expect_ok(bp_get(file, number, mode, &page));
		expect_ok(bp_put(&page));
		if (get % ROUND == 0 && writer)
			step();
	}
}

static int collect(const struct bp_advice *size, void *arg)
{
	(void)arg;
	expect(advice.count < COUNT_OF(advice.sizes));
	advice.sizes[advice.count++] = *size;
	return 0;
}

static void *serve(void *done)
{
	while (!*(atomic_bool *)done)
		expect(bp_writer_step(writer) >= 0);
	return NULL;
}

static int advise(void)
{
	atomic_bool done = false;
	pthread_t thread = thread_start(serve, &done);

	advice.count = 0;

	int result = bp_advise(test_pool, collect, NULL);

	done = true;
	bp_writer_wake(writer);
	thread_join(thread);
	return result;
}

static const struct bp_advice *advice_for(uint64_t buffers)
{
	for (int i = 0; i < advice.count; i++)
		if (advice.sizes[i].size_bytes == buffers * PAGE)
			return &advice.sizes[i];
	fail_at(SITE("the advice"), "lacks %u buffers", (unsigned)buffers);
}

static void forget_traffic(void)
{
	expect_ok(bp_stats_reset(test_pool));
	step();
}

static double measure(uint64_t pages, bool looping)
{
	traffic(12 * pages, pages, looping, BP_READ);
	if (writer)
		step();
	expect_ok(bp_stats_reset(test_pool));
	if (writer)
		step();
	traffic(10 * pages, pages, looping, BP_READ);
	return (double)stat_of("misses") / (double)(10 * pages);
}

static const bool loops[] = {false, true};

START_TEST(predictions_are_within_3_points)
{
	static const uint64_t others[] = {POOL / 2, POOL * 3 / 2, POOL * 3};
	const uint64_t pages = 5000;

	start(POOL, pages);

	double measured = measure(pages, loops[_i]);

	expect_ok(advise());
	bp_writer_close(writer);
	writer = NULL;
	expect_eq(advice.sizes[0].size_bytes, POOL / 8 * PAGE);
	expect_eq(advice.sizes[advice.count - 1].size_bytes, PAGE * POOL * 8);
	expect(advice_for(POOL)->current && advice_for(3 * POOL)->recommended);
	expect(advice_for(POOL)->writes_per_get == 0);
	ck_assert_double_eq_tol(advice_for(POOL)->miss_ratio, measured, 0.03);
	for (int i = 0; i < COUNT_OF(others); i++) {
		use_pool_of(others[i]);
		file = open_file("data", BP_RDWR);
		ck_assert_double_eq_tol(advice_for(others[i])->miss_ratio,
					measure(pages, loops[_i]), 0.03);
	}
}
END_TEST

START_TEST(writes_are_predicted)
{
	start(BUFFERS, 2 * BUFFERS);
	traffic(20000, 2 * BUFFERS, false, BP_WRITE);
	expect_ok(advise());
	ck_assert_double_eq_tol(advice_for(BUFFERS)->writes_per_get, 0.5, 0.03);
	expect(advice_for(2 * BUFFERS)->writes_per_get == 0);
	bp_writer_close(writer);
}
END_TEST

static void expect_too_little(void)
{
	expect_error(advise(), ENODATA);
	expect_message("too little");
	traffic(11000, 2 * BUFFERS, false, BP_READ);
	expect_ok(advise());
}

START_TEST(missing_advice_is_explained)
{
	expect_error(bp_advise(test_pool, collect, NULL), ESRCH);
	expect_message("bgwriter");
	expect_error(bp_advise(NULL, collect, NULL), EINVAL);
	expect_error(bp_advise(test_pool, NULL, NULL), EINVAL);
	start(BUFFERS, 2 * BUFFERS);
	expect_too_little();
	forget_traffic();
	expect_too_little();
	expect_ok(bp_resize(test_pool, PAGE, BP_RELATIVE, NULL, NULL));
	step();
	expect_too_little();
	expect_ok(bp_set_policy(test_pool, "clock"));
	step();
	expect_too_little();
	expect_ok(bp_set(test_pool, "advice", 0));
	step();
	expect_error(advise(), ENODATA);
	expect_message("switched off");
	expect_ok(bp_set(test_pool, "advice", 1));
	step();
	expect_too_little();
	bp_writer_close(writer);
}
END_TEST

/* In a pool this small every page is sampled. */
START_TEST(hot_sampled_page_reports_next_to_nothing)
{
	start(BUFFERS, 1);
	traffic(100000, 1, true, BP_READ);

	uint32_t reports = test_pool->seg.header->sampling.head;

	expect(reports >= 1 && reports <= 2);
	expect_ok(advise());
	expect_eq(advice_for(BUFFERS)->gets / 1000 >= 99, true);
	expect(advice.sizes[0].miss_ratio < 0.001 && advice.sizes[0].recommended);
	bp_writer_close(writer);
}
END_TEST

static void follow_advice(uint64_t min, uint64_t max)
{
	expect_ok(bp_set(test_pool, "autosize_delay", 0));
	expect_ok(bp_set(test_pool, "autosize_min", min * PAGE));
	expect_ok(bp_set(test_pool, "autosize_max", max * PAGE));
}

/* The pool starts once below the right size, and once above it. */
static const uint64_t first_sizes[] = {64, 1024};

START_TEST(autosize_finds_the_size_and_stays)
{
	const uint64_t pages = 200;

	start(first_sizes[_i], pages);
	follow_advice(16, 4096);
	traffic(100000, pages, false, BP_READ);
	ck_assert_uint_ge(stat_of("buffers"), pages);
	ck_assert_uint_le(stat_of("buffers"), 2 * pages);
	expect_ok(bp_stats_reset(test_pool));
	traffic(100000, pages, false, BP_READ);
	expect_eq(stat_of("resizes"), 0);
	expect_eq(stat_of("misses"), 0);
	bp_writer_close(writer);
}
END_TEST

START_TEST(autosize_obeys_its_bounds_and_its_delay)
{
	start(BUFFERS, 1000);
	follow_advice(150, 300);
	expect_ok(bp_set(test_pool, "autosize_delay", UINT64_C(3600000000)));
	traffic(20000, 1000, false, BP_READ);
	expect_eq(stat_of("buffers"), BUFFERS);
	follow_advice(150, 300);
	traffic(20000, 1000, false, BP_READ);
	expect_eq(stat_of("buffers"), 300);
	follow_advice(32, 64);
	step();
	expect_eq(stat_of("buffers"), 64);
	bp_writer_close(writer);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, predictions_are_within_3_points, loops);
	tcase_add_test(tests, writes_are_predicted);
	tcase_add_test(tests, missing_advice_is_explained);
	tcase_add_test(tests, hot_sampled_page_reports_next_to_nothing);
	add_table_test(tests, autosize_finds_the_size_and_stays, first_sizes);
	tcase_add_test(tests, autosize_obeys_its_bounds_and_its_delay);
}
