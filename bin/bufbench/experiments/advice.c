/* The advice experiment: evaluates the pool's advice on its size. */
#include <math.h>

#include "bin/bufbench/bank/driver.h"
#include "bin/bufbench/bgwriter_thread.h"
#include "bin/bufbench/prediction.h"
#include "harness.h"

#define SLICE_GETS 50000
#define COST_NS (400 * NS_PER_MS)
#define CLIENTS 4
#define CHALLENGE_SCALE 20
#define CLIFF_PASSES 3

/* One of two pools that differ in the setting `advice` only. */
struct side {
	struct bgwriter_thread bgwriter;
	bp_file *file;
	uint64_t random;
	uint64_t cpu_ns;
};

static int open_side(struct harness *harness, const struct trial *trial, struct side *side,
		     unsigned advice)
{
	struct fixture *fixture = &harness->fixtures[advice];
	uint64_t pages = (uint64_t)FIGURE(trial, pages);
	char name[FORMAT_MAX];

	snprintf(name, sizeof(name), "%d-%u", trial->choice, advice);
	return numbered_file_create(harness->dir, name, pages) ||
	       fixture_open(harness, fixture, (uint64_t)FIGURE(trial, buffers), NULL) ||
	       cli_status(bp_set(fixture->pool, "advice", advice)) ||
	       fixture_file(fixture, harness->dir, name, BP_RDONLY, &side->file) ||
	       cli_status(bp_prefetch(side->file, 0, pages)) ||
	       pages_visit(side->file, pages, 4 * pages, &side->random) ||
	       bgwriter_thread_start(&side->bgwriter, &fixture->scratch);
}

/*
 * Times both pools in alternate slices. The slices are summed, since bgwriter samples in bursts,
 * whose cost a median would hide.
 */
static int take_turns(struct harness *harness, struct trial *trial, struct side sides[2])
{
	uint64_t start = now_ns();
	uint64_t others_ns = cpu_ns() - thread_cpu_ns();
	uint64_t gets = 0;
	struct prediction prediction;

	do {
		for (struct side *side = sides; side < sides + 2; side++) {
			uint64_t before = thread_cpu_ns();

			if (pages_visit(side->file, (uint64_t)FIGURE(trial, pages), SLICE_GETS,
					&side->random))
				return 1;
			side->cpu_ns += thread_cpu_ns() - before;
		}
		gets += SLICE_GETS;
	} while (!harness->quick && now_ns() - start < COST_NS);
	if (prediction_take(&prediction, &sides[1].bgwriter))
		return 1;
	FIGURE(trial, calls) = (double)gets;
	FIGURE(trial, watched_gets) = prediction.count ? (double)prediction.sizes->gets : 0;
	FIGURE(trial, off_ns) = (double)sides[0].cpu_ns / (double)gets;
	FIGURE(trial, on_ns) = (double)sides[1].cpu_ns / (double)gets;
	FIGURE(trial, cost_percent) = 100 * (FIGURE(trial, on_ns) / FIGURE(trial, off_ns) - 1);
	FIGURE(trial, bgwriter_cpu_seconds) =
		(double)(int64_t)(cpu_ns() - thread_cpu_ns() - others_ns) / (double)NS_PER_S;
	return 0;
}

static int run_cost(struct harness *harness, struct trial *trial)
{
	struct side sides[2] = {{.random = 1}, {.random = 1}};
	int failed = open_side(harness, trial, &sides[0], 0) ||
		     open_side(harness, trial, &sides[1], 1) || take_turns(harness, trial, sides);

	failed |= bgwriter_thread_stop(&sides[0].bgwriter);
	return bgwriter_thread_stop(&sides[1].bgwriter) || failed;
}

static void add_cost(struct harness *harness, const char *method, uint64_t buffers, uint64_t pages)
{
	struct trial *trial = trial_add(harness, false);

	trial->choice = (int)harness->trial_count;
	LABEL(trial, method) = method;
	FIGURE(trial, buffers) = (double)buffers;
	FIGURE(trial, pages) = (double)pages;
}

/* A pool of under 2,048 buffers samples every page. */
static int plan_cost(struct harness *harness)
{
	uint64_t large = harness->quick ? 2048 : 16384;

	add_cost(harness, "random", large, large);
	add_cost(harness, "random", 1024, 1024);
	add_cost(harness, "hot-page", 1024, 1);
	return 0;
}

/* A workload runs in the first fixture: once to warm it up, and once more to be measured. */
typedef int workload(struct harness *harness);

static int run_bank(struct harness *harness)
{
	struct driver_plan plan = {.workers = CLIENTS,
				   .transactions = harness->quick ? 1000 : 6000};
	struct driver_result result;
	struct bank bank = {0};
	uint64_t *runs = harness->shared;

	plan.seed = ++*runs;

	int failed = bank_open(&bank, harness->fixtures->pool, harness->dir, ALL_WORKERS) ||
		     driver_run(&result, harness->fixtures->pool, &bank, &plan);

	return bank_close(&bank) || failed;
}

static uint64_t cliff_pages(const struct harness *harness)
{
	return harness->quick ? 4000 : 16000;
}

static int run_loop(struct harness *harness)
{
	bp_file *file;
	int failed = fixture_file(harness->fixtures, harness->dir, "loop", BP_RDONLY, &file);

	for (uint64_t i = 0; i < CLIFF_PASSES * cliff_pages(harness) && !failed; i++)
		failed = page_visit(file, i % cliff_pages(harness));
	return failed;
}

/* The first prediction is taken only to wait until bgwriter has seen the reset of the counters. */
static int observe(struct harness *harness, struct trial *trial, workload *work,
		   struct prediction *prediction)
{
	struct fixture *fixture = harness->fixtures;
	struct bgwriter_thread bgwriter = {0};
	int failed = fixture_open(harness, fixture,
				  (uint64_t)FIGURE(trial, size_bytes) / PAGE_BYTES, NULL) ||
		     bgwriter_thread_start(&bgwriter, &fixture->scratch) || work(harness) ||
		     trial_begin(trial, fixture->pool) || prediction_take(prediction, &bgwriter) ||
		     work(harness) || trial_end(trial, fixture->pool) ||
		     prediction_take(prediction, &bgwriter);

	return bgwriter_thread_stop(&bgwriter) || failed;
}

/*
 * One pool predicts, and each size in `eighths`, relative to that pool's, is a trial. A 0 ends the
 * list.
 */
static int predict(struct harness *harness, workload *work, uint64_t buffers,
		   const uint64_t *eighths)
{
	struct trial adviser = {0};
	struct prediction prediction;

	FIGURE(&adviser, size_bytes) = (double)(buffers * PAGE_BYTES);
	if (observe(harness, &adviser, work, &prediction))
		return 1;
	for (; *eighths; eighths++) {
		struct trial *trial = trial_add(harness, false);
		uint64_t bytes = buffers * *eighths / 8 * PAGE_BYTES;
		const struct bp_advice *advice = prediction_for(&prediction, bytes);

		FIGURE(trial, adviser_bytes) = FIGURE(&adviser, size_bytes);
		FIGURE(trial, size_bytes) = (double)bytes;
		FIGURE(trial, predicted_miss_ratio) = advice ? advice->miss_ratio : NAN;
	}
	return 0;
}

static int verify(struct harness *harness, struct trial *trial, workload *work)
{
	struct prediction unused;

	if (observe(harness, trial, work, &unused))
		return 1;
	FIGURE(trial, miss_ratio) = 1 - FIGURE(trial, hit_percent) / 100;
	FIGURE(trial, error_points) =
		100 * (FIGURE(trial, predicted_miss_ratio) - FIGURE(trial, miss_ratio));
	return 0;
}

static int plan_challenge(struct harness *harness)
{
	static const uint64_t eighths[] = {4, 16, 64, 0};

	return fixture_open(harness, harness->fixtures, 1024, NULL) ||
	       bank_create(harness->fixtures->pool, harness->dir,
			   harness->quick ? 1 : CHALLENGE_SCALE) ||
	       predict(harness, run_bank, harness->quick ? 400 : 8192, eighths);
}

static int run_challenge(struct harness *harness, struct trial *trial)
{
	return verify(harness, trial, run_bank);
}

static int plan_cliff(struct harness *harness)
{
	static const uint64_t eighths[] = {1, 2, 4, 8, 12, 16, 24, 0};

	return numbered_file_create(harness->dir, "loop", cliff_pages(harness)) ||
	       predict(harness, run_loop, harness->quick ? 2048 : 8192, eighths);
}

static int run_cliff(struct harness *harness, struct trial *trial)
{
	return verify(harness, trial, run_loop);
}

#define COLUMNS "adviser_bytes,size_bytes,predicted_miss_ratio,miss_ratio,error_points"

static const struct part cost = {
	{"cost", "the CPU time of a hit, with advice off and on",
	 "method,buffers,pages,calls,watched_gets,off_ns,on_ns,cost_percent,bgwriter_cpu_seconds",
	 FIG_on_ns},
	3,
	plan_cost,
	run_cost,
};

static const struct part challenge = {
	{"challenge", "what one pool predicts for the bank, and what other sizes then miss",
	 COLUMNS, FIG_miss_ratio},
	1,
	plan_challenge,
	run_challenge,
};

static const struct part cliff = {
	{"cliff", "the same for a file that is read again and again", COLUMNS, FIG_miss_ratio},
	1,
	plan_cliff,
	run_cliff,
};

const struct part *const advice_parts[] = {&cost, &challenge, &cliff, NULL};
