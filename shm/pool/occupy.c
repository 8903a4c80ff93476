/*
 * Giving each thread a slot of its own. The slot's liveness lock decides who gets it, and shows
 * others when the thread has died.
 */
#include "shm/pool/occupy.h"

#include "shm/base/liveness.h"
#include "shm/lock/repair.h"
#include "shm/watch/tracequeue.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int repair_all(struct segment *seg)
{
	int repaired = 0;

	for (uint32_t id = slot_top(seg); id > 0; id--) {
		int result = repair_if_dead(seg, id);

		if (result < 0)
			return result;
		repaired += result;
	}
	trace_stop_if_abandoned(seg);
	return repaired;
}

static void occupy(struct segment *seg, uint32_t id, uint64_t thread_key, struct thread *thread)
{
	struct slot *slot = &seg->slots[id];
	char command[sizeof(slot->command)] = "";
	uint32_t top = atomic_load(&seg->header->slot_top);

	/* slot_top rises before the slot has any hold, so that a search for holders covers it. */
	while (top < id && !atomic_compare_exchange_weak(&seg->header->slot_top, &top, id)) {
	}
	prctl(PR_GET_NAME, command);
	for (size_t i = 0; i < sizeof(command); i++)
		POKE(slot->command[i], command[i]);
	for (size_t i = 0; i < THREAD_COUNTERS; i++)
		POKE(slot->inherited[i], PEEK(slot->counters[i]));
	POKE(slot->pid, getpid());
	POKE(slot->tid, (pid_t)syscall(SYS_gettid));
	POKE(slot->thread_key, thread_key);
	atomic_fetch_or(&slot->state, 1);

	thread->seg = seg;
	thread->slot = slot;
	thread->id = id;
	thread->group_bit = UINT64_C(1) << (WORD_GROUP_SHIFT + id % SLOT_GROUPS);
	thread->read_mask = WORD_VALID | WORD_WRITER | thread->group_bit;
	thread->read_word = WORD_VALID | thread->group_bit;
	thread->timeout_ns = -1;
	atomic_store(&slot->hold_top, thread->hold_top = 1);
}

static int occupy_free(struct segment *seg, uint64_t thread_key, struct thread *thread)
{
	for (uint32_t id = 1; id <= seg->geometry.max_slots; id++) {
		if (slot_in_use(&seg->slots[id]))
			continue;
		int err = liveness_take(seg, LIVENESS_SLOTS + id, 1, LIVENESS_EXCLUSIVE,
					&thread->liveness);

		if (err == -EAGAIN)
			continue;
		if (err < 0)
			return err;
		/* Another thread may have occupied the slot and died since we looked. */
		if (slot_in_use(&seg->slots[id]))
			repair_slot(seg, id, true);
		occupy(seg, id, thread_key, thread);
		return 0;
	}
	return -EUSERS;
}

int slot_occupy(struct segment *seg, uint64_t thread_key, struct thread *thread)
{
	uint32_t top = slot_top(seg);

	*thread = (struct thread){0};
	/* Each new thread tests two slots, so the dead are found faster than they can pile up. */
	for (int i = 0; i < 2 && top; i++)
		(void)repair_if_dead(seg, atomic_fetch_add(&seg->header->probe_hand, 1) % top + 1);
	trace_stop_if_abandoned(seg);

	int err = occupy_free(seg, thread_key, thread);

	if (err != -EUSERS)
		return err;
	err = repair_all(seg);
	return err < 0 ? err : occupy_free(seg, thread_key, thread);
}

void slot_release(struct thread *thread)
{
	/* A thread that exits holding pages counts as a death. */
	repair_slot(thread->seg, thread->id, thread->holds_used[0] != 0);
	liveness_drop(thread->liveness);
}
