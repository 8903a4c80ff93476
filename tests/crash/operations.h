/*
 * The operations that test_kill, test_stop and test_fail interrupt. To add one, write a function
 * and a row in operations.c or one of operations_*.c.
 *
 * A snapshot describes the files: "a=1122 b=10" is a file `a` of two pages and a file `b` of one.
 * Each digit is a cell, half a page of that version's pattern; 0 is zeros. The names are a to d.
 * A snapshot starts with `a`, whose first cell is the survivor's: an operation may move that cell,
 * but neither changes nor destroys it.
 *
 * A trial makes a new pool and the `stored` files. A victim process opens `a` and `b`, if they
 * exist, and puts the pages in which `states[0]` differs. Then come `prepare`, `meanwhile` and
 * `run`. Whatever happens to `run`, the files must show a state that leads_to() has allowed.
 * With BP_DURABLE, a sync and the loss of the segment must also leave just what the pool showed.
 */
#ifndef TESTS_OPERATIONS_H
#define TESTS_OPERATIONS_H

#include "tests/support/support.h"

#define CELL (PAGE / 2)
#define TRIAL_BUFFERS 16
#define TRIAL_TIER (TRIAL_BUFFERS * PAGE)
#define MOST_BUFFERS 24 /* bp_pwrite() batches pages only with this many or more. */
#define MAX_STATES 5
#define JOURNAL "bufpool.journal"
#define DURABLE .flags = BP_DURABLE

struct operation {
	const char *name;
	/* It may be run again after a failure, and holds no page when it returns. */
	int (*run)(void);
	const char *stored;
	/* The states come in order. Without any, `stored` is the only one. */
	const char *states[MAX_STATES];

	/* The rest is optional. */
	void (*prepare)(void);	  /* This runs in the victim. */
	void (*finish)(void);	  /* This undoes `prepare` before the victim detaches. */
	void (*meanwhile)(void);  /* This runs in the survivor, before the victim starts. */
	void (*check)(bool done); /* This runs in the survivor, at each look at the files. */
	bool (*permitted)(void);  /* This reports a skip if it returns false. */
	const char *raises;	  /* This statistic proves that `run` took the intended path. */
	unsigned flags;		  /* Every open gets these, beside BP_RDWR. */
	uint32_t max_files;
	bool tier;	  /* The pool has a compressed tier of TRIAL_TIER bytes. */
	uint32_t buffers; /* TRIAL_BUFFERS if 0. */
	uint32_t resized; /* The buffers that `run` gives the pool. */
	bool shared;   /* The survivor has `a` and `b` open throughout, and uses those handles. */
	bool inherits; /* The victim uses the attachment and the handles that it was forked with. */
	bool dies;     /* `run` counts as a death. */
	bool lands_late; /* A change may show only once the death has been noticed. */
	bool stores;	 /* When it has succeeded, the files themselves show the last state. */
	bool doubtful;	 /* `meanwhile` leaves a file whose pages wait for bp_keep(). */
	bool recovers;	 /* `meanwhile` leaves a journal whose segment is lost. */
	bool syncs_list; /* Its fsyncs are not of data files, so a failure is not remembered. */
};

extern const struct operation bulk_operations[];
extern const int bulk_operation_count;
extern const struct operation durable_operations[];
extern const int durable_operation_count;
extern const struct operation host_operations[];
extern const int host_operation_count;

/* These two cover all the tables. */
int operation_count(void);
const struct operation *operation_at(int index);

/* What operations have to work with. */

extern bp_file *file_a;
extern bp_file *file_b;
extern bool repeating; /* An earlier attempt was interrupted, and may have done the work. */

/* From the start of the call the files may show states[state]; once it has succeeded they must. */
#define leads_to(state, call) (state_allow(state), state_require(state, call))
/* As leads_to(), and a call that fails must have changed nothing. */
#define all_or_nothing(state, call) (state_allow(state), state_decide(state, call))
void state_allow(int state);
int state_decide(int state, int result);
int state_require(int state, int result);

/* Returns the bytes that a file of that version holds from that cell on. */
const char *cell_bytes(unsigned version, uint64_t cell);

#endif
