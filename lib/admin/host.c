/*
 * Following the host process through fork(), exit() and dlclose().
 *
 * host_mutex guards the list of attachments, and is held across a fork. A process that dies closes
 * nothing; repair frees its process record once that record's liveness lock has gone.
 *
 * A child's process record is made before the fork, so that it holds the parent's files from its
 * first instant, and has its liveness lock whatever rights it drops. If the fork fails, the record
 * looks dead.
 */
#include "lib/admin/host.h"

#include "lib/base/error.h"
#include "lib/base/process.h"
#include "lib/base/uses.h"
#include "lib/file/journal_checkpoint.h"
#include "lib/file/open_close.h"
#include "lib/os/pool_lock.h"
#include "shm/base/liveness.h"
#include "shm/base/mutex.h"
#include "shm/lock/filetable.h"
#include "shm/pool/occupy.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

#define EXIT_WAIT_NS (200 * MILLISECOND_NS)

static struct mutex host_mutex = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static bp_pool *pools;
static pid_t host_pid;
static int setup_error;

void host_lock(void)
{
	mutex_lock(&host_mutex);
}

void host_unlock(void)
{
	mutex_unlock(&host_mutex);
}

void host_add(bp_pool *pool)
{
	pool->next = pools;
	pools = pool;
}

void host_remove(bp_pool *pool)
{
	bp_pool **link = &pools;

	while (*link && *link != pool)
		link = &(*link)->next;
	if (*link)
		*link = pool->next;
}

static void before_fork(void)
{
	int saved = errno;

	host_lock();
	process_before_fork();
	for (bp_pool *pool = pools; pool; pool = pool->next)
		if (process_occupy(&pool->seg, &pool->for_child, true) == 0)
			uses_note_handles(pool, pool->for_child.process);
	errno = saved;
}

static void in_parent(void)
{
	int saved = errno;

	for (bp_pool *pool = pools; pool; pool = pool->next)
		liveness_drop(&pool->seg, &pool->for_child);
	process_after_fork(false);
	host_unlock();
	errno = saved;
}

/* An inherited handle keeps its file's entry, but counts as open only from its first use. */
static void inherit(bp_pool *pool)
{
	struct liveness *liveness = &pool->seg.liveness;

	liveness->mapping = pool->for_child.mapping;
	liveness->process = atomic_exchange(&pool->for_child.process, 0);
	if (liveness->process)
		(void)liveness_keep_from_children(liveness);
	memset(pool->uses, 0, (file_top(&pool->seg) + 1) * sizeof(*pool->uses));
	for (bp_file *file = pool->handles; file; file = file->next) {
		pool->uses[file->id][USE_HANDLE]++;
		POKE(file->open_in, file);
	}
	pool_locks_forget(pool);
}

static void in_child(void)
{
	int saved = errno;

	host_pid = getpid();
	sessions_forget();
	segment_forget_posix_locks();
	for (bp_pool *pool = pools; pool; pool = pool->next)
		inherit(pool);
	if (pools)
		clock_find_offset();
	process_after_fork(true);
	/* If this fails too, the first call that needs a record tries again, and says why. */
	for (bp_pool *pool = pools; pool; pool = pool->next)
		(void)pool_register(pool);
	host_unlock();
	errno = saved;
}

static void set_up(void)
{
	host_pid = getpid();
	setup_error = sessions_set_up();
	if (setup_error == 0)
		setup_error = -pthread_atfork(before_fork, in_parent, in_child);
}

int host_set_up(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, set_up);
	return setup_error < 0 ? fail_errno(setup_error, "cannot set up the library") : 0;
}

static void close_files(bp_pool *pool)
{
	struct session *session;

	if (!own_process(&pool->seg))
		return;
	/* Of two processes that exit together, at least one now takes itself for the last. */
	atomic_fetch_or(&pool->seg.processes[own_process(&pool->seg)], PROCESS_EXITING);
	for (uint32_t file = 1; file <= file_top(&pool->seg); file++) {
		bool inherited = use_count(pool, file, USE_HANDLE) &&
				 journal_member_is_unused(&pool->seg, file);

		if ((!inherited && !use_count(pool, file, USE_OPEN)) ||
		    session_enter(pool, &session) < 0)
			continue;
		wait_begin(&session->thread, EXIT_WAIT_NS, false);
		if (inherited)
			(void)journal_release_file(session, file);
		else
			handle_close_at_exit(session, file);
	}
}

/*
 * This runs after the program's own exit handlers and destructors. It frees nothing, since other
 * threads may still be at work. A child of vfork(), or a signal handler that has interrupted one of
 * our mutexes, leaves as if by _exit().
 */
void host_exit(void)
{
	if (host_pid != getpid() || mutex_any_held())
		return;
	(void)wait_set_interruptible(0);
	host_lock();
	sessions_end_own();
	for (bp_pool *pool = pools; pool; pool = pool->next)
		close_files(pool);
	sessions_end_own();
	sessions_tear_down();
	host_unlock();
}

/* GCC drops the priority of a function that was declared before, so this one is not. */
__attribute__((destructor(101))) static void at_exit(void)
{
	host_exit();
}
