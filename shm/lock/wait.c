/*
 * Waiting for another thread, which may turn out to be dead. A waiter notes its wait in its slot
 * and sleeps in naps. Between them it tests the blocker's liveness lock and looks for a deadlock.
 */
#include "shm/lock/wait.h"

#include "shm/base/futex.h"
#include "shm/lock/deadlock.h"
#include "shm/lock/events.h"
#include "shm/lock/lockword.h"
#include "shm/lock/repair.h"

#include <errno.h>
#include <signal.h>

#define LONGEST_NAP_NS (12 * MILLISECOND_NS)
#define SMALL_CROWD 4
#define FOLLOWER_NS (8 * MILLISECOND_NS)
#define CROWD_NAP_NS (400 * MILLISECOND_NS)
#define NAPS_PER_SEARCH 16 /* A search costs as much as the chain of sleepers is long. */
#define BRIEF_GRACE_NS (50 * MILLISECOND_NS)
#define FIRST_PAUSE_NS (250 * MILLISECOND_NS)

/* A signal handler uses these three, and the default TLS model may allocate memory. */
static _Thread_local volatile sig_atomic_t interruptible __attribute__((tls_model("initial-exec")));
static _Thread_local volatile sig_atomic_t interrupted __attribute__((tls_model("initial-exec")));
static _Thread_local volatile sig_atomic_t unrepeatable __attribute__((tls_model("initial-exec")));
static _Thread_local bool paused;
static _Thread_local struct stall paused_stall; /* The caller's next wait goes on with it. */
static _Thread_local uint64_t paused_after_ns;
/* How long the caller has waited in the calls just before, each of which ended in a pause. */
static _Thread_local uint64_t earlier_ns;
static _Thread_local uint64_t io_stretch_ns;
static _Thread_local uint64_t io_until_ns; /* 0 if the caller wants no pause in its I/O. */
static _Thread_local bool paused_in_io;

int wait_set_interruptible(int how)
{
	int ending = paused_in_io ? 2 : interrupted;

	if (interruptible)
		earlier_ns = paused ? earlier_ns + paused_after_ns : 0;
	/* Others may dirty pages as fast as a repeated call writes them, so the stretches grow. */
	if (io_until_ns)
		io_stretch_ns = paused_in_io ? 2 * io_stretch_ns + FIRST_PAUSE_NS : 0;
	io_until_ns = how ? monotonic_ns() + FIRST_PAUSE_NS + (how > 0 ? io_stretch_ns : 0) : 0;
	interruptible = how > 0;
	interrupted = how < 0;
	paused = paused_in_io = false;
	return ending;
}

int wait_note_signal(void)
{
	if (interruptible && !unrepeatable)
		interrupted = true;
	return 0;
}

bool wait_pauses_io(void)
{
	if (!io_until_ns || unrepeatable || monotonic_ns() < io_until_ns)
		return false;
	interrupted = paused_in_io = true;
	return true;
}

bool wait_ends_io(void)
{
	if (!interruptible || !interrupted)
		return false;
	/* The time of the I/O does not count against the limit, but that of a paused wait does. */
	paused_in_io |= !paused;
	return true;
}

bool wait_was_interrupted(int err)
{
	return err == -ETIMEDOUT && interruptible && interrupted;
}

void wait_set_unrepeatable(bool on)
{
	unrepeatable = on;
	if (on && interruptible)
		interrupted = paused = paused_in_io = false;
}

/* Hundreds may wait for one holder; one test a millisecond among them all is enough. */
static int probe_in_turn(struct segment *seg, uint32_t id, uint64_t now)
{
	if (now - PEEK(seg->slots[id].probed_ns) < MILLISECOND_NS)
		return 0;
	POKE(seg->slots[id].probed_ns, now);
	return repair_if_dead(seg, id);
}

static uint64_t time_left(const struct thread *thread, const struct wait *wait)
{
	/* A negative timeout becomes a practically endless one. */
	uint64_t limit = thread->nowait || interrupted ? 0 : (uint64_t)thread->timeout_ns;

	if (wait->brief && limit < BRIEF_GRACE_NS)
		limit = BRIEF_GRACE_NS;
	return limit > thread->waited_ns ? limit - thread->waited_ns : 0;
}

/*
 * Returns the length of a nap. The timers of a crowd would keep preempting the very holder that it
 * waits for. So while one waiter watches that holder, each who follows sleeps a little longer.
 */
static uint64_t nap_length(const struct thread *thread, const struct wait *wait, uint32_t blocker,
			   uint64_t now)
{
	struct slot *slot = &thread->seg->slots[blocker];
	uint64_t length = least(thread->waited_ns + MILLISECOND_NS, LONGEST_NAP_NS);

	if (!blocker || (wait->kind != WAIT_WRITER && wait->kind != WAIT_LOCK))
		return length;
	if (now >= PEEK(slot->watched_until_ns)) {
		POKE(slot->watched_until_ns, now + length);
		POKE(slot->followers, 0);
		return length;
	}
	uint32_t followers = PEEK(slot->followers) + 1;

	POKE(slot->followers, followers);
	return followers <= SMALL_CROWD
		       ? length
		       : least(length + (followers - SMALL_CROWD) * FOLLOWER_NS, CROWD_NAP_NS);
}

/*
 * A handler that runs between two naps goes unseen, so a wait lets its caller look now and then.
 * The stretches grow, since the call starts again and a writer loses its place before new readers.
 * The last stretch ends when all of them together reach the time limit.
 */
static void pause_if_due(const struct thread *thread)
{
	uint64_t limit = (uint64_t)thread->timeout_ns;

	if (interrupted || thread->short_waits || thread->waited_ns >= limit)
		return;
	if (earlier_ns + thread->waited_ns >= limit) {
		interrupted = true;
	} else if (thread->waited_ns >= FIRST_PAUSE_NS && 2 * thread->waited_ns >= earlier_ns) {
		interrupted = paused = true;
		paused_after_ns = thread->waited_ns;
	}
}

/* Returns 1 if the nap ran out and the blocker lives, 0 if something has changed, or an error. */
static int nap(struct thread *thread, const struct wait *wait, uint32_t blocker)
{
	uint64_t start = monotonic_ns();
	uint64_t left = time_left(thread, wait);
	uint64_t length = nap_length(thread, wait, blocker, start);
	int dead = 0;
	enum awakening cause =
		futex_sleep(wait->futex, wait->expected, (int64_t)(length < left ? length : left));
	uint64_t now = monotonic_ns();

	thread->waited_ns += now - start + 1;
	if (interruptible && !unrepeatable) {
		pause_if_due(thread);
		if (cause == AWAKE_BY_SIGNAL)
			interrupted = true;
	}
	if (blocker && thread->waited_ns >= thread->probe_at_ns) {
		thread->probe_at_ns = thread->waited_ns + least(length, LONGEST_NAP_NS);
		dead = probe_in_turn(thread->seg, blocker, now);
	}
	return dead < 0 ? dead : !dead && cause == AWAKE_BY_TIME;
}

/* Whether the caller would only come back with the same wait. */
static bool still_blocked(const struct thread *thread, const struct wait *wait)
{
	if (wait->kind == WAIT_SLOT || time_left(thread, wait) == 0)
		return false;
	return wait->kind == WAIT_LOCK ||
	       atomic_load(&thread->seg->buffers[wait->target].tag) == wait->tag;
}

/* Returns the file whose entry has the lock at that offset, or 0. */
static uint32_t file_of_lock(const struct segment *seg, uint32_t lock)
{
	size_t files = file_table_offset(seg);

	return lock < files ? 0 : (uint32_t)((lock - files) / sizeof(struct file_entry));
}

void wait_end(struct thread *thread, int err)
{
	struct stall stall = thread->stall;

	thread->stall = (struct stall){0};
	/* A deadlock may be found before any nap. */
	count(thread, COUNT_lock_waits, stall.duration_ns != 0);

	bool slow = stall.duration_ns && timing_add(thread, TIMING_LOCK_WAIT, stall.duration_ns);

	if (!slow && err != -EDEADLK)
		return;
	struct event event =
		event_begin(thread->seg, err == -EDEADLK ? EVENT_DEADLOCK : EVENT_WAIT, thread->id);

	event.duration_ns = stall.duration_ns;
	event.holder = stall.holder;
	event.value = stall.lock;
	event.error = -err;
	event.serious = err == -EDEADLK || stall.duration_ns >= SERIOUS_NS;
	if (stall.tag)
		event_set_page(thread->seg, &event, tag_file(stall.tag), tag_page(stall.tag));
	else
		event_set_page(thread->seg, &event, file_of_lock(thread->seg, stall.lock), NO_PAGE);
	event_end(thread->seg, &event);
}

/*
 * Naps with the wait noted in the slot. While the serial is odd, the thread takes and frees
 * nothing; deadlock.c relies on that. A long wait keeps one serial over its naps, or a cycle of
 * hundreds would never be seen standing still.
 */
static int sleep_noted(struct thread *thread, const struct wait *wait, uint32_t blocker)
{
	struct slot *slot = thread->slot;
	bool stays = blocker && thread->waited_ns >= LONGEST_NAP_NS;
	uint32_t naps = 0;
	int result;

	if (thread->waited_ns == 0)
		thread->wait_since_ns = monotonic_ns() - thread->stall.duration_ns;
	PUBLISH(slot->wait_kind, thread->short_waits ? WAIT_SLOT : wait->kind);
	PUBLISH(slot->wait_target, wait->target);
	PUBLISH(slot->wait_tag, wait->tag);
	PUBLISH(slot->wait_blocker, wait->blocker);
	PUBLISH(slot->wait_since_ns, thread->wait_since_ns);
	atomic_fetch_add(&slot->wait_serial, 1);
	do {
		if (naps++ % NAPS_PER_SEARCH == 0 && deadlock_victim(thread)) {
			count(thread, COUNT_deadlocks, 1);
			result = -EDEADLK;
		} else {
			result = nap(thread, wait, blocker);
		}
	} while (result > 0 && stays && still_blocked(thread, wait));
	atomic_fetch_add(&slot->wait_serial, 1);
	return result < 0 ? result : 0;
}

static uint32_t lock_of(const struct wait *wait)
{
	return wait->kind == WAIT_LOCK ? wait->target : 0;
}

static bool continues_stall(const struct stall *stall, const struct wait *wait)
{
	return stall->duration_ns && stall->tag == wait->tag && stall->lock == lock_of(wait);
}

/* Sleeps, unless the thread is in its own way, and adds that to the thread's stall. */
static int sleep_counted(struct thread *thread, const struct wait *wait, uint32_t blocker)
{
	struct stall *stall = &thread->stall;
	uint64_t waited_ns = thread->waited_ns;
	/* The holder is named now, since its slot may be another's after the sleep. */
	struct party holder = party_of(thread->seg, blocker);

	if (stall->duration_ns && !continues_stall(stall, wait))
		wait_end(thread, 0);
	if (continues_stall(&paused_stall, wait))
		*stall = paused_stall;
	paused_stall.duration_ns = 0;

	int err = blocker == thread->id ? -EDEADLK : sleep_noted(thread, wait, blocker);
	uint64_t slept_ns = thread->waited_ns - waited_ns;

	stall->duration_ns += slept_ns;
	stall->tag = wait->tag;
	stall->lock = lock_of(wait);
	if (slept_ns >= stall->holder_ns || err == -EDEADLK) {
		stall->holder = holder;
		stall->holder_ns = slept_ns;
	}
	if (err < 0)
		wait_end(thread, err);
	return err;
}

int wait_for(struct thread *thread, const struct wait *wait)
{
	uint32_t blocker = wait->blocker <= slot_top(thread->seg) ? wait->blocker : 0;
	uint64_t left = time_left(thread, wait);

	thread->blocker = blocker;
	if (blocker == thread->id)
		return thread->nowait ? -EAGAIN : sleep_counted(thread, wait, blocker);
	if (left == 0) {
		/* The time is up, but a dead blocker is repaired and is no reason to fail. */
		int dead = blocker ? repair_if_dead(thread->seg, blocker) : 0;

		if (dead != 0)
			return dead < 0 ? dead : 0;
		if (paused && continues_stall(&thread->stall, wait)) {
			paused_stall = thread->stall;
			thread->stall = (struct stall){0};
		} else if (continues_stall(&thread->stall, wait)) {
			wait_end(thread, -ETIMEDOUT);
		}
		return thread->nowait ? -EAGAIN : -ETIMEDOUT;
	}
	return sleep_counted(thread, wait, blocker);
}

int wait_for_note(struct thread *thread, uint32_t slot, _Atomic uint32_t *note, uint32_t value)
{
	ONE_WAIT(thread);
	struct wait wait = {.kind = WAIT_SLOT, .blocker = slot, .futex = note, .expected = value};
	int err = 0;

	while (err == 0 && atomic_load(note) == value)
		err = wait_for(thread, &wait);
	return err;
}
