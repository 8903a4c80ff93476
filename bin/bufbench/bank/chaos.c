/* Runs the bank while its processes are killed or stopped at random. */
#include "chaos.h"

#include <bufpool-admin.h>
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "antics.h"
#include "bin/bufbench/children.h"
#include "bin/bufbench/random.h"
#include "bin/common/cli.h"

#define HANG_S 60
#define POLL_NS (100 * NS_PER_US) /* Between checks of the workers' progress. */
#define SHORTEST_STOP_NS (200 * NS_PER_US)
/* After this time, waiters sleep for their longest interval. */
#define LONG_STOP_NS (30 * NS_PER_MS)
#define LONG_STOP_ODDS 32
#define CHECKPOINT_ODDS 100 /* One in so many of bgwriter's rounds is a checkpoint. */
#define TIER_OFF_ODDS 400   /* One in so many turns the compressed tier off. */
#define BGWRITER_DELAY_US 1000
#define RESIZE_GAP_NS (2 * NS_PER_MS) /* The longest pause between resizes. */
#define BUFFERS_PER_CHILD 8	      /* No shrink leaves fewer, so that workers find a buffer. */

/* The workers share this with the parent. */
struct shared {
	_Atomic uint64_t last_commit_ns;
	_Atomic uint64_t longest_stall_ns;
	_Atomic uint64_t resumed_ns[MAX_WORKERS]; /* The first commit since the parent zeroed it. */
	struct antics antics;
};

/* The children are the workers, then the background writer, then the resizer. */
struct chaos {
	const struct driver_plan *plan;
	bp_pool *pool;
	struct bank *bank;
	struct shared *shared;
	struct children children;
	uint64_t random;
	uint64_t tier_bytes;
	uint64_t fewest_buffers;
	uint64_t most_buffers;
	uint64_t kills;
	uint64_t bgwriter_kills;
	uint64_t resizer_kills;
	uint64_t stops;
	uint64_t longest_stop_ns;
	struct latency resumes;
	pid_t killed_pids[MAX_WORKERS + 2]; /* Killed, but perhaps not yet gone. */
	pid_t victim;
	bool waiting[MAX_WORKERS]; /* Which workers wait for the victim. */
};

static void raise_to(_Atomic uint64_t *value, uint64_t least)
{
	uint64_t seen = *value;

	while (seen < least && !atomic_compare_exchange_weak(value, &seen, least)) {
	}
}

/* The stall is recorded before the commit time, so that a kill in between does not hide it. */
static void end_stall(struct shared *shared, uint64_t now)
{
	uint64_t last = shared->last_commit_ns;

	if (now > last)
		raise_to(&shared->longest_stall_ns, now - last);
	raise_to(&shared->last_commit_ns, now);
}

static void note_commit(uint32_t worker, uint64_t now, void *arg)
{
	struct shared *shared = arg;

	if (!shared->resumed_ns[worker])
		shared->resumed_ns[worker] = now;
	end_stall(shared, now);
}

/*
 * Sometimes turns the compressed tier off, and always restores its size, since the previous
 * bgwriter may have been killed while resizing it.
 */
static int toggle_tier(const struct chaos *chaos, uint64_t *random)
{
	int err = random_below(random, TIER_OFF_ODDS) ? 0 : bp_resize_tier(chaos->pool, 0);

	return err < 0 ? err : bp_resize_tier(chaos->pool, chaos->tier_bytes);
}

static int write_in_background(const struct chaos *chaos)
{
	bp_pool *pool = chaos->pool;
	uint64_t random = random_seed();
	bp_writer *writer;
	int result = bp_writer_open(pool, &writer);

	if (result < 0)
		return pool_error();
	/* This process is killed too soon for a timed checkpoint, so it makes them at random. */
	while (result >= 0 && !stop_signal && (result = toggle_tier(chaos, &random)) == 0)
		result = random_below(&random, CHECKPOINT_ODDS) ? bp_writer_step(writer)
								: bp_checkpoint(pool);
	bp_writer_close(writer);
	return result < 0 ? pool_error() : 0;
}

static int cancel_on_signal(const struct bp_resize_progress *progress, void *arg)
{
	(void)progress;
	(void)arg;
	return stop_signal;
}

static int resize_at_random(const struct chaos *chaos)
{
	uint64_t random = random_seed();

	while (!stop_signal) {
		uint64_t buffers =
			chaos->fewest_buffers +
			random_below(&random, chaos->most_buffers - chaos->fewest_buffers + 1);
		int err = bp_resize(chaos->pool, (int64_t)(buffers * bp_page_size(chaos->pool)), 0,
				    cancel_on_signal, NULL);

		/* bp_resize() gives EBUSY while a killed resizer's work is being repaired. */
		if (err < 0 && err != -EBUSY && err != -ECANCELED && err != -ENOSPC &&
		    err != -ENOMEM)
			return pool_error();
		sleep_until(now_ns() + random_below(&random, RESIZE_GAP_NS));
	}
	return 0;
}

/* The resizer ranges from a quarter of the pool's first size to twice that size. */
static int choose_sizes(struct chaos *chaos)
{
	uint64_t needed = BUFFERS_PER_CHILD * (chaos->plan->workers + 2);
	uint64_t buffers;
	uint64_t max_bytes;

	if (bp_stat(chaos->pool, "buffers", &buffers) < 0 ||
	    bp_stat(chaos->pool, "max_size_bytes", &max_bytes) < 0)
		return pool_error();

	uint64_t max = max_bytes / bp_page_size(chaos->pool);

	needed = needed < buffers ? needed : buffers;
	chaos->fewest_buffers = buffers / 4 > needed ? buffers / 4 : needed;
	chaos->most_buffers = 2 * buffers < max ? 2 * buffers : max;
	return 0;
}

static int work(uint32_t child, void *arg)
{
	struct chaos *chaos = arg;

	if (child == chaos->plan->workers)
		return write_in_background(chaos);
	if (child > chaos->plan->workers)
		return resize_at_random(chaos);
	return antics_run(&chaos->shared->antics, chaos->bank,
			  &(struct worker_plan){
				  .number = child,
				  .seed = chaos->plan->seed,
				  .last_sequence = NEVER,
				  .end_ns = NEVER,
				  .on_commit = note_commit,
				  .arg = chaos->shared,
			  });
}

static int supervise_until(struct chaos *chaos, uint64_t time_ns)
{
	do
		if (children_supervise(&chaos->children, time_ns) || stop_signal)
			return 1;
	while (now_ns() < time_ns);
	return 0;
}

/* Waits until `clock` is past `since_ns`. */
static int await_commit(struct chaos *chaos, const _Atomic uint64_t *clock, uint64_t since_ns)
{
	/* Polls are counted, not timed, so that a suspended run is not taken for a hung one. */
	for (uint64_t polls = 0; *clock <= since_ns; polls++) {
		if (polls > HANG_S * NS_PER_S / POLL_NS)
			return cli_error("workers hang: no commit for over %d s", HANG_S);
		if (supervise_until(chaos, now_ns() + POLL_NS))
			return 1;
	}
	return 0;
}

static void kill_child(struct chaos *chaos, uint32_t child)
{
	/* A worker that has just exited by itself does not count as a kill. */
	if (children_has_ended(&chaos->children, child))
		return;
	chaos->killed_pids[child] = chaos->children.pids[child];
	chaos->kills++;
	chaos->bgwriter_kills += child == chaos->plan->workers;
	chaos->resizer_kills += child > chaos->plan->workers;
	children_signal(&chaos->children, child, SIGKILL);
}

static int note_waiter(const struct bp_thread_info *thread, void *arg)
{
	struct chaos *chaos = arg;

	if (thread->blocker_pid != chaos->victim)
		return 0;
	for (uint32_t worker = 0; worker < chaos->plan->workers; worker++) {
		if (chaos->children.pids[worker] == thread->pid &&
		    chaos->killed_pids[worker] != thread->pid &&
		    !chaos->shared->antics.busy[worker]) {
			chaos->waiting[worker] = true;
			chaos->shared->resumed_ns[worker] = 0;
		}
	}
	return 0;
}

/*
 * Kills a child, and times how soon its waiters commit again. The child is stopped, so its waiters
 * can be listed. No other fault is injected meanwhile.
 */
static int kill_and_time(struct chaos *chaos, uint32_t child)
{
	memset(chaos->waiting, 0, sizeof(chaos->waiting));
	chaos->victim = chaos->children.pids[child];
	if (bp_threads(chaos->pool, note_waiter, chaos) < 0)
		return pool_error();

	/*
	 * The moment of the exit cannot be seen. This time is earlier, so the results err on the
	 * long side.
	 */
	uint64_t killed_ns = now_ns();

	kill_child(chaos, child);
	for (uint32_t worker = 0; worker < chaos->plan->workers; worker++) {
		const _Atomic uint64_t *resumed_ns = &chaos->shared->resumed_ns[worker];

		if (!chaos->waiting[worker])
			continue;
		if (await_commit(chaos, resumed_ns, 0))
			return 1;
		/* A commit before the kill means that the victim had already released the page. */
		if (*resumed_ns > killed_ns)
			latency_add(&chaos->resumes, *resumed_ns - killed_ns);
	}
	return 0;
}

static int stop_child(struct chaos *chaos, uint32_t child, bool then_kill)
{
	bool is_long = random_below(&chaos->random, LONG_STOP_ODDS) == 0;
	uint64_t extra_ns = random_below(&chaos->random, is_long ? LONG_STOP_NS : NS_PER_MS);
	uint64_t start = now_ns();

	children_signal(&chaos->children, child, SIGSTOP);
	chaos->stops++;
	if (supervise_until(chaos, start + SHORTEST_STOP_NS + extra_ns))
		return 1;

	uint64_t length = now_ns() - start;

	if (length > chaos->longest_stop_ns)
		chaos->longest_stop_ns = length;
	if (then_kill)
		return kill_and_time(chaos, child);
	children_signal(&chaos->children, child, SIGCONT);
	return 0;
}

/* Of eight faults, one is a stop, two are a stop and a timed kill, and five are a sudden kill. */
static int inject_fault(struct chaos *chaos)
{
	uint32_t child = (uint32_t)random_below(&chaos->random, chaos->children.size);
	uint64_t fault = random_below(&chaos->random, 8);

	if (chaos->killed_pids[child] == chaos->children.pids[child])
		return supervise_until(chaos, now_ns() + POLL_NS);
	if (fault < 3)
		return stop_child(chaos, child, fault > 0);
	kill_child(chaos, child);
	if (supervise_until(chaos, now_ns() + random_below(&chaos->random, NS_PER_MS)))
		return 1;
	/* Sometimes the next fault comes during the repair, and may hit the repairer. */
	return fault == 3 ? 0 : await_commit(chaos, &chaos->shared->last_commit_ns, now_ns());
}

static int run_children(struct chaos *chaos, uint64_t *elapsed_ns)
{
	const struct driver_plan *plan = chaos->plan;

	chaos->children = (struct children){
		.job = work, .arg = chaos, .size = (uint32_t)plan->workers + 2, .endless = true};

	int failed = children_start(&chaos->children);
	uint64_t start = now_ns();

	chaos->shared->last_commit_ns = start;
	children_release(&chaos->children);
	while (!failed && (!plan->kills || chaos->kills < plan->kills) &&
	       (!plan->duration_ns || now_ns() - start < plan->duration_ns))
		failed = inject_fault(chaos);
	/* The workers must commit after the last fault too. */
	failed = failed || await_commit(chaos, &chaos->shared->last_commit_ns, now_ns());
	*elapsed_ns = now_ns() - start;
	return children_stop(&chaos->children) || failed || stop_signal;
}

/* The children of killed workers become ours to reap, and must end before the audit. */
static int run_family(struct chaos *chaos, uint64_t *elapsed_ns)
{
	int family[2]; /* Every descendant has the pipe's writing end. */
	char byte;

	if (pipe2(family, O_CLOEXEC) < 0)
		return cli_error("cannot start workers: %s", strerror(errno));
	prctl(PR_SET_CHILD_SUBREAPER, 1);

	int failed = run_children(chaos, elapsed_ns);

	close(family[1]);
	while (!failed && read(family[0], &byte, 1) < 0 && errno == EINTR)
		failed = stop_signal != 0;
	close(family[0]);
	return failed || (chaos->shared->antics.failed && cli_error("a worker's child failed"));
}

static void add_time(struct table *record, const char *key, uint64_t ns, bool known)
{
	record_add_real(record, key, known ? (double)ns / (double)NS_PER_US : NAN, 1);
}

static void describe(const struct chaos *chaos, struct table *record)
{
	static const char *const antic_keys[ANTIC_COUNT] = {[ANTIC_FORK] = "forks",
							    [ANTIC_EXEC] = "execs",
							    [ANTIC_EXIT] = "exits",
							    [ANTIC_CANCEL] = "cancels"};
	struct latency_sum resumes;

	latency_collect(&resumes, &chaos->resumes, 1);
	record_add_number(record, "kills", COLUMN_NUMBER, chaos->kills);
	record_add_number(record, "bgwriter_kills", COLUMN_NUMBER, chaos->bgwriter_kills);
	record_add_number(record, "resizer_kills", COLUMN_NUMBER, chaos->resizer_kills);
	record_add_number(record, "stops", COLUMN_NUMBER, chaos->stops);
	for (int antic = 0; antic < ANTIC_COUNT; antic++)
		record_add_number(record, antic_keys[antic], COLUMN_NUMBER,
				  chaos->shared->antics.counts[antic]);
	add_time(record, "longest_stop_us", chaos->longest_stop_ns, chaos->stops);
	add_time(record, "longest_stall_us", chaos->shared->longest_stall_ns, true);
	record_add_number(record, "resumes", COLUMN_NUMBER, resumes.count);
	add_time(record, "resume_p50_us", latency_percentile(&resumes, 50), resumes.count);
	add_time(record, "resume_p90_us", latency_percentile(&resumes, 90), resumes.count);
	add_time(record, "resume_p99_us", latency_percentile(&resumes, 99), resumes.count);
	add_time(record, "resume_max_us", resumes.max_ns, resumes.count);
}

static int run_and_describe(struct chaos *chaos, struct table *record)
{
	uint64_t acknowledged = ledger_total(&chaos->bank->ledger);
	uint64_t evicted_before;
	uint64_t evicted;
	uint64_t tier_hits;
	uint64_t resizes;
	uint64_t elapsed_ns = 0;

	/* The checkpoint interval bounds bgwriter's sleep, should it miss the signal to end. */
	if (bp_set(chaos->pool, "bgwriter_delay", BGWRITER_DELAY_US) < 0 ||
	    bp_set(chaos->pool, "checkpoint_interval", NS_PER_S / NS_PER_US) < 0 ||
	    bp_stat(chaos->pool, "compress_bytes", &chaos->tier_bytes) < 0 ||
	    bp_stat(chaos->pool, "evictions", &evicted_before) < 0)
		return pool_error();
	if (choose_sizes(chaos) || run_family(chaos, &elapsed_ns))
		return 1;
	if (bp_stat(chaos->pool, "evictions", &evicted) < 0 ||
	    bp_stat(chaos->pool, "compress_hits", &tier_hits) < 0 ||
	    bp_stat(chaos->pool, "resizes", &resizes) < 0)
		return pool_error();
	record_add_real(record, "seconds", (double)elapsed_ns / (double)NS_PER_S, 3);
	record_add_number(record, "transactions", COLUMN_NUMBER,
			  ledger_total(&chaos->bank->ledger) - acknowledged);
	record_add_number(record, "evictions", COLUMN_NUMBER, evicted - evicted_before);
	record_add_number(record, "compress_hits", COLUMN_NUMBER, tier_hits);
	record_add_number(record, "resizes", COLUMN_NUMBER, resizes);
	describe(chaos, record);
	return 0;
}

int chaos_run(bp_pool *pool, struct bank *bank, const struct driver_plan *plan,
	      struct table *record)
{
	struct chaos chaos = {.plan = plan, .pool = pool, .bank = bank, .random = plan->seed};

	chaos.shared = mmap(NULL, sizeof(struct shared), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (chaos.shared == MAP_FAILED)
		return cli_error("cannot map the workers' clocks: %s", strerror(errno));

	int failed = run_and_describe(&chaos, record);

	munmap(chaos.shared, sizeof(struct shared));
	return failed;
}

static void report_problem(const char *problem, void *arg)
{
	(void)arg;
	cli_warn("check: %s", problem);
}

int chaos_check(bp_pool *pool, struct table *record)
{
	int problems = bp_check(pool, report_problem, NULL);

	if (problems < 0)
		return pool_error();
	record_add_number(record, "check_problems", COLUMN_NUMBER, (uint64_t)problems);
	return problems ? cli_error("the pool's check failed") : 0;
}
