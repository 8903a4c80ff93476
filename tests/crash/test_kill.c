/* Kills each operation at each of its crash points, and expects no damage. */
#include "crash_points.h"
#include "outsider.h"

/*
 * The first call after the kill has to repair what the victim left, so each kind of call takes a
 * turn at being first.
 */
enum first {
	FIRST_READER,
	FIRST_WRITER,
	FIRST_CHECKPOINT,
	FIRST_REPEAT,
	FIRST_COUNT
};

static void kill_victim(pid_t victim, unsigned first)
{
	static unsigned turn;
	enum meddling meddling = (test_seed() + turn++) % MEDDLING_COUNT;

	victim_kill(victim);
	outsider_meddle(meddling);
	/* A worker cannot open a doubtful file before somebody has kept its pages. */
	if (first == FIRST_REPEAT && meddling == MEDDLE_TOUCH)
		survivor_look();
	if (first == FIRST_WRITER)
		survivor_write();
	if (first == FIRST_CHECKPOINT)
		survivor_checkpoint();
	if (first != FIRST_REPEAT) {
		survivor_look();
		survivor_audit();
	}
	victim_replace();
}

START_TEST(a_kill_costs_nothing)
{
	interrupt_everywhere(_i, kill_victim, FIRST_COUNT);
}
END_TEST

void add_tests(TCase *tests)
{
	add_operation_tests(tests, a_kill_costs_nothing, "kill points", true);
}
