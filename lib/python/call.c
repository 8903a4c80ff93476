/* Library calls that may wait or do I/O: they run without the GIL, and a signal ends their waits.
 */
#include "native.h"

#include <errno.h>
#include <time.h>

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static bool has_time_limit(const struct call *call)
{
	return call->resource && call->resource->timeout_ms >= 0;
}

bool call_begin(struct call *call)
{
	if (call->resource && !resource_check(call->resource))
		return false;
	if (call->resource)
		call->resource->users++;
	if (has_time_limit(call) && !call->start_ms)
		call->start_ms = now_ms();
	call->state = gil_release();
	(void)bp_interruptible(!call->unrepeatable);
	return true;
}

/* A search for a free buffer or file entry tells of a failed wait as of a shortage. */
static bool may_be_from_wait(int64_t result)
{
	return result == -ETIMEDOUT || result == -ENOBUFS || result == -ENFILE;
}

bool call_repeats(struct call *call, int64_t *result)
{
	if (*result == RAISED)
		return false;
	bool interrupted = bp_interruptible(0) && may_be_from_wait(*result);

	gil_take(call->state);
	if (call->resource)
		call->resource->users--;
	/* Frequent signals must not make the time limit start again for ever. */
	if (interrupted && has_time_limit(call) &&
	    now_ms() - call->start_ms >= call->resource->timeout_ms)
		interrupted = false;
	if (*result < 0 && !interrupted)
		raise_path_error(*result, call->paths[0], call->paths[1]);
	if (*result < 0 || !call->acquires)
		settle();
	return interrupted && PyErr_CheckSignals() == 0;
}

bool call_to_end(int (*function)(void *argument, bool raised), void *argument, int timeout_ms,
		 bool wait)
{
	int64_t start_ms = timeout_ms < 0 ? 0 : now_ms();
	bool raised = false;

	for (;;) {
		PyThreadState *state = gil_release();

		(void)bp_interruptible(wait ? 1 : -1);

		int err = function(argument, raised);

		(void)bp_interruptible(0);
		gil_take(state);
		if (err != -EINTR) {
			if (err < 0 && !raised)
				raise_error(err);
			return err == 0 && !raised;
		}
		raised = PyErr_CheckSignals() < 0;
		wait = !raised && (timeout_ms < 0 || now_ms() - start_ms < timeout_ms);
	}
}

PyObject *none_unless_failed(int64_t result)
{
	return result < 0 ? NULL : Py_NewRef(Py_None);
}

int to_number(PyObject *object, void *number)
{
	long long value = PyLong_AsLongLong(object);

	if (value < 0 && !PyErr_Occurred())
		PyErr_Format(PyExc_ValueError, "%lld is negative", value);
	*(uint64_t *)number = (uint64_t)value;
	return value >= 0;
}

int to_path(PyObject *object, void *result)
{
	struct path *path = result;
	PyObject *given = PyOS_FSPath(object);

	if (!given || !PyUnicode_FSConverter(given, &path->encoded)) {
		Py_XDECREF(given);
		return 0;
	}
	path->given = given;
	path->text = PyBytes_AsString(path->encoded);
	return 1;
}

void path_clear(struct path *path)
{
	Py_CLEAR(path->given);
	Py_CLEAR(path->encoded);
}

void object_free(PyObject *object)
{
	PyObject *type = (PyObject *)Py_TYPE(object);

	if (PyType_IS_GC((PyTypeObject *)type))
		PyObject_GC_Del(object);
	else
		PyObject_Free(object);
	Py_DECREF(type);
}
