/*
 * The `with` statement, for pages and commits.
 *
 * A signal's exception can strike after a block's last line, before __exit__ is called. The
 * statement keeps the bound __exit__ on its stack, and drops it in any case. So that is an object
 * of ours, which undoes the block if it dies unused.
 */
#include "native.h"

#define BLOCK_TYPES 3 /* To read, to change, and to commit. */

struct exit {
	PyObject ob_base;
	struct block *block; /* NULL in the one that the types have. */
	bool guards;	     /* It was bound before the block was entered. */
};

static PyTypeObject *exit_type;
static PyObject *unbound_exit;
static PyTypeObject *block_types[BLOCK_TYPES];
static size_t block_type_count;

static bool block_end(struct block *block, bool keep)
{
	notice_fork();
	if (block->state != BLOCK_OPEN && block->state != BLOCK_LOST)
		return true;
	/* Other threads and signal handlers may run while it ends. */
	if (block->ending)
		return true;
	block->ending = true;

	bool ended = block->end(block, keep);

	settle();
	return ended;
}

static bool is_block(PyObject *object)
{
	for (size_t i = 0; i < BLOCK_TYPES; i++)
		if (Py_TYPE(object) == block_types[i])
			return true;
	return false;
}

static PyObject *exit_bind(PyObject *self, PyObject *object, PyObject *type)
{
	(void)type;
	if (!object || ((struct exit *)self)->block || !is_block(object))
		return Py_NewRef(self);
	struct exit *bound = PyObject_GC_New(struct exit, exit_type);

	if (bound) {
		bound->block = (struct block *)Py_NewRef(object);
		bound->guards = bound->block->state == BLOCK_NEW;
		PyObject_GC_Track(bound);
	}
	return (PyObject *)bound;
}

static PyObject *exit_call(PyObject *self, PyObject *args, PyObject *keywords)
{
	struct block *block = ((struct exit *)self)->block;
	Py_ssize_t first = block ? 0 : 1;

	if (keywords || PyTuple_Size(args) != first + 3 ||
	    (!block && !is_block(PyTuple_GetItem(args, 0))))
		return PyErr_Format(PyExc_TypeError, "__exit__ takes a block and three arguments");
	if (!block)
		block = (struct block *)PyTuple_GetItem(args, 0);
	return block_end(block, PyTuple_GetItem(args, first) == Py_None) ? Py_NewRef(Py_None)
									 : NULL;
}

static int exit_traverse(PyObject *self, visitproc visit, void *arg)
{
	Py_VISIT(Py_TYPE(self));
	Py_VISIT(((struct exit *)self)->block);
	return 0;
}

static void exit_dealloc(PyObject *self)
{
	struct exit *bound = (struct exit *)self;

	PyObject_GC_UnTrack(self);
	if (bound->guards)
		(void)block_end(bound->block, false);
	Py_XDECREF((PyObject *)bound->block);
	object_free(self);
}

bool block_set_up(void)
{
	static PyType_Slot slots[] = {SLOT(Py_tp_descr_get, exit_bind),
				      SLOT(Py_tp_call, exit_call),
				      SLOT(Py_tp_dealloc, exit_dealloc),
				      SLOT(Py_tp_traverse, exit_traverse),
				      {0}};
	static PyType_Spec spec = {"bufpool._Exit", sizeof(struct exit), 0,
				   SEALED | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_HAVE_GC, slots};

	exit_type = (PyTypeObject *)PyType_FromSpec(&spec);
	unbound_exit = exit_type ? PyType_GenericAlloc(exit_type, 0) : NULL;
	return unbound_exit;
}

PyTypeObject *block_type_new(PyType_Spec *spec)
{
	PyObject *type = PyType_FromSpec(spec);

	if (type && PyObject_SetAttrString(type, "__exit__", unbound_exit) < 0)
		Py_CLEAR(type);
	block_types[block_type_count++ % BLOCK_TYPES] = (PyTypeObject *)type;
	return (PyTypeObject *)type;
}

struct block *block_new(PyTypeObject *type, PyObject *subject, struct resource *resource,
			bool (*end)(struct block *block, bool keep))
{
	struct block *block = (struct block *)PyType_GenericAlloc(type, 0);

	if (block) {
		block->subject = Py_NewRef(subject);
		block->resource = resource;
		block->end = end;
	}
	return block;
}

bool block_begin(struct block *block)
{
	struct worker *worker = worker_get();

	if (!worker || !resource_check(block->resource))
		return false;
	if (block->state != BLOCK_NEW) {
		PyErr_SetString(PyExc_RuntimeError,
				"a block can be entered only once; ask for a new one");
		return false;
	}
	block->state = BLOCK_ENTERING;
	block->worker = worker;
	return true;
}

void block_clear(struct block *block)
{
	(void)block_end(block, false);
	Py_DECREF(block->subject);
}

bool block_fail(const char *why)
{
	PyErr_Format(PyExc_RuntimeError, "the block's changes were undone: %s", why);
	return false;
}

struct put {
	bp_page *pages[MOST_CHANGED];
	size_t count;
};

static int put_in_library(void *argument, bool raised)
{
	const struct put *put = argument;

	return (raised ? bp_undo_all : bp_put_all)(put->pages, put->count);
}

bool holds_put(struct hold **holds, size_t count)
{
	struct put put = {.count = count};
	unsigned forks = notice_fork();
	bool durable = false;
	bool kept;
	int err;

	for (size_t i = 0; i < count; i++) {
		hold_take(holds[i]);
		put.pages[i] = &holds[i]->page;
		durable |= (holds[i]->file->flags & BP_DURABLE) != 0;
	}
	/* Only a durable put may write, or wait. */
	if (durable)
		kept = call_to_end(put_in_library, &put, holds[0]->file->timeout_ms, true) ==
		       ENDED_WELL;
	else if (!(kept = (err = bp_put_all(put.pages, count)) == 0))
		raise_error(err);
	/* If a signal's handler has forked, the child's files do not count these holds. */
	for (size_t i = 0; i < count; i++)
		if (notice_fork() == forks)
			hold_free(holds[i]);
		else
			free(holds[i]);
	return kept;
}
