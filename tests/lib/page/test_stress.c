/* Runs many workers in a small pool, with totals that reveal a lost or torn change. */
#include "tests/support/support.h"

#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#define WORKERS 6
#define ACCOUNTS 48
#define LAST_WORD ((PAGE / sizeof(int64_t)) - 1)

struct job {
	bp_file *file;
	unsigned rounds;
	atomic_uint started;
	atomic_ulong done;
};

static struct job *new_job(uint64_t pages, unsigned rounds)
{
	struct job *job = shared_memory(sizeof(*job));

	use_pool_of(32);
	job->file = open_pages("data", 0);
	job->rounds = rounds;
	expect_ok(bp_truncate(job->file, pages * PAGE));
	return job;
}

static uint64_t worker_seed(struct job *job)
{
	return test_seed() + (1000003U * (uint64_t)atomic_fetch_add(&job->started, 1));
}

static void run_workers(void (*work)(void *job), struct job *job)
{
	struct child workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		workers[i] = child_start(work, job);
	for (int i = 0; i < WORKERS; i++)
		child_join(&workers[i]);
}

struct task {
	void (*work)(void *job);
	struct job *job;
};

static void *do_task(void *arg)
{
	const struct task *task = arg;

	task->work(task->job);
	return NULL;
}

static void run_threads(void (*work)(void *job), struct job *job, int count)
{
	struct task task = {work, job};
	pthread_t threads[WORKERS];

	for (int i = 0; i < count; i++)
		threads[i] = thread_start(do_task, &task);
	for (int i = 0; i < count; i++)
		(void)thread_join(threads[i]);
}

/* Loop tests run first in processes, then in threads. */
static void run_either(int threaded, void (*work)(void *job), struct job *job)
{
	if (threaded)
		run_threads(work, job, WORKERS);
	else
		run_workers(work, job);
}

/* An account is a page with its balance at both ends, and its number of transfers after that. */
static void book(bp_page *page, unsigned mode, int64_t amount)
{
	int64_t *words = page->data;

	expect_eq(words[0], words[LAST_WORD]);
	if (mode == BP_EDIT) {
		expect_ok(bp_edit(page, 0, 16));
		expect_ok(bp_edit(page, PAGE - 8, 8));
	}
	words[0] += amount;
	words[1]++;
	words[LAST_WORD] += amount;
}

static void transfer(struct job *job, uint64_t *random)
{
	uint64_t low = random_below(random, ACCOUNTS - 1);
	uint64_t high = low + 1 + random_below(random, ACCOUNTS - 1 - low);
	unsigned mode = random_below(random, 2) ? BP_WRITE : BP_EDIT;
	int64_t amount = 1 + (int64_t)random_below(random, 1000);
	bp_page from;
	bp_page to;

	expect_ok(bp_get(job->file, low, mode, &from));
	book(&from, mode, -amount);
	expect_ok(bp_get(job->file, high, random_below(random, 2) ? BP_READ : BP_PIN, &to));
	expect_ok(bp_relock(&to, mode));
	book(&to, mode, amount);
	if (random_below(random, 8) == 0) {
		expect_ok(bp_undo(&from));
		expect_ok(bp_undo(&to));
		return;
	}
	expect_ok(bp_put_all((bp_page *[]){&from, &to}, 2));
	atomic_fetch_add(&job->done, 1);
}

static void bank(void *arg)
{
	struct job *job = arg;
	uint64_t random = worker_seed(job);

	for (unsigned round = 0; round < job->rounds; round++) {
		int64_t words[LAST_WORD + 1];
		uint64_t offset = random_below(&random, ACCOUNTS) * PAGE;

		transfer(job, &random);
		expect_eq(bp_pread(job->file, words, PAGE, offset), PAGE);
		expect_eq(words[0], words[LAST_WORD]);
		if (random_below(&random, 2000) == 0)
			expect_ok(bp_sync(job->file));
	}
}

/*
 * ThreadSanitizer sees only one process, so it reports a race between two threads that another
 * process orders.
 */
static void bank_in_a_process(void *job)
{
#ifdef __SANITIZE_THREAD__
	bank(job);
#else
	run_threads(bank, job, 2);
#endif
}

/* Returns the number of transfers that reached the file. */
static uint64_t audit(struct job *job)
{
	int64_t total = 0;
	int64_t bookings = 0;

	expect_ok(bp_close(job->file));
	for (uint64_t number = 0; number < ACCOUNTS; number++) {
		int64_t words[LAST_WORD + 1];

		read_stored("data", words, number * PAGE, PAGE);
		expect_eq(words[0], words[LAST_WORD]);
		total += words[0];
		bookings += words[1];
	}
	expect_eq(total, 0);
	return bookings / 2;
}

START_TEST(no_transfer_is_lost)
{
	struct job *job = new_job(ACCOUNTS, test_rounds(2000));

	run_workers(bank_in_a_process, job);
	expect_eq(audit(job), job->done);
}
END_TEST

START_TEST(no_transfer_is_lost_among_threads)
{
	struct job *job = new_job(ACCOUNTS, test_rounds(2000));

	run_threads(bank, job, WORKERS);
	expect_eq(audit(job), job->done);
}
END_TEST

START_TEST(no_transfer_is_lost_or_halved_by_kills)
{
	struct job *job = new_job(ACCOUNTS, UINT32_MAX);
	unsigned kills = test_rounds(60);
	uint64_t random = test_seed();
	struct child workers[WORKERS];

	for (int i = 0; i < WORKERS; i++)
		workers[i] = child_start(bank, job);
	for (unsigned i = 0; i < kills; i++) {
		uint64_t goal = job->done + 1 + random_below(&random, 200);
		struct child *victim = &workers[random_below(&random, WORKERS)];

		while (job->done < goal)
			(void)usleep(200);
		child_kill(victim);
		*victim = child_start(bank, job);
		if (i % 10 == 0)
			expect_sound(test_pool);
	}
	for (int i = 0; i < WORKERS; i++)
		child_kill(&workers[i]);
	uint64_t stored = audit(job);
	/* A worker may die between its put and counting it. */
	ck_assert_uint_ge(stored, job->done);
	ck_assert_uint_le(stored, job->done + kills + WORKERS);
}
END_TEST

static void append_pages(void *arg)
{
	struct job *job = arg;

	for (unsigned round = 0; round < job->rounds; round++) {
		bp_page page;

		expect_ok(bp_append(job->file, &page));
		expect_held(&page, ZEROS);
		fill_page(&page, CHANGED);
		expect_ok(bp_put(&page));
	}
}

/* Closes the file, which must then hold that many CHANGED bytes. */
static void expect_grown_to(bp_file *file, size_t bytes)
{
	expect_ok(bp_close(file));
	expect_eq(stored_size("data"), bytes);
	expect_stored("data", 0, bytes, CHANGED);
}

START_TEST(each_append_gets_a_page_of_its_own)
{
	struct job *job = new_job(0, test_rounds(100));

	run_either(_i, append_pages, job);
	expect_grown_to(job->file, PAGE * WORKERS * job->rounds);
}
END_TEST

#define STRIPE ((size_t)1531)

static void write_stripes(void *arg)
{
	struct job *job = arg;
	uint64_t own = atomic_fetch_add(&job->started, 1);

	for (uint64_t round = 0; round < job->rounds; round++)
		write_pattern(job->file, ((round * WORKERS) + own) * STRIPE, STRIPE, CHANGED);
}

START_TEST(unaligned_stripes_grow_one_file)
{
	struct job *job = new_job(0, test_rounds(300));

	run_either(_i, write_stripes, job);
	expect_grown_to(job->file, STRIPE * WORKERS * job->rounds);
}
END_TEST

/* Whatever the order of these calls, each page is all of one value, or zeros. */
static void churn(void *arg)
{
	struct job *job = arg;
	uint64_t random = worker_seed(job);

	for (unsigned round = 0; round < job->rounds; round++) {
		bp_file *file = open_file("churn", BP_RDWR | BP_CREATE);
		uint64_t offset = random_below(&random, 50) * PAGE;
		uint8_t data[PAGE];

		memset(data, (int)round, PAGE);
		expect_eq(bp_pwrite(file, data, PAGE, offset), PAGE);
		ssize_t got = bp_pread(file, data, PAGE, random_below(&random, 50) * PAGE);
		expect(got == 0 || got == PAGE);
		expect_ok(memcmp(data, data + 1, PAGE - 1));
		if (random_below(&random, 5) == 0)
			expect_ok(bp_truncate(file, random_below(&random, 50) * PAGE));
		if (random_below(&random, 20) == 0) {
			int result = bp_unlink(test_pool, "churn");

			expect(result == 0 || result == -ENOENT);
		}
		expect_ok(bp_close(file));
	}
}

START_TEST(open_truncate_and_unlink_race_with_writes)
{
	run_either(_i, churn, new_job(0, test_rounds(200)));
	expect_ok(bp_checkpoint(test_pool));
	expect_eq(stat_of("dirty"), 0);
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_test(tests, no_transfer_is_lost);
	tcase_add_test(tests, no_transfer_is_lost_among_threads);
	tcase_add_test(tests, no_transfer_is_lost_or_halved_by_kills);
	tcase_add_loop_test(tests, each_append_gets_a_page_of_its_own, 0, 2);
	tcase_add_loop_test(tests, unaligned_stripes_grow_one_file, 0, 2);
	tcase_add_loop_test(tests, open_truncate_and_unlink_race_with_writes, 0, 2);
}
