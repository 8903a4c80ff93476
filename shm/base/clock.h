/* The clocks that the library reads. */
#ifndef SHM_BASE_CLOCK_H
#define SHM_BASE_CLOCK_H

#include <stdint.h>

#define MILLISECOND_NS UINT64_C(1000000)
#define SECOND_NS UINT64_C(1000000000)

uint64_t monotonic_ns(void);
uint64_t realtime_ns(void);
/* Returns a cheap time that is good to some milliseconds. It wraps, so compare by difference. */
uint32_t coarse_ms(void);

/*
 * Processes compare these monotonic times through the segment, so each takes out the offset of its
 * time namespace. This reads that offset again.
 */
void clock_find_offset(void);

#endif
