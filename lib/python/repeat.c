/* Making an interrupted call again, within its time limit. */
#include "native.h"

#include <errno.h>
#include <time.h>

#define PAUSED_IN_IO 2 /* From bp_interruptible(). */

int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool has_time_left(int64_t *start_ms, int timeout_ms, int cause)
{
	if (cause == PAUSED_IN_IO)
		*start_ms = now_ms();
	return cause == PAUSED_IN_IO || timeout_ms < 0 || now_ms() - *start_ms < timeout_ms;
}

enum ending call_to_end(int (*function)(void *argument, bool raised), void *argument,
			int timeout_ms, bool wait)
{
	int64_t start_ms = timeout_ms < 0 ? 0 : now_ms();
	bool raised = false;

	for (;;) {
		PyThreadState *state = gil_release();

		(void)bp_interruptible(wait ? 1 : -1);

		int err = function(argument, raised);
		int cause = bp_interruptible(0);

		gil_take(state);
		if (err != -EINTR) {
			if (err < 0 && !raised)
				raise_error(err);
			return raised ? ENDED_BY_SIGNAL : err < 0 ? ENDED_BADLY : ENDED_WELL;
		}
		raised = PyErr_CheckSignals() < 0;
		wait = !raised && has_time_left(&start_ms, timeout_ms, cause);
	}
}
