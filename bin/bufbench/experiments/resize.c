/* The resize experiment: measures how a resize affects workers. */
#include <sched.h>
#include <stdatomic.h>

#include "harness.h"

#define SMALL_BUFFERS 4096
#define LARGE_BUFFERS 32768
#define HOT_PAGES 2048
#define GROWN_BUFFERS 32000
#define GROWTH 100
#define QUICK_SHARE 20
#define RESIZES 3
#define BATCH 32 /* Gets between two readings of the clock. */
#define WARM_GETS 500000
#define TIMED_GETS 1000000

struct window {
	uint64_t gets;
	uint64_t ns;
	uint64_t longest_ns;
};

/* The worker and the resizer share this. The sums are over all the resizes of a trial. */
struct progress {
	sem_t go;
	sem_t over;
	_Atomic bool resized;
	struct window during;
	struct window quiet;
	uint64_t misses;
};

struct resize_job {
	struct harness *harness;
	const struct trial *trial;
	bp_file *hot;
};

static uint64_t scaled(const struct harness *harness, uint64_t amount)
{
	return harness->quick ? amount / QUICK_SHARE : amount;
}

/*
 * Binds this process to its nth processor. If that fails, or there is only one, the scheduler
 * decides.
 */
static void set_affinity(uint32_t nth)
{
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(set), &set) < 0)
		return;
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (CPU_ISSET(cpu, &set) && nth-- == 0) {
			CPU_ZERO(&set);
			CPU_SET(cpu, &set);
			sched_setaffinity(0, sizeof(set), &set);
			return;
		}
	}
}

/* Gets pages from `start` until the resize is over and the window has lasted `least_ns`. */
static int watch(const struct resize_job *resize_job, struct window *window, uint64_t start,
		 uint64_t least_ns)
{
	const struct progress *progress = resize_job->harness->shared;
	uint64_t random = start;

	for (bool last = false; !last;) {
		last = progress->resized && window->ns >= least_ns;
		if (pages_visit(resize_job->hot, scaled(resize_job->harness, HOT_PAGES), BATCH,
				&random))
			return 1;

		uint64_t length = now_ns() - start;

		start += length;
		window->gets += BATCH;
		window->ns += length;
		if (length > window->longest_ns)
			window->longest_ns = length;
	}
	return 0;
}

static int work(const struct resize_job *resize_job)
{
	struct harness *harness = resize_job->harness;
	struct progress *progress = harness->shared;
	uint64_t random = 1;
	uint64_t misses;

	if (pages_visit(resize_job->hot, scaled(harness, HOT_PAGES), scaled(harness, WARM_GETS),
			&random) ||
	    cli_status(bp_stats_reset(harness->fixtures->pool)))
		return 1;

	uint64_t start = now_ns();

	sem_post(&progress->go);
	if (watch(resize_job, &progress->during, start, 0) ||
	    watch(resize_job, &progress->quiet, now_ns(), progress->during.ns) ||
	    cli_status(bp_stat(harness->fixtures->pool, "misses", &misses)))
		return 1;
	progress->misses += misses;
	sem_post(&progress->over);
	return 0;
}

static int work_or_resize(uint32_t child, void *arg)
{
	const struct resize_job *resize_job = arg;
	struct progress *progress = resize_job->harness->shared;

	set_affinity(child);
	if (child == 0)
		return work(resize_job);
	if (semaphore_wait(&progress->go) ||
	    cli_status(bp_resize(resize_job->harness->fixtures->pool,
				 (int64_t)FIGURE(resize_job->trial, size_bytes), 0, NULL, NULL)))
		return 1;
	progress->resized = true;
	/* The resizer waits, because its exit would disturb the quiet window. */
	return semaphore_wait(&progress->over);
}

static int warm_file(struct harness *harness, const char *name, uint64_t pages, bp_file **file)
{
	return fixture_file(harness->fixtures, harness->dir, name, BP_RDONLY, file) ||
	       cli_status(bp_prefetch(*file, 0, pages));
}

/* The worker's pages come in last, so they lie in the buffers that a shrink takes away. */
static int resize_once(struct harness *harness, struct trial *trial)
{
	uint64_t buffers = (uint64_t)FIGURE(trial, from_bytes) / PAGE_BYTES;
	uint64_t hot_pages = scaled(harness, HOT_PAGES);
	struct resize_job resize_job = {.harness = harness, .trial = trial};
	struct progress *progress = harness->shared;
	bp_file *cold;

	progress->resized = false;
	return fixture_open(harness, harness->fixtures, buffers, NULL) ||
	       warm_file(harness, "cold", buffers - hot_pages, &cold) ||
	       warm_file(harness, "hot", hot_pages, &resize_job.hot) ||
	       parallel_run(harness->fixtures, NULL, 2, work_or_resize, &resize_job);
}

static double rate_of(const struct window *window)
{
	return (double)window->gets * (double)NS_PER_S / (double)window->ns;
}

/* This part repeats the resize itself, since a median of rounds would hide the longest pause. */
static int run_live(struct harness *harness, struct trial *trial)
{
	struct progress *progress = harness->shared;
	unsigned resizes = harness->quick ? 1 : RESIZES;
	uint64_t size;

	sem_init(&progress->go, 1, 0);
	sem_init(&progress->over, 1, 0);
	for (unsigned i = 0; i < resizes; i++)
		if (resize_once(harness, trial))
			return 1;
	if (bp_stat(harness->fixtures->pool, "size_bytes", &size) < 0)
		return pool_error();
	FIGURE(trial, size_bytes) = (double)size;
	FIGURE(trial, seconds) = (double)progress->during.ns / (double)NS_PER_S / resizes;
	FIGURE(trial, misses) = (double)progress->misses;
	FIGURE(trial, longest_pause_us) = (double)progress->during.longest_ns / (double)NS_PER_US;
	FIGURE(trial, quiet_pause_us) = (double)progress->quiet.longest_ns / (double)NS_PER_US;
	FIGURE(trial, gets_per_second) = rate_of(&progress->during);
	FIGURE(trial, rate_percent) = 100 * rate_of(&progress->during) / rate_of(&progress->quiet);
	return 0;
}

static struct trial *add(struct harness *harness, const char *method, uint64_t from, uint64_t to)
{
	struct trial *trial = trial_add(harness, false);

	LABEL(trial, method) = method;
	FIGURE(trial, from_bytes) = (double)(scaled(harness, from) * PAGE_BYTES);
	FIGURE(trial, size_bytes) = (double)(scaled(harness, to) * PAGE_BYTES);
	return trial;
}

static int make_files(const struct harness *harness)
{
	return numbered_file_create(harness->dir, "cold", scaled(harness, LARGE_BUFFERS)) ||
	       numbered_file_create(harness->dir, "hot", scaled(harness, HOT_PAGES));
}

static int plan_live(struct harness *harness)
{
	add(harness, "grow", SMALL_BUFFERS, LARGE_BUFFERS);
	add(harness, "shrink", LARGE_BUFFERS, SMALL_BUFFERS);
	return make_files(harness);
}

static int plan_grown(struct harness *harness)
{
	struct trial *created = add(harness, "created", GROWN_BUFFERS, GROWN_BUFFERS);

	created->base = created;
	add(harness, "grown", GROWN_BUFFERS / GROWTH, GROWN_BUFFERS)->base = created;
	return make_files(harness);
}

static int run_grown(struct harness *harness, struct trial *trial)
{
	uint64_t first = (uint64_t)FIGURE(trial, from_bytes) / PAGE_BYTES;
	uint64_t pages = (uint64_t)FIGURE(trial, size_bytes) / PAGE_BYTES;
	uint64_t gets = scaled(harness, TIMED_GETS);
	uint64_t random = 1;
	bp_file *file;

	if (fixture_open(harness, harness->fixtures, first, NULL) ||
	    warm_file(harness, "cold", first, &file))
		return 1;

	bp_pool *pool = harness->fixtures->pool;

	if ((pages > first &&
	     cli_status(bp_resize(pool, (int64_t)(pages * PAGE_BYTES), 0, NULL, NULL))) ||
	    cli_status(bp_prefetch(file, 0, pages)) ||
	    pages_visit(file, pages, gets / 4, &random) || trial_begin(trial, pool) ||
	    pages_visit(file, pages, gets, &random) || trial_end(trial, pool))
		return 1;
	FIGURE(trial, gets_per_second) = (double)gets / FIGURE(trial, seconds);
	return 0;
}

static const struct part live = {
	{"live", "a worker whose pages fit, during resizes and for as long after them",
	 "method,from_bytes,size_bytes,seconds,misses,longest_pause_us,quiet_pause_us,"
	 "gets_per_second,rate_percent",
	 FIG_rate_percent},
	1,
	plan_live,
	run_live,
};

static const struct part grown = {
	{"grown", "random hits in a full pool, created at its size or grown 100 times",
	 "method,from_bytes,size_bytes,hits,misses,gets_per_second,relative", FIG_gets_per_second},
	3,
	plan_grown,
	run_grown,
};

const struct part *const resize_parts[] = {&live, &grown, NULL};
