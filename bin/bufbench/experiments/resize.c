/* What does a worker notice of a resize, and is a grown pool as good as a new one? */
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
#define BATCH 32 /* Gets between two looks at the clock. */
#define WARM_GETS 500000
#define TIMED_GETS 1000000

struct window {
	uint64_t gets;
	uint64_t ns;
	uint64_t longest_ns;
};

/* The worker and the resizer share this. The sums are over all the resizes of a trial. */
struct scene {
	sem_t go;
	sem_t over;
	_Atomic bool resized;
	struct window during;
	struct window quiet;
	uint64_t misses;
};

struct cast {
	struct lab *lab;
	const struct trial *trial;
	bp_file *hot;
};

static uint64_t scaled(const struct lab *lab, uint64_t amount)
{
	return lab->quick ? amount / QUICK_SHARE : amount;
}

/* Where that fails, or there is one processor only, the scheduler decides. */
static void keep_to_processor(uint32_t nth)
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

/* Works from `start` until the resize is over and the window has that length. */
static int watch(const struct cast *cast, struct window *window, uint64_t start, uint64_t least_ns)
{
	const struct scene *scene = cast->lab->shared;
	uint64_t random = start;

	for (bool last = false; !last;) {
		last = scene->resized && window->ns >= least_ns;
		if (pages_visit(cast->hot, scaled(cast->lab, HOT_PAGES), BATCH, &random))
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

static int work(const struct cast *cast)
{
	struct lab *lab = cast->lab;
	struct scene *scene = lab->shared;
	uint64_t random = 1;
	uint64_t misses;

	if (pages_visit(cast->hot, scaled(lab, HOT_PAGES), scaled(lab, WARM_GETS), &random) ||
	    cli_status(bp_stats_reset(lab->rigs->pool)))
		return 1;

	uint64_t start = now_ns();

	sem_post(&scene->go);
	if (watch(cast, &scene->during, start, 0) ||
	    watch(cast, &scene->quiet, now_ns(), scene->during.ns) ||
	    cli_status(bp_stat(lab->rigs->pool, "misses", &misses)))
		return 1;
	scene->misses += misses;
	sem_post(&scene->over);
	return 0;
}

static int act(uint32_t member, void *arg)
{
	const struct cast *cast = arg;
	struct scene *scene = cast->lab->shared;

	keep_to_processor(member);
	if (member == 0)
		return work(cast);
	if (lab_wait(&scene->go) ||
	    cli_status(bp_resize(cast->lab->rigs->pool, (int64_t)FIGURE(cast->trial, size_bytes), 0,
				 NULL, NULL)))
		return 1;
	scene->resized = true;
	/* Its exit would disturb the quiet window. */
	return lab_wait(&scene->over);
}

static int load(struct lab *lab, const char *name, uint64_t pages, bp_file **file)
{
	return rig_file(lab->rigs, lab->dir, name, BP_RDONLY, file) ||
	       cli_status(bp_prefetch(*file, 0, pages));
}

/* The worker's pages come in last, so they lie in the buffers that a shrink takes away. */
static int resize_once(struct lab *lab, struct trial *trial)
{
	uint64_t buffers = (uint64_t)FIGURE(trial, from_bytes) / LAB_PAGE;
	uint64_t hot_pages = scaled(lab, HOT_PAGES);
	struct cast cast = {.lab = lab, .trial = trial};
	struct scene *scene = lab->shared;
	bp_file *cold;

	scene->resized = false;
	return rig_open(lab, lab->rigs, buffers, NULL) ||
	       load(lab, "cold", buffers - hot_pages, &cold) ||
	       load(lab, "hot", hot_pages, &cast.hot) || lab_crew(lab->rigs, NULL, 2, act, &cast);
}

static double rate_of(const struct window *window)
{
	return (double)window->gets * (double)NS_PER_S / (double)window->ns;
}

/* It has its own rounds, since a median would hide the longest pause. */
static int run_live(struct lab *lab, struct trial *trial)
{
	struct scene *scene = lab->shared;
	unsigned resizes = lab->quick ? 1 : RESIZES;
	uint64_t size;

	sem_init(&scene->go, 1, 0);
	sem_init(&scene->over, 1, 0);
	for (unsigned i = 0; i < resizes; i++)
		if (resize_once(lab, trial))
			return 1;
	if (bp_stat(lab->rigs->pool, "size_bytes", &size) < 0)
		return pool_error();
	FIGURE(trial, size_bytes) = (double)size;
	FIGURE(trial, seconds) = (double)scene->during.ns / (double)NS_PER_S / resizes;
	FIGURE(trial, misses) = (double)scene->misses;
	FIGURE(trial, longest_pause_us) = (double)scene->during.longest_ns / (double)NS_PER_US;
	FIGURE(trial, quiet_pause_us) = (double)scene->quiet.longest_ns / (double)NS_PER_US;
	FIGURE(trial, gets_per_second) = rate_of(&scene->during);
	FIGURE(trial, rate_percent) = 100 * rate_of(&scene->during) / rate_of(&scene->quiet);
	return 0;
}

static struct trial *add(struct lab *lab, const char *method, uint64_t from, uint64_t to)
{
	struct trial *trial = trial_add(lab, false);

	LABEL(trial, method) = method;
	FIGURE(trial, from_bytes) = (double)(scaled(lab, from) * LAB_PAGE);
	FIGURE(trial, size_bytes) = (double)(scaled(lab, to) * LAB_PAGE);
	return trial;
}

static int make_files(const struct lab *lab)
{
	return lab_fill(lab->dir, "cold", scaled(lab, LARGE_BUFFERS)) ||
	       lab_fill(lab->dir, "hot", scaled(lab, HOT_PAGES));
}

static int plan_live(struct lab *lab)
{
	add(lab, "grow", SMALL_BUFFERS, LARGE_BUFFERS);
	add(lab, "shrink", LARGE_BUFFERS, SMALL_BUFFERS);
	return make_files(lab);
}

static int plan_grown(struct lab *lab)
{
	struct trial *created = add(lab, "created", GROWN_BUFFERS, GROWN_BUFFERS);

	created->base = created;
	add(lab, "grown", GROWN_BUFFERS / GROWTH, GROWN_BUFFERS)->base = created;
	return make_files(lab);
}

static int run_grown(struct lab *lab, struct trial *trial)
{
	uint64_t first = (uint64_t)FIGURE(trial, from_bytes) / LAB_PAGE;
	uint64_t pages = (uint64_t)FIGURE(trial, size_bytes) / LAB_PAGE;
	uint64_t gets = scaled(lab, TIMED_GETS);
	uint64_t random = 1;
	bp_file *file;

	if (rig_open(lab, lab->rigs, first, NULL) || load(lab, "cold", first, &file))
		return 1;

	bp_pool *pool = lab->rigs->pool;

	if ((pages > first &&
	     cli_status(bp_resize(pool, (int64_t)(pages * LAB_PAGE), 0, NULL, NULL))) ||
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
