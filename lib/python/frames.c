/*
 * Which generators and coroutines are running.
 *
 * A generator has no context of its own, and may stop or change threads in the middle of a block.
 * Only its frame tells whether a call comes from inside it. So it is with a coroutine whose task
 * shares a context with others, or that has no task.
 */
#include "native.h"

#define GENERATOR_FLAGS 0x220 /* inspect.CO_GENERATOR and CO_ASYNC_GENERATOR. */
#define COROUTINE_FLAG 0x80   /* inspect.CO_COROUTINE. */

static PyObject *back_name;
static PyObject *flags_name;
static PyObject *name_name;

bool frames_set_up(void)
{
	return (back_name = PyUnicode_InternFromString("f_back")) &&
	       (flags_name = PyUnicode_InternFromString("co_flags")) &&
	       (name_name = PyUnicode_InternFromString("co_name"));
}

static PyObject *code_attribute(PyObject *frame, PyObject *name)
{
	PyObject *code = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
	PyObject *value = PyObject_GetAttr(code, name);

	Py_DECREF(code);
	return value;
}

/* Returns the frame's GENERATOR_FLAGS and COROUTINE_FLAG, or raises and returns -1. */
static int kind_of(PyObject *frame)
{
	PyObject *flags = code_attribute(frame, flags_name);
	int result = flags ? (int)(PyLong_AsLong(flags) & (GENERATOR_FLAGS | COROUTINE_FLAG)) : -1;

	Py_XDECREF(flags);
	return result;
}

/* Returns 1 or 0, or raises and returns -1. */
static int is_enter_method(PyObject *frame)
{
	PyObject *name = code_attribute(frame, name_name);
	int result = name ? PyUnicode_CompareWithASCIIString(name, "__enter__") == 0 ||
				     PyUnicode_CompareWithASCIIString(name, "__aenter__") == 0
			  : -1;

	Py_XDECREF(name);
	return result;
}

PyObject *frames_of_generators(bool coroutines, PyObject **iterated)
{
	PyObject *frames = PyList_New(0);
	PyObject *frame = Py_XNewRef((PyObject *)PyEval_GetFrame());
	PyObject *innermost = NULL; /* Of the generators since the last other frame. */
	PyObject *task = NULL;	    /* The outermost coroutine so far. */
	int result = frames ? 0 : -1;

	*iterated = NULL;
	while (result >= 0 && frame && frame != Py_None) {
		PyObject *inner = frame;
		int kind = kind_of(frame);

		result = kind < 0 ? -1 : 0;
		if (kind > 0 && (coroutines || kind != COROUTINE_FLAG))
			result = PyList_Append(frames, frame);
		if (result == 0 && kind & GENERATOR_FLAGS) {
			innermost = innermost ? innermost : frame;
		} else if (result == 0 && innermost && !*iterated) {
			result = is_enter_method(frame);
			*iterated = result ? NULL : innermost;
			innermost = NULL;
		}
		if (kind == COROUTINE_FLAG)
			task = frame;
		else if (kind == 0 && !*iterated)
			*iterated = task;
		if (result >= 0 && !(frame = PyObject_GetAttr(inner, back_name)))
			result = -1;
		if (frame != inner)
			Py_DECREF(inner);
	}
	Py_XDECREF(frame);
	/* A thread may begin with a generator or a coroutine. */
	if (!*iterated)
		*iterated = innermost ? innermost : task;
	if (result < 0)
		Py_CLEAR(frames);
	return frames;
}

bool frames_have(PyObject *frames, const PyObject *frame)
{
	for (Py_ssize_t i = 0; i < PyList_Size(frames); i++)
		if (PyList_GetItem(frames, i) == frame)
			return true;
	return false;
}
