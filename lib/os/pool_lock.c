/* The pool lock: a kernel lock on a data file that keeps other pools out. */
#include "lib/os/pool_lock.h"

#include "shm/base/liveness.h"

/* Each pool locks its own byte in this range, far beyond any data and other programs' locks. */
#define POOL_LOCK_BYTES (UINT64_C(1) << 60)
#define POOL_LOCK_START (UINT64_C(6) << 60)

uint64_t pool_lock_byte(const bp_pool *pool)
{
	return POOL_LOCK_START + 1 + pool->seg.pool_id % (POOL_LOCK_BYTES - 2);
}

int pool_lock_test(const bp_pool *pool, int fd)
{
	if (!pool)
		return liveness_test_fd(fd, POOL_LOCK_START, POOL_LOCK_BYTES);
	uint64_t own = pool_lock_byte(pool);
	int result = liveness_test_fd(fd, POOL_LOCK_START, own - POOL_LOCK_START);

	return result ? result
		      : liveness_test_fd(fd, own + 1, POOL_LOCK_START + POOL_LOCK_BYTES - own - 1);
}

int program_lock_test(int fd)
{
	return liveness_test_fd(fd, 0, POOL_LOCK_START);
}
