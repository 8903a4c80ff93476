/* Drives a measured run of many workers on one bank. */
#include "driver.h"

#include <bufpool-admin.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

#include "bin/bufbench/children.h"
#include "bin/bufbench/random.h"
#include "bin/common/cli.h"
#include "worker.h"

static const char *const counter_names[DRIVER_COUNTERS] = {"hits", "misses", "evictions"};

/* The workers share this with the parent; the rest they inherit. */
struct shared {
	_Atomic uint64_t end_ns;
	struct latency latencies[];
};

struct driver {
	const struct driver_plan *plan;
	bp_pool *pool;
	struct bank *bank;
	struct shared *shared;
	struct children children;
	uint64_t start_ns;
	uint64_t first_sequences[MAX_WORKERS];
	/* These two are as of the last progress line. */
	uint64_t shown_ns;
	struct latency_sum shown;
};

/* Returns start + limit, or NEVER for a limit of 0. */
static uint64_t limit_after(uint64_t start, uint64_t limit)
{
	return limit && limit < NEVER - start ? start + limit : NEVER;
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static double per_second(uint64_t count, uint64_t ns)
{
	return (double)count * (double)NS_PER_S / (double)ns;
}

static double microseconds(uint64_t ns)
{
	return (double)ns / (double)NS_PER_US;
}

static struct worker_plan plan_worker(const struct driver_plan *plan, uint32_t number,
				      uint64_t acknowledged)
{
	return (struct worker_plan){
		.number = number,
		.seed = plan->seed,
		.last_sequence = limit_after(acknowledged, plan->transactions),
		.gap_ns = plan->rate ? (double)NS_PER_S / (double)plan->rate : 0,
	};
}

int driver_run_one(struct bank *bank, uint32_t number, const struct driver_plan *plan)
{
	struct worker_plan mine =
		plan_worker(plan, number, bank->ledger.file->entries[number].acknowledged);

	mine.end_ns = limit_after(now_ns(), plan->duration_ns);
	return worker_run(bank, &mine);
}

static int work(uint32_t child, void *arg)
{
	struct driver *driver = arg;
	struct worker_plan mine = plan_worker(driver->plan, child, driver->first_sequences[child]);

	mine.gap_ns *= (double)driver->plan->workers;
	mine.end_ns = driver->shared->end_ns;
	mine.latency = &driver->shared->latencies[child];

	int failed = worker_run(driver->bank, &mine);

	/* A worker that exits without detaching would count among the pool's deaths. */
	failed |= bank_close(driver->bank);
	return bp_detach(driver->pool) < 0 ? pool_error() : failed;
}

static void show_progress(struct driver *driver, uint64_t now)
{
	struct latency_sum total;

	latency_collect(&total, driver->shared->latencies, driver->plan->workers);

	struct latency_sum recent = total;

	latency_subtract(&recent, &driver->shown);
	fprintf(stderr, "progress: %.1f s, %.0f tps",
		(double)(now - driver->start_ns) / (double)NS_PER_S,
		per_second(recent.count, now - driver->shown_ns));
	if (recent.count)
		fprintf(stderr, ", latency p50 %.1f us, p99 %.1f us",
			microseconds(latency_percentile(&recent, 50)),
			microseconds(latency_percentile(&recent, 99)));
	fprintf(stderr, ", %" PRIu64 " kills\n", driver->children.killed);
	driver->shown = total;
	driver->shown_ns = now;
}

/*
 * Tells whether a periodic event is due. Missed periods are skipped, and the schedule does not
 * drift.
 */
static bool is_due(uint64_t *next_ns, uint64_t period_ns, uint64_t now)
{
	if (now < *next_ns)
		return false;
	*next_ns = limit_after(now, period_ns - (now - *next_ns) % period_ns);
	return true;
}

/*
 * Tells whether anything was acknowledged since the last kill. If kills came faster than a new
 * worker's first sync, the run would otherwise never end.
 */
static bool has_progressed(const struct driver *driver, uint64_t *seen)
{
	uint64_t before = *seen;

	*seen = 0;
	for (uint32_t i = 0; i < driver->children.size; i++)
		*seen += driver->bank->ledger.file->entries[i].acknowledged;
	return *seen != before;
}

static int supervise(struct driver *driver)
{
	const struct driver_plan *plan = driver->plan;
	uint64_t end = driver->shared->end_ns;
	uint64_t next_progress = limit_after(driver->start_ns, plan->progress_ns);
	uint64_t next_kill = limit_after(driver->start_ns, plan->kill_every_ns);
	uint64_t random = plan->seed;
	uint64_t acknowledged = UINT64_MAX;

	for (uint64_t now = driver->start_ns; now < end && driver->children.running;) {
		if (is_due(&next_kill, plan->kill_every_ns, now) &&
		    has_progressed(driver, &acknowledged))
			children_signal_one(&driver->children, SIGKILL, &random);
		if (children_supervise(&driver->children,
				       earlier(end, earlier(next_progress, next_kill))) ||
		    stop_signal)
			return 1;
		now = now_ns();
		if (is_due(&next_progress, plan->progress_ns, now))
			show_progress(driver, now);
	}
	return 0;
}

static int run_children(struct driver *driver)
{
	driver->children = (struct children){
		.job = work, .arg = driver, .size = (uint32_t)driver->plan->workers};
	for (uint32_t i = 0; i < driver->children.size; i++)
		driver->first_sequences[i] = driver->bank->ledger.file->entries[i].acknowledged;

	int failed = children_start(&driver->children);

	/*
	 * The clock starts once all workers are forked. After a failure end_ns stays 0, so they end
	 * at once.
	 */
	driver->start_ns = driver->shown_ns = now_ns();
	if (!failed)
		driver->shared->end_ns = limit_after(driver->start_ns, driver->plan->duration_ns);
	children_release(&driver->children);
	if (!failed)
		failed = supervise(driver);
	return children_stop(&driver->children) || failed || stop_signal;
}

/* Called twice, it leaves in `counters` what each grew by in between. */
static int difference_counters(bp_pool *pool, uint64_t counters[DRIVER_COUNTERS])
{
	for (size_t i = 0; i < DRIVER_COUNTERS; i++) {
		uint64_t value;

		if (bp_stat(pool, counter_names[i], &value) < 0)
			return pool_error();
		/* A counter that went down was reset meanwhile. */
		counters[i] = value >= counters[i] ? value - counters[i] : value;
	}
	return 0;
}

int driver_run(struct driver_result *result, bp_pool *pool, struct bank *bank,
	       const struct driver_plan *plan)
{
	struct driver driver = {.plan = plan, .pool = pool, .bank = bank};
	size_t bytes = sizeof(struct shared) + plan->workers * sizeof(struct latency);
	uint64_t before = ledger_total(&bank->ledger);

	*result = (struct driver_result){0};
	driver.shared =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (driver.shared == MAP_FAILED)
		return cli_error("cannot map the workers' histograms: %s", strerror(errno));

	int failed = difference_counters(pool, result->counters) || run_children(&driver) ||
		     difference_counters(pool, result->counters);

	result->elapsed_ns = now_ns() - driver.start_ns;
	result->transactions = ledger_total(&bank->ledger) - before;
	result->kills = driver.children.killed;
	latency_collect(&result->latency, driver.shared->latencies, plan->workers);
	munmap(driver.shared, bytes);
	return failed;
}

void driver_describe(const struct driver_result *result, struct table *record)
{
	const struct latency_sum *latency = &result->latency;
	const struct {
		const char *key;
		uint64_t ns;
	} times[] = {
		{"latency_mean_us", latency_mean(latency)},
		{"latency_p50_us", latency_percentile(latency, 50)},
		{"latency_p90_us", latency_percentile(latency, 90)},
		{"latency_p99_us", latency_percentile(latency, 99)},
		{"latency_p999_us", latency_percentile(latency, 99.9)},
		{"latency_max_us", latency->max_ns},
	};

	record_add_real(record, "seconds", (double)result->elapsed_ns / (double)NS_PER_S, 3);
	record_add_number(record, "transactions", COLUMN_NUMBER, result->transactions);
	record_add_real(record, "tps", per_second(result->transactions, result->elapsed_ns), 1);
	for (size_t i = 0; i < ARRAY_COUNT(times); i++)
		record_add_real(record, times[i].key,
				latency->count ? microseconds(times[i].ns) : NAN, 1);
	record_add_number(record, "kills", COLUMN_NUMBER, result->kills);
	for (size_t i = 0; i < DRIVER_COUNTERS; i++)
		record_add_number(record, counter_names[i], COLUMN_NUMBER, result->counters[i]);
}
