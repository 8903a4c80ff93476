# Linked without libtool, which would tie the module to the libdir that configure was told.
EXTRA_DIST += lib/sqlite/bufpoolvfs.map
if HAVE_SQLITE
vfsexecdir = $(libdir)/bufpool
vfsexec_PROGRAMS = lib/sqlite/bufpoolvfs.so
lib_sqlite_bufpoolvfs_so_SOURCES = \
	lib/sqlite/attachment.c lib/sqlite/attachment.h \
	lib/sqlite/file.c lib/sqlite/open.c lib/sqlite/vfs.h lib/sqlite/view.c
lib_sqlite_bufpoolvfs_so_CFLAGS = $(AM_CFLAGS) $(SQLITE_CFLAGS) -fPIC
lib_sqlite_bufpoolvfs_so_DEPENDENCIES = lib/libbufpool.la lib/sqlite/bufpoolvfs.map
lib_sqlite_bufpoolvfs_so_LDADD = -Llib/.libs -lbufpool
lib_sqlite_bufpoolvfs_so_LINK = $(CCLD) $(CFLAGS) $(LDFLAGS) -shared -o $@ -Wl,-rpath,'$$ORIGIN/..' \
	-Wl,--version-script=$(srcdir)/lib/sqlite/bufpoolvfs.map
endif
