/* Listing a pool's threads with their waits. A listing occupies no slot and takes no lock. */
#include "lib/admin/listing.h"
#include "lib/base/error.h"
#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/base/clock.h"
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"

static void describe_wait(const struct segment *seg, const struct slot *slot,
			  struct bp_thread_info *info, char *path)
{
	uint64_t since = PEEK(slot->wait_since_ns);
	uint64_t now = monotonic_ns();
	uint64_t tag = PEEK(slot->wait_tag);
	uint32_t blocker = PEEK(slot->wait_blocker);

	info->wait_microseconds = now > since ? (now - since) / 1000 + 1 : 1;
	if (blocker && blocker <= slot_top(seg)) {
		info->blocker_slot = blocker;
		info->blocker_pid = PEEK(seg->slots[blocker].pid);
	}
	if (PEEK(slot->wait_kind) == WAIT_LOCK)
		info->wait_for = lock_name(seg, PEEK(slot->wait_target));
	else
		info->wait_for = tag ? "page" : "thread";
	if (tag_file(tag) && tag_file(tag) <= file_top(seg)) {
		file_path(seg, tag_file(tag), path);
		info->wait_path = path;
		info->wait_page = tag_page(tag);
	}
}

/* Returns a slot's counter, less what earlier threads in that slot had counted. */
static uint64_t own_count(const struct slot *slot, enum counter which)
{
	uint64_t before = PEEK(slot->inherited[which]);
	uint64_t now = PEEK(slot->counters[which]);

	return now > before ? now - before : 0;
}

int bp_threads(bp_pool *pool, int (*visit)(const struct bp_thread_info *thread, void *arg),
	       void *arg)
{
	NO_CANCEL();
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	(void)repair_all(&pool->seg);
	for (uint32_t id = 1; id <= slot_top(&pool->seg) && result == 0; id++) {
		const struct slot *slot = &pool->seg.slots[id];
		char command[sizeof(slot->command) + 1] = "";
		char path[PATH_MAX];

		if (!slot_in_use(slot))
			continue;
		struct bp_thread_info info = {
			.command = command,
			.hits = own_count(slot, COUNT_hits),
			.misses = own_count(slot, COUNT_misses),
			.reads = own_count(slot, COUNT_reads),
			.writes = own_count(slot, COUNT_writes),
			.slot = id,
			.held = slot_held(slot),
			.pid = PEEK(slot->pid),
			.tid = PEEK(slot->tid),
		};

		for (size_t i = 0; i < sizeof(slot->command); i++)
			command[i] = PEEK(slot->command[i]);
		if (atomic_load(&slot->wait_serial) % 2)
			describe_wait(&pool->seg, slot, &info, path);
		result = visit(&info, arg);
	}
	return result;
}
