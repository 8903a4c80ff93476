/*
 * Pool.commit(): the pages that are changed inside it stay held, and are put together at its end.
 *
 * The library knows threads, not tasks. So a commit remembers the contextvars.Context that entered
 * it, of which each task has its own.
 */
#include "native.h"

struct commit {
	struct block block;
	struct block *outer; /* The commit that a nested one is part of. We have a reference. */
	PyObject *token;     /* Only the context that got it can reset the variable with it. */
};

static PyTypeObject *commit_type;
static PyObject *variable;

static bool take_token(struct commit *commit)
{
	PyObject *token = PyObject_CallMethod(variable, "set", "O", Py_None);
	PyObject *old = commit->token;

	if (token) {
		commit->token = token;
		Py_XDECREF(old);
	}
	return token;
}

static int is_own(struct commit *commit)
{
	PyObject *result = PyObject_CallMethod(variable, "reset", "O", commit->token);

	Py_XDECREF(result);
	if (result)
		return take_token(commit) ? 1 : -1;
	if (!PyErr_ExceptionMatches(PyExc_ValueError))
		return -1;
	PyErr_Clear();
	return 0;
}

int commit_find(const struct resource *pool, struct block **commit)
{
	notice_fork();
	*commit = commit_of_thread(pool);
	if (!*commit)
		return 0;
	/* Python 3.11 collects at any allocation, and a finalizer could use or free the token. */
	int collected = PyGC_Disable();
	int own = is_own((struct commit *)*commit);

	if (collected)
		PyGC_Enable();
	return own;
}

bool commit_to_join(const struct resource *pool, struct block **commit)
{
	int own = commit_find(pool, commit);

	if (own < 0 || !*commit)
		return own >= 0;
	if (!own)
		PyErr_SetString(
			PyExc_RuntimeError,
			"another task of this thread is inside a commit; do not await inside one");
	return own && ((*commit)->state == BLOCK_OPEN || block_fail((*commit)->why_lost));
}

static bool commit_end(struct block *block, bool keep)
{
	struct block *outer = ((struct commit *)block)->outer;
	struct block *whole = outer ? outer : block;
	struct hold *holds[MOST_CHANGED];
	size_t count = 0;

	if (!keep)
		commit_lose(whole, "an exception left a block inside it");
	else if (!worker_is_caller(block->worker))
		commit_lose(whole, "it ended in another thread than it began in");
	for (struct hold *hold = NULL; !outer && (hold = commit_next_hold(block, hold));) {
		if (hold->block) {
			commit_lose(block, "the commit ended before the block of one of its pages");
			break;
		}
		holds[count++] = hold;
	}
	bool lost = whole->state != BLOCK_OPEN;

	commit_remove(block);
	block->state = BLOCK_ENDED;
	if (lost)
		return !keep ||
		       block_fail(whole->why_lost ? whole->why_lost : "the outer commit has ended");
	return holds_put(holds, count);
}

static PyObject *commit_enter(PyObject *self, PyObject *unused)
{
	struct commit *commit = (struct commit *)self;
	struct block *outer;

	(void)unused;
	if (!block_begin(&commit->block) || !take_token(commit) ||
	    !commit_to_join(commit->block.resource, &outer))
		return NULL;
	commit->outer = (struct block *)Py_XNewRef((PyObject *)outer);
	if (!outer)
		commit_add(&commit->block);
	commit->block.state = BLOCK_OPEN;
	return Py_NewRef(Py_None);
}

/* The token keeps its context, whose variables may keep the generator that is inside the commit. */
static int commit_traverse(PyObject *self, visitproc visit, void *arg)
{
	Py_VISIT(Py_TYPE(self));
	Py_VISIT(((struct commit *)self)->outer);
	Py_VISIT(((struct commit *)self)->token);
	return 0;
}

static void commit_dealloc(PyObject *self)
{
	struct commit *commit = (struct commit *)self;

	PyObject_GC_UnTrack(self);
	block_clear(&commit->block);
	Py_XDECREF((PyObject *)commit->outer);
	Py_XDECREF(commit->token);
	object_free(self);
}

PyObject *commit_new(PyObject *subject, struct resource *pool)
{
	return (PyObject *)block_new(commit_type, subject, pool, commit_end);
}

PyTypeObject *commit_set_up(void)
{
	static PyMethodDef methods[] = {METHOD("__enter__", commit_enter, METH_NOARGS, NULL), {0}};
	static PyType_Slot slots[] = {SLOT(Py_tp_methods, methods),
				      SLOT(Py_tp_dealloc, commit_dealloc),
				      SLOT(Py_tp_traverse, commit_traverse),
				      {0}};
	static PyType_Spec spec = {"bufpool._Commit", sizeof(struct commit), 0,
				   SEALED | Py_TPFLAGS_HAVE_GC, slots};
	PyObject *contextvars = PyImport_ImportModule("contextvars");

	variable = contextvars
			   ? PyObject_CallMethod(contextvars, "ContextVar", "s", "bufpool.commit")
			   : NULL;
	Py_XDECREF(contextvars);
	commit_type = variable ? block_type_new(&spec) : NULL;
	return commit_type;
}
