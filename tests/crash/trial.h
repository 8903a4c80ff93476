/*
 * A trial is one run of an operation by a victim process, in a new pool. The test's own process
 * traces the victim, and is the survivor that judges the outcome.
 */
#ifndef TESTS_TRIAL_H
#define TESTS_TRIAL_H

#include "operations.h"
#include "tracee.h"

/* A test calls this once, before its trials. */
void trial_select(const struct operation *selected);
/* Returns a victim that is halted just before the operation. It halts again after each run. */
pid_t trial_begin(void);
/* Checks and removes the pool, once the victim is gone. With `no_leaks`, no memory may be lost. */
void trial_end(bool no_leaks);
/* Removes the pool without a look at the files, which an outsider has replaced. */
void trial_abandon(void);

bool trial_is_durable(void);

bool victim_has_finished(void);
/* Returns the result of the victim's last run. An error must have left a message. */
int victim_result(void);
void victim_expect_success(void);
/* Expects that an undisturbed victim has raised the statistic that its operation names. */
void victim_expect_path(void);
void victim_kill(pid_t victim);
/* Has the victim detach and exit. With `no_leaks`, it must have left no fd open. */
void victim_dismiss(pid_t victim, bool no_leaks);
/* Has a new process do the operation again, with success. */
void victim_replace(void);

/* Gets every page, and expects an allowed state. With the victim gone, that state has to stay. */
void survivor_look(void);
/* Lets the survivor answer ESTALE with bp_keep(), for the rest of the trial. */
void survivor_allow_doubt(void);
/* Changes the survivor's own cell. */
void survivor_write(void);
void survivor_checkpoint(void);
/*
 * Looks, writes, checkpoints and evicts beside a halted victim, as far as time limits let it. The
 * variant tells with which of these jobs it starts.
 */
#define SURVIVOR_JOBS 4
void survivor_work(unsigned variant);
/* The pool is sound, no slot or buffer is left to the dead, and all changes reach the files. */
void survivor_audit(void);

#endif
