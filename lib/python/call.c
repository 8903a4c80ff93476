/* Library calls that may wait or do I/O: they run without the GIL, and a signal ends them. */
#include "native.h"

#include <errno.h>

static int timeout_of(const struct call *call)
{
	return call->resource ? call->resource->timeout_ms : -1;
}

bool call_begin(struct call *call)
{
	if (call->resource && !resource_check(call->resource))
		return false;
	if (call->resource)
		call->resource->users++;
	if (timeout_of(call) >= 0 && !call->start_ms)
		call->start_ms = now_ms();
	call->state = gil_release();
	(void)bp_interruptible(1);
	call->watches = call->replays && ctrl_c_watch();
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
	if (call->watches)
		ctrl_c_unwatch();

	int cause = bp_interruptible(0);

	gil_take(call->state);
	if (call->resource)
		call->resource->users--;

	bool interrupted = cause && may_be_from_wait(*result) &&
			   has_time_left(&call->start_ms, timeout_of(call), cause);

	if (*result < 0 && !interrupted)
		raise_path_error(*result, call->paths[0], call->paths[1]);
	/* A close may run the handlers itself, and could not end this call by their exception. */
	bool again = interrupted && PyErr_CheckSignals() == 0;

	if (again ? call->resource && call->resource->closed : *result < 0 || !call->acquires)
		settle();
	return again;
}

int edit_without_wait(bp_page *page, size_t start, size_t length)
{
	(void)bp_interruptible(-1);

	int err = bp_edit(page, start, length);

	(void)bp_interruptible(0);
	return err;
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
