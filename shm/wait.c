#include "wait.h"

#include "deadlock.h"
#include "repair.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_NAP_NS (12 * MILLISECOND_NS)
#define BRIEF_GRACE_NS (50 * MILLISECOND_NS)

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

uint64_t realtime_ns(void)
{
	return clock_ns(CLOCK_REALTIME);
}

uint32_t coarse_ms(void)
{
	return (uint32_t)(clock_ns(CLOCK_MONOTONIC_COARSE) / MILLISECOND_NS);
}

bool futex_sleep(const void *futex, uint32_t expected, int64_t timeout_ns)
{
	struct timespec timeout = {timeout_ns / (int64_t)SECOND_NS,
				   timeout_ns % (int64_t)SECOND_NS};

	return syscall(SYS_futex, futex, FUTEX_WAIT, expected, timeout_ns < 0 ? NULL : &timeout) ==
		       0 ||
	       errno != ETIMEDOUT;
}

void futex_wake_all(const void *futex)
{
	syscall(SYS_futex, futex, FUTEX_WAKE, INT_MAX);
}

/* Hundreds may wait for one holder; one test a millisecond among them all is enough. */
static int probe_in_turn(struct segment *seg, uint32_t id, uint64_t now)
{
	if (now - PEEK(seg->slots[id].probed_ns) < MILLISECOND_NS)
		return 0;
	POKE(seg->slots[id].probed_ns, now);
	return repair_if_dead(seg, id);
}

static uint64_t patience_left(const struct actor *actor, const struct wait *wait)
{
	/* A negative patience becomes a practically endless one. */
	uint64_t limit = actor->nowait ? 0 : (uint64_t)actor->patience_ns;

	if (wait->brief && limit < BRIEF_GRACE_NS)
		limit = BRIEF_GRACE_NS;
	return limit > actor->waited_ns ? limit - actor->waited_ns : 0;
}

/* While the serial is odd, the thread takes and frees nothing; deadlock.c relies on that. */
static int sleep_in_public(struct actor *actor, const struct wait *wait, uint64_t nap_ns)
{
	struct slot *slot = actor->slot;
	int err = 0;

	PUBLISH(slot->wait_kind, wait->kind);
	PUBLISH(slot->wait_target, wait->target);
	PUBLISH(slot->wait_tag, wait->tag);
	PUBLISH(slot->wait_blocker, wait->blocker);
	PUBLISH(slot->wait_since_ns, actor->wait_since_ns);
	atomic_fetch_add(&slot->wait_serial, 1);
	if (deadlock_victim(actor)) {
		count(actor, COUNT_deadlocks, 1);
		err = -EDEADLK;
	} else {
		futex_sleep(wait->futex, wait->expected, (int64_t)nap_ns);
	}
	atomic_fetch_add(&slot->wait_serial, 1);
	return err;
}

int wait_for(struct actor *actor, const struct wait *wait)
{
	uint32_t blocker = wait->blocker <= slot_top(actor->seg) ? wait->blocker : 0;
	uint64_t left = patience_left(actor, wait);

	actor->blocker = blocker;
	if (blocker == actor->id)
		return actor->nowait ? -EAGAIN : -EDEADLK;
	if (left == 0) {
		/* The dead are no reason to fail. */
		int dead = blocker ? repair_if_dead(actor->seg, blocker) : 0;

		if (dead != 0)
			return dead < 0 ? dead : 0;
		return actor->nowait ? -EAGAIN : -ETIMEDOUT;
	}

	uint64_t start = monotonic_ns();
	uint64_t nap = actor->waited_ns + MILLISECOND_NS;

	if (actor->waited_ns == 0)
		actor->wait_since_ns = start;
	if (nap > LONGEST_NAP_NS)
		nap = LONGEST_NAP_NS;
	int err = sleep_in_public(actor, wait, nap < left ? nap : left);
	uint64_t now = monotonic_ns();

	actor->waited_ns += now - start + 1;
	if (err == 0 && blocker && actor->waited_ns >= actor->probe_at_ns) {
		actor->probe_at_ns = actor->waited_ns + nap;
		err = probe_in_turn(actor->seg, blocker, now);
	}
	return err < 0 ? err : 0;
}

int wait_for_note(struct actor *actor, uint32_t slot, _Atomic uint32_t *note, uint32_t value)
{
	struct wait wait = {.kind = WAIT_SLOT, .blocker = slot, .futex = note, .expected = value};
	int err = 0;

	while (err == 0 && atomic_load(note) == value)
		err = wait_for(actor, &wait);
	return err;
}
