# Linked without libtool, as the VFS is. setup.py builds the same sources for pip.
PYTHON_FILES = lib/python/bufpool/__init__.py lib/python/bufpool/__init__.pyi lib/python/bufpool/py.typed
EXTRA_DIST += $(PYTHON_FILES) lib/python/pyproject.toml lib/python/setup.py
if HAVE_PYTHON
# `make install` takes a folder's name with "exec" in it for one of programs.
pymoduleexecdir = $(pysitedir)/bufpool
pymoduleexec_DATA = $(PYTHON_FILES)
pymoduleexec_PROGRAMS = lib/python/_native.abi3.so
lib_python__native_abi3_so_SOURCES = \
	lib/python/block.c lib/python/bytes.c lib/python/call.c lib/python/close.c \
	lib/python/commit.c lib/python/ctrl_c.c lib/python/file.c lib/python/frames.c \
	lib/python/lifetime.c lib/python/module.c lib/python/native.h lib/python/page.c \
	lib/python/pool.c lib/python/repeat.c lib/python/scan.c
lib_python__native_abi3_so_CFLAGS = $(AM_CFLAGS) $(PYTHON_CFLAGS) -fPIC -fvisibility=hidden
lib_python__native_abi3_so_DEPENDENCIES = lib/libbufpool.la
lib_python__native_abi3_so_LDADD = -Llib/.libs -lbufpool
lib_python__native_abi3_so_LINK = $(CCLD) $(CFLAGS) $(LDFLAGS) -shared -pthread -o $@ \
	-Wl,-rpath,'$$ORIGIN/../../..'
endif

# Python would import a folder that is left over, as a package with nothing in it.
.PHONY: uninstall-python-folder
uninstall-hook: uninstall-python-folder
uninstall-python-folder:
if HAVE_PYTHON
	rm -rf '$(DESTDIR)$(pymoduleexecdir)/__pycache__'
	rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(pymoduleexecdir)'
endif
