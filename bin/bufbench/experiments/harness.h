/*
 * The harness in which experiments run.
 *
 * An experiment has parts. A part plans trials, each a row of its table, and runs them in turns for
 * some rounds. Functions return 0; or 1, after a report or with stop_signal set.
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

/*
 * A fixture is a private pool with a folder. Closing it drops the folder's files without writing
 * them.
 */
struct fixture {
	struct scratch_pool scratch;
	bp_pool *pool;
	char dir[PATH_MAX];
};

/* A trial is in shared memory, so child processes can measure too. */
struct trial {
	struct figures figures;
	/* `relative` compares with this trial: an earlier one, or itself. */
	const struct trial *base;
	int choice; /* The part may use this as it likes. */
	uint64_t start_ns;
	uint64_t start_cpu_ns;
};

#define FIGURE(trial, name) ((trial)->figures.number[FIG_##name])
#define LABEL(trial, name) ((trial)->figures.text[FIG_##name])

struct harness {
	bool quick;
	bool published;	    /* `quick` and `published` are never both set. */
	int io_kinds;	    /* 2, or 1 where the file system refuses BP_DIRECT. */
	const char *parent; /* Where the folders are made, or NULL. */
	const char *input;  /* The user's file, for an experiment that takes one. */
	char dir[PATH_MAX]; /* This folder lasts for the experiment. */
	struct fixture fixtures[MAX_FIXTURES]; /* A fixture lasts for one part at most. */
	struct trial *trials;
	size_t trial_count;
	void *shared; /* TRIAL_SHARED_BYTES for a trial and its children, zeroed for each run. */
};

struct part {
	struct section section;
	/* Each figure is the median of so many runs; --quick and --published run once. */
	unsigned rounds;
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
/* Returns BP_DIRECT or 0. */
unsigned trial_io(const struct trial *trial);
/* These measure the time, this process's CPU time and the pool's counters between the two calls. */
int trial_begin(struct trial *trial, bp_pool *pool);
int trial_end(struct trial *trial, bp_pool *pool);
/* These return the CPU time of this process, and of this thread. */
uint64_t cpu_ns(void);
uint64_t thread_cpu_ns(void);

/* fixture.c */
/* Closes the fixture if it is open, and opens it anew. A NULL policy is the default. */
int fixture_open(struct harness *harness, struct fixture *fixture, uint64_t buffers,
		 const char *policy);
int fixture_close(struct fixture *fixture);
/* Opens a file of `dir`. It stays open until the fixture is closed or the process ends. */
int fixture_file(struct fixture *fixture, const char *dir, const char *name, unsigned flags,
		 bp_file **file);

/* numbered_file.c */
/*
 * Writes a file whose pages each begin with their number, bypassing any pool. An existing file is
 * kept.
 */
int numbered_file_create(const char *dir, const char *name, uint64_t pages);
void page_set_number(void *data, uint64_t number);
int page_verify(const void *data, uint64_t number);
/* Gets, verifies and puts a page of such a file. */
int page_visit(bp_file *file, uint64_t number);
/* Calls page_visit() `gets` times, at random among the file's first `pages`. */
int pages_visit(bp_file *file, uint64_t pages, uint64_t gets, uint64_t *random);
/* Adds 1 to a word of a page that is held as BP_EDIT, and leaves it held. */
int page_change(bp_page *page);

/* parallel.c */
/* Runs the job in so many processes, to the end. Times it in `trial`, unless that is NULL. */
int parallel_run(struct fixture *fixture, struct trial *trial, uint32_t size,
		 int (*job)(uint32_t child, void *arg), void *arg);
/* Waits for a semaphore in shared memory, or until stop_signal is set. */
int semaphore_wait(sem_t *semaphore);

#endif
