/* The log of a durable bank. Functions return 0, or report and return 1. */
#ifndef BUFBENCH_BANK_DURABLE_H
#define BUFBENCH_BANK_DURABLE_H

#include "bank.h"

/* For a bank whose other files are open and filled. Leaves no log if it fails. */
int durable_create(struct bank *bank, bp_pool *pool, const char *path, uint64_t log_bytes);
/* Opens the log, and recovers unless another process is using the bank. */
int durable_open(struct bank *bank, bp_pool *pool, const char *path);

#endif
