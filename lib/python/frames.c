/*
 * Which generators are running.
 *
 * A generator has no context of its own, and may stop or change threads in the middle of a block.
 * Only its frame tells whether a call comes from inside it.
 */
#include "native.h"

#define GENERATOR_FLAGS 0x220 /* inspect.CO_GENERATOR and CO_ASYNC_GENERATOR. */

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

/* These two return 1 or 0, or raise and return -1. */
static int is_generator(PyObject *frame)
{
	PyObject *flags = code_attribute(frame, flags_name);
	int result = flags ? (PyLong_AsLong(flags) & GENERATOR_FLAGS) != 0 : -1;

	Py_XDECREF(flags);
	return result;
}

static int is_enter_method(PyObject *frame)
{
	PyObject *name = code_attribute(frame, name_name);
	int result = name ? PyUnicode_CompareWithASCIIString(name, "__enter__") == 0 ||
				     PyUnicode_CompareWithASCIIString(name, "__aenter__") == 0
			  : -1;

	Py_XDECREF(name);
	return result;
}

PyObject *frames_of_generators(PyObject **iterated)
{
	PyObject *frames = PyList_New(0);
	PyObject *frame = Py_XNewRef((PyObject *)PyEval_GetFrame());
	PyObject *innermost = NULL; /* Of the generators since the last other frame. */
	int result = frames ? 0 : -1;

	*iterated = NULL;
	while (result >= 0 && frame && frame != Py_None) {
		PyObject *inner = frame;

		result = is_generator(frame);
		if (result > 0) {
			result = PyList_Append(frames, frame);
			innermost = innermost ? innermost : frame;
		} else if (result == 0 && innermost && !*iterated) {
			result = is_enter_method(frame);
			*iterated = result ? NULL : innermost;
			innermost = NULL;
		}
		if (result >= 0 && !(frame = PyObject_GetAttr(inner, back_name)))
			result = -1;
		if (frame != inner)
			Py_DECREF(inner);
	}
	Py_XDECREF(frame);
	/* A thread may begin with a generator. */
	if (!*iterated)
		*iterated = innermost;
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
