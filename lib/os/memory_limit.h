/* Checking a pool's growth against the memory limits of /dev/shm, the machine and cgroups. */
#ifndef LIB_OS_MEMORY_LIMIT_H
#define LIB_OS_MEMORY_LIMIT_H

#include <stdint.h>

/*
 * Returns 0 if a pool can have `more_bytes` of shared memory on its way to a size of `new_bytes`.
 * Returns -ENOSPC if /dev/shm is too small. Returns -ENOMEM if the machine or a cgroup is, since
 * those would kill a process rather than refuse the memory.
 */
int memory_limit_check(const char *pool_name, uint64_t new_bytes, uint64_t more_bytes);
/* Sets the message for a /dev/shm that filled up despite the check, and returns -ENOSPC. */
int memory_limit_fail_full(const char *pool_name, uint64_t new_bytes, uint64_t more_bytes);

#endif
