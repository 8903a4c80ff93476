#include "pace.h"

#include <math.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

volatile sig_atomic_t stop_signal;

static void note_stop(int number)
{
	stop_signal = number;
}

void stop_catch(void)
{
	struct sigaction action = {.sa_handler = note_stop};
	struct sigaction hangup;

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
	/* Respect nohup. */
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaction(SIGHUP, &action, NULL);

	/* A closed pipe becomes an error, so that there is a chance to clean up. */
	action.sa_handler = SIG_IGN;
	sigaction(SIGPIPE, &action, NULL);
}

void stop_raise(void)
{
	struct sigaction action = {.sa_handler = SIG_DFL};

	if (!stop_signal)
		return;
	sigaction(stop_signal, &action, NULL);
	kill(getpid(), stop_signal);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

void sleep_until(uint64_t time_ns)
{
	/* Short naps bound the delay when a signal comes just before one. */
	const uint64_t longest = 200 * NS_PER_MS;

	for (uint64_t now = now_ns(); now < time_ns && !stop_signal; now = now_ns()) {
		uint64_t left = time_ns - now;
		struct timespec nap = {.tv_nsec = (long)(left < longest ? left : longest)};

		nanosleep(&nap, NULL);
	}
}

/* The finalizer of SplitMix64. */
uint64_t hash64(uint64_t value)
{
	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}

uint64_t random_seed(void)
{
	return hash64(now_ns() ^ hash64((uint64_t)getpid()));
}

uint64_t random_below(uint64_t *state, uint64_t bound)
{
	*state += UINT64_C(0x9e3779b97f4a7c15);
	return hash64(*state) % bound;
}

uint64_t random_gap(uint64_t *state, double mean_ns)
{
	const uint64_t steps = UINT64_C(1) << 32;
	double uniform = (double)(random_below(state, steps) + 1) / (double)steps;

	return (uint64_t)(-log(uniform) * mean_ns);
}
