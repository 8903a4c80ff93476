/*
 * Makes a chaos worker fork, exec, exit without detaching, and cancel threads.
 *
 * Each antic happens while a page is spoiled and still held. The audit fails unless the pool undoes
 * that, and the workers hang unless it frees the page.
 */
#include "antics.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "bin/bufbench/random.h"
#include "bin/common/cli.h"

#define MOST_BETWEEN_ANTICS 256 /* Transactions. */
#define MOST_DURING_ANTIC 16
#define LATEST_CANCEL_NS (500 * NS_PER_US)

struct actor {
	struct antics *antics;
	struct bank *bank;
	const struct worker_plan *plan;
	uint64_t random;
	sem_t has_spoiled;
};

/* Below, an int result is 0, or 1 after a report. */

static int transact(struct actor *actor, uint64_t most)
{
	struct worker_plan plan = *actor->plan;

	plan.last_sequence = actor->bank->ledger.file->entries[plan.number].acknowledged + 1 +
			     random_below(&actor->random, most);
	return worker_run(actor->bank, &plan);
}

/* Overwrites the first page of a table, and keeps it. In a full pool, page->data stays NULL. */
static int spoil(struct actor *actor, bp_page *page)
{
	bp_file *table = actor->bank->tables[random_below(&actor->random, TABLE_COUNT)];
	int err = bp_get(table, 0, BP_WRITE, page);

	if (err < 0) {
		page->data = NULL;
		return err == -ENOBUFS ? 0 : pool_error();
	}
	memset(page->data, 'x', BLOCK_BYTES);
	return 0;
}

static void count(const struct actor *actor, enum antic antic)
{
	actor->antics->counts[antic]++;
}

static int start_thread(pthread_t *thread, void *(*job)(void *), struct actor *actor)
{
	int err = pthread_create(thread, NULL, job, actor);

	return err ? cli_error("cannot start a thread: %s", strerror(err)) : 0;
}

static _Noreturn void idle(void)
{
	for (;;)
		pause();
}

/* The new program is this one, which every machine has, with nothing to do. */
static int do_exec(struct actor *actor)
{
	bp_page page;
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	if (null < 0 || dup2(null, STDOUT_FILENO) < 0)
		return cli_error("cannot open /dev/null: %s", strerror(errno));
	if (spoil(actor, &page))
		return 1;
	count(actor, ANTIC_EXEC);
	execl("/proc/self/exe", "bufbench", "--version", (char *)NULL);
	return cli_error("cannot exec: %s", strerror(errno));
}

static void *spoil_and_idle(void *arg)
{
	struct actor *actor = arg;
	bp_page page;

	if (spoil(actor, &page))
		_exit(1);
	sem_post(&actor->has_spoiled);
	idle();
}

/* The page is held by the thread that exits, or by another. */
static int do_exit(struct actor *actor)
{
	pthread_t thread;
	bp_page page;

	if (random_below(&actor->random, 2)) {
		if (spoil(actor, &page))
			return 1;
	} else {
		sem_init(&actor->has_spoiled, 0, 0);
		if (start_thread(&thread, spoil_and_idle, actor))
			return 1;
		while (sem_wait(&actor->has_spoiled) < 0) {
		}
	}
	count(actor, ANTIC_EXIT);
	exit(EXIT_SUCCESS);
}

/* The child may outlive its worker, so it must not commit under that worker's number. */
static _Noreturn void be_child(struct actor *actor)
{
	bp_page page;
	int failed;

	actor->random = random_seed();
	switch (random_below(&actor->random, 3)) {
	case 0:
		failed = do_exec(actor);
		break;
	case 1:
		failed = do_exit(actor);
		break;
	default:
		failed = spoil(actor, &page);
	}
	if (failed)
		actor->antics->failed = true;
	_exit(failed);
}

static int do_fork(struct actor *actor)
{
	bp_page page;
	int status;

	if (spoil(actor, &page))
		return 1;

	pid_t child = fork();

	if (child < 0)
		return cli_error("cannot fork: %s", strerror(errno));
	if (child == 0)
		be_child(actor);
	count(actor, ANTIC_FORK);
	if (page.data && bp_undo(&page) < 0)
		return pool_error();
	if (transact(actor, MOST_DURING_ANTIC))
		return 1;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			return cli_error("cannot wait for a child: %s", strerror(errno));
	/* A signal from the terminal reaches the child too. */
	return status && !stop_signal ? cli_error("a worker's child failed") : 0;
}

static void *transact_and_spoil(void *arg)
{
	bp_page page;

	if (transact(arg, MOST_DURING_ANTIC) || spoil(arg, &page))
		_exit(1);
	idle();
}

/* The request mostly comes during a call of the library, and takes effect in the pause. */
static int do_cancel(struct actor *actor)
{
	uint64_t delay_ns = random_below(&actor->random, LATEST_CANCEL_NS);
	pthread_t thread;

	if (start_thread(&thread, transact_and_spoil, actor))
		return 1;
	sleep_until(now_ns() + delay_ns);
	pthread_cancel(thread);
	pthread_join(thread, NULL);
	count(actor, ANTIC_CANCEL);
	return 0;
}

int antics_run(struct antics *antics, struct bank *bank, const struct worker_plan *plan)
{
	static int (*const acts[ANTIC_COUNT])(struct actor *) = {
		[ANTIC_FORK] = do_fork,
		[ANTIC_EXEC] = do_exec,
		[ANTIC_EXIT] = do_exit,
		[ANTIC_CANCEL] = do_cancel,
	};
	struct actor actor = {
		.antics = antics, .bank = bank, .plan = plan, .random = random_seed()};

	for (;;) {
		antics->busy[plan->number] = false;
		if (transact(&actor, MOST_BETWEEN_ANTICS))
			return 1;
		if (stop_signal)
			return 0;
		antics->busy[plan->number] = true;
		if (acts[random_below(&actor.random, ANTIC_COUNT)](&actor))
			return 1;
	}
}
