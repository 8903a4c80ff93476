/* Listing this machine's pools. */
#include "bufpool-admin.h"
#include "lib/base/error.h"
#include "lib/os/shm_object.h"
#include "shm/base/cancel.h"
#include "shm/base/fd.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static int is_pool(const struct dirent *item)
{
	size_t lead = strlen(OBJECT_PREFIX);

	return strncmp(item->d_name, OBJECT_PREFIX, lead) == 0 &&
	       object_name_is_valid(item->d_name + lead);
}

static int find_pools(struct dirent ***items)
{
	ABOVE_STREAMS();

	return scandir(OBJECT_DIRECTORY, items, is_pool, versionsort);
}

int bp_list(int (*visit)(const char *name, void *arg), void *arg)
{
	NO_CANCEL();
	struct dirent **items;
	int result = 0;

	if (!visit)
		return fail_null();
	int total = find_pools(&items);

	if (total < 0) {
		int err = last_error();

		return fail_errno(err, "cannot list " OBJECT_DIRECTORY);
	}
	for (int i = 0; i < total; i++) {
		if (result == 0)
			result = visit(items[i]->d_name + strlen(OBJECT_PREFIX), arg);
		free(items[i]);
	}
	free(items);
	return result;
}
