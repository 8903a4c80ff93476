# The targets that run the tests and benchmarks. tests/run describes their settings.
#
#   make check                           every suite
#   make check SUITES="bufctl manual"    only those
#   make check TEST_IO=single            without io_uring
#   make check-library                   the Check suites in tests/shm and tests/lib

BATS_SUITES = \
	tests/programs/backup.bats \
	tests/programs/bench.bats \
	tests/programs/bgwriter.bats \
	tests/programs/btree.bats \
	tests/programs/bufbench.bats \
	tests/programs/bufctl.bats \
	tests/programs/bufsuper.bats \
	tests/programs/durable.bats \
	tests/programs/events.bats \
	tests/programs/experiments.bats \
	tests/programs/faults.bats \
	tests/programs/formats.bats \
	tests/programs/host.bats \
	tests/programs/inspect.bats \
	tests/programs/install.bats \
	tests/programs/json.bats \
	tests/programs/manual.bats \
	tests/programs/models.bats \
	tests/programs/monitor.bats \
	tests/programs/operating.bats \
	tests/programs/python.bats \
	tests/programs/replay.bats \
	tests/programs/size.bats \
	tests/programs/sqlite.bats \
	tests/programs/warm.bats

check_PROGRAMS += tests/programs/lister tests/programs/locker tests/programs/mover \
	tests/programs/worker
tests_programs_lister_LDADD = bin/common/libcommon.la lib/libbufpool.la
tests_programs_locker_LDADD = lib/libinternal.la
tests_programs_mover_LDADD = lib/libbufpool.la
tests_programs_worker_LDADD = lib/libbufpool.la

EXTRA_DIST += \
	$(BATS_SUITES) \
	tests/run \
	tests/bench/btree.c \
	tests/bench/control.h \
	tests/bench/crowd.c \
	tests/bench/crowd.h \
	tests/bench/disk.c \
	tests/bench/flat.c \
	tests/bench/growth.c \
	tests/bench/peer.c \
	tests/bench/peer.h \
	tests/bench/peer_bdb.c \
	tests/bench/peer_bufpool.c \
	tests/bench/peer_kernel.c \
	tests/bench/peer_mutex.c \
	tests/bench/peer_postgres.c \
	tests/bench/python.py \
	tests/bench/race.c \
	tests/bench/recovery.c \
	tests/bench/release.c \
	tests/bench/round.c \
	tests/bench/round.h \
	tests/bench/run \
	tests/bench/scale.c \
	tests/bench/server.c \
	tests/bench/sqlite.c \
	tests/bench/workload.h \
	tests/models/journal.pml \
	tests/models/pagelock.pml \
	tests/models/process.pml \
	tests/models/repair.pml \
	tests/models/wake.pml \
	tests/programs/examples.c.in \
	tests/programs/guest.c \
	tests/programs/helper.bash \
	tests/programs/installed.bash \
	tests/programs/samples/checksummed \
	tests/programs/samples/journal.gz \
	tests/programs/samples/trace \
	tests/programs/samples/trace.lz4 \
	tests/programs/stripe.c \
	tests/programs/tools.bash \
	tests/programs/unloader.c \
	tests/python/conftest.py \
	tests/python/test_api.py \
	tests/python/test_commit_bounds.py \
	tests/python/test_gunicorn.py \
	tests/python/test_safety.py \
	tests/python/test_signals.py
CLEANFILES += tests/*.log

TEST_ENV = CC='$(CC)' CXX='$(CXX)' CFLAGS='$(CFLAGS)' LDFLAGS='$(LDFLAGS)' SUITES='$(SUITES)' \
	PYTHON='$(PYTHON)'
.PHONY: bench check-library

if HAVE_CHECK
include tests/check.mk

check-local: all $(check_PROGRAMS)
	@$(TEST_ENV) $(srcdir)/tests/run $(LIBRARY_SUITES) $(CRASH_SUITES) $(BATS_SUITES)

check-library: all $(LIBRARY_SUITES)
	@$(TEST_ENV) $(srcdir)/tests/run $(LIBRARY_SUITES)
else
check-local check-library:
	@echo 'The tests need Check and the shared library: configure again with both,' \
		'or run bin/quickstart test.' >&2
	@exit 1
endif

# tests/bench/run describes the settings.
bench: all
	@$(TEST_ENV) $(srcdir)/tests/bench/run
