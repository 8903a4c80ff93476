/* Tests mends of a durable file, some of them killed, while workers check it against a model. */
#include "lib/base/session.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define DATA "data"
#define WORKERS 3
#define PAGES 96 /* The workers take turns. The last also has all pages beyond, and cuts them. */
#define TAIL 8
#define WORDS (PAGE / sizeof(uint64_t) - 8) /* This leaves room for a checksum. */

static const unsigned kinds[] = {0, BP_CHECKSUM, BP_DIRECT};
static unsigned flags;

static struct {
	_Atomic bool stop;
	_Atomic uint32_t steps;
	uint64_t pages;
	uint64_t words[PAGES + TAIL][WORDS];
} * model;

/* Only the standing error, or the race with its clearing, may fail a call. */
static bool worked(int64_t result)
{
	if (result < 0)
		expect_failed(result, EIO);
	return result >= 0;
}

static void change(bp_file *file, uint64_t number, unsigned mode, uint64_t *random)
{
	uint64_t *words = model->words[number];
	bp_page page;

	if (!worked(bp_get(file, number, mode, &page)))
		return;
	if (mode == BP_OVERWRITE) {
		memset(page.data, 0, PAGE);
		memset(words, 0, sizeof(model->words[0]));
	}
	expect(memcmp(page.data, words, sizeof(model->words[0])) == 0);
	if (mode != BP_READ) {
		uint64_t at = random_below(random, WORDS);

		((uint64_t *)page.data)[at] = words[at] = random_below(random, UINT64_MAX);
	}
	expect_ok(bp_put(&page));
}

static void resize(bp_file *file, uint64_t pages)
{
	expect_ok(bp_truncate(file, pages * PAGE));
	for (; model->pages > pages; model->pages--)
		memset(model->words[model->pages - 1], 0, sizeof(model->words[0]));
	model->pages = pages;
}

static void append(bp_file *file)
{
	bp_page page;

	expect_ok(bp_append(file, &page));
	((uint64_t *)page.data)[0] = model->words[model->pages++][0] = 1;
	expect_ok(bp_put(&page));
}

static void back_up(void)
{
	int to = open("copy", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	(void)worked(bp_backup(test_pool, DATA, to, NULL, NULL));
	expect_ok(close(to));
}

static void work(void *arg)
{
	static const unsigned modes[] = {BP_READ, BP_WRITE, BP_WRITE, BP_OVERWRITE};
	uint64_t worker = *(uint64_t *)arg;
	uint64_t random = test_seed() + worker;
	bool last = worker == WORKERS - 1;

	test_pool = attach_again();
	bp_file *file = open_file(DATA, flags);

	for (; !model->stop; model->steps++) {
		uint64_t choice = random_below(&random, 100);
		unsigned mode = modes[random_below(&random, COUNT_OF(modes))];

		if (choice == 99) {
			(void)worked(bp_close(file));
			file = open_file(DATA, flags);
		}
		if (choice == 0)
			(void)worked(bp_sync(file));
		else if (choice == 1 && worker == 1)
			back_up();
		else if (choice == 1 && worker == 0)
			(void)worked(bp_checkpoint(test_pool));
		else if (choice < 5 && last)
			resize(file, PAGES + 1 + random_below(&random, TAIL));
		else if (choice < 10 && last && model->pages < PAGES + TAIL)
			append(file);
		else if (choice < 30 && last)
			change(file, PAGES + random_below(&random, model->pages - PAGES), mode,
			       &random);
		else
			change(file, random_below(&random, PAGES / WORKERS) * WORKERS + worker,
			       mode, &random);
	}
}

static void mend_and_pause(void *unused)
{
	(void)unused;
	bp_pool *pool = attach_again();

	child_pause();
	expect(bp_clear_error(pool, DATA) >= 0);
	child_pause();
	pause();
}

/* The wait ends in any case, so that the failure of every worker shows as that. */
static void let_work(uint32_t steps)
{
	for (uint32_t start = model->steps, naps = 0; model->steps - start < steps && naps < 2000;
	     naps++)
		usleep(100);
}

START_TEST(mends_lose_nothing_under_load)
{
	struct child workers[WORKERS];
	uint64_t random = test_seed();
	uint64_t words[WORDS];

	if (kinds[_i] == BP_DIRECT && !direct_works())
		return;
	use_pool_of(64);
	flags = BP_RDWR | BP_CREATE | BP_DURABLE | kinds[_i];
	model = shared_memory(sizeof(*model));

	bp_file *file = open_file(DATA, flags);

	resize(file, PAGES + 1);
	for (uint64_t worker = 0; worker < WORKERS; worker++)
		workers[worker] = child_start(work, &worker);
	for (unsigned round = 0; round < test_rounds(12); round++) {
		struct child mender = child_start_paused(mend_and_pause, NULL);

		let_work(100);
		/* Nothing is lost, but the replay takes the file through its older states. */
		file->entry->sync_error = EIO;
		child_resume(&mender);
		usleep((useconds_t)random_below(&random, 5000));
		child_kill(&mender);
		expect(bp_clear_error(test_pool, DATA) >= 0);
	}
	model->stop = true;
	for (int worker = 0; worker < WORKERS; worker++)
		child_join(&workers[worker]);
	expect_ok(bp_close(file));
	expect_eq(stored_size(DATA), model->pages * PAGE);
	for (uint64_t number = 0; number < model->pages; number++) {
		read_stored(DATA, words, number * PAGE, sizeof(words));
		expect(memcmp(words, model->words[number], sizeof(words)) == 0);
	}
}
END_TEST

void add_tests(TCase *tests)
{
	add_table_test(tests, mends_lose_nothing_under_load, kinds);
}
