/*
 * Repair after a death. Each slot, and then the process's record, is freed by a last store, so the
 * next repairer starts again if this one dies.
 */
#include "shm/lock/repair.h"

#include "shm/base/liveness.h"
#include "shm/base/mutex.h"
#include "shm/base/wakeup.h"
#include "shm/lock/events.h"
#include "shm/lock/file_users.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"
#include "shm/lock/lockword.h"
#include "shm/lock/pageword.h"
#include "shm/lock/undo.h"
#include "shm/policy/policy.h"

#include <errno.h>

bool repair_slot(struct segment *seg, uint32_t id, bool death)
{
	struct slot *slot = &seg->slots[id];
	uint64_t deaths = atomic_load(&slot->state) / 2;
	uint32_t written = atomic_load(&slot->writing);
	bool in_flight = io_may_be_in_flight(seg, atomic_load(&slot->io_lock));

	if (death && !atomic_load(&slot->awaits_io))
		event_death(seg, id);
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
	/* A commit is finished or undone before its journal's lock and its pages are free to
	 * others. */
	ring_repair(seg, id);
	undo_repair(seg, id);
	lock_repair(seg, id);
	page_repair(seg, id, in_flight);
	/* The thread may have listed a page as dirty and died before waking bgwriter. */
	wakeup_if_wanted(seg->header, death ? WAKE_ON_DIRTY : 0);
	atomic_store(&slot->in_tier, 0);
	atomic_store(&slot->in_trace, 0);
	atomic_store(&slot->appending, 0);
	if (in_flight)
		return !atomic_exchange(&slot->awaits_io, 1);
	atomic_store(&slot->io_lock, 0);
	atomic_store(&slot->awaits_io, 0);
	atomic_store(&slot->batching, 0);
	atomic_store(&slot->writing, 0);
	atomic_store(&slot->state, (deaths + death) * 2);
	atomic_store(&seg->slot_owners[id], 0);
	return true;
}

/* Returns whether it freed anything, or an error. Sets *all unless a slot has to stay. */
static int repair_slots(struct segment *seg, uint32_t process, bool exited, bool *all)
{
	bool freed = false;

	*all = true;
	for (uint32_t id = 1; id <= seg->geometry.max_slots; id++) {
		const struct slot *slot = &seg->slots[id];

		if (PEEK(seg->slot_owners[id]) != process)
			continue;
		int err = atomic_load(&slot->undo_live)
				  ? segment_expose(undo_data(seg, id, 0),
						   (uint64_t)SLOT_UNDOS << seg->page_shift)
				  : 0;

		if (err < 0)
			return err;
		freed |= repair_slot(seg, id, slot_in_use(slot) && (!exited || slot_held(slot)));
		*all &= atomic_load(&seg->slot_owners[id]) != process;
	}
	return freed;
}

static void clear_if_own(_Atomic uint32_t *owner, uint32_t process)
{
	if (PEEK(*owner) == process)
		atomic_compare_exchange_strong(owner, &process, 0);
}

int repair_process(struct segment *seg, uint32_t process)
{
	uint32_t state = atomic_load(&seg->processes[process]);
	/* The slots come first, since others may be waiting for their pages. */
	bool all;
	int freed = repair_slots(seg, process, state & PROCESS_EXITING, &all);

	if (freed < 0 || !all)
		return freed;
	for (uint32_t file = file_top(seg); file > 0; file--) {
		/* A process sets this bit before any other use of the file, and clears it last. */
		if (!(PEEK(file_users(seg, file, USE_HANDLE)[process / 64]) >> process % 64 & 1))
			continue;
		clear_if_own(&seg->files[file].opener, process);
		for (enum file_use use = USE_KINDS; use > 0; use--)
			file_use_set(seg, file, use - 1, process, false);
	}
	for (enum role role = 0; role < ROLE_COUNT; role++) {
		uint64_t owner = atomic_load(&seg->header->roles[role]);

		if ((uint32_t)owner == process)
			atomic_compare_exchange_strong(&seg->header->roles[role], &owner, 0);
	}
	for (uint32_t i = 0; i < POOL_LOCKS; i++)
		clear_if_own(&seg->header->pool_locks[i], process);
	atomic_store(&seg->processes[process], state & ~(PROCESS_SERIAL - 1));
	return 1;
}

int repair_process_if_dead(struct segment *seg, uint32_t process)
{
	uint32_t state = process <= process_top(seg) ? atomic_load(&seg->processes[process]) : 0;
	int result = state & PROCESS_ATTACHED ? process_lives(seg, process) : 1;

	if (result != 0)
		return result < 0 ? result : 0;
	fork_lock();

	int fd = segment_fd(seg);

	result = fd < 0 ? fd : liveness_lock_repair(fd, process, true);
	if (result == 0) {
		/*
		 * With the same serial, the record's user is the one that had no lock a moment ago.
		 */
		if ((atomic_load(&seg->processes[process]) | PROCESS_EXITING) ==
		    (state | PROCESS_EXITING))
			result = repair_process(seg, process);
		(void)liveness_lock_repair(fd, process, false);
	}
	fork_unlock();
	return result == -EAGAIN ? 0 : result;
}

int repair_if_dead(struct segment *seg, uint32_t id)
{
	return repair_process_if_dead(seg, atomic_load(&seg->slot_owners[id]));
}

uint64_t repair_deaths(const struct segment *seg)
{
	uint64_t deaths = 0;

	for (uint32_t id = slot_top(seg); id > 0; id--)
		deaths += PEEK(seg->slots[id].state) / 2;
	return deaths;
}
