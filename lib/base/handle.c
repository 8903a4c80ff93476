/* Queries on a handle that need no lock. */
#include "lib/base/handle.h"

#include "lib/base/error.h"
#include "shm/lock/filetable.h"

struct path path_of(const struct segment *seg, uint32_t file)
{
	struct path path;

	file_path(seg, file, path.text);
	return path;
}

int file_check_writable(const bp_file *file)
{
	if (file->flags & BP_RDWR)
		return 0;
	return fail(-EBADF, "%s is open for reading only; open it with BP_RDWR",
		    path_of(&file->pool->seg, file->id).text);
}
