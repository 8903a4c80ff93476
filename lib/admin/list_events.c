/* Listing a pool's events, each put into words. A listing occupies no slot and takes no lock. */
#include "lib/admin/listing.h"
#include "lib/base/handle.h"
#include "shm/base/cancel.h"
#include "shm/base/event_ring.h"
#include "shm/base/liveness.h"
#include "shm/lock/events.h"
#include "shm/policy/policy.h"
#include "shm/pool/occupy.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct sentence {
	char text[640];
	size_t length;
};

PRINTF_LIKE(2) static void say(struct sentence *out, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(out->text + out->length, sizeof(out->text) - out->length, format, args);
	va_end(args);
	out->length = strlen(out->text);
}

/* These two use the largest unit that leaves a few digits, and no decimal sign of a locale. */
static void say_time(struct sentence *out, const char *lead, uint64_t us)
{
	if (us >= 10 * SECOND_US || (us && us % SECOND_US == 0))
		say(out, "%s%" PRIu64 " s", lead, us / SECOND_US);
	else if (us >= MILLISECOND_US || !us)
		say(out, "%s%" PRIu64 " ms", lead, us / MILLISECOND_US);
	else
		say(out, "%s%" PRIu64 " us", lead, us);
}

static void say_size(struct sentence *out, const char *lead, uint64_t bytes)
{
	bool whole = bytes % (1U << 20) == 0;

	say(out, "%s%" PRIu64 " %s", lead, bytes >> (whole ? 20 : 10), whole ? "MiB" : "KiB");
}

static void say_count(struct sentence *out, const char *lead, uint64_t count, const char *noun)
{
	say(out, "%s%" PRIu64 " %s%s", lead, count, noun, count == 1 ? "" : "s");
}

static void say_party(struct sentence *out, const char *lead, const struct party *party)
{
	if (party->pid)
		say(out, "%s%s[%d]", lead, party->command, party->pid);
}

static void say_page(struct sentence *out, const char *lead, const struct event *event)
{
	if (*event->path && event->page != NO_PAGE)
		say(out, "%spage %" PRIu64 " of %s", lead, event->page, event->path);
	else if (*event->path)
		say(out, "%s%s", lead, event->path);
}

static void say_wait(struct sentence *out, const struct segment *seg, const struct event *event)
{
	if (event->kind == EVENT_DEADLOCK) {
		say(out, " met a deadlock");
		say_party(out, " with ", &event->holder);
	} else {
		say_time(out, event->error ? " gave up after " : " waited ",
			 event->duration_ns / 1000);
		say_party(out, " behind ", &event->holder);
	}
	if (event->value)
		say(out, " for the %s lock", lock_name(seg, (uint32_t)event->value));
	say_page(out, event->value ? " of " : " for ", event);
}

static void say_death(struct sentence *out, const struct event *event)
{
	say(out, event->detail & DIED_AS_THREAD ? " exited" : " died");
	if (event->detail & DIED_WAITING)
		say(out, " while it waited");
	say_party(out, " behind ", &event->holder);
	if (event->value) {
		say_count(out, "; its changes to ", event->value, "page");
		say_page(out, event->value == 1 ? " were undone: " : " were undone, such as ",
			 event);
	} else if (event->detail & DIED_WAITING) {
		say_page(out, " for ", event);
	} else if (event->before) {
		say_count(out, " with ", event->before, "page");
		say_page(out,
			 event->before == 1 ? " held and unchanged: "
					    : " held and unchanged, such as ",
			 event);
	}
}

static void say_value(struct sentence *out, const char *lead, enum bp_unit unit, uint64_t value)
{
	const char *policy = unit == BP_UNIT_TEXT ? policy_name((uint32_t)value) : NULL;

	if (policy)
		say(out, "%s%s", lead, policy);
	else if (unit == BP_UNIT_MICROSECONDS)
		say_time(out, lead, value);
	else if (unit == BP_UNIT_BYTES)
		say_size(out, lead, value);
	else
		say(out, "%s%" PRIu64, lead, value);
}

static void say_setting(struct sentence *out, const struct event *event)
{
	static const struct {
		const char *name;
		enum bp_unit unit;
	} settings[] = {
#define X(name, unit, initial, min, max, help) {#name, BP_UNIT_##unit},
		SETTINGS(X)
#undef X
			[SETTING_POLICY] = {"policy", BP_UNIT_TEXT}};
	uint64_t which = least(event->detail, SETTING_POLICY);

	say(out, " changed %s", settings[which].name);
	say_value(out, " from ", settings[which].unit, event->before);
	say_value(out, " to ", settings[which].unit, event->value);
}

static void say_io(struct sentence *out, const struct event *event)
{
	if (event->error)
		say(out, " failed");
	else
		say_time(out, " took ", event->duration_ns / 1000);
	say_page(out,
		 event->detail == TIMING_READ	 ? " to read "
		 : event->detail == TIMING_WRITE ? " to write "
						 : " to sync ",
		 event);
}

/* This says the events of work that takes time and may fail. */
static void say_work(struct sentence *out, const struct event *event)
{
	if (event->kind == EVENT_CHECKPOINT) {
		say(out, " %s a %scheckpoint", event->error ? "failed in" : "ended",
		    event->detail ? "timed " : "");
		say_count(out, " of ", event->value, "page");
	} else if (event->kind == EVENT_RESIZE) {
		say(out, " %s the %s", event->error ? "failed to resize" : "resized",
		    event->detail == RESIZED_TIER ? "compressed tier" : "pool");
		say_size(out, " from ", event->before);
		say_size(out, " to ", event->value);
	} else {
		if (event->error)
			say(out, " failed to recover");
		else
			say_count(out, " recovered ", event->value, "file");
		say_page(out, " from ", event);
	}
	say_time(out, " after ", event->duration_ns / 1000);
}

static void say_event(struct sentence *out, const struct segment *seg, const struct event *event)
{
	char cause[128];

	say_party(out, "", &event->actor);
	switch (event->kind) {
	case EVENT_WAIT:
	case EVENT_DEADLOCK:
		say_wait(out, seg, event);
		return;
	case EVENT_MISUSE:
		say(out, " made a stray store at offset %" PRIu64, event->value);
		say_page(out, " of ", event);
		return;
	case EVENT_DEATH:
		say_death(out, event);
		break;
	case EVENT_SETTING:
		say_setting(out, event);
		break;
	case EVENT_SLOW_IO:
	case EVENT_IO_ERROR:
		say_io(out, event);
		break;
	default:
		say_work(out, event);
	}
	if (event->error)
		say(out, ": %s",
		    event->kind == EVENT_IO_ERROR && event->error == EBADMSG
			    ? "bad checksum"
			    : strerror_r(event->error, cause, sizeof(cause)));
}

int bp_events(bp_pool *pool, uint64_t after,
	      int (*visit)(const struct bp_event_info *event, void *arg), void *arg)
{
	NO_CANCEL();
	static const char *const kinds[EVENT_KINDS] = {
		[EVENT_WAIT] = "wait",	       [EVENT_DEADLOCK] = "deadlock",
		[EVENT_DEATH] = "death",       [EVENT_SLOW_IO] = "slow_io",
		[EVENT_IO_ERROR] = "io_error", [EVENT_CHECKPOINT] = "checkpoint",
		[EVENT_RESIZE] = "resize",     [EVENT_RECOVERY] = "recovery",
		[EVENT_SETTING] = "setting",   [EVENT_MISUSE] = "misuse",
	};
	struct event event;
	int result = 0;

	if (!pool || !visit)
		return fail_null();
	/* A death becomes an event when it is noticed. bgwriter looks for those in its own time. */
	if ((uint32_t)PEEK(pool->seg.header->roles[ROLE_BGWRITER]) != own_process(&pool->seg))
		(void)repair_all(&pool->seg);

	const struct event_ring *ring = &pool->seg.header->events;
	/* The listing ends even if each visit makes a new event. */
	uint64_t last = atomic_load(&ring->latest) + EVENT_RING;

	for (uint64_t number;
	     result == 0 && after < last && (number = event_ring_next(ring, after, &event));
	     after = number) {
		struct sentence sentence = {"", 0};

		say_event(&sentence, &pool->seg, &event);
		result = visit(
			&(struct bp_event_info){
				.kind = kinds[event.kind % EVENT_KINDS],
				.text = sentence.text,
				.command = event.actor.command,
				.holder_command = event.holder.pid ? event.holder.command : NULL,
				.path = *event.path ? event.path : NULL,
				.page = event.page == NO_PAGE ? -1 : (int64_t)event.page,
				.number = number,
				.missed = number - after - 1,
				.time_microseconds = event.time_ns / 1000,
				.microseconds = event.duration_ns / 1000,
				.undone = event.kind == EVENT_DEATH ? (uint32_t)event.value : 0,
				.pid = event.actor.pid,
				.holder_pid = event.holder.pid,
				.error = event.error,
				.serious = event.serious,
			},
			arg);
	}
	return result;
}
