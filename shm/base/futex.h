/* Sleeping on a word of memory until another thread wakes the sleeper. */
#ifndef SHM_BASE_FUTEX_H
#define SHM_BASE_FUTEX_H

#include <stdbool.h>
#include <stdint.h>

/* A negative timeout is none. Returns false if the time ran out. */
bool futex_sleep(const void *futex, uint32_t expected, int64_t timeout_ns);
void futex_wake_all(const void *futex);
/* False if nobody was asleep. */
bool futex_wake_one(const void *futex);
/* Unlike nanosleep(), it is no cancellation point. A signal may cut it short. */
void sleep_ns(uint64_t length_ns);

#endif
