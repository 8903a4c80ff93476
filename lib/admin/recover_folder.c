/* Recovering a folder's durable files without a pool: bp_recover(). */
#include "lib/admin/host.h"
#include "lib/base/error.h"
#include "lib/journal/format.h"
#include "lib/journal/recovery.h"
#include "shm/base/cancel.h"

#include <stdio.h>
#include <sys/stat.h>

int bp_recover(const char *folder, unsigned flags)
{
	NO_CANCEL();
	char path[PATH_MAX];
	struct stat st;
	struct recovery recovery = {.path = path, .force = flags & BP_FORCE};

	if (!folder)
		return fail_null();
	if (flags & ~BP_FORCE)
		return fail(-EINVAL, "bp_recover: unknown flags %#x", flags);
	int err = errno_or(stat(folder, &st));

	if (err == 0 && !S_ISDIR(st.st_mode))
		err = -ENOTDIR;
	if (err == 0 &&
	    snprintf(path, sizeof(path), "%s/" JOURNAL_NAME, folder) >= (int)sizeof(path))
		err = -ENAMETOOLONG;
	if (err < 0)
		return fail_errno(err, "cannot recover %s", folder);
	err = host_set_up();
	if (err == 0)
		err = journal_recover(&recovery);
	return err < 0 ? err : (int)recovery.recovered;
}
