/* The cliff experiment: measures hits as files that are scanned repeatedly outgrow the pool. */
#include <stdatomic.h>

#include "harness.h"

#define PROCESSES 500
#define FEW_PROCESSES 10
#define FILE_PAGES (MIB / PAGE_BYTES)
#define WARM_PASSES 3
#define PASSES 2

/*
 * All processes finish a pass before any starts the next. Otherwise a process would repeat its scan
 * within its time slice, and hit in a pool of any size.
 */
struct barrier {
	_Atomic uint32_t arrivals;
	sem_t gates[2];
	sem_t turns[FEW_PROCESSES];
};

struct scanners {
	struct harness *harness;
	struct trial *trial;
	uint32_t count;
};

struct file_name {
	char text[16];
};

static struct file_name name_of(uint32_t child)
{
	struct file_name name;

	snprintf(name.text, sizeof(name.text), "%u", child);
	return name;
}

/* The last process to arrive starts or stops the measurement. */
static int finish_pass(const struct scanners *scanners, int pass)
{
	struct barrier *barrier = scanners->harness->shared;
	bp_pool *pool = scanners->harness->fixtures->pool;

	if (++barrier->arrivals % scanners->count)
		return semaphore_wait(&barrier->gates[pass % 2]);
	if ((pass == WARM_PASSES && trial_begin(scanners->trial, pool)) ||
	    (pass == WARM_PASSES + PASSES && trial_end(scanners->trial, pool)))
		return 1;
	for (uint32_t i = 1; i < scanners->count; i++)
		sem_post(&barrier->gates[pass % 2]);
	return 0;
}

/* A few processes scan in a fixed order, or the scheduler's order would decide the result. */
static int await_turn(const struct scanners *scanners, uint32_t child)
{
	struct barrier *barrier = scanners->harness->shared;

	return scanners->count == FEW_PROCESSES && child > 0 &&
	       semaphore_wait(&barrier->turns[child]);
}

static void pass_turn(const struct scanners *scanners, uint32_t child)
{
	struct barrier *barrier = scanners->harness->shared;

	if (scanners->count == FEW_PROCESSES && child + 1 < FEW_PROCESSES)
		sem_post(&barrier->turns[child + 1]);
}

static int scan_own_file(uint32_t child, void *arg)
{
	const struct scanners *scanners = arg;
	bool pin = FIGURE(scanners->trial, pin) > 0;
	bp_file *file;
	bp_page pinned;
	int failed = 0;

	if (fixture_file(scanners->harness->fixtures, scanners->harness->dir, name_of(child).text,
			 BP_RDONLY | trial_io(scanners->trial), &file) ||
	    (pin && cli_status(bp_get(file, 0, BP_PIN, &pinned))))
		return 1;
	for (int pass = 1; pass <= WARM_PASSES + PASSES && !failed; pass++) {
		failed = await_turn(scanners, child);
		for (uint64_t number = 0; number < FILE_PAGES && !failed; number++)
			failed = page_visit(file, number);
		pass_turn(scanners, child);
		failed = failed || finish_pass(scanners, pass);
	}
	if (pin)
		bp_put(&pinned);
	return failed;
}

/* With fewer processes the pool shrinks in proportion. */
static void add(struct harness *harness, bool direct, const char *policy, uint64_t mib, bool pin)
{
	struct trial *trial = trial_add(harness, direct);
	uint64_t processes = harness->quick ? FEW_PROCESSES : direct ? 25 : PROCESSES;
	uint64_t buffers = mib * FILE_PAGES * processes / PROCESSES;

	LABEL(trial, policy) = policy;
	FIGURE(trial, processes) = (double)processes;
	FIGURE(trial, buffers) = (double)buffers;
	FIGURE(trial, size_bytes) = (double)(buffers * PAGE_BYTES);
	FIGURE(trial, pin) = pin;
}

static int plan_slope(struct harness *harness)
{
	static const uint64_t sizes[] = {32, 64, 128, 256, 384, 448, 512, 576, 1024, 2048};

	for (size_t i = 0; i < 2 * ARRAY_COUNT(sizes); i++)
		add(harness, false, "density", sizes[i / 2], i % 2);
	return 0;
}

static int plan_direct(struct harness *harness)
{
	static const uint64_t sizes[] = {256, 448, 576};

	for (size_t i = 0; i < 2 * ARRAY_COUNT(sizes) && harness->io_kinds > 1; i++)
		add(harness, true, i % 2 ? "clock" : "density", sizes[i / 2], false);
	return 0;
}

static int run(struct harness *harness, struct trial *trial)
{
	struct scanners scanners = {harness, trial, (uint32_t)FIGURE(trial, processes)};
	struct barrier *barrier = harness->shared;

	for (uint32_t child = 0; child < scanners.count; child++)
		if (numbered_file_create(harness->dir, name_of(child).text, FILE_PAGES))
			return 1;
	for (size_t i = 0; i < FEW_PROCESSES; i++)
		sem_init(&barrier->turns[i], 1, 0);
	sem_init(&barrier->gates[0], 1, 0);
	sem_init(&barrier->gates[1], 1, 0);
	return fixture_open(harness, harness->fixtures, (uint64_t)FIGURE(trial, buffers),
			    LABEL(trial, policy)) ||
	       parallel_run(harness->fixtures, NULL, scanners.count, scan_own_file, &scanners);
}

#define COLUMNS "size_bytes,policy,processes,pin,direct,hits,misses,seconds,hit_percent"

static const struct part slope = {
	{"slope", "each process scans its own file of 1 MiB, again and again", COLUMNS,
	 FIG_hit_percent},
	1,
	plan_slope,
	run,
};

static const struct part direct = {
	{"direct", "fewer processes, under BP_DIRECT and beside clock", COLUMNS, FIG_seconds},
	1,
	plan_direct,
	run,
};

const struct part *const cliff_parts[] = {&slope, &direct, NULL};
