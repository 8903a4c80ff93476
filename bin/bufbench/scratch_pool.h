/* The pool for one run. Functions report their errors, and return an exit status. */
#ifndef BUFBENCH_SCRATCH_POOL_H
#define BUFBENCH_SCRATCH_POOL_H

#include <bufpool-admin.h>

#define DEFAULT_PAGE_SIZE 8192

struct scratch_pool {
	bp_pool *pool;
	char name[32]; /* Empty unless the pool is ours to remove. */
};

/* Attaches to the pool `name`, or if that is NULL makes a private one from `config`. */
int scratch_pool_open(struct scratch_pool *scratch, const char *name,
		      const struct bp_config *config);
/* Closing is harmless on a zeroed struct, and after a failed open. */
int scratch_pool_close(struct scratch_pool *scratch);

#endif
