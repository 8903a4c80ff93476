/* The module bufpool._native, and its functions that need no attachment. */
#include "native.h"

static int to_count(PyObject *object, void *count)
{
	uint64_t number;

	if (to_number(object, &number) && number > UINT32_MAX)
		PyErr_SetString(PyExc_OverflowError, "the number does not fit 32 bits");
	*(uint32_t *)count = (uint32_t)number;
	return !PyErr_Occurred();
}

/* Returns the name or $BUFPOOL_NAME as bytes. Without the GIL, os.environ could change under us. */
static PyObject *pool_name(const char *name)
{
	bp_pool *none;

	if (name || (name = secure_getenv("BUFPOOL_NAME")))
		return PyBytes_FromString(name);
	/* This fails, with the library's message. */
	raise_error(bp_attach(NULL, &none));
	return NULL;
}

static PyObject *create_pool(PyObject *module, PyObject *args, PyObject *keywords)
{
	static const char *names[] = {"name",	"size",	    "max_size",	   "page_size",
				      "policy", "compress", "max_threads", "max_files",
				      "mode",	"exist_ok", NULL};
	struct bp_config config = {.struct_size = sizeof(config)};
	struct call call = {0};
	const char *name;
	int exist_ok = 0;
	int64_t result;

	(void)module;
	if (!PyArg_ParseTupleAndKeywords(
		    args, keywords, "zO&|$O&O&zO&O&O&O&p:create", (char **)names, &name, to_number,
		    &config.size_bytes, to_number, &config.max_size_bytes, to_count,
		    &config.page_size, &config.policy, to_number, &config.compress_bytes, to_count,
		    &config.max_threads, to_count, &config.max_files, to_count, &config.mode,
		    &exist_ok))
		return NULL;
	PyObject *bytes = pool_name(name);

	if (!bytes)
		return NULL;
	name = PyBytes_AsString(bytes);
	CALL(call, result, bp_create(name, &config, exist_ok ? BP_IF_MISSING : 0));
	Py_DECREF(bytes);
	return none_unless_failed(result);
}

static PyObject *remove_pool(PyObject *module, PyObject *args, PyObject *keywords)
{
	static const char *names[] = {"name", "force", NULL};
	struct call call = {.replays = true};
	const char *name = NULL;
	int force = 0;
	int64_t result;

	(void)module;
	if (!PyArg_ParseTupleAndKeywords(args, keywords, "|z$p:remove", (char **)names, &name,
					 &force))
		return NULL;
	PyObject *bytes = pool_name(name);

	if (!bytes)
		return NULL;
	name = PyBytes_AsString(bytes);
	CALL(call, result, bp_remove(name, force ? BP_FORCE : 0));
	Py_DECREF(bytes);
	return none_unless_failed(result);
}

static bool add_type(PyObject *module, const char *name, PyTypeObject *type)
{
	return type && PyModule_AddObjectRef(module, name, (PyObject *)type) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	static PyMethodDef functions[] = {
		METHOD("attach", pool_attach, METH_VARARGS | METH_KEYWORDS,
		       DOC("attach(name=None, *, timeout=None)",
			   "Attach to a pool, by default $BUFPOOL_NAME.")),
		METHOD("create", create_pool, METH_VARARGS | METH_KEYWORDS,
		       DOC("create(name, size, *, max_size=0, page_size=0, policy=None, "
			   "compress=0, max_threads=0, max_files=0, mode=0, exist_ok=False)",
			   "Create a pool of size bytes. 0 stands for a default; see "
			   "bp_create(3).")),
		METHOD("remove", remove_pool, METH_VARARGS | METH_KEYWORDS,
		       DOC("remove(name=None, *, force=False)",
			   "Checkpoint a pool, and remove it.")),
		{0}};
	/* A size of -1 says that the state is the process's, and so under one GIL. */
	static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "bufpool._native",
					 .m_size = -1, .m_methods = functions};
	PyObject *module = PyModule_Create(&definition);

	if (module && !(lifetime_set_up() && block_set_up() && commit_set_up() && scan_set_up() &&
			page_set_up(module) && add_type(module, "File", file_set_up()) &&
			add_type(module, "Pool", pool_set_up()) &&
			PyModule_AddStringConstant(module, "__version__", bp_version()) == 0))
		Py_CLEAR(module);
	return module;
}
