/* The roles that only one process at a time may have. Repair frees those of the dead. */
#include "shm/lock/role.h"

#include "shm/base/liveness.h"
#include "shm/lock/repair.h"

int role_take(struct segment *seg, enum role role)
{
	if (!own_process(seg))
		return -EUSERS;
	_Atomic uint64_t *word = &seg->header->roles[role];
	uint64_t serial = atomic_load(&seg->processes[own_process(seg)]) / PROCESS_SERIAL;

	/* Another process may be repairing a dead owner, so we take over without waiting for it. */
	for (;;) {
		uint64_t owner = atomic_load(word);
		int result = repair_process_if_dead(seg, (uint32_t)owner);

		if (result >= 0)
			result = process_lives(seg, (uint32_t)owner);
		if (result < 0)
			return result;
		if (result > 0 && atomic_load(word) == owner)
			return -EAGAIN;
		if (result == 0 &&
		    atomic_compare_exchange_strong(word, &owner, serial << 32 | own_process(seg)))
			return 0;
	}
}

void role_drop(struct segment *seg, enum role role)
{
	atomic_store(&seg->header->roles[role], 0);
}

int role_is_taken(struct segment *seg, enum role role)
{
	return process_lives(seg, (uint32_t)atomic_load(&seg->header->roles[role]));
}
