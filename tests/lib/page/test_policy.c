/* Tests the replacement policies through a real pool. */
#include "tests/support/support.h"

#include "lib/base/handle.h"

#include <string.h>

#define POOL UINT64_C(256)
#define HOT (POOL / 4)
#define LOOP (POOL * 3 / 2)
#define PAGES (16 * POOL)

static const char *const policies[] = {"density", "clock", "lru", "lru2"};

static bp_file *open_under(const char *policy)
{
	replace_pool((struct bp_config){.size_bytes = POOL * PAGE, .policy = policy});
	bp_file *file = open_file("data", BP_RDWR | BP_CREATE);

	expect_ok(bp_truncate(file, PAGES * PAGE));
	return file;
}

static void touch(bp_file *file, uint64_t number, unsigned mode, bp_file *log)
{
	bp_page page;

	expect_ok(bp_get(file, number, mode, &page));
	if (log)
		expect_ok(bp_write_after(&page, log));
	expect_ok(bp_put(&page));
}

/* Uses the hot pages in turn, with so many cold ones after each. Returns the hot misses. */
static uint64_t mix(bp_file *file, uint64_t rounds, uint64_t cold)
{
	static uint64_t next_cold;

	expect_ok(bp_stats_reset(test_pool));
	for (uint64_t i = 0; i < rounds * HOT; i++) {
		touch(file, i % HOT, BP_READ, NULL);
		for (uint64_t j = 0; j < cold; j++)
			touch(file, HOT + next_cold++ % (PAGES - HOT), BP_READ, NULL);
	}
	uint64_t hits = stat_of("hits");

	return hits < rounds * HOT ? rounds * HOT - hits : 0;
}

static void expect_hot_set_kept(bp_file *file, uint64_t cold)
{
	(void)mix(file, 30, cold);
	ck_assert_uint_le(mix(file, 10, cold), 10 * HOT / 20);
}

/* Returns the percentage of hits, once the policy has had time to learn. */
static uint64_t loop_hits(bp_file *file, uint64_t laps)
{
	for (uint64_t i = 0; i < (laps + 10) * LOOP; i++) {
		if (i == laps * LOOP)
			expect_ok(bp_stats_reset(test_pool));
		touch(file, i % LOOP, BP_READ, NULL);
	}
	return 100 * stat_of("hits") / (10 * LOOP);
}

static int names_policy(const struct bp_stat_info *stat, void *wanted)
{
	return strcmp(stat->name, "policy") == 0 && strcmp(stat->text, wanted) == 0;
}

static void expect_policy(const char *name)
{
	expect_eq(bp_stats(test_pool, names_policy, (void *)name), 1);
}

START_TEST(every_policy_keeps_a_hot_set)
{
	expect_hot_set_kept(open_under(policies[_i]), 1);
	expect_policy(policies[_i]);
}
END_TEST

/* More other pages than the pool holds are read between two uses of a hot page. */
START_TEST(only_history_keeps_a_slow_hot_set)
{
	expect_hot_set_kept(open_under("density"), 6);
	expect_hot_set_kept(open_under("lru2"), 6);
	ck_assert_uint_gt(mix(open_under("lru"), 10, 6), 9 * HOT);
}
END_TEST

START_TEST(density_keeps_part_of_a_loop)
{
	ck_assert_uint_ge(loop_hits(open_under(NULL), 30), 45);
	expect_policy("density");
	ck_assert_uint_le(loop_hits(open_under("clock"), 2), 5);
}
END_TEST

static void scribble(void *data, size_t bytes, uint64_t *random)
{
	for (size_t i = 0; i < bytes; i++)
		((unsigned char *)data)[i] = (unsigned char)random_below(random, 256);
}

START_TEST(policy_survives_random_damage)
{
	bp_file *file = open_under(policies[_i]);
	const struct policy *policy = &test_pool->seg.policy;
	uint64_t random = test_seed();
	bp_writer *writer;

	expect_ok(bp_writer_open(test_pool, &writer));
	for (int round = 0; round < 5; round++) {
		scribble(&policy->state->model, sizeof(policy->state->model), &random);
		scribble(&policy->state->hand, sizeof(uint64_t), &random);
		scribble(&policy->state->now, sizeof(uint32_t), &random);
		scribble(&policy->state->hit_clock, sizeof(uint32_t), &random);
		scribble(policy->ghosts, POOL * GHOST_WAYS * sizeof(uint64_t), &random);
		scribble(policy->filled, POOL / TRIAL_SHARE * sizeof(uint32_t), &random);
		for (uint32_t id = 1; id <= POOL; id++) {
			scribble(&policy->buffers[id].history, sizeof(uint64_t), &random);
			scribble(&policy->links[id].history_seen, sizeof(uint64_t), &random);
		}
		change_pages(file, 0, 2 * POOL, CHANGED + round);
		bp_writer_wake(writer);
		expect(bp_writer_step(writer) >= 0);
		expect_pages(file, 0, 2 * POOL, CHANGED + round);
	}
	bp_writer_close(writer);
	expect_eq(stat_of("used"), POOL);
}
END_TEST

START_TEST(policy_changes_on_a_live_pool)
{
	bp_file *file = open_under(policies[_i]);

	for (int next = 0; next < COUNT_OF(policies); next++) {
		(void)mix(file, 1, 0);
		(void)mix(file, 1, 0);
		expect_ok(bp_set_policy(test_pool, policies[next]));
		expect_policy(policies[next]);
		expect_eq(mix(file, 1, 0), 0);
		expect_hot_set_kept(file, 1);
	}
	expect_error(bp_set_policy(test_pool, "mru"), EINVAL);
	expect_message("lru2");
	expect_error(bp_set_policy(test_pool, NULL), EINVAL);
	expect_policy("lru2");
}
END_TEST

/* Makes every second page of a full pool costlier to evict. Returns what some misses cost. */
static uint64_t cost_of_misses(const char *policy, uint64_t preference, bool logged)
{
	bp_file *file = open_under(policy);
	bp_file *log = logged ? open_pages("log", 0) : NULL;

	expect_ok(bp_set(test_pool, "clean_preference", preference));
	for (uint64_t i = 0; i < POOL; i++)
		touch(file, 2 * i, logged || i % 2 == 0 ? BP_WRITE : BP_READ, i % 2 ? NULL : log);
	for (uint64_t i = 0; i < 8; i++)
		touch(file, 2 * (POOL + i), BP_READ, NULL);
	return stat_of(logged ? "log_syncs" : "writes");
}

START_TEST(cheaper_victims_go_first)
{
	for (int logged = 0; logged <= 1; logged++) {
		expect_eq(cost_of_misses(policies[_i], 100000, logged), 0);
		expect(cost_of_misses(policies[_i], 0, logged) > 0);
	}
}
END_TEST

START_TEST(reset_zeroes_counters_and_leaves_the_state)
{
	bp_file *file = open_pages("data", 5);
	struct child holder = start_holder(file, 0, BP_READ);
	bp_pool *other = attach_again();

	change_pages(file, 1, 4, CHANGED);
	child_kill(&holder);
	/* The time of the last reset starts out equal to `created`. */
	test_pool->seg.header->stats_reset_s = 0;
	expect_ok(bp_stats_reset(other));
	expect_ok(bp_detach(other));
	expect_eq(stat_of("misses") + stat_of("read_time_us") + stat_of("deaths"), 0);
	expect_eq(stat_of("dirty"), 4);
	expect(stat_of("stats_reset") >= stat_of("created"));
	expect_pages(file, 1, 4, CHANGED);
	expect_eq(stat_of("hits"), 4);
	expect_error(bp_stats_reset(NULL), EINVAL);
}
END_TEST

static void change_unlinked(void *unused)
{
	bp_file *file = open_pages("gone", BUFFERS);

	(void)unused;
	expect_ok(bp_unlink(test_pool, "gone"));
	change_pages(file, 0, BUFFERS, CHANGED);
	child_pause();
	expect_pages(file, 0, BUFFERS, CHANGED);
}

START_TEST(others_evict_the_pages_of_an_unlinked_file)
{
	struct child owner = child_start_paused(change_unlinked, NULL);

	evict_everything();
	expect_eq(stat_of("dirty"), 0);
	/* The owner wrote the first half itself, when that began to crowd the pool. */
	expect_eq(stat_of("buffers_sync"), BUFFERS / 2);
	expect_eq(stat_of("buffers_backend"), BUFFERS / 2);
	child_finish(&owner);
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, every_policy_keeps_a_hot_set, policies);
	tcase_add_test(tests, only_history_keeps_a_slow_hot_set);
	tcase_add_test(tests, density_keeps_part_of_a_loop);
	add_table_test(tests, policy_survives_random_damage, policies);
	add_table_test(tests, policy_changes_on_a_live_pool, policies);
	add_table_test(tests, cheaper_victims_go_first, policies);
	tcase_add_test(tests, reset_zeroes_counters_and_leaves_the_state);
	tcase_add_test(tests, others_evict_the_pages_of_an_unlinked_file);
}
