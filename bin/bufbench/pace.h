/* Time, chance and the signals that end a run. */
#ifndef BUFBENCH_PACE_H
#define BUFBENCH_PACE_H

#include <signal.h>
#include <stdint.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX

/* The signal that asked this process to stop, or 0. */
extern volatile sig_atomic_t stop_signal;

/* From now on SIGINT, SIGTERM and SIGHUP set stop_signal and interrupt system calls. */
void stop_catch(void);
/* Dies of stop_signal, if there was one, so that the parent sees why. */
void stop_raise(void);

uint64_t now_ns(void);
/* Returns at that time, or early with stop_signal set. */
void sleep_until(uint64_t time_ns);

uint64_t hash64(uint64_t value);
uint64_t random_seed(void);
uint64_t random_below(uint64_t *state, uint64_t bound);
/* The time to the next of independent events that come mean_ns apart on average. */
uint64_t random_gap(uint64_t *state, double mean_ns);

#endif
