/* Making a file longer on the disk. */
#include "lib/store/reserve.h"

#include "lib/base/describe.h"
#include "lib/os/change_detect.h"
#include "lib/os/fd_cache.h"
#include "lib/os/rights.h"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LARGE_GROWTH (UINT64_C(4) << 20)

static int allocate(int fd, uint64_t from, uint64_t to)
{
	struct statvfs fs;

	if (to > file_size_limit())
		return -EFBIG;
	/* A failed fallocate() may keep what it got, which here would be the whole disk. */
	if (to - from >= LARGE_GROWTH && fstatvfs(fd, &fs) == 0 && fs.f_blocks &&
	    to - from > (uint64_t)fs.f_bavail * fs.f_frsize)
		return -ENOSPC;
	while (fallocate(fd, 0, (off_t)from, (off_t)(to - from)) < 0) {
		/*
		 * Without fallocate() we write the last byte. The caller holds the last page or the
		 * file's lock, so this overwrites nobody's data.
		 */
		if (errno == EOPNOTSUPP)
			return pwrite(fd, "", 1, (off_t)to - 1) < 0 ? last_error() : 0;
		if (errno != EINTR)
			return last_error();
	}
	return 0;
}

int reserve_space(struct session *session, bp_file *file, uint64_t from, uint64_t to)
{
	int err = fd_cache_number(file->pool, file->plain);

	if (err >= 0) {
		own_write_begin(&session->thread, file->id);
		err = allocate(err, from, to);
		own_write_end(&session->thread, file->id);
	}
	return err < 0 ? fail_io(session->thread.seg, err, "cannot grow", file->id) : 0;
}
