/*
 * Finding deadlocks among sleeping threads.
 *
 * Each sleeper looks for a cycle of sleepers that began to wait before it did, so a cycle has one
 * victim: its latest member. Nothing is locked. A sleeper's holds and locks cannot change, so a
 * cycle is real if each member's serial is the same after all the edges were seen as it was before.
 */
#include "shm/lock/deadlock.h"

#include "shm/lock/repair.h"

#include <stdlib.h>

/* A sleeper on the path, and how far its blockers have been tried. */
struct step {
	uint32_t slot;
	uint32_t serial;
	uint32_t tried;
};

static uint32_t lock_owner_at(const struct segment *seg, uint32_t offset)
{
	const char *at = (const char *)seg->header + (offset & ~3U);

	return at < (char *)seg->slots ? atomic_load(&((const struct lock *)at)->word) & LOCK_OWNER
				       : 0;
}

/* Returns the lowest slot above `after` that the waiter waits for, or 0. */
static uint32_t next_blocker(const struct segment *seg, uint32_t waiter, uint32_t after)
{
	const struct slot *slot = &seg->slots[waiter];
	uint32_t kind = atomic_load(&slot->wait_kind);
	uint32_t target = atomic_load(&slot->wait_target);
	uint32_t top = slot_top(seg);
	uint32_t owner = 0;

	if (kind == WAIT_LOCK) {
		owner = lock_owner_at(seg, target);
	} else if (kind == WAIT_SLOT || target > buffer_top(seg)) {
		return 0;
	} else if (kind == WAIT_WRITER) {
		owner = atomic_load(&seg->buffers[target].word) & WORD_WRITER;
	} else {
		enum hold_kind weakest = kind == WAIT_READERS ? HOLD_READ : HOLD_PIN;

		for (uint32_t id = after + 1; id <= top && !owner; id++)
			if (id != waiter && slot_find_hold(&seg->slots[id], target, weakest) >= 0)
				owner = id;
	}
	/* A waiter for a page that has left its buffer is about to wake. */
	if (kind != WAIT_LOCK &&
	    atomic_load(&seg->buffers[target].tag) != atomic_load(&slot->wait_tag))
		return 0;
	return owner > after && owner <= top ? owner : 0;
}

static bool same_thread(const struct thread *thread, uint32_t id)
{
	return PEEK(thread->seg->slots[id].thread_key) == PEEK(thread->slot->thread_key);
}

/* Returns the slot's serial if it sleeps and began to wait before the thread did, otherwise 0. */
static uint32_t earlier_sleeper(const struct thread *thread, uint32_t id)
{
	const struct slot *slot = &thread->seg->slots[id];
	uint32_t serial = atomic_load(&slot->wait_serial);
	uint64_t since = atomic_load(&slot->wait_since_ns);
	bool earlier =
		since != thread->wait_since_ns ? since < thread->wait_since_ns : id < thread->id;

	return serial % 2 && earlier ? serial : 0;
}

/*
 * Returns whether all the waits on the path stood at once. Its last member waits for a slot of the
 * calling thread.
 */
static bool confirm(struct thread *thread, const struct step *path, uint32_t length)
{
	struct segment *seg = thread->seg;

	for (uint32_t i = 0; i < length; i++)
		if (next_blocker(seg, path[i].slot, path[i].tried - 1) != path[i].tried)
			return false;
	for (uint32_t i = 1; i < length; i++)
		if (atomic_load(&seg->slots[path[i].slot].wait_serial) != path[i].serial)
			return false;
	/*
	 * Liveness is tested last: during these system calls some member of a long cycle ends its
	 * nap.
	 */
	for (uint32_t i = 1; i < length; i++)
		if (repair_if_dead(seg, path[i].slot) != 0)
			return false;
	return true;
}

static bool search(struct thread *thread, struct step *path, bool *seen)
{
	uint32_t length = 1;

	path[0] = (struct step){.slot = thread->id};
	while (length > 0) {
		struct step *step = &path[length - 1];
		uint32_t next = next_blocker(thread->seg, step->slot, step->tried);

		step->tried = next;
		if (next == 0) {
			length--;
		} else if (same_thread(thread, next)) {
			return confirm(thread, path, length);
		} else if (!seen[next]) {
			uint32_t serial = earlier_sleeper(thread, next);

			seen[next] = true;
			if (serial)
				path[length++] = (struct step){.slot = next, .serial = serial};
		}
	}
	return false;
}

bool deadlock_victim(struct thread *thread)
{
	uint32_t first = 0;

	/* Nearly always, whoever is in the way is running. */
	do
		first = next_blocker(thread->seg, thread->id, first);
	while (first && !same_thread(thread, first) && !earlier_sleeper(thread, first));
	if (!first)
		return false;

	size_t slots = thread->seg->geometry.max_slots + 1;
	struct step *path = malloc(slots * sizeof(*path));
	bool *seen = calloc(slots, sizeof(*seen));
	/* Without memory the search finds nothing, and a later one tries again. */
	bool found = path && seen && search(thread, path, seen);

	free(path);
	free(seen);
	return found;
}
