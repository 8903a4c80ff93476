bin_PROGRAMS += bin/bufbench/bufbench
bin_bufbench_bufbench_SOURCES = \
	bin/bufbench/audit.c bin/bufbench/audit.h \
	bin/bufbench/bank.c bin/bufbench/bank.h \
	bin/bufbench/chaos.c bin/bufbench/chaos.h \
	bin/bufbench/cleaner.c bin/bufbench/cleaner.h \
	bin/bufbench/commands.h \
	bin/bufbench/crew.c bin/bufbench/crew.h \
	bin/bufbench/durable.c bin/bufbench/durable.h \
	bin/bufbench/experiment.c \
	bin/bufbench/lab.c bin/bufbench/lab.h \
	bin/bufbench/lab_advice.c \
	bin/bufbench/lab_bank.c \
	bin/bufbench/lab_cliff.c \
	bin/bufbench/lab_commit.c \
	bin/bufbench/lab_compress.c \
	bin/bufbench/lab_indexes.c \
	bin/bufbench/lab_length.c \
	bin/bufbench/lab_resize.c \
	bin/bufbench/lab_ring.c bin/bufbench/lab_ring.h \
	bin/bufbench/lab_ring_write.c \
	bin/bufbench/latency.c bin/bufbench/latency.h \
	bin/bufbench/ledger.c bin/bufbench/ledger.h \
	bin/bufbench/load.c bin/bufbench/load.h \
	bin/bufbench/main.c \
	bin/bufbench/pace.c bin/bufbench/pace.h \
	bin/bufbench/pagemap.c bin/bufbench/pagemap.h \
	bin/bufbench/replay.c \
	bin/bufbench/report.c bin/bufbench/report.h \
	bin/bufbench/scratch.c bin/bufbench/scratch.h \
	bin/bufbench/tpcb.c \
	bin/bufbench/trace.c bin/bufbench/trace.h \
	bin/bufbench/wal.c bin/bufbench/wal.h \
	bin/bufbench/worker.c bin/bufbench/worker.h
bin_bufbench_bufbench_LDADD = bin/common/libcommon.la lib/libbufpool.la -lm
