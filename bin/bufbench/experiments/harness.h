/*
 * What the experiments share. An experiment has parts; a part plans trials, each a row of its
 * table, and runs them in turns, for some rounds. Functions return 0; or 1, after a report or with
 * stop_signal set.
 */
#ifndef BUFBENCH_EXPERIMENTS_HARNESS_H
#define BUFBENCH_EXPERIMENTS_HARNESS_H

#include <semaphore.h>

#include "bin/bufbench/random.h"
#include "bin/bufbench/scratch_dir.h"
#include "bin/bufbench/scratch_pool.h"
#include "bin/common/cli.h"
#include "report.h"

#define PAGE_BYTES ((uint64_t)DEFAULT_PAGE_SIZE)
#define MIB (UINT64_C(1) << 20)
#define MAX_TRIALS 32
#define MAX_FIXTURES 3
#define TRIAL_SHARED_BYTES (128 << 10)

/* A private pool, and a folder whose files go unwritten when the pool does. */
struct fixture {
	struct scratch_pool scratch;
	bp_pool *pool;
	char dir[PATH_MAX];
};

/* It is in shared memory, so child processes can measure too. */
struct trial {
	struct figures figures;
	const struct trial *base; /* An earlier one, or itself: what `relative` compares with. */
	int choice;		  /* The part's own. */
	uint64_t start_ns;
	uint64_t start_cpu_ns;
};

#define FIGURE(trial, name) ((trial)->figures.number[FIG_##name])
#define LABEL(trial, name) ((trial)->figures.text[FIG_##name])

struct harness {
	bool quick;
	bool published;	    /* Never both. */
	int io_kinds;	    /* 2, or 1 where the file system refuses BP_DIRECT. */
	const char *parent; /* Of the folders, or NULL. */
	const char *input;  /* The user's file, for an experiment that takes one. */
	char dir[PATH_MAX]; /* Lasts for the experiment. */
	struct fixture fixtures[MAX_FIXTURES]; /* They last for a part, at most. */
	struct trial *trials;
	size_t trial_count;
	void *shared; /* TRIAL_SHARED_BYTES for a trial and its children, zeroed for each run. */
};

struct part {
	struct section section;
	unsigned rounds; /* Each figure is the median of so many runs; at another scale, of one. */
	int (*plan)(struct harness *harness);
	int (*run)(struct harness *harness, struct trial *trial);
};

/* Each list ends with a NULL. */
extern const struct part *const challenge_parts[];
extern const struct part *const cliff_parts[];
extern const struct part *const commit_parts[];
extern const struct part *const indexes_parts[];
extern const struct part *const length_parts[];
extern const struct part *const ring_parts[];
extern const struct part *const writer_parts[];
extern const struct part *const compress_parts[];
extern const struct part *const resize_parts[];
extern const struct part *const advice_parts[];

/* trial.c */
struct trial *trial_add(struct harness *harness, bool direct);
/* BP_DIRECT or 0. */
unsigned trial_io(const struct trial *trial);
/* Between them they take the time, this process's CPU time and the pool's counters. */
int trial_begin(struct trial *trial, bp_pool *pool);
int trial_end(struct trial *trial, bp_pool *pool);
/* The CPU time of this process, and of this thread. */
uint64_t cpu_ns(void);
uint64_t thread_cpu_ns(void);

/* fixture.c */
/* Closes what the rig was before. A NULL policy is the default. */
int fixture_open(struct harness *harness, struct fixture *fixture, uint64_t buffers,
		 const char *policy);
int fixture_close(struct fixture *fixture);
/* Opens a file of `dir`, until the rig or the process ends. */
int fixture_file(struct fixture *fixture, const char *dir, const char *name, unsigned flags,
		 bp_file **file);

/* numbered_file.c */
/* Unless it is there, stores a file whose pages each begin with their number, past any pool. */
int numbered_file_create(const char *dir, const char *name, uint64_t pages);
void page_set_number(void *data, uint64_t number);
int page_verify(const void *data, uint64_t number);
/* Gets, verifies and puts a page of such a file. */
int page_visit(bp_file *file, uint64_t number);
/* The same so many times, at random among its first `pages`. */
int pages_visit(bp_file *file, uint64_t pages, uint64_t gets, uint64_t *random);
/* Adds 1 to a word of a page that is held as BP_EDIT, and leaves it held. */
int page_change(bp_page *page);

/* parallel.c */
/* Runs the job in so many processes, to the end. Times it in `trial`, unless that is NULL. */
int parallel_run(struct fixture *fixture, struct trial *trial, uint32_t size,
		 int (*job)(uint32_t child, void *arg), void *arg);
/* For a semaphore in shared memory. */
int semaphore_wait(sem_t *semaphore);

#endif
