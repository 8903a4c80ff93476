/*
 * bufpool.File.
 *
 * The stable ABI does not tell the layout of io.RawIOBase. So File is an ordinary subclass of it,
 * with our methods added, and keeps its state in a handle.
 */
#include "native.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define PREFETCHED_AT_ONCE 1024

struct handle {
	PyObject ob_base;
	PyObject *pool; /* A pool stays attached for as long as it has files. */
	struct resource *file;
	uint64_t position;
};

static PyTypeObject *handle_type;
static PyObject *file_type;
static PyObject *handle_name;
static PyObject *unsupported;

static void handle_dealloc(PyObject *self)
{
	struct handle *handle = (struct handle *)self;

	if (handle->file)
		resource_orphan(handle->file);
	Py_DECREF(handle->pool);
	object_free(self);
}

static struct handle *handle_of(PyObject *self)
{
	PyObject *handle = PyObject_GetAttr(self, handle_name);

	if (handle && Py_TYPE(handle) == handle_type)
		return (struct handle *)handle;
	Py_XDECREF(handle);
	PyErr_SetString(PyExc_TypeError, "a File is made by Pool.open()");
	return NULL;
}

/* Defines a method whose body has a reference to the handle, and its argument or arguments. */
#define DEFINE(name)                                                                               \
	static PyObject *name##_of(struct handle *handle, PyObject *args);                         \
	static PyObject *name(PyObject *self, PyObject *args)                                      \
	{                                                                                          \
		struct handle *handle = handle_of(self);                                           \
		PyObject *result = handle ? name##_of(handle, args) : NULL;                        \
		Py_XDECREF((PyObject *)handle);                                                    \
		return result;                                                                     \
	}                                                                                          \
	static PyObject *name##_of(struct handle *handle, PyObject *args __attribute__((unused)))

static PyObject *page_block(struct handle *handle, enum page_use use, PyObject *argument)
{
	uint64_t number = 0;

	if ((argument && !to_number(argument, &number)) || !resource_check(handle->file))
		return NULL;
	return page_block_new((PyObject *)handle, handle->file, use, number);
}

DEFINE(file_read_page)
{
	return page_block(handle, PAGE_TO_READ, args);
}

DEFINE(file_write_page)
{
	return page_block(handle, PAGE_TO_WRITE, args);
}

DEFINE(file_append)
{
	return page_block(handle, PAGE_TO_APPEND, NULL);
}

static PyObject *file_scan(PyObject *self, PyObject *args, PyObject *keywords)
{
	static const char *names[] = {"first", "count", NULL};
	uint64_t first = 0;
	uint64_t count = BP_TO_END;
	PyObject *limit = Py_None;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O&O:scan", (char **)names, to_number,
					 &first, &limit) ||
	    (limit != Py_None && !to_number(limit, &count)))
		return NULL;
	struct handle *handle = handle_of(self);
	PyObject *scan = handle ? scan_new((PyObject *)handle, handle->file, first, count) : NULL;

	Py_XDECREF((PyObject *)handle);
	return scan;
}

/* Returns how many it has taken from the iterator. An exception may be set then. */
static size_t take_numbers(PyObject *iterator, uint64_t *numbers)
{
	size_t count = 0;

	for (PyObject *item; count < PREFETCHED_AT_ONCE && (item = PyIter_Next(iterator));) {
		bool valid = to_number(item, &numbers[count++]);

		Py_DECREF(item);
		if (!valid)
			break;
	}
	return count;
}

DEFINE(file_prefetch)
{
	PyObject *iterator = PyObject_GetIter(args);
	uint64_t numbers[PREFETCHED_AT_ONCE];
	int64_t result = iterator ? 0 : RAISED;

	for (size_t count = PREFETCHED_AT_ONCE; result >= 0 && count == PREFETCHED_AT_ONCE;) {
		struct call call = {.resource = handle->file};

		count = take_numbers(iterator, numbers);
		if (PyErr_Occurred() || PyErr_CheckSignals() < 0)
			result = RAISED;
		else
			CALL(call, result, bp_prefetch_pages(handle->file->file, numbers, count));
	}
	Py_XDECREF(iterator);
	return none_unless_failed(result);
}

static int64_t size_of(const struct handle *handle)
{
	struct resource *file = handle->file;
	struct call call = {.resource = file};
	int64_t size;

	if (!resource_check(file))
		return RAISED;
	if (!file->inherited && (size = bp_size(file->file)) >= 0)
		return size;
	CALL(call, size, bp_size(file->file));
	file->inherited = size < 0;
	return size;
}

static PyObject *count_unless_failed(int64_t result)
{
	return result < 0 ? NULL : PyLong_FromLongLong(result);
}

static PyObject *read_bytes(struct handle *handle, uint64_t length, uint64_t offset)
{
	int64_t size = size_of(handle);

	if (size < 0)
		return NULL;
	uint64_t rest = (uint64_t)size > offset ? (uint64_t)size - offset : 0;
	Py_ssize_t wanted = (Py_ssize_t)(length < rest ? length : rest);
	PyObject *bytes = PyBytes_FromStringAndSize(NULL, wanted);
	int64_t got =
		bytes ? bytes_read(handle->file, PyBytes_AsString(bytes), (size_t)wanted, offset)
		      : RAISED;

	if (got == wanted)
		return bytes;
	/* Somebody has cut the file meanwhile. */
	PyObject *shorter =
		got < 0 ? NULL : PyBytes_FromStringAndSize(PyBytes_AsString(bytes), got);

	Py_XDECREF(bytes);
	return shorter;
}

DEFINE(file_pread)
{
	uint64_t length;
	uint64_t offset;

	if (!PyArg_ParseTuple(args, "O&O&:pread", to_number, &length, to_number, &offset))
		return NULL;
	return read_bytes(handle, length, offset);
}

static bool check_writable(const struct handle *handle)
{
	if (resource_check(handle->file) && !(handle->file->flags & BP_RDWR))
		PyErr_SetString(unsupported,
				"the file is open with mode 'r'; use 'r+' to change it");
	return !PyErr_Occurred();
}

static int64_t write_buffer(struct handle *handle, Py_buffer *data, uint64_t offset)
{
	int64_t result = check_writable(handle)
				 ? bytes_write(handle->file, data->buf, (size_t)data->len, offset)
				 : RAISED;

	PyBuffer_Release(data);
	return result;
}

DEFINE(file_pwrite)
{
	Py_buffer data;
	uint64_t offset;

	if (!PyArg_ParseTuple(args, "y*O&:pwrite", &data, to_number, &offset))
		return NULL;
	return count_unless_failed(write_buffer(handle, &data, offset));
}

static PyObject *advance(struct handle *handle, int64_t count)
{
	handle->position += count > 0 ? (uint64_t)count : 0;
	return count_unless_failed(count);
}

DEFINE(file_write)
{
	Py_buffer data;

	if (!PyArg_ParseTuple(args, "y*:write", &data))
		return NULL;
	return advance(handle, write_buffer(handle, &data, handle->position));
}

DEFINE(file_readinto)
{
	Py_buffer data;

	if (!PyArg_ParseTuple(args, "w*:readinto", &data))
		return NULL;
	int64_t count = bytes_read(handle->file, data.buf, (size_t)data.len, handle->position);

	PyBuffer_Release(&data);
	return advance(handle, count);
}

/* The base class would allocate all that is asked for, and takes no None. */
DEFINE(file_read)
{
	PyObject *limit = Py_None;
	long long length = -1;

	if (!PyArg_ParseTuple(args, "|O:read", &limit) ||
	    (limit != Py_None && (length = PyLong_AsLongLong(limit)) == -1 && PyErr_Occurred()))
		return NULL;
	PyObject *bytes =
		read_bytes(handle, length < 0 ? UINT64_MAX : (uint64_t)length, handle->position);

	handle->position += bytes ? (uint64_t)PyBytes_Size(bytes) : 0;
	return bytes;
}

DEFINE(file_seek)
{
	long long offset;
	int whence = SEEK_SET;
	int64_t position;

	if (!PyArg_ParseTuple(args, "L|i:seek", &offset, &whence))
		return NULL;
	if (whence != SEEK_SET && whence != SEEK_CUR && whence != SEEK_END)
		return PyErr_Format(PyExc_ValueError, "invalid whence %d", whence);
	int64_t size = size_of(handle);

	if (size < 0)
		return NULL;
	/* zipfile expects an OSError here, as from a real file. */
	if (__builtin_add_overflow(whence == SEEK_END	? size
				   : whence == SEEK_CUR ? (int64_t)handle->position
							: 0,
				   offset, &position) ||
	    position < 0) {
		errno = EINVAL;
		return PyErr_SetFromErrno(PyExc_OSError);
	}
	handle->position = (uint64_t)position;
	return PyLong_FromLongLong(position);
}

static int64_t truncate_to(struct handle *handle, uint64_t size)
{
	struct call call = {.resource = handle->file};
	int64_t result = RAISED;

	if (check_writable(handle) && check_outside_commit(handle->file, "a truncation"))
		CALL(call, result, bp_truncate(handle->file->file, size));
	return result < 0 ? result : (int64_t)size;
}

DEFINE(file_truncate)
{
	PyObject *given = Py_None;
	uint64_t size = handle->position;

	if (!PyArg_ParseTuple(args, "|O:truncate", &given) ||
	    (given != Py_None && !to_number(given, &size)))
		return NULL;
	return count_unless_failed(truncate_to(handle, size));
}

DEFINE(file_extend)
{
	struct call call = {.resource = handle->file};
	int64_t result = RAISED;
	uint64_t size;

	if (to_number(args, &size) && check_writable(handle))
		CALL(call, result, bp_extend(handle->file->file, size));
	return none_unless_failed(result);
}

/* The library would sync a durable file without them, and the caller would think them stored. */
static bool check_no_kept_pages(const struct resource *file)
{
	const struct block *commit = commit_of_thread(file->parent);
	const struct hold *hold = NULL;

	while (commit && (hold = commit_next_hold(commit, hold)) && hold->file != file)
		;
	PyObject *error = hold ? Py_BuildValue("is", EDEADLK,
					       "a commit of this thread has pages of the file that "
					       "it has not put; sync after its end")
			       : NULL;

	if (error)
		PyErr_SetObject(PyExc_OSError, error);
	Py_XDECREF(error);
	return !hold;
}

DEFINE(file_sync)
{
	struct call call = {.resource = handle->file};
	int64_t result = RAISED;

	if (resource_check(handle->file) && check_no_kept_pages(handle->file))
		CALL(call, result, bp_sync(handle->file->file));
	return none_unless_failed(result);
}

DEFINE(file_close)
{
	return resource_close(handle->file) ? Py_NewRef(Py_None) : NULL;
}

DEFINE(file_flush)
{
	return resource_check(handle->file) ? Py_NewRef(Py_None) : NULL;
}

DEFINE(file_is_open)
{
	return resource_check(handle->file) ? Py_NewRef(Py_True) : NULL;
}

DEFINE(file_writable)
{
	return resource_check(handle->file) ? PyBool_FromLong(handle->file->flags & BP_RDWR) : NULL;
}

DEFINE(file_closed)
{
	return PyBool_FromLong(handle->file->closed);
}

DEFINE(file_size)
{
	return count_unless_failed(size_of(handle));
}

/* The base class would close the file, though a block or a scan may still need its handle. */
static PyObject *file_del(PyObject *self, PyObject *unused)
{
	(void)self;
	(void)unused;
	return Py_NewRef(Py_None);
}

static PyObject *get_closed(PyObject *self, void *unused)
{
	return file_closed(self, unused);
}

static PyObject *get_size(PyObject *self, void *unused)
{
	return file_size(self, unused);
}

/* Returns the flags of a mode, or 0. `mode` may have a "b" after its letter or at its end. */
static unsigned flags_of_mode(const char *mode)
{
	static const char *const endings[] = {"+", "+b", "b+"};

	if (strcmp(mode, "r") == 0 || strcmp(mode, "rb") == 0)
		return BP_RDONLY;
	for (size_t i = 0; (*mode == 'r' || *mode == 'w') && i < sizeof(endings) / sizeof(*endings);
	     i++)
		if (strcmp(mode + 1, endings[i]) == 0)
			return BP_RDWR | (*mode == 'w' ? BP_CREATE : 0);
	return 0;
}

static struct handle *handle_open(PyObject *owner, struct resource *pool, const struct path *path,
				  unsigned flags)
{
	struct handle *handle = (struct handle *)PyType_GenericAlloc(handle_type, 0);
	struct resource *file = handle ? calloc(1, sizeof(*file)) : NULL;
	struct call call = {
		.resource = pool, .acquires = true, .replays = true, .paths = {path->given}};
	int64_t result = RAISED;

	if (!handle)
		return NULL;
	handle->pool = Py_NewRef(owner);
	if (file)
		CALL(call, result, bp_open(pool->pool, path->text, flags, &file->file));
	else
		PyErr_NoMemory();
	if (result < 0 || !file) {
		free(file);
		Py_DECREF(handle);
		return NULL;
	}
	file->parent = pool;
	file->page_size = pool->page_size;
	file->timeout_ms = pool->timeout_ms;
	file->flags = flags;
	resource_add(handle->file = file);
	settle();
	return handle;
}

static PyObject *wrap(struct handle *handle, PyObject *path)
{
	PyObject *file = PyObject_CallNoArgs(file_type);
	PyObject *mode =
		file ? PyUnicode_FromString(handle->file->flags & BP_RDWR ? "rb+" : "rb") : NULL;

	if (!mode || PyObject_SetAttr(file, handle_name, (PyObject *)handle) < 0 ||
	    PyObject_SetAttrString(file, "name", path) < 0 ||
	    PyObject_SetAttrString(file, "mode", mode) < 0)
		Py_CLEAR(file);
	Py_XDECREF(mode);
	return file;
}

PyObject *file_open(PyObject *owner, struct resource *pool, PyObject *args, PyObject *keywords)
{
	static const char *names[] = {"path",	 "mode",   "create",   "exclusive",
				      "durable", "direct", "checksum", NULL};
	static const unsigned bits[] = {BP_CREATE, BP_CREATE | BP_EXCL, BP_DURABLE, BP_DIRECT,
					BP_CHECKSUM};
	int on[sizeof(bits) / sizeof(*bits)] = {0};
	const char *mode = "r";
	PyObject *given;
	struct path path = {0};

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|s$ppppp:open", (char **)names, &given,
					 &mode, &on[0], &on[1], &on[2], &on[3], &on[4]))
		return NULL;
	unsigned flags = flags_of_mode(mode);

	if (!flags)
		return PyErr_Format(PyExc_ValueError, "invalid mode '%s': use 'r', 'r+' or 'w+'",
				    mode);
	for (size_t i = 0; i < sizeof(bits) / sizeof(*bits); i++)
		flags |= on[i] ? bits[i] : 0;

	struct handle *handle =
		to_path(given, &path) ? handle_open(owner, pool, &path, flags) : NULL;
	PyObject *file = handle && (*mode != 'w' || truncate_to(handle, 0) >= 0)
				 ? wrap(handle, path.given)
				 : NULL;

	Py_XDECREF((PyObject *)handle);
	path_clear(&path);
	return file;
}

static PyMethodDef methods[] = {
	METHOD("read_page", file_read_page, METH_O,
	       DOC("read_page($self, number, /)", "Hold a page to read, in a `with` block.")),
	METHOD("write_page", file_write_page, METH_O,
	       DOC("write_page($self, number, /)", "Hold a page to change, in a `with` block.")),
	METHOD("append", file_append, METH_NOARGS,
	       DOC("append($self, /)", "Add a page, in a `with` block that gives (number, view).")),
	METHOD("scan", file_scan, METH_VARARGS | METH_KEYWORDS,
	       DOC("scan($self, /, first=0, count=None)",
		   "Iterate over (number, bytes) of pages.")),
	METHOD("prefetch", file_prefetch, METH_O,
	       DOC("prefetch($self, numbers, /)", "Read the listed pages into the pool.")),
	METHOD("pread", file_pread, METH_VARARGS,
	       DOC("pread($self, size, offset, /)", "Return up to size bytes at offset.")),
	METHOD("pwrite", file_pwrite, METH_VARARGS,
	       DOC("pwrite($self, data, offset, /)", "Write all of data at offset.")),
	METHOD("extend", file_extend, METH_O,
	       DOC("extend($self, size, /)", "Make the file at least size bytes long.")),
	METHOD("sync", file_sync, METH_NOARGS,
	       DOC("sync($self, /)", "Put everybody's changes on stable storage.")),
	METHOD("read", file_read, METH_VARARGS,
	       DOC("read($self, size=-1, /)", "Return up to size bytes, or all that follow.")),
	METHOD("readinto", file_readinto, METH_VARARGS,
	       DOC("readinto($self, buffer, /)", "Fill the buffer, and return the count.")),
	METHOD("write", file_write, METH_VARARGS,
	       DOC("write($self, data, /)", "Write all of data.")),
	METHOD("seek", file_seek, METH_VARARGS,
	       DOC("seek($self, offset, whence=0, /)", "Change the position, and return it.")),
	METHOD("truncate", file_truncate, METH_VARARGS,
	       DOC("truncate($self, size=None, /)", "Set the file's length.")),
	METHOD("close", file_close, METH_NOARGS,
	       DOC("close($self, /)", "Undo any open blocks, and close the file.")),
	METHOD("__del__", file_del, METH_NOARGS, NULL),
	METHOD("flush", file_flush, METH_NOARGS,
	       DOC("flush($self, /)", "Do nothing: writes are visible at once.")),
	METHOD("readable", file_is_open, METH_NOARGS, DOC("readable($self, /)", "Return True.")),
	METHOD("seekable", file_is_open, METH_NOARGS, DOC("seekable($self, /)", "Return True.")),
	METHOD("writable", file_writable, METH_NOARGS,
	       DOC("writable($self, /)", "Return whether the mode has a +.")),
};

static PyGetSetDef properties[] = {
	{"closed", get_closed, NULL, "Whether the file or its pool was closed.", NULL},
	{"size", get_size, NULL, "The file's length in bytes.", NULL},
};

static bool add_attribute(const char *name, PyObject *value)
{
	bool added = value && PyObject_SetAttrString(file_type, name, value) == 0;

	Py_XDECREF(value);
	return added;
}

PyTypeObject *file_set_up(void)
{
	static PyType_Slot slots[] = {SLOT(Py_tp_dealloc, handle_dealloc), {0}};
	static PyType_Spec spec = {"bufpool._Handle", sizeof(struct handle), 0,
				   SEALED | Py_TPFLAGS_IMMUTABLETYPE, slots};
	PyObject *io = PyImport_ImportModule("io");
	PyObject *base = io ? PyObject_GetAttrString(io, "RawIOBase") : NULL;

	if (base && (unsupported = PyObject_GetAttrString(io, "UnsupportedOperation")) &&
	    (handle_name = PyUnicode_InternFromString("_handle")) &&
	    (handle_type = (PyTypeObject *)PyType_FromSpec(&spec)))
		file_type = PyObject_CallFunction((PyObject *)Py_TYPE(base), "s(O){sssss(sss)}",
						  "File", base, "__module__", "bufpool", "__doc__",
						  "A file that is open in a pool.", "__slots__",
						  "_handle", "name", "mode");
	Py_XDECREF(base);
	Py_XDECREF(io);

	bool made = file_type;

	for (size_t i = 0; made && i < sizeof(methods) / sizeof(*methods); i++)
		made = add_attribute(methods[i].ml_name,
				     PyDescr_NewMethod((PyTypeObject *)file_type, &methods[i]));
	for (size_t i = 0; made && i < sizeof(properties) / sizeof(*properties); i++)
		made = add_attribute(properties[i].name,
				     PyDescr_NewGetSet((PyTypeObject *)file_type, &properties[i]));
	return made ? (PyTypeObject *)file_type : NULL;
}
