#ifndef LIB_OS_MEMORY_LIMIT_H
#define LIB_OS_MEMORY_LIMIT_H

#include <stdint.h>

/*
 * Whether a pool can have `more_bytes` of shared memory, on its way to a size of `new_bytes`.
 * -ENOSPC for /dev/shm, and -ENOMEM for the machine or a cgroup, which would not refuse but kill.
 */
int memory_limit_check(const char *pool_name, uint64_t new_bytes, uint64_t more_bytes);
/* Describes an -ENOSPC that came all the same. */
int memory_limit_fail_full(const char *pool_name, uint64_t new_bytes, uint64_t more_bytes);

#endif
