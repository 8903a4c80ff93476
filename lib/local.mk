include_HEADERS = lib/include/bufpool.h lib/include/bufpool-admin.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/bufpool.pc

# The same objects serve the installed library and the tests that look inside it.
noinst_LTLIBRARIES += lib/libinternal.la
lib_libinternal_la_CFLAGS = $(AM_CFLAGS) $(LZ4_CFLAGS) $(URING_CFLAGS) -fno-semantic-interposition
lib_libinternal_la_LIBADD = $(LZ4_LIBS) $(URING_LIBS)
lib_libinternal_la_SOURCES = \
	shm/base/cancel.h shm/base/clock.c shm/base/clock.h shm/base/counters.h \
	shm/base/event_layout.h shm/base/event_ring.c shm/base/event_ring.h shm/base/fd.c \
	shm/base/fd.h shm/base/futex.c shm/base/futex.h shm/base/layout.h shm/base/liveness.c \
	shm/base/liveness.h shm/base/logrule.h shm/base/mutex.c shm/base/mutex.h shm/base/parts.c \
	shm/base/parts.h shm/base/primitives.h shm/base/random.c shm/base/random.h \
	shm/base/segment.c shm/base/segment.h shm/base/slot.c shm/base/slot.h shm/base/wakeup.h \
	shm/policy/clock_sweep.c shm/policy/density.c shm/policy/density.h shm/policy/history.h \
	shm/policy/methods.h shm/policy/policy.c shm/policy/policy.h shm/policy/scored.c \
	shm/lock/deadlock.c shm/lock/deadlock.h shm/lock/events.c shm/lock/events.h \
	shm/lock/file_users.c shm/lock/file_users.h shm/lock/filetable.c shm/lock/filetable.h \
	shm/lock/journal_ring.c shm/lock/journal_ring.h shm/lock/lock.c shm/lock/lock.h \
	shm/lock/lockword.c shm/lock/lockword.h shm/lock/pagelock.c shm/lock/pagelock.h \
	shm/lock/pageword.c shm/lock/pageword.h shm/lock/repair.c shm/lock/repair.h \
	shm/lock/role.c shm/lock/role.h shm/lock/undo.c shm/lock/undo.h shm/lock/wait.c \
	shm/lock/wait.h \
	shm/table/dirty.c shm/table/dirty.h shm/table/freelist.c shm/table/freelist.h \
	shm/table/hash.c shm/table/hash.h shm/table/tier.c shm/table/tier.h \
	shm/watch/heat.h shm/watch/sample.c shm/watch/sample.h shm/watch/scan_position.c \
	shm/watch/scan_position.h shm/watch/tracequeue.c shm/watch/tracequeue.h \
	shm/pool/check.c shm/pool/check.h shm/pool/foreign.c shm/pool/foreign.h shm/pool/format.c \
	shm/pool/format.h shm/pool/occupy.c shm/pool/occupy.h \
	lib/base/checksum.c lib/base/checksum.h lib/base/describe.c lib/base/describe.h \
	lib/base/error.c lib/base/error.h lib/base/handle.c lib/base/handle.h lib/base/process.c \
	lib/base/process.h lib/base/session.c lib/base/session.h lib/base/uring.c lib/base/uring.h \
	lib/base/uses.c lib/base/uses.h lib/base/version.c \
	lib/os/bytes.c lib/os/bytes.h lib/os/change_detect.c lib/os/change_detect.h \
	lib/os/deferred_close.c lib/os/deferred_close.h lib/os/fd_cache.c lib/os/fd_cache.h \
	lib/os/folder.c lib/os/folder.h lib/os/inode.c lib/os/inode.h lib/os/kernel_cache.c \
	lib/os/kernel_cache.h lib/os/memory_limit.c lib/os/memory_limit.h lib/os/pool_lock.c \
	lib/os/pool_lock.h lib/os/rights.c lib/os/rights.h lib/os/shm_object.c lib/os/shm_object.h \
	lib/journal/append.c lib/journal/append.h lib/journal/catalog.c lib/journal/catalog.h \
	lib/journal/drain.c lib/journal/drain.h lib/journal/format.c lib/journal/format.h \
	lib/journal/journal_fd.c lib/journal/journal_fd.h lib/journal/journal_sync.c \
	lib/journal/journal_sync.h lib/journal/live_replay.c lib/journal/live_replay.h \
	lib/journal/patches.c lib/journal/patches.h lib/journal/reader.c lib/journal/reader.h \
	lib/journal/recovery.c lib/journal/recovery.h lib/journal/replay.c lib/journal/replay.h \
	lib/journal/stream.c lib/journal/stream.h \
	lib/store/compress.c lib/store/compress.h lib/store/drop.c lib/store/drop.h \
	lib/store/evict.c lib/store/evict.h lib/store/flush.c lib/store/flush.h \
	lib/store/folder_sync.c lib/store/folder_sync.h lib/store/fsync.c lib/store/fsync.h \
	lib/store/io.c lib/store/io.h lib/store/length.c lib/store/length.h lib/store/lost_write.c \
	lib/store/lost_write.h lib/store/rewrite.c lib/store/rewrite.h lib/store/sync_closed.c \
	lib/store/sync_closed.h lib/store/syncfs.c lib/store/syncfs.h lib/store/target.c \
	lib/store/target.h lib/store/transfer.c lib/store/transfer.h \
	lib/store/witness.c lib/store/witness.h \
	lib/file/cut.c lib/file/cut.h lib/file/entry.c lib/file/entry.h \
	lib/file/journal_checkpoint.c lib/file/journal_checkpoint.h lib/file/journal_join.c \
	lib/file/journal_join.h lib/file/journal_leave.c lib/file/journal_leave.h \
	lib/file/journal_mend.c lib/file/journal_mend.h lib/file/journal_names.c \
	lib/file/journal_names.h lib/file/journal_table.c lib/file/journal_table.h \
	lib/file/locks.c lib/file/locks.h lib/file/names.c lib/file/open.c lib/file/open.h \
	lib/file/open_close.c lib/file/open_close.h lib/file/reconcile.c lib/file/reconcile.h \
	lib/file/recover.c lib/file/refresh.c lib/file/remount.c lib/file/remount.h \
	lib/file/retire.c lib/file/retire.h lib/file/review.c lib/file/review.h \
	lib/file/set_size.c lib/file/size.c lib/file/size.h lib/file/sync.c lib/file/sync.h \
	lib/page/change.c lib/page/change.h lib/page/fetch.c lib/page/fetch.h lib/page/hit_stats.c \
	lib/page/hit_stats.h lib/page/misuse.c lib/page/misuse.h lib/page/page.c lib/page/page.h \
	lib/page/piece.h lib/page/pread.c lib/page/prefetch.c lib/page/pwrite.c lib/page/record.c \
	lib/page/record.h lib/page/ring.c lib/page/ring.h lib/page/scan.c lib/page/shortcut.c \
	lib/page/shortcut.h \
	lib/admin/attach.c lib/admin/attach.h lib/admin/backup.h lib/admin/backup_bytes.c \
	lib/admin/backup_file.c lib/admin/backup_folder.c lib/admin/backup_journal.c \
	lib/admin/backup_start.c lib/admin/cached.c lib/admin/cached.h lib/admin/check.c \
	lib/admin/create.c lib/admin/evict_file.c lib/admin/histograms.c lib/admin/histograms.h \
	lib/admin/host.c lib/admin/host.h lib/admin/list_buffers.c lib/admin/list_events.c \
	lib/admin/list_files.c lib/admin/list_pools.c lib/admin/list_threads.c lib/admin/listing.c \
	lib/admin/listing.h lib/admin/pagelist.c lib/admin/pagelist.h lib/admin/recover_folder.c \
	lib/admin/remove.c lib/admin/resize.c lib/admin/resize.h lib/admin/resize_progress.c \
	lib/admin/resize_progress.h lib/admin/save.c lib/admin/settings.c lib/admin/shrink.c \
	lib/admin/shrink.h lib/admin/stats.c lib/admin/tier_resize.c lib/admin/trace.c \
	lib/admin/verify.c lib/admin/warm.c \
	lib/bgwriter/advice.c lib/bgwriter/advice.h lib/bgwriter/adviser.c lib/bgwriter/adviser.h \
	lib/bgwriter/autosize.c lib/bgwriter/autosize.h lib/bgwriter/bgwriter.c \
	lib/bgwriter/checkpoint.c lib/bgwriter/checkpoint.h lib/bgwriter/journals.c \
	lib/bgwriter/journals.h lib/bgwriter/simulator.c lib/bgwriter/simulator.h

lib_LTLIBRARIES = lib/libbufpool.la
lib_libbufpool_la_SOURCES =
lib_libbufpool_la_LIBADD = lib/libinternal.la
# nodelete: threads that outlive a dlclose() still run our destructor when they exit.
lib_libbufpool_la_LDFLAGS = -version-info 2:0:1 -pthread -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/lib/libbufpool.map
EXTRA_lib_libbufpool_la_DEPENDENCIES = lib/libbufpool.map
EXTRA_DIST += lib/libbufpool.map

# A version script does nothing for an archive, so hide its inner names from programs here.
# The archive takes in the little that it uses of liburing's, where that exists, so that a static
# link needs no library that it did not need with 1.0.0.
install-exec-hook:
	@set -e; cd '$(DESTDIR)$(libdir)'; test -f libbufpool.a || exit 0; \
	uring=$$($(CC) -print-file-name=liburing.a); test -f "$$uring" || uring=; \
	$(LD) -r --whole-archive libbufpool.a --no-whole-archive $$uring -o libbufpool.o; \
	$${OBJCOPY:-objcopy} --wildcard --keep-global-symbol='bp_*' libbufpool.o; \
	rm libbufpool.a; $(AR) crs libbufpool.a libbufpool.o; rm libbufpool.o
