/* locker FILE: holds the lock of the file's dirty list, as a stopped worker may, until it is
 * killed. */
#include "lib/base/session.h"
#include "shm/lock/lock.h"

#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct session *session;
	bp_pool *pool;
	bp_file *file;

	if (argc != 2 || bp_attach(NULL, &pool) < 0 || bp_open(pool, argv[1], BP_RDWR, &file) < 0 ||
	    session_enter(pool, &session) < 0 ||
	    spin_acquire(&session->thread, &file->entry->dirty_lock) < 0 || puts("locked") < 0 ||
	    fflush(stdout) != 0)
		return 1;
	return pause();
}
