/*
 * The blocks of File.read_page(), write_page() and append().
 *
 * No pointer into the pool ever leaves this file, since an array would keep it. A read is indexed
 * in place, and exports a copy. A change is made on a copy, whose differences are stored at the
 * end.
 */
#include "native.h"

#include <string.h>

#define COMPARED_AT_ONCE 256

struct page {
	struct block block;
	enum page_use use;
	uint64_t number;
	Py_buffer copy; /* Our own export keeps it from being resized. `obj` is NULL without one. */
	PyObject *view; /* The memoryview that a changer got. */
};

static PyTypeObject *reader_type;
static PyTypeObject *changer_type;

static int64_t get_page(struct page *page, bp_page *got)
{
	struct resource *file = page->block.resource;
	struct call call = {.resource = file, .acquires = true};
	unsigned mode = page->use == PAGE_TO_READ ? BP_READ : BP_EDIT;
	int64_t result;

	if (page->use == PAGE_TO_APPEND) {
		CALL(call, result, bp_append(file->file, got));
		return result;
	}
	if (bp_get(file->file, page->number, mode | BP_NOWAIT | BP_IF_CACHED, got) == 0)
		return 0;
	CALL(call, result, bp_get(file->file, page->number, mode, got));
	return result;
}

/* Gets the page, and opens the block. Other threads and signal handlers may have run meanwhile. */
static bool hold_page(struct page *page, struct block *commit)
{
	struct block *block = &page->block;
	struct hold *hold = malloc(sizeof(*hold));

	if (!hold)
		return PyErr_NoMemory();
	if (get_page(page, &hold->page) < 0) {
		free(hold);
		return false;
	}
	*hold = (struct hold){.page = hold->page,
			      .file = block->resource,
			      .worker = block->worker,
			      .block = block};
	hold_add(hold);
	page->number = hold->page.number;
	block->hold = hold;
	block->state = BLOCK_OPEN;
	if (!block->resource->closed && (!commit || commit->state == BLOCK_OPEN)) {
		hold->commit = commit;
		return true;
	}
	hold_drop(hold, NULL);
	block->state = BLOCK_ENDED;
	settle();
	return resource_check(block->resource) && commit &&
	       block_fail(commit->why_lost ? commit->why_lost : "its commit has ended");
}

/* Returns the hold in which a commit keeps the page since an earlier block, or NULL. */
static struct hold *kept_hold(const struct page *page, const struct block *commit)
{
	struct hold *hold = NULL;

	while (commit && page->use != PAGE_TO_APPEND && (hold = commit_next_hold(commit, hold)))
		if (!hold->block && hold->file == page->block.resource &&
		    hold->page.number == page->number)
			break;
	return hold;
}

static bool keep_copy(struct page *page, PyObject *copy)
{
	bool kept = copy && PyObject_GetBuffer(copy, &page->copy, PyBUF_SIMPLE) == 0;

	Py_XDECREF(copy);
	return kept;
}

static void page_dealloc(PyObject *self)
{
	struct page *page = (struct page *)self;

	block_clear(&page->block);
	Py_XDECREF(page->view);
	PyBuffer_Release(&page->copy);
	object_free(self);
}

/* Reading */

static Py_ssize_t reader_length(PyObject *self)
{
	return (Py_ssize_t)((struct block *)self)->resource->page_size;
}

static PyObject *reader_enter(PyObject *self, PyObject *unused)
{
	struct page *page = (struct page *)self;
	struct block *block = &page->block;

	(void)unused;
	if (!block_begin(block))
		return NULL;
	struct block *commit = commit_of_thread(block->resource->parent);

	if (commit && kept_hold(page, commit) && !commit_to_join(block->resource->parent, &commit))
		return NULL;
	const struct hold *kept = kept_hold(page, commit);

	if (!kept)
		return resource_check(block->resource) && hold_page(page, NULL) ? Py_NewRef(self)
										: NULL;
	if (!keep_copy(page, PyBytes_FromStringAndSize(kept->page.data, reader_length(self))))
		return NULL;
	block->state = BLOCK_OPEN;
	return Py_NewRef(self);
}

static bool reader_end(struct block *block, bool keep)
{
	struct hold *hold = block->hold;

	(void)keep;
	if (hold && worker_is_caller(hold->worker)) {
		hold_take(hold);
		(void)bp_put(&hold->page);
		hold_free(hold);
	} else if (hold) {
		hold_drop(hold, NULL);
	}
	block->state = BLOCK_ENDED;
	return true;
}

/* The result is good until any Python code runs. */
static const char *reader_data(const struct page *page)
{
	notice_fork();
	if (page->block.hold && page->block.hold->worker->gone)
		hold_drop(page->block.hold, "its thread has ended");
	if (page->block.state == BLOCK_OPEN)
		return page->block.hold ? page->block.hold->page.data : page->copy.buf;
	PyErr_Format(PyExc_ValueError, "the page is not held: %s",
		     page->block.state == BLOCK_LOST ? page->block.why_lost
						     : "use it inside its `with` block");
	return NULL;
}

static PyObject *reader_item(PyObject *self, Py_ssize_t index)
{
	const char *data = reader_data((struct page *)self);

	if (data && (index < 0 || index >= reader_length(self)))
		return PyErr_Format(PyExc_IndexError, "index out of the page");
	return data ? PyLong_FromLong((unsigned char)data[index]) : NULL;
}

static PyObject *reader_slice(PyObject *self, PyObject *slice)
{
	Py_ssize_t start;
	Py_ssize_t stop;
	Py_ssize_t step;
	const char *data = PySlice_Unpack(slice, &start, &stop, &step) < 0
				   ? NULL
				   : reader_data((struct page *)self);

	if (!data)
		return NULL;
	Py_ssize_t length = PySlice_AdjustIndices(reader_length(self), &start, &stop, step);

	if (step == 1)
		return PyBytes_FromStringAndSize(data + start, length);
	PyObject *bytes = PyBytes_FromStringAndSize(NULL, length);

	for (Py_ssize_t i = 0; bytes && i < length; i++)
		PyBytes_AsString(bytes)[i] = data[start + i * step];
	return bytes;
}

static PyObject *reader_subscript(PyObject *self, PyObject *key)
{
	if (PySlice_Check(key))
		return reader_slice(self, key);
	Py_ssize_t index = PyNumber_AsSsize_t(key, PyExc_IndexError);

	if (index == -1 && PyErr_Occurred())
		return NULL;
	return reader_item(self, index < 0 ? index + reader_length(self) : index);
}

/* The export belongs to the copy, and so keeps neither the page nor its file. */
static int reader_export(PyObject *self, Py_buffer *export, int flags)
{
	struct page *page = (struct page *)self;
	const char *data = reader_data(page);

	export->obj = NULL;
	if (!data || (!page->copy.obj &&
		      !keep_copy(page, PyBytes_FromStringAndSize(data, reader_length(self)))))
		return -1;
	return PyObject_GetBuffer(page->copy.obj, export, flags);
}

static PyObject *reader_compare(PyObject *self, PyObject *other, int operation)
{
	PyObject *view = PyMemoryView_FromObject(self);
	PyObject *result = view ? PyObject_RichCompare(view, other, operation) : NULL;

	Py_XDECREF(view);
	return result;
}

/* Without this, Python would compare a string with each byte, and find none. */
static int reader_contains(PyObject *self, PyObject *part)
{
	PyObject *bytes = PyBytes_FromObject(self);
	int found = bytes ? PySequence_Contains(bytes, part) : -1;

	Py_XDECREF(bytes);
	return found;
}

static PyObject *reader_cast(PyObject *self, PyObject *format)
{
	PyObject *view = PyMemoryView_FromObject(self);
	PyObject *result = view ? PyObject_CallMethod(view, "cast", "(O)", format) : NULL;

	Py_XDECREF(view);
	return result;
}

/* Changing */

static bool changer_hold(struct page *page)
{
	struct block *block = &page->block;
	struct block *commit;

	if (!commit_to_join(block->resource->parent, &commit) || !resource_check(block->resource))
		return false;
	block->hold = kept_hold(page, commit);
	if (block->hold) {
		block->hold->block = block;
		block->state = BLOCK_OPEN;
	} else {
		Py_XINCREF((PyObject *)commit);
		if (!hold_page(page, commit) && commit)
			commit_lose(commit, "one of its pages could not be had");
		Py_XDECREF((PyObject *)commit);
	}
	if (block->hold)
		memcpy(page->copy.buf, block->hold->page.data, (size_t)page->copy.len);
	else if (!PyErr_Occurred())
		block_fail(block->why_lost);
	return block->hold;
}

static PyObject *changer_enter(PyObject *self, PyObject *unused)
{
	struct page *page = (struct page *)self;
	PyObject *result = NULL;

	(void)unused;
	if (!block_begin(&page->block) ||
	    !keep_copy(page, PyByteArray_FromStringAndSize(NULL, reader_length(self))) ||
	    !(page->view = PyMemoryView_FromObject(page->copy.obj)) || !changer_hold(page))
		return NULL;
	result = page->use == PAGE_TO_APPEND
			 ? Py_BuildValue("KO", (unsigned long long)page->number, page->view)
			 : Py_NewRef(page->view);
	if (!result && page->block.hold)
		hold_drop(page->block.hold, "memory ran out");
	return result;
}

/* Returns 0 also if the hold was dropped meanwhile. Raises and returns a negative number. */
static int64_t announce(const struct block *block, size_t start, size_t length)
{
	struct call call = {.resource = block->resource};
	int64_t result = edit_without_wait(&block->hold->page, start, length);
	struct hold *hold;

	if (result == 0)
		return 0;
	do {
		notice_fork();
		if (!(hold = block->hold))
			return 0;
		result = call_begin(&call) ? bp_edit(&hold->page, start, length) : RAISED;
	} while (call_repeats(&call, &result));
	return result;
}

/* Announces and stores the range in which the copy differs. With none, the page stays clean. */
static bool store_copy(const struct page *page)
{
	const char *from = page->copy.buf;
	char *to = page->block.hold->page.data;
	size_t start = 0;
	size_t end = (size_t)page->copy.len;

	while (start < end && memcmp(to + start, from + start, COMPARED_AT_ONCE) == 0)
		start += COMPARED_AT_ONCE;
	while (start < end && memcmp(to + end - COMPARED_AT_ONCE, from + end - COMPARED_AT_ONCE,
				     COMPARED_AT_ONCE) == 0)
		end -= COMPARED_AT_ONCE;
	while (start < end && to[start] == from[start])
		start++;
	while (start < end && to[end - 1] == from[end - 1])
		end--;

	if (announce(&page->block, start, end - start) < 0)
		return false;
	if (page->block.hold)
		memcpy(to + start, from + start, end - start);
	return true;
}

/* Makes later stores through the view fail, unless an array still uses it. */
static void release_view(const struct page *page)
{
	PyObject *type;
	PyObject *value;
	PyObject *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	Py_XDECREF(PyObject_CallMethod(page->view, "release", NULL));
	PyErr_Restore(type, value, traceback);
}

static bool changer_end(struct block *block, bool keep)
{
	struct page *page = (struct page *)block;
	struct hold *hold = block->hold;
	bool ended = true;

	if (hold && !keep)
		hold_drop(hold, "an exception left a block inside it");
	else if (hold && !worker_is_caller(hold->worker))
		hold_drop(hold, "it ended in another thread than it began in");
	else if (hold && !(ended = store_copy(page)) && block->hold)
		hold_drop(block->hold, "one of its pages could not be changed");
	hold = block->hold;
	block->state = BLOCK_ENDED;
	if (!hold) {
		ended = ended && (!keep || block_fail(block->why_lost));
	} else if (hold->commit) {
		hold->block = NULL;
		block->hold = NULL;
	} else {
		ended = holds_put(&hold, 1);
	}
	release_view(page);
	return ended;
}

PyObject *page_block_new(PyObject *subject, struct resource *file, enum page_use use,
			 uint64_t number)
{
	struct page *page =
		(struct page *)(use == PAGE_TO_READ
					? block_new(reader_type, subject, file, reader_end)
					: block_new(changer_type, subject, file, changer_end));

	if (page) {
		page->use = use;
		page->number = number;
	}
	return (PyObject *)page;
}

bool page_set_up(PyObject *module)
{
	static PyMethodDef reader_methods[] = {
		METHOD("__enter__", reader_enter, METH_NOARGS, NULL),
		METHOD("cast", reader_cast, METH_O,
		       DOC("cast($self, format, /)",
			   "Return a memoryview of a copy, in that format.")),
		{0}};
	static PyMethodDef changer_methods[] = {
		METHOD("__enter__", changer_enter, METH_NOARGS, NULL), {0}};
	static PyType_Slot reader_slots[] = {
		SLOT(Py_tp_doc,
		     "A page to read, inside its `with` block. Slices and exports are copies."),
		SLOT(Py_tp_methods, reader_methods),
		SLOT(Py_tp_dealloc, page_dealloc),
		SLOT(Py_tp_richcompare, reader_compare),
		SLOT(Py_sq_length, reader_length),
		SLOT(Py_sq_item, reader_item),
		SLOT(Py_sq_contains, reader_contains),
		SLOT(Py_mp_subscript, reader_subscript),
		SLOT(Py_bf_getbuffer, reader_export),
		{0}};
	static PyType_Slot changer_slots[] = {
		SLOT(Py_tp_methods, changer_methods), SLOT(Py_tp_dealloc, page_dealloc), {0}};
	static PyType_Spec reader = {"bufpool.PageView", sizeof(struct page), 0, SEALED,
				     reader_slots};
	static PyType_Spec changer = {"bufpool._PageChange", sizeof(struct page), 0, SEALED,
				      changer_slots};

	reader_type = block_type_new(&reader);
	changer_type = reader_type ? block_type_new(&changer) : NULL;
	return changer_type && PyModule_AddType(module, reader_type) == 0;
}
