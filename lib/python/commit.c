/*
 * Pool.commit(): the pages that are changed inside it stay held, and are put together at its end.
 *
 * The library knows only threads. But a thread runs other tasks and generators too, and a block can
 * go on in another thread or a forked child. So a commit remembers the contextvars.Context and the
 * generators and the coroutine that entered it. A change is refused unless they and the thread
 * agree that it is inside, or that it is outside.
 */
#include "native.h"

#include <unistd.h>

struct commit {
	struct block block;
	struct block
		*outer;	 /* The outermost, of which a nested one is part. We have a reference. */
	PyObject *token; /* Only the context that got it can reset the variable with it. */
	PyObject *mark;	 /* The variable's value, which the copies of that context have too. */
	PyObject *generators; /* The frames of those that were running at the entry. */
	/*
	 * The frame that must run for a change to be inside, or NULL. It is only compared. A
	 * reference to a coroutine's would make a cycle with a wrapper of the commit among its
	 * variables.
	 */
	PyObject *iterated;
	pid_t pid;
};

static PyTypeObject *commit_type;
static PyObject *variable;

static struct block *whole_of(struct commit *commit)
{
	return commit->outer ? commit->outer : &commit->block;
}

static struct commit *next_commit(const struct commit *after)
{
	return (struct commit *)(after ? after->block.next : commit_newest());
}

static struct commit *innermost_of_thread(const struct resource *pool)
{
	struct commit *commit = next_commit(NULL);

	while (commit &&
	       (commit->block.resource != pool || !worker_is_caller(commit->block.worker)))
		commit = next_commit(commit);
	return commit;
}

struct block *commit_of_thread(const struct resource *pool)
{
	struct commit *commit = innermost_of_thread(pool);

	return commit ? whole_of(commit) : NULL;
}

static bool take_token(struct commit *commit)
{
	PyObject *token = PyObject_CallMethod(variable, "set", "O", commit->mark);
	PyObject *old = commit->token;

	if (token) {
		commit->token = token;
		Py_XDECREF(old);
	}
	return token;
}

static int has_context(struct commit *commit)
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

/* Returns 1 if the commit's iterated frame is running, or with `any` one of its generators. */
static int is_running(const struct commit *commit, bool any)
{
	PyObject *unused;
	PyObject *running = frames_of_generators(true, &unused);
	int found = running ? frames_have(running, commit->iterated) : -1;

	for (Py_ssize_t i = 0; any && found == 0 && i < PyList_Size(commit->generators); i++)
		found = frames_have(running, PyList_GetItem(commit->generators, i));
	Py_XDECREF(running);
	return found;
}

static int is_inside(struct commit *commit)
{
	int result = has_context(commit);

	return result > 0 && commit->iterated ? is_running(commit, false) : result;
}

/* Raises and returns false if the caller comes from inside a commit of another thread. */
static bool check_not_stray(struct commit *commit)
{
	static const char why[] = "it went on in another thread than it began in";
	int running =
		commit->iterated || PyList_Size(commit->generators) ? is_running(commit, true) : 0;

	if (running > 0)
		commit_lose(whole_of(commit), why);
	if (running != 0)
		return running > 0 && block_fail(why);
	PyObject *mark = PyObject_CallMethod(variable, "get", "O", Py_None);

	Py_XDECREF(mark);
	if (mark == commit->mark)
		PyErr_SetString(PyExc_RuntimeError, "this call was handed to another thread from "
						    "inside a commit, and cannot be part of it");
	return mark && mark != commit->mark;
}

/* Raises and returns false if the caller is inside a commit that the change could not join. */
static bool check_other(struct commit *commit, const struct resource *pool)
{
	if (!worker_is_caller(commit->block.worker))
		return check_not_stray(commit);
	int inside = commit->block.resource == pool ? 0 : is_inside(commit);

	if (inside > 0)
		PyErr_SetString(
			PyExc_RuntimeError,
			"this call is inside a commit of another Pool object, and cannot be "
			"part of it; open all of a commit's files through one attach()");
	return inside == 0;
}

/* Returns the parent's pid in a process that multiprocessing has started, else 0; or raises. */
static long starter_pid(void)
{
	PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "multiprocessing");
	PyObject *parent =
		module ? PyObject_CallMethod(module, "parent_process", NULL) : Py_NewRef(Py_None);
	PyObject *pid = parent && parent != Py_None ? PyObject_GetAttrString(parent, "pid") : NULL;
	long result = pid ? PyLong_AsLong(pid) : parent == Py_None ? 0 : -1;

	Py_XDECREF(pid);
	Py_XDECREF(parent);
	return result;
}

/*
 * A child of multiprocessing never returns to the blocks in which it was forked, and so is outside.
 */
static bool leave_starters_commits(void)
{
	struct commit *commit = next_commit(NULL);

	while (commit && (commit->block.state != BLOCK_LOST || commit->pid == getpid()))
		commit = next_commit(commit);

	long starter = commit ? starter_pid() : 0;

	for (commit = NULL; starter > 0 && (commit = next_commit(commit));)
		if (commit->pid == starter)
			commit_remove(&commit->block);
	return starter >= 0;
}

int commit_find(const struct resource *pool, struct block **whole)
{
	*whole = NULL;
	notice_fork();
	if (!commit_newest())
		return 0;
	if (!leave_starters_commits())
		return -1;
	/* Python 3.11 collects at any allocation, and a finalizer could end or free a commit. */
	int collected = PyGC_Disable();
	struct commit *own = innermost_of_thread(pool);
	int result = own ? is_inside(own) : 0;

	for (struct commit *other = NULL; result >= 0 && (other = next_commit(other));)
		if (!check_other(other, pool))
			result = -1;
	if (collected)
		PyGC_Enable();
	*whole = own ? whole_of(own) : NULL;
	return result;
}

bool commit_to_join(const struct resource *pool, struct block **commit)
{
	int inside = commit_find(pool, commit);

	if (inside < 0 || !*commit)
		return inside >= 0;
	if (!inside)
		PyErr_SetString(PyExc_RuntimeError,
				"another task or a suspended generator of this thread is inside a "
				"commit; do not await or yield inside one");
	return inside && ((*commit)->state == BLOCK_OPEN || block_fail((*commit)->why_lost));
}

static bool has_open_block(const struct block *whole)
{
	for (struct commit *commit = NULL; (commit = next_commit(commit));)
		if (commit->outer == whole)
			return true;
	for (struct hold *hold = NULL; (hold = commit_next_hold(whole, hold));)
		if (hold->block)
			return true;
	return false;
}

static bool commit_end(struct block *block, bool keep)
{
	struct commit *commit = (struct commit *)block;
	struct block *whole = whole_of(commit);
	struct hold *holds[MOST_CHANGED];
	size_t count = 0;

	if (!keep)
		commit_lose(whole, "an exception left a block inside it");
	else if (!worker_is_caller(block->worker))
		commit_lose(whole, "it ended in another thread than it began in");
	else if (has_open_block(block))
		commit_lose(whole, "the commit ended before a block inside it");
	for (struct hold *hold = NULL; (hold = commit_next_hold(block, hold));)
		holds[count++] = hold;

	bool lost = whole->state != BLOCK_OPEN;

	commit_remove(block);
	block->state = BLOCK_ENDED;
	return lost ? !keep || block_fail(whole->why_lost) : holds_put(holds, count);
}

static PyObject *commit_enter(PyObject *self, PyObject *unused)
{
	struct commit *commit = (struct commit *)self;
	struct block *outer;

	(void)unused;
	if (!block_begin(&commit->block) ||
	    !(commit->generators = frames_of_generators(false, &commit->iterated)) ||
	    !commit_to_join(commit->block.resource, &outer))
		return NULL;
	int collected = PyGC_Disable();

	commit->outer = (struct block *)Py_XNewRef((PyObject *)outer);
	commit->mark = outer ? Py_NewRef(((struct commit *)outer)->mark) : PyList_New(0);
	commit->pid = getpid();

	bool entered = commit->mark && take_token(commit);

	if (collected)
		PyGC_Enable();
	if (!entered)
		return NULL;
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
	Py_VISIT(((struct commit *)self)->generators);
	return 0;
}

static void commit_dealloc(PyObject *self)
{
	struct commit *commit = (struct commit *)self;

	PyObject_GC_UnTrack(self);
	block_clear(&commit->block);
	Py_XDECREF((PyObject *)commit->outer);
	Py_XDECREF(commit->token);
	Py_XDECREF(commit->mark);
	Py_XDECREF(commit->generators);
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
	commit_type = variable && frames_set_up() ? block_type_new(&spec) : NULL;
	return commit_type;
}
