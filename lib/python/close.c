/*
 * When files are closed and pools detached.
 *
 * Python may close one from any thread and at any time. The library allows that only once no call
 * or page uses it, so it is marked, and closed by whoever ends the last use.
 */
#include "native.h"

static bool closes_pending;

void resource_add(struct resource *resource)
{
	resource->next = resources;
	resources = resource;
	/* Another thread has closed the pool while this one was opening the file. */
	if (resource->parent && resource->parent->closed)
		resource->closed = closes_pending = true;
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

static enum ending close_now(struct resource *resource, bool wait)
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

	enum ending ending = call_to_end(close_in_library, &taken, taken.timeout_ms, wait);

	resource->closing = false;
	resource->parent = NULL;
	return ending;
}

/* Closes all that can be. Raises for the first that fails, and leaves the rest pending. */
static enum ending close_pending(bool wait)
{
	notice_fork();
	closes_pending = false;
	for (struct resource **link = &resources, *resource; (resource = *link);) {
		bool done = !resource->users && !resource->closing && !resource->file &&
			    !resource->pool;

		if (can_close(resource)) {
			enum ending ending = close_now(resource, wait);

			if (ending != ENDED_WELL) {
				closes_pending = true;
				return ending;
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
	return ENDED_WELL;
}

static int raise_again(void *exception)
{
	PyErr_SetObject((PyObject *)Py_TYPE((PyObject *)exception), exception);
	Py_DECREF((PyObject *)exception);
	return -1;
}

/* Takes a handler's exception from a place that cannot raise it, to the next bytecode. */
static void raise_later(void)
{
	PyObject *type;
	PyObject *value;
	PyObject *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	PyErr_NormalizeException(&type, &value, &traceback);
	if (Py_AddPendingCall(raise_again, value) < 0) {
		PyErr_Restore(type, value, traceback);
		PyErr_WriteUnraisable(NULL);
		return;
	}
	Py_DECREF(type);
	Py_XDECREF(traceback);
}

static void close_quietly(bool wait)
{
	PyObject *type;
	PyObject *value;
	PyObject *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	for (enum ending ending; (ending = close_pending(wait)) != ENDED_WELL;) {
		if (ending == ENDED_BY_SIGNAL)
			raise_later();
		/* What a close gives up without waiting is no news after a signal's exception. */
		else if (!wait && PyErr_ExceptionMatches(PyExc_TimeoutError))
			PyErr_Clear();
		else
			PyErr_WriteUnraisable(NULL);
		wait &= ending != ENDED_BY_SIGNAL;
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
	holds_drop_closed();
}

bool resource_close(struct resource *resource)
{
	mark_closed(resource);

	enum ending ending = close_pending(true);

	if (ending != ENDED_WELL)
		close_quietly(ending != ENDED_BY_SIGNAL);
	return ending == ENDED_WELL;
}

void resource_orphan(struct resource *resource)
{
	mark_closed(resource);
	resource->orphaned = true;
	settle();
}
