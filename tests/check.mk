# How the Check suites are built. To add one, write NAME.c and add NAME to one of these two lists.

LIBRARY_SUITES = \
	tests/lib/admin/test_advice \
	tests/lib/admin/test_events \
	tests/lib/admin/test_list \
	tests/lib/admin/test_listing \
	tests/lib/admin/test_pool \
	tests/lib/admin/test_resize \
	tests/lib/admin/test_stats \
	tests/lib/admin/test_warm \
	tests/lib/admin/test_writer \
	tests/lib/durable/test_durable \
	tests/lib/durable/test_journal_format \
	tests/lib/durable/test_journal_size \
	tests/lib/durable/test_recovery \
	tests/lib/faults/test_fault_file \
	tests/lib/faults/test_fault_process \
	tests/lib/faults/test_fault_segment \
	tests/lib/file/test_checksum \
	tests/lib/file/test_cut_stress \
	tests/lib/file/test_file \
	tests/lib/file/test_flags \
	tests/lib/file/test_length_model \
	tests/lib/file/test_log_rule \
	tests/lib/file/test_model \
	tests/lib/file/test_name_races \
	tests/lib/file/test_mend_stress \
	tests/lib/file/test_names \
	tests/lib/file/test_refresh \
	tests/lib/file/test_sync \
	tests/lib/host/test_every_call \
	tests/lib/host/test_exit \
	tests/lib/host/test_limits \
	tests/lib/host/test_name_races \
	tests/lib/host/test_prefork \
	tests/lib/kernel/test_after_death \
	tests/lib/kernel/test_closing \
	tests/lib/kernel/test_durable_host \
	tests/lib/kernel/test_ext4_cuts \
	tests/lib/kernel/test_batch \
	tests/lib/kernel/test_file_locks \
	tests/lib/kernel/test_full_disk \
	tests/lib/kernel/test_in_flight \
	tests/lib/kernel/test_io_method \
	tests/lib/kernel/test_lost_writes \
	tests/lib/kernel/test_mend \
	tests/lib/kernel/test_mounts \
	tests/lib/kernel/test_remount \
	tests/lib/page/test_compress \
	tests/lib/page/test_contention \
	tests/lib/page/test_deadlock \
	tests/lib/page/test_hit \
	tests/lib/page/test_interrupt \
	tests/lib/page/test_misuse \
	tests/lib/page/test_page \
	tests/lib/page/test_policy \
	tests/lib/page/test_prefetch \
	tests/lib/page/test_scan \
	tests/lib/page/test_scan_stress \
	tests/lib/page/test_stress \
	tests/lib/page/test_threads \
	tests/shm/test_shm_check \
	tests/shm/test_shm_files \
	tests/shm/test_shm_lists \
	tests/shm/test_shm_locks \
	tests/shm/test_shm_undo

CRASH_SUITES = \
	tests/crash/test_fail \
	tests/crash/test_kill \
	tests/crash/test_journal_power \
	tests/crash/test_log_power \
	tests/crash/test_outside \
	tests/crash/test_power \
	tests/crash/test_stop

check_PROGRAMS += $(LIBRARY_SUITES) $(CRASH_SUITES)
AM_CPPFLAGS += $(CHECK_CFLAGS)

SUITE_LIBS = tests/support/libsupport.la lib/libinternal.la $(CHECK_LIBS)
# Automake links every program that has no _LDADD of its own with LDADD.
LDADD = $(SUITE_LIBS)

check_LTLIBRARIES = tests/support/libsupport.la
tests_support_libsupport_la_SOURCES = \
	tests/support/child.c \
	tests/support/expect.c \
	tests/support/file.c \
	tests/support/main.c \
	tests/support/pool.c \
	tests/support/process.c \
	tests/support/sandbox.c \
	tests/support/sandbox.h \
	tests/support/segment.c \
	tests/support/segment.h \
	tests/support/support.h

# A suite that calls faults() also links the shim that fails system calls on request.
check_LTLIBRARIES += tests/support/libfault.la
tests_support_libfault_la_SOURCES = tests/support/fault.c tests/support/fault.h
FAULT_LIBS = tests/support/libfault.la $(SUITE_LIBS)
tests_lib_admin_test_resize_LDADD = $(FAULT_LIBS)
tests_lib_faults_test_fault_file_LDADD = $(FAULT_LIBS)
tests_lib_faults_test_fault_segment_LDADD = $(FAULT_LIBS)
tests_lib_file_test_checksum_LDADD = $(FAULT_LIBS)
tests_lib_file_test_log_rule_LDADD = $(FAULT_LIBS)
tests_lib_page_test_deadlock_LDADD = $(FAULT_LIBS)
tests_lib_page_test_scan_stress_LDADD = $(FAULT_LIBS)

tests_lib_admin_test_list_SOURCES = \
	tests/lib/admin/fuzz_list.c tests/lib/admin/fuzz_list.h tests/lib/admin/test_list.c
tests_lib_admin_test_list_CPPFLAGS = $(AM_CPPFLAGS) $(LZ4_CFLAGS)

# The suites that try real file systems, and watch their own system calls.
check_LTLIBRARIES += tests/lib/kernel/libkernel.la
tests_lib_kernel_libkernel_la_SOURCES = \
	tests/lib/kernel/calls.c \
	tests/lib/kernel/calls.h \
	tests/lib/kernel/mounts.c \
	tests/lib/kernel/mounts.h \
	tests/lib/kernel/thin_file.c \
	tests/lib/kernel/thin_file.h
KERNEL_LIBS = tests/lib/kernel/libkernel.la $(SUITE_LIBS) -ldl
tests_lib_host_test_limits_LDADD = $(KERNEL_LIBS)
tests_lib_host_test_prefork_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_after_death_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_file_locks_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_full_disk_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_closing_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_lost_writes_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_mend_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_mounts_LDADD = $(KERNEL_LIBS)
tests_lib_kernel_test_remount_LDADD = $(KERNEL_LIBS)

# The suites of durable files.
check_LTLIBRARIES += tests/lib/durable/libfolder.la
tests_lib_durable_libfolder_la_SOURCES = tests/lib/durable/folder.c tests/lib/durable/folder.h
FOLDER_LIBS = tests/lib/durable/libfolder.la $(KERNEL_LIBS)
tests_lib_durable_test_durable_LDADD = $(FOLDER_LIBS)
tests_lib_durable_test_journal_format_LDADD = $(FOLDER_LIBS)
tests_lib_durable_test_journal_size_LDADD = $(FOLDER_LIBS)
tests_lib_durable_test_recovery_LDADD = $(FOLDER_LIBS)
tests_lib_kernel_test_durable_host_LDADD = $(FOLDER_LIBS)
tests_lib_kernel_test_ext4_cuts_LDADD = $(FOLDER_LIBS)
# The suites that watch what is submitted to io_uring.
check_LTLIBRARIES += tests/lib/kernel/librings.la
tests_lib_kernel_librings_la_SOURCES = tests/lib/kernel/rings.c tests/lib/kernel/rings.h
AM_CPPFLAGS += $(URING_CFLAGS)
RING_LIBS = tests/lib/kernel/librings.la $(SUITE_LIBS)
RING_LINK = -Wl,--wrap=io_uring_submit
tests_lib_kernel_test_batch_LDADD = $(RING_LIBS)
tests_lib_kernel_test_batch_LDFLAGS = $(RING_LINK)
tests_lib_kernel_test_in_flight_LDADD = $(RING_LIBS)
tests_lib_kernel_test_in_flight_LDFLAGS = $(RING_LINK)
tests_lib_kernel_test_io_method_LDADD = $(RING_LIBS)
EXTRA_tests_lib_kernel_test_io_method_DEPENDENCIES = bin/bufctl/bufctl$(EXEEXT)
tests_lib_kernel_test_io_method_LDFLAGS = $(RING_LINK)

if HAVE_SQLITE
LIBRARY_SUITES += tests/lib/sqlite/test_sqlite tests/lib/sqlite/test_sqlite_stress
AM_CPPFLAGS += $(SQLITE_CFLAGS)
check_LTLIBRARIES += tests/support/libsqlite.la
tests_support_libsqlite_la_SOURCES = tests/support/sqlite.c tests/support/sqlite.h
EXTRA_tests_support_libsqlite_la_DEPENDENCIES = lib/sqlite/bufpoolvfs.so
SQLITE_SUITE_LIBS = tests/support/libsqlite.la $(SUITE_LIBS) $(SQLITE_LIBS) -ldl
tests_lib_sqlite_test_sqlite_LDADD = $(SQLITE_SUITE_LIBS)
tests_lib_sqlite_test_sqlite_stress_LDADD = $(SQLITE_SUITE_LIBS)
endif

# The harness that interrupts each operation of tests/crash/operations.c at every crash point.
check_LTLIBRARIES += tests/crash/libtrial.la
tests_crash_libtrial_la_SOURCES = \
	tests/crash/crash_points.c \
	tests/crash/crash_points.h \
	tests/crash/operation_suite.c \
	tests/crash/operation_suite.h \
	tests/crash/operations.c \
	tests/crash/operations.h \
	tests/crash/operations_bulk.c \
	tests/crash/operations_durable.c \
	tests/crash/operations_host.c \
	tests/crash/outsider.c \
	tests/crash/outsider.h \
	tests/crash/segment_loss.c \
	tests/crash/segment_loss.h \
	tests/crash/snapshot.c \
	tests/crash/snapshot.h \
	tests/crash/tracee.c \
	tests/crash/tracee.h \
	tests/crash/trial.c \
	tests/crash/trial.h
TRIAL_LIBS = tests/crash/libtrial.la $(SUITE_LIBS)
# Without -z now, the victim would be stepped through the dynamic linker.
TRIAL_LINK = -Wl,-z,now -Wl,--wrap=flock
tests_crash_test_fail_LDADD = $(TRIAL_LIBS)
tests_crash_test_fail_LDFLAGS = $(TRIAL_LINK) \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc \
	-Wl,--wrap=strdup,--wrap=vasprintf
tests_crash_test_kill_LDADD = $(TRIAL_LIBS)
tests_crash_test_kill_LDFLAGS = $(TRIAL_LINK)
tests_crash_test_outside_LDADD = $(TRIAL_LIBS)
tests_crash_test_outside_LDFLAGS = $(TRIAL_LINK)
tests_crash_test_stop_LDADD = $(TRIAL_LIBS)
tests_crash_test_stop_LDFLAGS = $(TRIAL_LINK) -Wl,--wrap=clock_gettime

# Power cuts. The -rpath makes the recorder a shared object, to preload into any program.
check_LTLIBRARIES += tests/crash/libpower.la tests/crash/libpowercut.la
tests_crash_libpower_la_SOURCES = tests/crash/power_record.h tests/crash/power_recorder.c
tests_crash_libpower_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
tests_crash_libpower_la_LIBADD = -ldl
tests_crash_libpowercut_la_SOURCES = tests/crash/power_cut.c tests/crash/power_cut.h
EXTRA_tests_crash_libpowercut_la_DEPENDENCIES = tests/crash/libpower.la
POWER_LIBS = tests/crash/libpowercut.la $(SUITE_LIBS) -ldl
tests_crash_test_journal_power_SOURCES = tests/crash/test_journal_power.c \
	tests/crash/history.c tests/crash/history.h tests/crash/power_recorder.c
tests_crash_test_journal_power_CFLAGS = $(AM_CFLAGS)
tests_crash_test_journal_power_LDADD = $(POWER_LIBS)
tests_crash_test_log_power_LDADD = $(POWER_LIBS)
tests_crash_test_power_LDADD = $(POWER_LIBS)
tests_crash_test_power_SOURCES = tests/crash/power_recorder.c tests/crash/test_power.c
# With flags of its own, test_power gets its own object of the recorder, apart from libtool's.
tests_crash_test_power_CFLAGS = $(AM_CFLAGS)
