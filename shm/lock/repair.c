/*
 * Repair after a death. The dead slot's liveness lock keeps other repairers out. The slot is freed
 * by the last store, so the next repairer starts again if this one dies.
 */
#include "shm/lock/repair.h"

#include "shm/base/wakeup.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/lock/undo.h"
#include "shm/policy/policy.h"

#include <errno.h>

void repair_slot(struct segment *seg, uint32_t id, bool death)
{
	struct slot *slot = &seg->slots[id];
	uint64_t deaths = atomic_load(&slot->state) / 2;
	uint32_t written = atomic_load(&slot->writing);

	if (atomic_load(&slot->wait_serial) % 2)
		atomic_fetch_add(&slot->wait_serial, 1);
	/*
	 * The thread's write may have reached the file, and must not pass for an outsider's. This
	 * comes before any lock is freed, so that whoever sees the write and then syncs has it
	 * stored.
	 */
	if (written && written <= file_top(seg)) {
		atomic_store(&seg->files[written].unrecorded, 1);
		file_changed(&seg->files[written], true);
	}
	if (atomic_load(&seg->header->free_resizer) == id) {
		/* The thread was changing the pool's size, and its slot still owns resize_lock. */
		policy_set_size(&seg->policy, buffer_count(seg));
		atomic_store(&seg->header->free_stale, 1);
		atomic_store(&seg->header->free_resizer, 0);
	}
	lock_repair(seg, id);
	/* The old bytes go back first, since others may take the pages once they are unlocked. */
	undo_repair(seg, id);
	page_repair(seg, id);
	/* The thread may have listed a page as dirty and died before waking bgwriter. */
	wakeup_if_wanted(seg->header, death ? WAKE_ON_DIRTY : 0);
	atomic_store(&slot->batching, 0);
	atomic_store(&slot->in_tier, 0);
	atomic_store(&slot->in_trace, 0);
	atomic_store(&slot->appending, 0);
	atomic_store(&slot->writing, 0);
	atomic_store(&slot->state, (deaths + death) * 2);
}

int repair_if_dead(struct segment *seg, uint32_t id)
{
	void *liveness;

	if (!slot_in_use(&seg->slots[id]))
		return 0;
	int result = liveness_test(seg, LIVENESS_SLOTS + id);

	if (result != 0)
		return result < 0 ? result : 0;
	result = liveness_take(seg, LIVENESS_SLOTS + id, 1, LIVENESS_EXCLUSIVE, &liveness);
	if (result < 0)
		return result == -EAGAIN ? 0 : result;
	result = slot_in_use(&seg->slots[id]);
	if (result)
		repair_slot(seg, id, true);
	liveness_drop(liveness);
	return result;
}

uint64_t repair_deaths(const struct segment *seg)
{
	uint64_t deaths = 0;

	for (uint32_t id = slot_top(seg); id > 0; id--)
		deaths += PEEK(seg->slots[id].state) / 2;
	return deaths;
}
