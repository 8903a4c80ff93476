/* The roles that only one process at a time may have. Repair frees those of the dead. */
#include "shm/lock/role.h"

#include "shm/base/liveness.h"
#include "shm/lock/repair.h"

int role_take(struct segment *seg, enum role role)
{
	if (!own_process(seg))
		return -EUSERS;
	for (;;) {
		uint32_t owner = 0;

		if (atomic_compare_exchange_strong(&seg->header->roles[role], &owner,
						   own_process(seg)))
			return 0;
		int repaired = repair_process_if_dead(seg, owner);

		if (repaired < 0)
			return repaired;
		if (!repaired && atomic_load(&seg->header->roles[role]) == owner)
			return -EAGAIN;
	}
}

void role_drop(struct segment *seg, enum role role)
{
	atomic_store(&seg->header->roles[role], 0);
}

int role_is_taken(struct segment *seg, enum role role)
{
	return process_lives(seg, atomic_load(&seg->header->roles[role]));
}
