/* Reading the advice that bgwriter publishes. Its fields are hints, and no lock guards them. */
#include "lib/bgwriter/advice.h"

#include "lib/base/error.h"
#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/base/clock.h"
#include "shm/base/wakeup.h"
#include "shm/lock/role.h"

#define FEWEST_GETS 10000.0
#define ANSWER_NS (500 * MILLISECOND_NS)

/*
 * A size is as good as the best if its miss ratio is higher by at most TOLERANCE, or by at most
 * RELATIVE_TOLERANCE of the best ratio.
 */
#define TOLERANCE 0.002
#define RELATIVE_TOLERANCE 0.05

/*
 * Recommends the smallest size that is as good as any. Until the simulators are warm they cannot
 * show that less would do, so it then starts at the present size.
 */
static void recommend(const struct segment *seg, struct curve *curve)
{
	double best = 1;

	for (uint32_t i = 0; i < curve->count && curve->buffers[i] <= seg->geometry.max_buffers;
	     i++)
		best = curve->miss_ratios[i] < best ? curve->miss_ratios[i] : best;
	curve->tolerance =
		best * RELATIVE_TOLERANCE > TOLERANCE ? best * RELATIVE_TOLERANCE : TOLERANCE;
	curve->recommended = curve->warm ? 0 : curve->current;
	while (curve->miss_ratios[curve->recommended] > best + curve->tolerance &&
	       curve->recommended + 1 < curve->count &&
	       curve->buffers[curve->recommended + 1] <= seg->geometry.max_buffers)
		curve->recommended++;
}

bool curve_read(const struct segment *seg, struct curve *curve)
{
	const struct advice *advice = &seg->header->advice;
	uint32_t present = buffer_count(seg);

	*curve = (struct curve){.gets = PEEK(advice->gets), .warm = PEEK(advice->warm)};
	if (PEEK(advice->buffers) != present)
		curve->gets = 0;
	if (!(curve->gets >= FEWEST_GETS && curve->gets >= present))
		return false;
	for (uint32_t i = 0; i < ADVICE_POINTS; i++) {
		const struct advice_point *point = &advice->points[i];
		double miss_ratio = PEEK(point->misses) / curve->gets;

		curve->buffers[curve->count] = PEEK(point->buffers);
		if (!curve->buffers[curve->count])
			continue;
		if (curve->buffers[curve->count] == present)
			curve->current = curve->count;
		curve->miss_ratios[curve->count] = miss_ratio < 1 ? miss_ratio : 1;
		curve->write_ratios[curve->count++] = PEEK(point->writes) / curve->gets;
	}
	recommend(seg, curve);
	return curve->count > 0;
}

/* Asks bgwriter to simulate the latest traffic. If it is stopped or busy, older figures serve. */
static void ask_bgwriter(struct header *header)
{
	uint32_t request = atomic_fetch_add(&header->advice.requests, 1) + 1;
	uint64_t deadline = monotonic_ns() + ANSWER_NS;

	wakeup_now(header);
	for (uint64_t now; (now = monotonic_ns()) < deadline;) {
		uint32_t answered = atomic_load(&header->advice.answered);

		if ((int32_t)(answered - request) >= 0)
			break;
		futex_sleep(&header->advice.answered, answered, (int64_t)(deadline - now));
	}
}

int bp_advise(bp_pool *pool, int (*visit)(const struct bp_advice *advice, void *arg), void *arg)
{
	NO_CANCEL();
	struct curve curve;
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	struct segment *seg = &pool->seg;

	if (!setting(seg, SETTING_advice))
		return fail(-ENODATA, "advice is switched off in pool %s; set `advice` to 1",
			    pool->name);
	if (role_is_taken(seg, ROLE_BGWRITER) == 0)
		return fail(-ESRCH,
			    "no advice: bgwriter, which computes it, is not running for pool %s",
			    pool->name);
	ask_bgwriter(seg->header);
	if (!curve_read(seg, &curve))
		return fail(
			-ENODATA,
			"no advice yet: too little traffic, %.0f gets of the %.0f needed, since "
			"bgwriter started or the size, the policy or the counters changed",
			curve.gets,
			buffer_count(seg) > FEWEST_GETS ? buffer_count(seg) : FEWEST_GETS);
	for (uint32_t i = 0; i < curve.count && result == 0; i++)
		result = visit(
			&(struct bp_advice){
				.size_bytes = (uint64_t)curve.buffers[i] << seg->page_shift,
				.miss_ratio = curve.miss_ratios[i],
				.writes_per_get = curve.write_ratios[i],
				.gets = (uint64_t)curve.gets,
				.current = i == curve.current,
				.recommended = i == curve.recommended,
				.warm = curve.warm,
			},
			arg);
	return result;
}
