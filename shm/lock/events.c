/*
 * Recording what an operator will want to know afterwards. Names and paths are copied into the
 * event at once, since slots and entries are reused.
 */
#include "shm/lock/events.h"

#include "shm/base/clock.h"
#include "shm/base/event_ring.h"
#include "shm/base/liveness.h"
#include "shm/base/wakeup.h"
#include "shm/lock/filetable.h"

#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define REPEAT_ERROR_MS 60000

struct party party_of(const struct segment *seg, uint32_t slot)
{
	struct party party = {PEEK(seg->slots[slot].pid), ""};

	for (size_t i = 0; i < COMMAND_BYTES - 1; i++)
		party.command[i] = PEEK(seg->slots[slot].command[i]);
	return party;
}

struct event event_begin(const struct segment *seg, enum event_kind kind, uint32_t slot)
{
	struct event event = {.kind = (uint8_t)kind, .page = NO_PAGE, .actor = party_of(seg, slot)};

	if (!slot) {
		event.actor.pid = getpid();
		prctl(PR_GET_NAME, event.actor.command);
	}
	return event;
}

void event_set_path(struct event *event, const char *path)
{
	size_t length = strlen(path);
	size_t kept = least(length, sizeof(event->path) - 1);

	memcpy(event->path, path + length - kept, kept + 1);
	/* Dots replace the first three bytes, and the rest of a UTF-8 character among them. */
	for (size_t at = 0; kept < length && (at < 3 || (event->path[at] & 0xc0) == 0x80); at++)
		event->path[at] = '.';
}

void event_set_page(const struct segment *seg, struct event *event, uint32_t file, uint64_t page)
{
	char path[PATH_MAX];

	if (!file || file > file_top(seg))
		return;
	file_path(seg, file, path);
	event_set_path(event, path);
	event->page = page;
}

void event_end(struct segment *seg, struct event *event)
{
	event->time_ns = realtime_ns();
	event_ring_add(&seg->header->events, event);
	if (event->serious)
		wakeup_now(seg->header);
}

bool timing_add(struct thread *thread, enum timing timing, uint64_t duration_ns)
{
	struct histogram *histogram =
		&thread->seg->header->histograms[thread->id % HISTOGRAM_SHARDS][timing];
	uint64_t below_us = duration_ns ? (duration_ns - 1) / 1000 : 0;
	uint64_t bucket = below_us ? 64 - (uint64_t)__builtin_clzll(below_us) : 0;

	atomic_fetch_add(&histogram->counts[least(bucket, HISTOGRAM_BUCKETS - 1)], 1);
	atomic_fetch_add(&histogram->sum_ns, duration_ns);
	return duration_ns / 1000 >= setting(thread->seg, SETTING_event_threshold);
}

void event_io(struct thread *thread, enum timing timing, uint32_t file, uint64_t page,
	      uint64_t duration_ns)
{
	if (likely(!timing_add(thread, timing, duration_ns)))
		return;
	struct event event = event_begin(thread->seg, EVENT_SLOW_IO, thread->id);

	event.detail = (uint8_t)timing;
	event.duration_ns = duration_ns;
	event.serious = duration_ns >= SERIOUS_NS;
	event_set_page(thread->seg, &event, file, page);
	event_end(thread->seg, &event);
}

void event_io_error(struct thread *thread, enum timing timing, uint32_t file, uint64_t page,
		    int error)
{
	struct file_entry *entry = &thread->seg->files[file];
	uint32_t now = coarse_ms();

	/* A lasting error would otherwise push all other events out of the ring. */
	if (PEEK(entry->recorded_error) == error &&
	    now - PEEK(entry->recorded_error_ms) < REPEAT_ERROR_MS)
		return;
	struct event event = event_begin(thread->seg, EVENT_IO_ERROR, thread->id);

	event.detail = (uint8_t)timing;
	event.error = error;
	event.serious = true;
	event_set_page(thread->seg, &event, file, page);
	event_end(thread->seg, &event);
	POKE(entry->recorded_error_ms, now);
	POKE(entry->recorded_error, error);
}

void event_sync_error(struct thread *thread, uint32_t file, int error)
{
	atomic_store(&thread->seg->files[file].sync_error, error);
	/* Such an error lasts until it is cleared, so each is a new one. */
	POKE(thread->seg->files[file].recorded_error, 0);
	event_io_error(thread, TIMING_SYNC, file, NO_PAGE, error);
}

void event_checkpoint(struct thread *thread, bool timed, uint64_t start_ns, uint64_t pages, int err)
{
	struct event event = event_begin(thread->seg, EVENT_CHECKPOINT, thread->id);

	event.detail = timed;
	event.duration_ns = monotonic_ns() - start_ns;
	event.value = pages;
	event.error = err < 0 ? -err : 0;
	event.serious = err < 0;
	event_end(thread->seg, &event);
}

void event_resize(struct thread *thread, enum resize_detail what, uint64_t start_ns,
		  uint64_t before, uint64_t bytes, int err)
{
	struct event event = event_begin(thread->seg, EVENT_RESIZE, thread->id);

	event.detail = (uint8_t)what;
	event.duration_ns = monotonic_ns() - start_ns;
	event.before = before;
	event.value = bytes;
	event.error = -err;
	event_end(thread->seg, &event);
}

/* Returns the buffer that tells most about a dead thread: one that it changed, or else held. */
static uint32_t telling_buffer(const struct slot *slot)
{
	uint32_t live = atomic_load(&slot->undo_live);
	uint32_t id = live ? PEEK(slot->undos[__builtin_ctz(live)].buffer) : 0;

	for (uint32_t i = 0; i < SLOT_HOLDS && !id; i++)
		id = hold_buffer(PEEK(slot->holds[i]));
	return id;
}

/* Whether a slot still has what a dead thread waited for. If not, it may be a newcomer's by now. */
static bool is_in_the_way(const struct segment *seg, uint32_t blocker, const struct slot *waiter)
{
	uint32_t target = PEEK(waiter->wait_target);

	if (!blocker || blocker > slot_top(seg) || !target)
		return false;
	if (PEEK(waiter->wait_tag))
		return slot_find_hold(&seg->slots[blocker], target, HOLD_NOTE) >= 0;
	return PEEK(waiter->wait_kind) == WAIT_LOCK &&
	       (PEEK(((struct lock *)(void *)((char *)seg->header + target))->word) & LOCK_OWNER) ==
		       blocker;
}

void event_death(struct segment *seg, uint32_t slot)
{
	const struct slot *dead = &seg->slots[slot];
	struct event event = event_begin(seg, EVENT_DEATH, slot);
	uint32_t buffer = telling_buffer(dead);
	uint32_t blocker = PEEK(dead->wait_blocker);
	uint64_t tag = buffer <= buffer_top(seg) ? PEEK(seg->buffers[buffer].tag) : 0;

	event.value = (uint64_t)__builtin_popcount(atomic_load(&dead->undo_live));
	event.before = slot_held(dead);
	event.serious = true;
	if (atomic_load(&seg->slot_owners[slot]) == own_process(seg))
		event.detail |= DIED_AS_THREAD;
	/* A waiter that is killed cannot record its own wait. */
	if (atomic_load(&dead->wait_serial) % 2 && blocker) {
		event.detail |= DIED_WAITING;
		if (is_in_the_way(seg, blocker, dead))
			event.holder = party_of(seg, blocker);
		tag = event.value ? tag : PEEK(dead->wait_tag);
	}
	event_set_page(seg, &event, tag_file(tag), tag_page(tag));
	event_end(seg, &event);
}
