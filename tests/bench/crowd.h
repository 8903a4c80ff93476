/* Idle users of the pool $BUFPOOL_NAME, and what else the benchmarks of scale share. */
#ifndef TESTS_BENCH_CROWD_H
#define TESTS_BENCH_CROWD_H

#include "round.h"

#define CROWD_PAGE 4096
#define CROWD_FILE "shared" /* Every thread of a crowd has read all of this file. */
#define CROWD_FILE_PAGES 64

struct crowd {
	uint32_t processes;
	uint32_t handles; /* Of each process, beside the one of CROWD_FILE. */
	uint32_t files;	  /* The handles go round so many files. */
	uint32_t threads; /* Of each process, beside its first. */
	pid_t *pids;
};

/* Returns when all are idle. */
void crowd_start(struct crowd *crowd);
void crowd_stop(struct crowd *crowd);

/* Divides a size or a count by SHRINK. */
uint32_t shrunk(uint32_t count);
/* Creates the pool, with pages of CROWD_PAGE bytes and no bgwriter. A limit of 0 is the default. */
void create_pool(uint32_t pages, uint32_t max_files, uint32_t max_threads);
/* Opens or creates a sparse file, of at least so many pages. */
bp_file *open_pages(bp_pool *pool, const char *path, uint64_t pages);
void touch_pages(bp_file *file, uint64_t first, uint64_t count, unsigned mode);
uint64_t cpu_ns(void);

#endif
