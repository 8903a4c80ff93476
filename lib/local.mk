include_HEADERS = lib/include/bufpool.h lib/include/bufpool-admin.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/bufpool.pc

# The same objects serve the installed library and the tests that look inside it.
noinst_LTLIBRARIES += lib/libinternal.la
lib_libinternal_la_CFLAGS = $(AM_CFLAGS) $(LZ4_CFLAGS) -fno-semantic-interposition
lib_libinternal_la_LIBADD = $(LZ4_LIBS)
lib_libinternal_la_SOURCES = \
	shm/base/wakeup.h shm/pool/check.c shm/pool/check.h shm/policy/clock_sweep.c shm/base/counters.h shm/lock/deadlock.c \
	shm/lock/deadlock.h shm/policy/density.c shm/policy/density.h shm/table/dirty.c shm/table/dirty.h shm/lock/filetable.c \
	shm/lock/filetable.h shm/table/freelist.c shm/table/freelist.h shm/table/hash.c shm/table/hash.h shm/watch/heat.h \
	shm/policy/history.h shm/base/layout.h shm/base/liveness.c shm/base/liveness.h shm/lock/lock.c shm/lock/lock.h shm/lock/pagelock.c \
	shm/lock/pagelock.h shm/policy/policy.c shm/policy/policy.h shm/lock/repair.c shm/lock/repair.h shm/watch/sample.c \
	shm/watch/sample.h shm/policy/scored.c shm/watch/scan_position.c shm/watch/scan_position.h shm/base/segment.c shm/base/segment.h \
	shm/base/slot.c shm/base/slot.h shm/table/tier.c shm/table/tier.h shm/watch/tracequeue.c shm/watch/tracequeue.h shm/lock/undo.c \
	shm/lock/undo.h shm/lock/wait.c shm/lock/wait.h \
	lib/bgwriter/advice.c lib/bgwriter/adviser.c lib/bgwriter/adviser.h lib/admin/attach.c lib/page/bytes.c lib/admin/cached.c \
	lib/admin/cached.h lib/page/change.c lib/page/change.h lib/base/checksum.c lib/base/checksum.h lib/store/compress.c \
	lib/store/compress.h lib/admin/create.c lib/os/fd_cache.c lib/os/fd_cache.h lib/file/entry.c lib/file/entry.h \
	lib/base/error.c lib/base/error.h lib/store/evict.c lib/store/evict.h lib/page/fetch.c lib/page/fetch.h lib/store/flush.c \
	lib/store/flush.h lib/page/shortcut.c lib/page/shortcut.h lib/os/inode.c lib/os/inode.h lib/admin/inspect.c lib/store/io.c lib/store/io.h \
	lib/file/open_close.c lib/file/open_close.h lib/admin/listing.c lib/admin/listing.h lib/admin/warm.c lib/store/logrule.c lib/store/logrule.h \
	lib/bgwriter/simulator.c lib/bgwriter/simulator.h lib/file/names.c lib/file/names.h lib/os/shm_object.c lib/os/shm_object.h \
	lib/file/open.c lib/page/page.c lib/page/page.h lib/admin/pagelist.c lib/admin/pagelist.h lib/os/deferred_close.c lib/os/deferred_close.h \
	lib/base/handle.h lib/file/recover.c lib/file/refresh.c lib/admin/resize.c lib/admin/resize.h lib/page/ring.c lib/page/ring.h \
	lib/os/memory_limit.c lib/os/memory_limit.h lib/admin/save.c lib/page/scan.c lib/page/scan.h lib/base/session.c lib/base/session.h \
	lib/file/size.c lib/file/size.h lib/bgwriter/checkpoint.c lib/bgwriter/checkpoint.h lib/os/change_detect.c lib/os/change_detect.h lib/file/sync.c \
	lib/file/sync.h lib/page/hit_stats.c lib/page/hit_stats.h lib/admin/trace.c lib/admin/shrink.c lib/bgwriter/bgwriter.c

lib_LTLIBRARIES = lib/libbufpool.la
lib_libbufpool_la_SOURCES =
lib_libbufpool_la_LIBADD = lib/libinternal.la
# nodelete: threads that outlive a dlclose() still run our destructor when they exit.
lib_libbufpool_la_LDFLAGS = -version-info 1:0:0 -pthread -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/libbufpool.map
EXTRA_lib_libbufpool_la_DEPENDENCIES = lib/libbufpool.map
EXTRA_DIST += lib/libbufpool.map

# A version script does nothing for an archive, so hide its inner names from programs here.
install-exec-hook:
	@set -e; cd '$(DESTDIR)$(libdir)'; test -f libbufpool.a || exit 0; \
	$(LD) -r --whole-archive libbufpool.a -o libbufpool.o; \
	$${OBJCOPY:-objcopy} --wildcard --keep-global-symbol='bp_*' libbufpool.o; \
	rm libbufpool.a; $(AR) crs libbufpool.a libbufpool.o; rm libbufpool.o
