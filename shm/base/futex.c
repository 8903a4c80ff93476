/* Sleeping on a word of memory until another thread wakes the sleeper. */
#include "shm/base/futex.h"

#include "shm/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum awakening futex_sleep(const void *futex, uint32_t expected, int64_t timeout_ns)
{
	struct timespec timeout = {timeout_ns / (int64_t)SECOND_NS,
				   timeout_ns % (int64_t)SECOND_NS};

	if (syscall(SYS_futex, futex, FUTEX_WAIT, expected, timeout_ns < 0 ? NULL : &timeout) == 0)
		return AWAKE_BY_CHANGE;
	return errno == ETIMEDOUT ? AWAKE_BY_TIME
	       : errno == EINTR	  ? AWAKE_BY_SIGNAL
				  : AWAKE_BY_CHANGE;
}

void sleep_ns(uint64_t length_ns)
{
	const uint32_t never_changes = 0;

	futex_sleep(&never_changes, 0, (int64_t)length_ns);
}

bool futex_wake_one(const void *futex)
{
	return syscall(SYS_futex, futex, FUTEX_WAKE, 1) > 0;
}

void futex_wake_all(const void *futex)
{
	syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX);
}
