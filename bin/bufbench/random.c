/* Generates pseudo-random numbers with SplitMix64. */
#include "random.h"

#include <math.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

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
