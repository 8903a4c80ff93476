/* Wraps the monotonic clock. */
#include "clock.h"

#include <stddef.h>
#include <time.h>

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void sleep_until(uint64_t time_ns)
{
	/* Short sleeps bound the delay when a signal comes just before one. */
	const uint64_t longest = 200 * NS_PER_MS;

	for (uint64_t now = now_ns(); now < time_ns && !stop_signal; now = now_ns()) {
		uint64_t left = time_ns - now;
		struct timespec nap = {.tv_nsec = (long)(left < longest ? left : longest)};

		nanosleep(&nap, NULL);
	}
}
