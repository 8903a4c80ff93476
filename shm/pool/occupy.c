/* Giving each thread a slot of its own. */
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

static void occupy(struct segment *seg, uint32_t id, uint64_t thread_key, struct actor *actor)
{
	struct slot *slot = &seg->slots[id];
	char command[sizeof(slot->command)] = "";
	uint32_t top = atomic_load(&seg->header->slot_top);

	/* Before any hold, so that whoever looks for holders looks here. */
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

	actor->seg = seg;
	actor->slot = slot;
	actor->id = id;
	actor->group_bit = UINT64_C(1) << (WORD_GROUP_SHIFT + id % SLOT_GROUPS);
	actor->read_mask = WORD_VALID | WORD_WRITER | actor->group_bit;
	actor->read_word = WORD_VALID | actor->group_bit;
	actor->patience_ns = -1;
	atomic_store(&slot->hold_top, actor->hold_top = 1);
}

static int claim_free(struct segment *seg, uint64_t thread_key, struct actor *actor)
{
	for (uint32_t id = 1; id <= seg->geometry.max_slots; id++) {
		if (slot_in_use(&seg->slots[id]))
			continue;
		int err = mark_take(seg, MARK_SLOTS + id, 1, MARK_EXCLUSIVE, &actor->life);

		if (err == -EAGAIN)
			continue;
		if (err < 0)
			return err;
		/* Somebody may have come and died since we looked. */
		if (slot_in_use(&seg->slots[id]))
			repair_slot(seg, id, true);
		occupy(seg, id, thread_key, actor);
		return 0;
	}
	return -EUSERS;
}

int slot_claim(struct segment *seg, uint64_t thread_key, struct actor *actor)
{
	uint32_t top = slot_top(seg);

	*actor = (struct actor){0};
	/* Each claim tests two others, so the dead are found faster than they can pile up. */
	for (int i = 0; i < 2 && top; i++)
		(void)repair_if_dead(seg, atomic_fetch_add(&seg->header->probe_hand, 1) % top + 1);
	trace_stop_if_abandoned(seg);

	int err = claim_free(seg, thread_key, actor);

	if (err != -EUSERS)
		return err;
	err = repair_all(seg);
	return err < 0 ? err : claim_free(seg, thread_key, actor);
}

void slot_release(struct actor *actor)
{
	/* A thread that exits holding pages counts as a death. */
	repair_slot(actor->seg, actor->id, actor->holds_used[0] != 0);
	mark_drop(actor->life);
}
