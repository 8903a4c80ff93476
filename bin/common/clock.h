/* The monotonic clock. */
#ifndef BIN_COMMON_CLOCK_H
#define BIN_COMMON_CLOCK_H

#include <stdint.h>

#include "stop.h"

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX

uint64_t now_ns(void);
/* Sleeps until `time_ns`, or until stop_signal is set. */
void sleep_until(uint64_t time_ns);

#endif
