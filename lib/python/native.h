/*
 * What the parts of the Python module share.
 *
 * The GIL guards all of it. Nothing runs Python code while the lists are in disorder,
 * so a finalizer or a signal handler may use the module wherever it runs.
 */
#ifndef LIB_PYTHON_NATIVE_H
#define LIB_PYTHON_NATIVE_H

#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <bufpool-admin.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#define MOST_CHANGED 32	 /* The library lets a thread change so many pages at once. */
#define RAISED INT64_MIN /* As a result: a Python exception is set. */

/* The slots of a type are object pointers, to which ISO C converts no function. */
#define SLOT(id, function)                                                                         \
	{                                                                                          \
		id, __extension__(void *)(function)                                                \
	}
#define METHOD(name, function, flags, doc)                                                         \
	{                                                                                          \
		name, (PyCFunction)(void (*)(void))(function), flags, doc                          \
	}
#define DOC(signature, text) signature "\n--\n\n" text
#define SEALED (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION)

/* lifetime.c: when pages are let go. */

struct worker {
	bool busy;	   /* The thread is in the library, without the GIL. */
	_Atomic bool gone; /* The thread has exited, and Python did not tell us. */
};

/*
 * A pool or a file. Python closes it at once, and the library only when no call, page or file uses
 * it any more.
 */
struct resource {
	bp_pool *pool; /* These two are NULL once the library has closed it. */
	bp_file *file;
	struct resource *parent; /* A file's pool. */
	struct scan *scans;
	size_t page_size;
	unsigned flags;
	unsigned users; /* Calls and holds. */
	int timeout_ms;
	bool closed;
	bool closing; /* A thread is at it, so nobody else may free it or detach its pool. */
	pthread_t closer;
	bool inherited; /* The first call after a fork opens the file anew, and may wait. */
	bool orphaned;	/* Its Python object is gone. */
	struct resource *next;
};

struct scan {
	bp_scan *handle; /* NULL at the end, and once the file is closed. */
	bool running;
	struct scan *next;
};

enum block_state {
	BLOCK_NEW,
	BLOCK_ENTERING,
	BLOCK_OPEN,
	BLOCK_LOST, /* It is still open, but its pages were taken from it. */
	BLOCK_ENDED,
};

/* What a `with` statement works on: a page or a commit. */
struct block {
	PyObject ob_base;
	enum block_state state;
	bool ending;
	const char *why_lost;
	/* Ends an open or lost block. It can fail only with `keep`, and then raises. */
	bool (*end)(struct block *block, bool keep);
	PyObject *subject; /* The object that keeps `resource` alive. */
	struct resource *resource;
	struct worker *worker; /* A commit's is NULL once its thread has ended. */
	struct hold *hold;     /* An open page's. */
	struct block *next;    /* Among the open commits. */
};

struct hold {
	bp_page page;
	struct resource *file;
	struct worker *worker;
	struct block *block;  /* NULL between the blocks of a commit. */
	struct block *commit; /* The commit that will put it, or NULL. */
	bool dropped;	      /* It is let go as soon as its thread has left the library. */
	struct hold *next;
};

bool lifetime_set_up(void);
/*
 * In a forked child, forgets what is the parent's. Whatever looks at a state calls this first.
 * Returns how often it has done so.
 */
unsigned notice_fork(void);
/* Returns the calling thread's worker, or raises. */
struct worker *worker_get(void);
bool worker_is_caller(const struct worker *worker);
/* These two go around a library call that may wait or do I/O. */
PyThreadState *gil_release(void);
void gil_take(PyThreadState *state);

/* Raises the OSError of the library's last failure. */
void raise_error(int64_t result);
/* The same with a filename and a filename2, of which the second or both may be NULL. */
void raise_path_error(int64_t result, PyObject *path, PyObject *path2);

extern struct resource *resources;

/* Returns false, and raises, if it is closed. */
bool resource_check(const struct resource *resource);

void hold_add(struct hold *hold);
/* Unlists the hold, for its own thread to put. hold_free() follows. */
void hold_take(struct hold *hold);
void hold_free(struct hold *hold);
/* Undoes the hold from any thread, and with it its whole commit. */
void hold_drop(struct hold *hold, const char *why);
/* Drops the holds whose files are closed. */
void holds_drop_closed(void);
/* Returns the commit's hold after that one, or for NULL its first; or NULL. */
struct hold *commit_next_hold(const struct block *commit, const struct hold *after);
void commit_add(struct block *commit);
void commit_remove(const struct block *commit);
/* Undoes all of an open commit's pages. */
void commit_lose(struct block *commit, const char *why);
/* Returns the first in the list of open and lost commits, nested ones included; or NULL. */
struct block *commit_newest(void);

/* close.c: when files are closed and pools detached. */

/* Lists a zeroed resource from calloc(). */
void resource_add(struct resource *resource);
/* Takes their pages from its blocks, and closes it. Raises if a close fails. */
bool resource_close(struct resource *resource);
/* Closes it for its dying object. */
void resource_orphan(struct resource *resource);
/* Closes what has waited for its last user. Any exception that is set stays. */
void settle(void);

/* repeat.c: making an interrupted call again. */

int64_t now_ms(void);
/*
 * Whether a call that was interrupted may wait again. Frequent signals must not make the time limit
 * start anew for ever, but it is not for the call's own I/O.
 */
bool has_time_left(int64_t *start_ms, int timeout_ms, int cause);

enum ending {
	ENDED_WELL,
	ENDED_BADLY,	 /* The library's error is raised. */
	ENDED_BY_SIGNAL, /* A handler's exception is raised. */
};

/*
 * Makes a put or a close without the GIL, and again while it gives -EINTR. After a handler's
 * exception, or at the time limit, it makes the call a last time, without waits. With `wait` false
 * that is the only one.
 */
enum ending call_to_end(int (*function)(void *argument, bool raised), void *argument,
			int timeout_ms, bool wait);

/* ctrl_c.c: telling the library of a Ctrl-C. */

/* Returns whether ctrl_c_unwatch() must follow. No Python code may run in this thread between. */
bool ctrl_c_watch(void);
void ctrl_c_unwatch(void);

/* call.c: calls that may wait or do I/O. */

struct call {
	struct resource *resource; /* Or NULL. */
	bool acquires;		   /* On success the caller lists what it got, and then settles. */
	bool replays;		   /* It may have to replay a journal. */
	bool watches;		   /* ctrl_c_unwatch() is due. */
	PyObject *paths[2];	   /* The filename and filename2 of its OSError, or NULL. */
	PyThreadState *state;
	int64_t start_ms;
};

bool call_begin(struct call *call);
bool call_repeats(struct call *call, int64_t *result);

/*
 * Evaluates a library call without the GIL, and again if a signal ended its wait and the handler
 * raised nothing. A negative `result` means that an exception is set.
 */
#define CALL(call, result, expression)                                                             \
	do                                                                                         \
		(result) = call_begin(&(call)) ? (int64_t)(expression) : RAISED;                   \
	while (call_repeats(&(call), &(result)))

/* The first change of a clean page needs a lock, whose holder may be stopped. */
int edit_without_wait(bp_page *page, size_t start, size_t length);
/* Returns None for the result of a CALL(), or NULL. */
PyObject *none_unless_failed(int64_t result);
/* Converts a page number, an offset or a length, for the "O&" of PyArg_ParseTuple(). */
int to_number(PyObject *object, void *number);

struct path {
	PyObject *given; /* What os.fspath() made of the argument. */
	PyObject *encoded;
	const char *text;
};

/* Converts into a zeroed path, which path_clear() releases even if a later argument is refused. */
int to_path(PyObject *object, void *result);
void path_clear(struct path *path);
/* Frees an object of one of our types. */
void object_free(PyObject *object);

/* block.c: the `with` statement. */

bool block_set_up(void);
/* Makes a type of block, and gives it __exit__. */
PyTypeObject *block_type_new(PyType_Spec *spec);
struct block *block_new(PyTypeObject *type, PyObject *subject, struct resource *resource,
			bool (*end)(struct block *block, bool keep));
/* Starts __enter__(). Returns false, and raises, if the block cannot be entered. */
bool block_begin(struct block *block);
/* Ends the block of a dying object. */
void block_clear(struct block *block);
/* Raises because a block's changes cannot be kept, and returns false. */
bool block_fail(const char *why);
/* Puts the holds, which this thread has, and frees them. */
bool holds_put(struct hold **holds, size_t count);

/* commit.c */

PyTypeObject *commit_set_up(void);
PyObject *commit_new(PyObject *subject, struct resource *pool);
/* Returns the calling thread's outermost commit in that pool, or NULL. */
struct block *commit_of_thread(const struct resource *pool);
/*
 * Finds the same. Returns 1 if the caller is inside it, else 0; or raises and returns -1, as it
 * does for a caller inside a commit of another thread or pool.
 */
int commit_find(const struct resource *pool, struct block **whole);
/* As commit_find(), but raises and returns false unless the caller may add to what it found. */
bool commit_to_join(const struct resource *pool, struct block **commit);

/* frames.c */

bool frames_set_up(void);
/*
 * Returns a list of the running generators' frames, and on request the coroutines'; or raises.
 * *iterated borrows the innermost generator that is no context manager, as those of contextlib are,
 * or the running task's coroutine if that is nearer; or is NULL.
 */
PyObject *frames_of_generators(bool coroutines, PyObject **iterated);
bool frames_have(PyObject *frames, const PyObject *frame);

/* page.c */

enum page_use {
	PAGE_TO_READ,
	PAGE_TO_WRITE,
	PAGE_TO_APPEND
};

bool page_set_up(PyObject *module);
PyObject *page_block_new(PyObject *subject, struct resource *file, enum page_use use,
			 uint64_t number);

/* bytes.c. These return the count of bytes, or raise and return a negative number. */
int64_t bytes_read(struct resource *file, char *to, size_t length, uint64_t offset);
int64_t bytes_write(struct resource *file, const char *from, size_t length, uint64_t offset);
/* Raises and returns false inside a commit, of which `what` would be no part. */
bool check_outside_commit(const struct resource *file, const char *what);

/* scan.c */
PyTypeObject *scan_set_up(void);
PyObject *scan_new(PyObject *subject, struct resource *file, uint64_t first, uint64_t count);

/* file.c */
PyTypeObject *file_set_up(void);
PyObject *file_open(PyObject *owner, struct resource *pool, PyObject *args, PyObject *keywords);

/* pool.c */
PyTypeObject *pool_set_up(void);
PyObject *pool_attach(PyObject *module, PyObject *args, PyObject *keywords);

#endif
