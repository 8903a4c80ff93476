/* Removing a pool, after a checkpoint of its dirty pages. */
#include "lib/admin/attach.h"
#include "lib/base/error.h"
#include "lib/os/shm_object.h"
#include "shm/base/cancel.h"
#include "shm/lock/wait.h"

#include <unistd.h>

#define FORCED_WAIT_MS 2000

int bp_remove(const char *name, unsigned flags)
{
	NO_CANCEL();
	struct object object;
	bp_pool *pool = NULL;
	bool force = flags & BP_FORCE;

	if (flags & ~BP_FORCE)
		return fail(-EINVAL, "bp_remove: unknown flags %#x", flags);
	int err = object_locate(name, &object);

	if (err < 0)
		return err;
	err = pool_attach(name, !force, &pool);
	if (err == 0) {
		bp_set_timeout(pool, force ? FORCED_WAIT_MS : -1);
		/* A forced removal would take an interruption for a reason to lose pages. */
		wait_set_unrepeatable(force);
		err = bp_checkpoint(pool);
		wait_set_unrepeatable(false);
	}
	if (force || err == 0) {
		int unlink_err = unlink(object.path) < 0 ? last_error() : 0;

		if (unlink_err == 0)
			err = err < 0;
		else if (err != -ENOENT)
			err = fail_errno(unlink_err, "cannot remove pool %s", object.name);
	}
	if (pool)
		bp_detach(pool);
	return err;
}
