/* Pseudo-random numbers that a seed can repeat. */
#ifndef BUFBENCH_RANDOM_H
#define BUFBENCH_RANDOM_H

#include "bin/common/clock.h"

uint64_t hash64(uint64_t value);
uint64_t random_seed(void);
uint64_t random_below(uint64_t *state, uint64_t bound);
/* Returns the time to the next of independent events that come mean_ns apart on average. */
uint64_t random_gap(uint64_t *state, double mean_ns);

#endif
