/* Sleeping on a word of memory until another thread wakes the sleeper. */
#ifndef SHM_BASE_FUTEX_H
#define SHM_BASE_FUTEX_H

#include <stdbool.h>
#include <stdint.h>

enum awakening {
	AWAKE_BY_CHANGE,
	AWAKE_BY_TIME,
	AWAKE_BY_SIGNAL
};

/* Sleeps if the word is `expected`. A negative timeout is none. */
enum awakening futex_sleep(const void *futex, uint32_t expected, int64_t timeout_ns);
void futex_wake_all(const void *futex);
/* Wakes one sleeper. Returns false if nobody was asleep. */
bool futex_wake_one(const void *futex);
/* Sleeps without being a cancellation point, as nanosleep() is. A signal may cut it short. */
void sleep_ns(uint64_t length_ns);

#endif
