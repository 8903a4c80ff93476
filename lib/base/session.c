/*
 * The lifetime of sessions.
 *
 * Each session is on two lists: its thread's, which only that thread touches, and all_sessions,
 * which process_lock() guards. A thread that exits releases its slots here. The slots of a process
 * that dies are left to repair.
 */
#include "lib/base/session.h"

#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/base/uring.h"
#include "lib/base/uses.h"
#include "shm/base/cancel.h"
#include "shm/base/liveness.h"
#include "shm/base/random.h"
#include "shm/pool/occupy.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

/*
 * This sentinel ends each thread's list. It has no pool and holds nothing, which saves the hit path
 * a test for NULL.
 */
static struct session no_session;

_Thread_local struct session *current_session = &no_session;
static _Thread_local uint64_t thread_key;

static struct session *all_sessions;
static pthread_key_t exit_key;
static _Atomic bool has_exit_key;

static void free_scratch(struct session *session)
{
	uring_free(session->uring);
	free(session->checksum_copies);
	free(session->journal_scratch);
	free(session->tier_scratch);
	if (session->copies)
		munmap(session->copies->space, COPY_SPACE);
	free(session->copies);
}

/*
 * Releases the session's slot. The caller holds process_lock(). Only the session's own thread frees
 * the struct, because that thread may still look at it.
 */
static void session_end(struct session *session)
{
	struct session **link = &all_sessions;

	if (!PEEK(session->pool))
		return;
	while (*link != session)
		link = &(*link)->next;
	*link = session->next;
	slot_release(&session->thread);
	free_scratch(session);
	PUBLISH(session->pool, NULL);
}

static void free_ended_sessions(void)
{
	for (struct session **link = &current_session; *link != &no_session;) {
		struct session *session = *link;

		if (atomic_load(&session->pool)) {
			link = &session->next_of_thread;
		} else {
			*link = session->next_of_thread;
			free(session);
		}
	}
}

void sessions_end_own(void)
{
	process_lock();
	for (struct session *s = current_session; s != &no_session; s = s->next_of_thread)
		session_end(s);
	process_unlock();
	free_ended_sessions();
}

void sessions_forget(void)
{
	free_ended_sessions();
	while (all_sessions) {
		struct session *session = all_sessions;

		all_sessions = session->next;
		free_scratch(session);
		free(session);
	}
	current_session = &no_session;
	thread_key = 0;
}

static void at_thread_exit(void *unused)
{
	(void)unused;
	sessions_end_own();
}

int sessions_set_up(void)
{
	int err = -pthread_key_create(&exit_key, at_thread_exit);

	has_exit_key = err == 0;
	return err;
}

void sessions_tear_down(void)
{
	if (atomic_exchange(&has_exit_key, false))
		pthread_key_delete(exit_key);
}

static int watch_exit(void)
{
	return has_exit_key ? -pthread_setspecific(exit_key, &no_session) : 0;
}

/* Makes the session that *link points to the thread's current one. */
static struct session *move_to_front(struct session **link)
{
	struct session *session = *link;

	*link = session->next_of_thread;
	session->next_of_thread = current_session;
	current_session = session;
	return session;
}

static struct session *session_if_any(const bp_pool *pool)
{
	for (struct session **link = &current_session; *link != &no_session;
	     link = &(*link)->next_of_thread)
		if (PEEK((*link)->pool) == pool)
			return move_to_front(link);
	return NULL;
}

struct session *session_of_page(const bp_page *page)
{
	for (struct session **link = &current_session; *link != &no_session;
	     link = &(*link)->next_of_thread)
		if (session_holds(*link, page) && PEEK((*link)->pool))
			return move_to_front(link);
	return NULL;
}

struct session *session_of_any_thread(const bp_page *page)
{
	struct session *session = all_sessions;

	while (session &&
	       !(PEEK(session->held[hold_of(page)].file) && session_holds(session, page)))
		session = session->next;
	return session;
}

static int session_start(bp_pool *pool, struct session **result)
{
	/*
	 * A thread cancelled between occupying a slot and listing its session would leak the slot.
	 */
	NO_CANCEL();
	int err = pool_need_record(pool);

	if (err < 0)
		return err;
	free_ended_sessions();
	if (!thread_key)
		thread_key = random_word();

	struct session *session = calloc(1, sizeof(*session));

	err = session ? watch_exit() : -ENOMEM;
	if (err == 0)
		err = slot_occupy(&pool->seg, own_process(&pool->seg), thread_key,
				  &session->thread);
	if (err < 0) {
		free(session);
		if (err == -EUSERS)
			return fail(err,
				    "all %u thread slots of pool %s are taken; create it with a "
				    "larger --max-threads",
				    pool->seg.geometry.max_slots, pool->name);
		return fail_errno(err, "cannot claim a thread slot in pool %s", pool->name);
	}
	session->pool = pool;
	session->checking = pool->open_mark != pool;
	session->tickets = random_word();
	session->publish_below = UINT64_MAX;
	process_lock();
	session->next = all_sessions;
	all_sessions = session;
	session->next_of_thread = current_session;
	current_session = session;
	process_unlock();
	*result = session;
	return 0;
}

int session_find(bp_pool *pool, struct session **result)
{
	*result = session_if_any(pool);
	return *result ? 0 : session_start(pool, result);
}

uint32_t sessions_held(const bp_pool *pool)
{
	uint32_t held = 0;

	process_lock();
	for (const struct session *session = all_sessions; session; session = session->next)
		if (PEEK(session->pool) == pool)
			held += slot_held(session->thread.slot);
	process_unlock();
	return held;
}

bool sessions_use(const bp_file *file)
{
	bool used = false;

	process_lock();
	for (const struct session *session = all_sessions; session; session = session->next)
		for (uint32_t hold = 0; hold < CALLER_HOLDS; hold++)
			used |= PEEK(session->held[hold].file) == file;
	process_unlock();
	return used;
}

void sessions_end(const bp_pool *pool)
{
	process_lock();
	for (struct session *session = all_sessions, *next; session; session = next) {
		next = session->next;
		if (PEEK(session->pool) == pool)
			session_end(session);
	}
	process_unlock();
	free_ended_sessions();
}
