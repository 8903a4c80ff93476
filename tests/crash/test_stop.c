/* Stops each operation at each crash point, and has another process work meanwhile. */
#include "crash_points.h"

#include <time.h>

/*
 * Whatever its time limit, a call waits 50 ms for a spinlock. To spare thousands of such waits,
 * the linker gives the library a clock that runs fast.
 */
#define CLOCK_SPEED 50
#define SECOND 1000000000L

static bool hurrying; /* This is false while Check reads the same clock. */

int __real_clock_gettime(clockid_t clock, struct timespec *now);
int __wrap_clock_gettime(clockid_t clock, struct timespec *now);

int __wrap_clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = __real_clock_gettime(clock, now);

	if (result == 0 && clock == CLOCK_MONOTONIC && hurrying) {
		now->tv_sec = now->tv_sec * CLOCK_SPEED + now->tv_nsec * CLOCK_SPEED / SECOND;
		now->tv_nsec = now->tv_nsec * CLOCK_SPEED % SECOND;
	}
	return result;
}

static void stop_victim(pid_t victim, unsigned variant)
{
	survivor_work(variant);
	if (!victim_has_finished())
		tracee_run(victim);
	victim_expect_success();
	victim_dismiss(victim, true);
}

START_TEST(a_stop_costs_only_time)
{
	hurrying = true;
	interrupt_everywhere(_i, stop_victim, SURVIVOR_JOBS);
	hurrying = false;
}
END_TEST

void add_tests(TCase *tests)
{
	add_operation_tests(tests, a_stop_costs_only_time, "stop points", true);
}
