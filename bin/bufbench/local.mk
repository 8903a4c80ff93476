bin_PROGRAMS += bin/bufbench/bufbench
bin_bufbench_bufbench_SOURCES = \
	bin/bufbench/bgwriter_thread.c bin/bufbench/bgwriter_thread.h \
	bin/bufbench/children.c bin/bufbench/children.h \
	bin/bufbench/main.c \
	bin/bufbench/prediction.c bin/bufbench/prediction.h \
	bin/bufbench/random.c bin/bufbench/random.h \
	bin/bufbench/scratch_dir.c bin/bufbench/scratch_dir.h \
	bin/bufbench/scratch_pool.c bin/bufbench/scratch_pool.h \
	bin/bufbench/bank/antics.c bin/bufbench/bank/antics.h \
	bin/bufbench/bank/audit.c bin/bufbench/bank/audit.h \
	bin/bufbench/bank/bank.c bin/bufbench/bank/bank.h \
	bin/bufbench/bank/chaos.c bin/bufbench/bank/chaos.h \
	bin/bufbench/bank/driver.c bin/bufbench/bank/driver.h \
	bin/bufbench/bank/latency.c bin/bufbench/bank/latency.h \
	bin/bufbench/bank/ledger.c bin/bufbench/bank/ledger.h \
	bin/bufbench/bank/tpcb.c bin/bufbench/bank/tpcb.h \
	bin/bufbench/bank/wal.c bin/bufbench/bank/wal.h \
	bin/bufbench/bank/worker.c bin/bufbench/bank/worker.h \
	bin/bufbench/experiments/advice.c \
	bin/bufbench/experiments/bank_writes.c \
	bin/bufbench/experiments/cliff.c \
	bin/bufbench/experiments/commit.c \
	bin/bufbench/experiments/compress.c \
	bin/bufbench/experiments/experiment.c bin/bufbench/experiments/experiment.h \
	bin/bufbench/experiments/fixture.c \
	bin/bufbench/experiments/harness.h \
	bin/bufbench/experiments/indexes.c \
	bin/bufbench/experiments/length.c \
	bin/bufbench/experiments/numbered_file.c \
	bin/bufbench/experiments/parallel.c \
	bin/bufbench/experiments/report.c bin/bufbench/experiments/report.h \
	bin/bufbench/experiments/resize.c \
	bin/bufbench/experiments/ring.c \
	bin/bufbench/experiments/ring_scan.h bin/bufbench/experiments/ring_write.h \
	bin/bufbench/experiments/ring_scan.c \
	bin/bufbench/experiments/ring_write.c \
	bin/bufbench/experiments/trial.c \
	bin/bufbench/replay/columns.c bin/bufbench/replay/columns.h \
	bin/bufbench/replay/fields.c bin/bufbench/replay/fields.h \
	bin/bufbench/replay/layout.c bin/bufbench/replay/layout.h \
	bin/bufbench/replay/lines.c bin/bufbench/replay/lines.h \
	bin/bufbench/replay/native.c bin/bufbench/replay/native.h \
	bin/bufbench/replay/pagemap.c bin/bufbench/replay/pagemap.h \
	bin/bufbench/replay/replay.c bin/bufbench/replay/replay.h \
	bin/bufbench/replay/request.h \
	bin/bufbench/replay/trace.c bin/bufbench/replay/trace.h
bin_bufbench_bufbench_LDADD = bin/common/libcommon.la lib/libbufpool.la -lm
