/*
 * Giving each process a record, and each thread a slot. One swap of a slot's owner decides who gets
 * it, and tells repair whose it is.
 */
#include "shm/pool/occupy.h"

#include "shm/base/liveness.h"
#include "shm/lock/repair.h"
#include "shm/lock/undo.h"
#include "shm/watch/tracequeue.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int repair_all(struct segment *seg)
{
	int repaired = 0;

	for (uint32_t process = process_top(seg); process > 0; process--) {
		int result = repair_process_if_dead(seg, process);

		if (result < 0)
			return result;
		repaired += result;
	}
	trace_stop_if_abandoned(seg);
	return repaired;
}

int process_occupy(struct segment *seg, struct liveness *liveness, bool for_child)
{
	uint32_t top = process_top(seg);

	/* Each new process tests two others, so the dead are found faster than they can pile up. */
	for (int i = 0; i < 2 && top; i++)
		(void)repair_process_if_dead(
			seg, atomic_fetch_add(&seg->header->probe_hand, 1) % top + 1);

	int err = liveness_take(seg, liveness, for_child);

	if (err == -EUSERS && (err = repair_all(seg)) >= 0)
		err = liveness_take(seg, liveness, for_child);
	return err;
}

void process_release(struct segment *seg)
{
	if (own_process(seg))
		(void)repair_process(seg, own_process(seg));
	liveness_drop(seg, &seg->liveness);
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
	thread->undo = undo_data(seg, id, 0);
	thread->id = id;
	thread->group_bit = UINT64_C(1) << (WORD_GROUP_SHIFT + id % SLOT_GROUPS);
	thread->read_mask = WORD_VALID | WORD_WRITER | thread->group_bit;
	thread->read_word = WORD_VALID | thread->group_bit;
	thread->timeout_ns = -1;
	atomic_store(&slot->hold_top, thread->hold_top = 1);
}

static int occupy_free(struct segment *seg, uint32_t process, uint64_t thread_key,
		       struct thread *thread)
{
	for (uint32_t id = 1; id <= seg->geometry.max_slots; id++) {
		uint32_t owner = 0;

		if (!PEEK(seg->slot_owners[id]) &&
		    atomic_compare_exchange_strong(&seg->slot_owners[id], &owner, process)) {
			occupy(seg, id, thread_key, thread);
			return 0;
		}
	}
	return -EUSERS;
}

int slot_occupy(struct segment *seg, uint32_t process, uint64_t thread_key, struct thread *thread)
{
	*thread = (struct thread){0};
	trace_stop_if_abandoned(seg);

	int err = occupy_free(seg, process, thread_key, thread);

	if (err == -EUSERS && (err = repair_all(seg)) >= 0)
		err = occupy_free(seg, process, thread_key, thread);
	return err;
}

void slot_release(struct thread *thread)
{
	/* A thread that exits holding pages counts as a death. */
	(void)repair_slot(thread->seg, thread->id, thread->holds_used[0] != 0);
}
