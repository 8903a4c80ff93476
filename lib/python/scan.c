/* File.scan(): an iterator of copies of pages. It holds no page between two steps. */
#include "native.h"

#include <string.h>

struct iterator {
	PyObject ob_base;
	PyObject *subject; /* The object that keeps `file` alive. */
	struct resource *file;
	struct scan scan;
};

static PyTypeObject *iterator_type;

static void end_scan(struct iterator *iterator)
{
	struct scan **link = &iterator->file->scans;

	if (!iterator->scan.handle)
		return;
	while (*link != &iterator->scan)
		link = &(*link)->next;
	*link = iterator->scan.next;
	(void)bp_scan_close(iterator->scan.handle);
	iterator->scan.handle = NULL;
}

/* This runs without the GIL. */
static int copy_next(bp_scan *scan, char *to, size_t length, uint64_t *number)
{
	bp_page page;
	int result = bp_scan_next(scan, &page);

	if (result > 0) {
		*number = page.number;
		memcpy(to, page.data, length);
		(void)bp_put(&page);
	}
	return result;
}

static PyObject *iterator_next(PyObject *self)
{
	struct iterator *iterator = (struct iterator *)self;
	struct call call = {.resource = iterator->file};
	size_t length = iterator->file->page_size;
	uint64_t number = 0;
	int64_t result;

	if (PyErr_CheckSignals() < 0 || !resource_check(iterator->file) || !iterator->scan.handle)
		return NULL;
	if (iterator->scan.running)
		return PyErr_Format(PyExc_RuntimeError,
				    "the scan is running already, in another thread");
	PyObject *bytes = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)length);

	if (!bytes)
		return NULL;
	char *to = PyBytes_AsString(bytes);

	iterator->scan.running = true;
	CALL(call, result, copy_next(iterator->scan.handle, to, length, &number));
	iterator->scan.running = false;
	if (result > 0)
		return Py_BuildValue("KN", (unsigned long long)number, bytes);
	Py_DECREF(bytes);
	if (result == 0)
		end_scan(iterator);
	return NULL;
}

static void iterator_dealloc(PyObject *self)
{
	end_scan((struct iterator *)self);
	Py_DECREF(((struct iterator *)self)->subject);
	object_free(self);
}

PyObject *scan_new(PyObject *subject, struct resource *file, uint64_t first, uint64_t count)
{
	struct iterator *iterator = (struct iterator *)PyType_GenericAlloc(iterator_type, 0);
	struct call call = {.resource = file, .acquires = true};
	int64_t result;

	if (!iterator)
		return NULL;
	iterator->subject = Py_NewRef(subject);
	iterator->file = file;
	CALL(call, result,
	     bp_scan_open(file->file, first, count, BP_READ, BP_RING_AUTO, &iterator->scan.handle));
	if (result < 0) {
		Py_DECREF(iterator);
		return NULL;
	}
	iterator->scan.next = file->scans;
	file->scans = &iterator->scan;
	settle();
	return (PyObject *)iterator;
}

PyTypeObject *scan_set_up(void)
{
	static PyType_Slot slots[] = {SLOT(Py_tp_iter, PyObject_SelfIter),
				      SLOT(Py_tp_iternext, iterator_next),
				      SLOT(Py_tp_dealloc, iterator_dealloc),
				      {0}};
	static PyType_Spec spec = {"bufpool._Scan", sizeof(struct iterator), 0,
				   SEALED | Py_TPFLAGS_IMMUTABLETYPE, slots};

	iterator_type = (PyTypeObject *)PyType_FromSpec(&spec);
	return iterator_type;
}
