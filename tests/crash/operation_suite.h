/*
 * A suite that has one test for each operation, and ends with a table of what each has covered.
 *
 * BUFPOOL_TEST_OPERATION=PATTERN tests only the operations that match, as in a shell.
 */
#ifndef TESTS_OPERATION_SUITE_H
#define TESTS_OPERATION_SUITE_H

#include "trial.h"

/* The operation's index is Check's _i. `units` names what the table counts. */
void add_operation_tests(TCase *tests, const TTest *test, const char *units, bool stepping);
/* Returns false if the operation is skipped. */
bool operation_begin(int index);
void operation_end(unsigned tried, unsigned total);
/* Sets what the table will say about the current trial, should it fail. */
void describe_trial(const char *format, ...) __attribute__((format(printf, 1, 2)));
bool long_mode(void);

#endif
