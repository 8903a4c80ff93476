/* A stopped process keeps what it holds: each operation is stopped while another process works. */
#include "points.h"

#define ONE_POINT_IN 1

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
	interrupt_everywhere(_i, stop_victim, SURVIVOR_JOBS, ONE_POINT_IN);
}
END_TEST

void add_tests(TCase *tests)
{
	add_operation_tests(tests, a_stop_costs_only_time, "stop points");
}
