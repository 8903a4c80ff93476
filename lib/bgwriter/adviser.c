/*
 * Computing the advice, in bgwriter.
 *
 * Only bgwriter writes the published counts, which are hints. A new bgwriter starts them afresh.
 */
#include "lib/bgwriter/adviser.h"

#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/base/slot.h"
#include "shm/watch/sample.h"

/* The least size of the simulator for the pool's present size, unless the pool is smaller. */
#define SMALLEST_SIMULATOR 1024
#define BATCH 4096
#define LAST_EVENT 0x40000000U /* Start afresh before the epochs wrap. */

/*
 * A budget, counted in events, limits the sampling. Simulating costs far more than a hit, so a pool
 * that only hits is sampled in rare, long periods. Real misses are costly anyway, and add to the
 * budget.
 */
#define RESUME_BUDGET 50000.0 /* Sampling resumes once the budget reaches this. */
#define FULL_BUDGET 200000.0
#define BUDGET_A_SECOND 10000.0
#define BUDGET_A_SAMPLED_MISS 16.0

#define WARM_MISS_RATIO 0.002

/* The sizes that are simulated, in eighths of the present size. */
static const uint32_t eighths[ADVICE_POINTS] = {1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64};

static void clear_counts(struct advice *advice)
{
	POKE(advice->gets, 0);
	for (uint32_t i = 0; i < ADVICE_POINTS; i++) {
		POKE(advice->points[i].misses, 0);
		POKE(advice->points[i].writes, 0);
	}
}

void adviser_stop(struct segment *seg)
{
	sample_stop(seg);
	POKE(seg->header->advice.buffers, 0);
}

void adviser_free(struct adviser *adviser)
{
	for (uint32_t i = 0; i < ADVICE_POINTS; i++)
		simulator_free(&adviser->simulators[i]);
	adviser->buffers = 0;
}

static void resume(struct adviser *adviser, struct segment *seg)
{
	adviser->paused = false;
	adviser->gets = sample_gets(seg);
	adviser->recycled = counter_sum(seg, COUNT_ring_reuses);
	sample_resume(seg);
}

static void restart(struct adviser *adviser, struct segment *seg)
{
	struct advice *advice = &seg->header->advice;
	uint32_t buffers = buffer_count(seg);

	adviser_stop(seg);
	adviser_free(adviser);
	*adviser = (struct adviser){
		.policy = PEEK(seg->header->policy.kind),
		.shift = 31 - (uint32_t)__builtin_clz(buffers / SMALLEST_SIMULATOR | 1),
		.resets = PEEK(advice->resets),
		.budget = RESUME_BUDGET,
		.round_ns = monotonic_ns(),
		.misses = counter_sum(seg, COUNT_misses),
	};
	clear_counts(advice);
	POKE(advice->warm, 0);
	for (uint32_t i = 0; i < ADVICE_POINTS; i++) {
		uint64_t size = (uint64_t)buffers * eighths[i] / 8;

		POKE(advice->points[i].buffers, size < MIN_BUFFERS ? 0 : size);
		/* Without memory there is no advice, until the next round's attempt. */
		if (size >= MIN_BUFFERS &&
		    simulator_init(&adviser->simulators[i], (uint32_t)(size >> adviser->shift),
				   adviser->policy) < 0)
			return;
	}
	adviser->buffers = buffers;
	POKE(advice->buffers, buffers);
	sample_start(seg, adviser->shift, (buffers >> adviser->shift) / 64 + 2);
	resume(adviser, seg);
}

/*
 * Runs the simulators on the events that are queued now, and returns how many. Later events wait,
 * since they belong to gets that are not yet counted.
 */
static uint32_t simulate(struct adviser *adviser, struct segment *seg)
{
	uint64_t events[BATCH];
	uint32_t backlog = (uint32_t)least(sample_backlog(seg), SAMPLE_QUEUE + BATCH);
	uint32_t total = 0;

	for (uint32_t count = BATCH; count == BATCH; total += count) {
		count = sample_drain(seg, events, (uint32_t)least(BATCH, backlog - total));
		for (uint32_t i = 0; i < ADVICE_POINTS; i++)
			if (adviser->simulators[i].size)
				simulator_run(&adviser->simulators[i], events, count);
	}
	return total;
}

/*
 * Decides whether the advice is warm: the largest simulator is full, or meets almost no new pages.
 * Until then, misses on first uses hide the effect of the size.
 */
static void judge_warmth(struct adviser *adviser, struct advice *advice, uint64_t gets)
{
	const struct simulator *largest = &adviser->simulators[ADVICE_POINTS - 1];

	adviser->window_gets += gets;
	adviser->window_misses += largest->misses;
	if (adviser->window_gets >> adviser->shift < 2000 + 2 * (uint64_t)largest->used)
		return;
	POKE(advice->warm, largest->used == largest->size ||
				   (double)(adviser->window_misses << adviser->shift) <
					   WARM_MISS_RATIO * (double)adviser->window_gets);
	adviser->window_gets = 0;
	adviser->window_misses = 0;
}

/*
 * Adds the simulators' counts to the advice, in which old traffic fades. Pages that scans recycle
 * are not sampled, and count as misses at every size.
 */
static void publish(struct adviser *adviser, struct segment *seg, uint64_t gets_now, double seconds)
{
	struct advice *advice = &seg->header->advice;
	uint64_t gets = gets_now > adviser->gets ? gets_now - adviser->gets : 0;
	uint64_t recycled = counter_sum(seg, COUNT_ring_reuses);
	double unsampled = (double)least(recycled - adviser->recycled, gets);
	double memory = (double)setting(seg, SETTING_advice_memory) / 1e6;
	double fading = gets ? memory / (memory + seconds) : 1;

	judge_warmth(adviser, advice, gets);
	POKE(advice->gets, PEEK(advice->gets) * fading + (double)gets);
	for (uint32_t i = 0; i < ADVICE_POINTS; i++) {
		struct simulator *sim = &adviser->simulators[i];
		struct advice_point *point = &advice->points[i];

		POKE(point->misses, PEEK(point->misses) * fading + unsampled +
					    (double)(sim->misses << adviser->shift));
		POKE(point->writes,
		     PEEK(point->writes) * fading + (double)(sim->writes << adviser->shift));
		sim->misses = 0;
		sim->writes = 0;
	}
	adviser->gets += gets;
	adviser->recycled = recycled;
}

static bool process_samples(struct adviser *adviser, struct segment *seg)
{
	struct header *header = seg->header;
	uint64_t now = monotonic_ns();
	uint64_t misses = counter_sum(seg, COUNT_misses);
	double seconds = (double)(now - adviser->round_ns) / 1e9;
	uint32_t events = 0;

	adviser->budget += seconds * BUDGET_A_SECOND + (double)(misses - adviser->misses) *
							       BUDGET_A_SAMPLED_MISS /
							       (1U << adviser->shift);
	adviser->budget = adviser->budget < FULL_BUDGET ? adviser->budget : FULL_BUDGET;
	adviser->misses = misses;
	adviser->round_ns = now;
	if (!adviser->paused) {
		if (adviser->budget < 0)
			sample_stop(seg);

		/* Only the gets made while sampling was on count. */
		uint64_t gets = sample_gets(seg);

		adviser->paused = !atomic_load(&header->policy.sample_epoch);
		if (adviser->paused)
			gets = PEEK(header->sampling.gets_at_stop);
		events = simulate(adviser, seg);
		adviser->budget -= events;
		/* The workers outran bgwriter, so they need the processors: empty the budget. */
		if (adviser->paused && adviser->budget > 0)
			adviser->budget = 0;
		publish(adviser, seg, gets, seconds);
	}
	if (adviser->paused && adviser->budget >= RESUME_BUDGET)
		resume(adviser, seg);
	return events > 0 || adviser->paused;
}

bool adviser_round(struct adviser *adviser, struct segment *seg)
{
	struct header *header = seg->header;
	uint32_t requests = atomic_load(&header->advice.requests);
	uint32_t resets = atomic_load(&header->advice.resets);
	bool busy = false;

	if (!setting(seg, SETTING_advice)) {
		adviser_stop(seg);
		adviser_free(adviser);
	} else if (adviser->buffers != buffer_count(seg) ||
		   adviser->policy != PEEK(header->policy.kind) ||
		   PEEK(header->sampling.head) > LAST_EVENT) {
		restart(adviser, seg);
	}
	if (adviser->buffers)
		busy = process_samples(adviser, seg);
	if (adviser->resets != resets) {
		adviser->resets = resets;
		clear_counts(&header->advice);
	}
	if (atomic_exchange(&header->advice.answered, requests) != requests)
		futex_wake_all(&header->advice.answered);
	return busy;
}
