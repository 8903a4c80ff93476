/* Provides the private pool with its folder in which a trial runs. */
#include "harness.h"

int fixture_open(struct harness *harness, struct fixture *fixture, uint64_t buffers,
		 const char *policy)
{
	struct bp_config config = {.struct_size = sizeof(config),
				   .size_bytes = buffers * PAGE_BYTES,
				   .page_size = PAGE_BYTES,
				   .policy = policy};
	int failed = fixture_close(fixture) || scratch_dir_make(fixture->dir, harness->parent) ||
		     scratch_pool_open(&fixture->scratch, NULL, &config);

	fixture->pool = fixture->scratch.pool;
	return failed;
}

int fixture_close(struct fixture *fixture)
{
	int failed = scratch_dir_remove(fixture->dir, fixture->pool);

	failed |= scratch_pool_close(&fixture->scratch);
	*fixture = (struct fixture){0};
	return failed;
}

int fixture_file(struct fixture *fixture, const char *dir, const char *name, unsigned flags,
		 bp_file **file)
{
	char path[PATH_MAX];

	return path_join(path, dir, name) || cli_status(bp_open(fixture->pool, path, flags, file));
}
