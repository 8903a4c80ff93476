/* The kernel lock by which a pool keeps other pools away from a data file. */
#include "lib/os/pool_lock.h"

#include "shm/base/liveness.h"

/* A pool claims a file by marking a byte of its own, far beyond any data and others' locks. */
#define CLAIM_BYTES (UINT64_C(1) << 60)
#define CLAIM_START (UINT64_C(6) << 60)

uint64_t claim_byte(const bp_pool *pool)
{
	return CLAIM_START + 1 + pool->seg.pool_id % (CLAIM_BYTES - 2);
}

int descriptor_claimed(const bp_pool *pool, int fd)
{
	if (!pool)
		return mark_test_fd(fd, CLAIM_START, CLAIM_BYTES);
	uint64_t own = claim_byte(pool);
	int result = mark_test_fd(fd, CLAIM_START, own - CLAIM_START);

	return result ? result : mark_test_fd(fd, own + 1, CLAIM_START + CLAIM_BYTES - own - 1);
}

int descriptor_locked(int fd)
{
	return mark_test_fd(fd, 0, CLAIM_START);
}
