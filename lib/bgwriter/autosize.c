/* Resizing the pool as the advice says. */
#include "lib/bgwriter/autosize.h"

#include "lib/admin/resize.h"
#include "lib/bgwriter/advice.h"

/*
 * Returns the size that the advice calls for. A growth must gain twice the tolerance, and a shrink
 * may lose only half of it, so that a step is never undone on the same traffic.
 */
static uint64_t size_called_for(const struct segment *seg, uint64_t min, uint64_t max)
{
	struct curve curve;
	uint64_t present = buffer_count(seg);

	if (!curve_read(seg, &curve))
		return present;
	uint32_t top = curve.current;

	while (top + 1 < curve.count && curve.buffers[top] < max)
		top++;
	double best = curve.miss_ratios[curve.current];

	for (uint32_t i = 0; i <= top; i++)
		best = curve.miss_ratios[i] < best ? curve.miss_ratios[i] : best;

	bool too_small = curve.miss_ratios[curve.current] > best + 2 * curve.tolerance;
	uint32_t choice = too_small || !curve.warm ? curve.current : 0;

	while (choice < (too_small ? top : curve.current) &&
	       curve.miss_ratios[choice] > best + curve.tolerance / 2)
		choice++;
	return curve.buffers[choice] > min ? curve.buffers[choice] : min;
}

int autosize_step(struct adviser *adviser, struct session *session)
{
	struct segment *seg = session->thread.seg;
	uint64_t present = buffer_count(seg);
	uint64_t max = least(setting(seg, SETTING_autosize_max) >> seg->page_shift,
			     seg->geometry.max_buffers);
	uint64_t min = least(setting(seg, SETTING_autosize_min) >> seg->page_shift, max);
	uint64_t now = monotonic_ns();

	if (max < MIN_BUFFERS) {
		adviser->trend = 0;
		return 0;
	}
	min = min > MIN_BUFFERS ? min : MIN_BUFFERS;

	uint64_t wanted = least(size_called_for(seg, min, max), max);

	wanted = wanted > min ? wanted : min;

	int trend = (wanted > present) - (wanted < present);

	if (trend != adviser->trend) {
		adviser->trend = trend;
		adviser->trend_ns = now;
	}
	if (trend == 0 || now - adviser->trend_ns < setting(seg, SETTING_autosize_delay) * 1000)
		return 0;
	adviser->trend = 0;
	return resize_pool(session, (int64_t)(wanted << seg->page_shift), 0, NULL, NULL);
}
