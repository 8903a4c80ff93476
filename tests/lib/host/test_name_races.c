/* Tests files that lose their names, and races for the same names in a full file table. */
#include "tests/support/support.h"

#include <stdio.h>
#include <unistd.h>

#define WORKERS 4
#define NAMES 12

static void expect_done_or_missing(int result)
{
	if (result != -ENOENT)
		expect_ok(result);
}

/* Every writer stores the same bytes, so a file is either empty or has exactly those. */
static void use_name(const char *name, unsigned flags)
{
	bp_file *file;
	int err = bp_open(test_pool, name, BP_RDWR | flags, &file);

	if (err == (flags & BP_EXCL ? -EEXIST : flags ? 0 : -ENOENT) && err != 0)
		return;
	expect_ok(err);
	if (bp_size(file) > 0)
		expect_read(file, 0, PAGE, CHANGED);
	write_pattern(file, 0, PAGE, CHANGED);
	expect_ok(bp_close(file));
}

static void race(void *worker)
{
	static const unsigned flags[] = {0, BP_CREATE, BP_CREATE | BP_EXCL};
	uint64_t state = test_seed() + (uint64_t) * (int *)worker * 1000003;

	for (unsigned round = 0; round < test_rounds(600); round++) {
		char name[] = {(char)('a' + random_below(&state, NAMES)), '\0'};
		char other[] = {(char)('a' + random_below(&state, NAMES)), '\0'};
		uint64_t choice = random_below(&state, 5);

		if (choice < 3)
			use_name(name, flags[choice]);
		else if (choice == 3)
			expect_done_or_missing(bp_unlink(test_pool, name));
		else
			expect_done_or_missing(bp_rename(test_pool, name, other));
	}
}

static void *race_in_thread(void *worker)
{
	race(worker);
	return NULL;
}

START_TEST(races_for_names_lose_nothing)
{
	static int numbers[WORKERS] = {0, 1, 2, 3};
	struct child children[WORKERS / 2];
	pthread_t threads[WORKERS / 2];

	replace_pool((struct bp_config){.max_files = 2 * WORKERS});
	for (int i = 0; i < WORKERS / 2; i++)
		children[i] = child_start(race, &numbers[i]);
	for (int i = 0; i < WORKERS / 2; i++)
		threads[i] = thread_start(race_in_thread, &numbers[WORKERS / 2 + i]);
	for (int i = 0; i < WORKERS / 2; i++) {
		thread_join(threads[i]);
		child_join(&children[i]);
	}
	for (char name[] = "a"; name[0] < 'a' + NAMES; name[0]++)
		if (stored_size(name) >= 0)
			expect_stored(name, 0, PAGE, CHANGED);
}
END_TEST

static void dirty_an_unlinked_file(void *unused)
{
	bp_file *file = open_pages("scratch", BUFFERS);

	(void)unused;
	expect_ok(bp_unlink(test_pool, "scratch"));
	change_pages(file, 0, BUFFERS, CHANGED);
	child_pause();
	expect_pages(file, 0, BUFFERS, CHANGED);
}

START_TEST(unlinked_file_does_not_clog_the_pool)
{
	struct child owner = child_start_paused(dirty_an_unlinked_file, NULL);

	if (_i)
		child_kill(&owner);
	expect_pages(open_pages("data", 2 * BUFFERS), 0, 2 * BUFFERS, ORIGINAL);
	if (!_i)
		child_finish(&owner);
	expect_ok(bp_checkpoint(test_pool));
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, races_for_names_lose_nothing);
	tcase_add_loop_test(tests, unlinked_file_does_not_clog_the_pool, 0, 2);
}
