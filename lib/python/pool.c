/* bufpool.Pool: one attachment. */
#include "native.h"

#include <limits.h>

struct pool {
	PyObject ob_base;
	struct resource *resource;
};

static PyTypeObject *pool_type;

static struct resource *resource_of(PyObject *self)
{
	return ((struct pool *)self)->resource;
}

static void pool_dealloc(PyObject *self)
{
	if (resource_of(self))
		resource_orphan(resource_of(self));
	object_free(self);
}

static int to_milliseconds(PyObject *object, void *milliseconds)
{
	double seconds = object == Py_None ? 0 : PyFloat_AsDouble(object);
	bool valid = seconds >= 0 && seconds < INT_MAX / 1e3 - 1;

	if (!valid && !PyErr_Occurred())
		PyErr_SetString(PyExc_ValueError,
				"the timeout must be None, or from 0 seconds to 24 days");
	if (valid && object != Py_None)
		*(int *)milliseconds = (int)(seconds * 1000 + 0.999);
	return valid;
}

PyObject *pool_attach(PyObject *module, PyObject *args, PyObject *keywords)
{
	static const char *names[] = {"name", "timeout", NULL};
	struct resource attached = {.timeout_ms = -1};
	const char *name = NULL;

	(void)module;
	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|z$O&:attach", (char **)names, &name,
					 to_milliseconds, &attached.timeout_ms))
		return NULL;
	/* The GIL keeps os.environ still while this reads it. It does no I/O and no long wait. */
	int err = bp_attach(name, &attached.pool);

	if (err < 0) {
		raise_error(err);
		return NULL;
	}
	(void)bp_set_timeout(attached.pool, attached.timeout_ms);
	attached.page_size = bp_page_size(attached.pool);

	struct pool *pool = (struct pool *)PyType_GenericAlloc(pool_type, 0);

	if (!pool || !(pool->resource = malloc(sizeof(attached)))) {
		(void)bp_detach(attached.pool);
		Py_XDECREF((PyObject *)pool);
		return PyErr_NoMemory();
	}
	*pool->resource = attached;
	resource_add(pool->resource);
	return (PyObject *)pool;
}

static PyObject *pool_open(PyObject *self, PyObject *args, PyObject *keywords)
{
	return file_open(self, resource_of(self), args, keywords);
}

static PyObject *pool_commit(PyObject *self, PyObject *unused)
{
	(void)unused;
	return resource_check(resource_of(self)) ? commit_new(self, resource_of(self)) : NULL;
}

static PyObject *pool_checkpoint(PyObject *self, PyObject *unused)
{
	struct call call = {.resource = resource_of(self), .replays = true};
	int64_t result;

	(void)unused;
	CALL(call, result, bp_checkpoint(call.resource->pool));
	return none_unless_failed(result);
}

static PyObject *name_call(PyObject *self, PyObject *args, const char *format)
{
	struct call call = {.resource = resource_of(self), .replays = true};
	struct path path = {0};
	struct path new_path = {0};
	int64_t result = RAISED;

	if (PyArg_ParseTuple(args, format, to_path, &path, to_path, &new_path)) {
		call.paths[0] = path.given;
		call.paths[1] = new_path.given;
		CALL(call, result,
		     new_path.text ? bp_rename(call.resource->pool, path.text, new_path.text)
				   : bp_unlink(call.resource->pool, path.text));
	}
	path_clear(&path);
	path_clear(&new_path);
	return none_unless_failed(result);
}

static PyObject *pool_unlink(PyObject *self, PyObject *args)
{
	return name_call(self, args, "O&:unlink");
}

static PyObject *pool_rename(PyObject *self, PyObject *args)
{
	return name_call(self, args, "O&O&:rename");
}

/* Strings and numbers start no collection, so no Python code runs inside the listing. */
static int add_stat(const struct bp_stat_info *stat, void *dict)
{
	PyObject *value = stat->unit == BP_UNIT_TEXT ? PyUnicode_DecodeFSDefault(stat->text)
			  : stat->unit == BP_UNIT_BOOLEAN
				  ? PyBool_FromLong(stat->value != 0)
				  : PyLong_FromUnsignedLongLong(stat->value);
	bool added = value && PyDict_SetItemString(dict, stat->name, value) == 0;

	Py_XDECREF(value);
	return !added;
}

static PyObject *pool_stats(PyObject *self, PyObject *unused)
{
	PyObject *dict = PyDict_New();

	(void)unused;
	if (dict && (!resource_check(resource_of(self)) ||
		     bp_stats(resource_of(self)->pool, add_stat, dict) != 0))
		Py_CLEAR(dict);
	return dict;
}

static PyObject *pool_close(PyObject *self, PyObject *ignored)
{
	(void)ignored;
	return resource_close(resource_of(self)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *pool_enter(PyObject *self, PyObject *unused)
{
	(void)unused;
	return resource_check(resource_of(self)) ? Py_NewRef(self) : NULL;
}

static PyObject *get_page_size(PyObject *self, void *unused)
{
	(void)unused;
	return PyLong_FromSize_t(resource_of(self)->page_size);
}

static PyObject *get_closed(PyObject *self, void *unused)
{
	(void)unused;
	return PyBool_FromLong(resource_of(self)->closed);
}

PyTypeObject *pool_set_up(void)
{
	static PyMethodDef methods[] = {
		METHOD("open", pool_open, METH_VARARGS | METH_KEYWORDS,
		       DOC("open($self, /, path, mode='r', *, create=False, exclusive=False, "
			   "durable=False, direct=False, checksum=False)",
			   "Open a file through the pool. The mode is 'r', 'r+' or 'w+'.")),
		METHOD("commit", pool_commit, METH_NOARGS,
		       DOC("commit($self, /)",
			   "Keep all the pages changed in a `with` block, or none.")),
		METHOD("checkpoint", pool_checkpoint, METH_NOARGS,
		       DOC("checkpoint($self, /)", "Put every change so far on stable storage.")),
		METHOD("unlink", pool_unlink, METH_VARARGS,
		       DOC("unlink($self, path, /)", "Remove a file that the pool may know.")),
		METHOD("rename", pool_rename, METH_VARARGS,
		       DOC("rename($self, old, new, /)", "Rename a file that the pool may know.")),
		METHOD("stats", pool_stats, METH_NOARGS,
		       DOC("stats($self, /)", "Return the statistics of bp_stats(3).")),
		METHOD("close", pool_close, METH_NOARGS,
		       DOC("close($self, /)", "Close the pool's files, and detach.")),
		METHOD("__enter__", pool_enter, METH_NOARGS, NULL),
		METHOD("__exit__", pool_close, METH_VARARGS, NULL),
		{0}};
	static PyGetSetDef properties[] = {
		{"page_size", get_page_size, NULL, "The size of a page in bytes.", NULL},
		{"closed", get_closed, NULL, "Whether it was closed.", NULL},
		{0}};
	static PyType_Slot slots[] = {SLOT(Py_tp_doc, "An attachment to a pool; see attach()."),
				      SLOT(Py_tp_methods, methods),
				      SLOT(Py_tp_getset, properties),
				      SLOT(Py_tp_dealloc, pool_dealloc),
				      {0}};
	static PyType_Spec spec = {"bufpool.Pool", sizeof(struct pool), 0,
				   SEALED | Py_TPFLAGS_IMMUTABLETYPE, slots};

	pool_type = (PyTypeObject *)PyType_FromSpec(&spec);
	return pool_type;
}
