/*
 * When pages are let go, files closed and pools detached.
 *
 * Python may end a block, or close a file, from any thread and at any time. The library allows that
 * only while the threads concerned are not inside it, so what cannot be done at once is marked, and
 * done by the thread that comes out.
 */
#include "native.h"

#include <stdatomic.h>

#define WORKER_KEY "bufpool.worker"

static struct resource *resources;
static struct hold *holds;
static struct block *commits;
static bool closes_pending;
static _Atomic bool forked;
static pthread_t forker;
static _Thread_local struct worker *caller;
static pthread_key_t exit_key;

static void mark_fork(void)
{
	forker = pthread_self();
	forked = true;
}

/*
 * A finalizer may make a worker after Python has cleared the thread's dict, and end_worker() is
 * then never called. The library frees the thread's pages all the same.
 */
static void mark_gone(void *worker)
{
	((struct worker *)worker)->gone = true;
}

bool lifetime_set_up(void)
{
	return (pthread_key_create(&exit_key, mark_gone) == 0 &&
		pthread_atfork(NULL, NULL, mark_fork) == 0) ||
	       PyErr_NoMemory();
}

static void lose(struct block *block, const char *why)
{
	if (block && block->state == BLOCK_OPEN) {
		block->state = BLOCK_LOST;
		block->why_lost = why;
		block->hold = NULL;
	}
}

unsigned notice_fork(void)
{
	static const char why[] = "it was begun before a fork, and belongs to the parent";
	static unsigned forks;

	if (!atomic_load_explicit(&forked, memory_order_relaxed))
		return forks;
	forked = false;
	for (struct hold *hold; (hold = holds); free(hold)) {
		holds = hold->next;
		lose(hold->block, why);
	}
	for (struct block *commit = commits; commit; commit = commit->next)
		lose(commit, why);
	for (struct resource *resource = resources; resource; resource = resource->next) {
		resource->users = 0;
		resource->inherited = true;
		/* Only the thread that forked can finish a close here. */
		if (resource->closing && !pthread_equal(resource->closer, forker)) {
			resource->closing = false;
			resource->parent = NULL;
		}
		for (struct scan *scan = resource->scans; scan; scan = scan->next)
			scan->running = false;
	}
	return ++forks;
}

void hold_add(struct hold *hold)
{
	hold->file->users++;
	hold->next = holds;
	holds = hold;
}

void hold_take(struct hold *hold)
{
	struct hold **link = &holds;

	while (*link != hold)
		link = &(*link)->next;
	*link = hold->next;
	if (hold->block)
		hold->block->hold = NULL;
}

void hold_free(struct hold *hold)
{
	hold->file->users--;
	free(hold);
}

/* We keep the GIL, so a thread that is not in the library stays out meanwhile. */
static void undo_dropped(void)
{
	for (struct hold *hold = holds, *next; hold; hold = next) {
		next = hold->next;
		if (hold->dropped && !hold->worker->busy) {
			hold_take(hold);
			(void)bp_abandon(&hold->page);
			hold_free(hold);
		}
	}
}

static void mark_dropped(struct hold *hold, const char *why)
{
	struct block *commit = hold->commit;

	lose(commit, why);
	for (struct hold *other = holds; other; other = other->next)
		if (other == hold || (commit && other->commit == commit)) {
			lose(other->block, why);
			other->block = other->commit = NULL;
			other->dropped = true;
		}
}

void hold_drop(struct hold *hold, const char *why)
{
	mark_dropped(hold, why);
	undo_dropped();
}

struct hold *commit_next_hold(const struct block *commit, const struct hold *after)
{
	struct hold *hold = after ? after->next : holds;

	while (hold && hold->commit != commit)
		hold = hold->next;
	return hold;
}

void commit_add(struct block *commit)
{
	commit->next = commits;
	commits = commit;
}

void commit_remove(const struct block *commit)
{
	struct block **link = &commits;

	while (*link && *link != commit)
		link = &(*link)->next;
	if (*link)
		*link = commit->next;
}

void commit_lose(struct block *commit, const char *why)
{
	struct hold *hold = commit_next_hold(commit, NULL);

	lose(commit, why);
	if (hold)
		hold_drop(hold, why);
}

struct block *commit_newest(void)
{
	return commits;
}

/*
 * This runs when Python clears a thread's state, and so before the library frees the thread's
 * pages. Only at a fork or at the exit does another thread do that, and the worker may then be in
 * use.
 */
static void end_worker(PyObject *capsule)
{
	static const char why[] = "its thread has ended";
	struct worker *worker = PyCapsule_GetPointer(capsule, WORKER_KEY);

	notice_fork();
	for (struct hold *hold = holds; hold; hold = hold->next)
		if (hold->worker == worker)
			mark_dropped(hold, why);
	undo_dropped();
	for (struct block *commit = commits; commit; commit = commit->next)
		if (commit->worker == worker) {
			lose(commit, why);
			commit->worker = NULL;
		}
	if (worker == caller) {
		caller = NULL;
		(void)pthread_setspecific(exit_key, NULL);
		free(worker);
	}
}

struct worker *worker_get(void)
{
	if (caller)
		return caller;
	/* This may run the collector, and so a finalizer that makes the worker. */
	PyObject *state = PyThreadState_GetDict();

	if (caller)
		return caller;
	struct worker *worker = calloc(1, sizeof(*worker));
	PyObject *capsule = worker && state ? PyCapsule_New(worker, WORKER_KEY, end_worker) : NULL;

	if (!capsule) {
		free(worker);
		PyErr_NoMemory();
		return NULL;
	}
	caller = worker;
	if (pthread_setspecific(exit_key, worker) == 0)
		(void)PyDict_SetItemString(state, WORKER_KEY, capsule);
	else
		PyErr_NoMemory();
	Py_DECREF(capsule);
	return caller;
}

bool worker_is_caller(const struct worker *worker)
{
	return worker && worker == caller;
}

PyThreadState *gil_release(void)
{
	if (caller)
		caller->busy = true;
	return PyEval_SaveThread();
}

void gil_take(PyThreadState *state)
{
	PyEval_RestoreThread(state);
	if (caller)
		caller->busy = false;
	undo_dropped();
}

void raise_path_error(int64_t result, PyObject *path, PyObject *path2)
{
	/* The fourth argument is winerror. */
	const char *format = path2 ? "iNOOO" : path ? "iNO" : "iN";
	PyObject *error =
		PyObject_CallFunction(PyExc_OSError, format, (int)-result,
				      PyUnicode_DecodeFSDefault(bp_errmsg()), path, Py_None, path2);

	if (error)
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
	Py_XDECREF(error);
}

void raise_error(int64_t result)
{
	raise_path_error(result, NULL, NULL);
}

void resource_add(struct resource *resource)
{
	resource->next = resources;
	resources = resource;
	/* Another thread has closed the pool while this one was opening the file. */
	if (resource->parent && resource->parent->closed)
		resource->closed = closes_pending = true;
}

bool resource_check(const struct resource *resource)
{
	notice_fork();
	if (resource->closed)
		PyErr_SetString(PyExc_ValueError, resource->flags ? "I/O operation on closed file"
								  : "the pool is closed");
	return !resource->closed;
}

static bool can_close(const struct resource *resource)
{
	if (!resource->closed || resource->users || !(resource->file || resource->pool))
		return false;
	for (const struct resource *file = resources; resource->pool && file; file = file->next)
		if (file->parent == resource)
			return false;
	return true;
}

static int close_in_library(void *argument, bool raised)
{
	const struct resource *resource = argument;

	(void)raised;
	return resource->file ? bp_close(resource->file) : bp_detach(resource->pool);
}

/* Raises and returns false if the close fails, or if a signal's handler raises meanwhile. */
static bool close_now(struct resource *resource, bool wait)
{
	for (; resource->scans; resource->scans = resource->scans->next) {
		(void)bp_scan_close(resource->scans->handle);
		resource->scans->handle = NULL;
	}
	struct resource taken = *resource;

	resource->pool = NULL;
	resource->file = NULL;
	resource->closing = true;
	resource->closer = pthread_self();

	bool closed = call_to_end(close_in_library, &taken, taken.timeout_ms, wait);

	resource->closing = false;
	resource->parent = NULL;
	return closed;
}

/* Closes all that can be. Raises for the first that fails, and leaves the rest pending. */
static bool close_pending(bool wait)
{
	notice_fork();
	closes_pending = false;
	for (struct resource **link = &resources, *resource; (resource = *link);) {
		bool done = !resource->users && !resource->closing && !resource->file &&
			    !resource->pool;

		if (can_close(resource)) {
			if (!close_now(resource, wait)) {
				closes_pending = true;
				return false;
			}
			link = &resources;
			closes_pending = false;
		} else if (done && resource->orphaned) {
			*link = resource->next;
			free(resource);
		} else {
			closes_pending |= resource->closed && !done;
			link = &resource->next;
		}
	}
	return true;
}

/* Whether the exception that is set is a signal handler's, after which nobody wants to wait. */
static bool is_interruption(void)
{
	return !PyErr_ExceptionMatches(PyExc_OSError);
}

static void close_quietly(bool wait)
{
	PyObject *type;
	PyObject *value;
	PyObject *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	while (!close_pending(wait)) {
		wait &= !is_interruption();
		/* What a close gives up without waiting is no news after an interruption. */
		if (!wait && PyErr_ExceptionMatches(PyExc_TimeoutError))
			PyErr_Clear();
		else
			PyErr_WriteUnraisable(NULL);
	}
	PyErr_Restore(type, value, traceback);
}

void settle(void)
{
	if (closes_pending)
		close_quietly(true);
}

static void mark_closed(struct resource *resource)
{
	notice_fork();
	closes_pending = true;
	for (struct resource *other = resources; other; other = other->next)
		other->closed |= other == resource || other->parent == resource;
	for (struct hold *hold = holds; hold; hold = hold->next)
		if (hold->file->closed)
			mark_dropped(hold, "its file was closed");
	undo_dropped();
}

bool resource_close(struct resource *resource)
{
	mark_closed(resource);

	bool closed = close_pending(true);

	if (!closed)
		close_quietly(!is_interruption());
	return closed;
}

void resource_orphan(struct resource *resource)
{
	mark_closed(resource);
	resource->orphaned = true;
	settle();
}
