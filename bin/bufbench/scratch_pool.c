/* Provides the pool for one run, which is private unless the user names one. */
#include "scratch_pool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "bin/common/cli.h"
#include "random.h"

int scratch_pool_open(struct scratch_pool *scratch, const char *name,
		      const struct bp_config *config)
{
	*scratch = (struct scratch_pool){0};
	if (!name) {
		snprintf(scratch->name, sizeof(scratch->name), "bufbench-%016" PRIx64,
			 random_seed());

		int err = bp_create(scratch->name, config, 0);

		if (err < 0) {
			scratch->name[0] = '\0';
			return err == -EINVAL ? cli_usage_error("%s", bp_errmsg()) : pool_error();
		}
		name = scratch->name;
	}
	return bp_attach(name, &scratch->pool) < 0 ? pool_error() : 0;
}

int scratch_pool_close(struct scratch_pool *scratch)
{
	int failed = 0;

	if (scratch->pool && bp_detach(scratch->pool) < 0)
		failed = pool_error();
	if (scratch->name[0] && bp_remove(scratch->name, BP_FORCE) != 0)
		failed = pool_error();
	*scratch = (struct scratch_pool){0};
	return failed;
}
