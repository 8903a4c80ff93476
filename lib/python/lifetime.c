/*
 * When pages are let go.
 *
 * Python may end a block from any thread and at any time. The library allows that only while the
 * block's thread is not inside it, so what cannot be done at once is marked, and done by that
 * thread when it comes out.
 */
#include "native.h"

#include <errno.h>
#include <stdatomic.h>

#define WORKER_KEY "bufpool.worker"

struct resource *resources;
static struct hold *holds;
static struct block *commits;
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

void holds_drop_closed(void)
{
	for (struct hold *hold = holds; hold; hold = hold->next)
		if (hold->file->closed)
			mark_dropped(hold, "its file was closed");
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

bool resource_check(const struct resource *resource)
{
	notice_fork();
	if (resource->closed)
		PyErr_SetString(PyExc_ValueError, resource->flags ? "I/O operation on closed file"
								  : "the pool is closed");
	return !resource->closed;
}
