/* Taking the file table's lock or a file's lock, with a message on failure. */
#include "lib/file/locks.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

int table_lock(struct session *session)
{
	int err = lock_acquire(&session->thread, &session->thread.seg->header->table_lock);

	return err < 0 ? fail_wait(session, err, "the file table", 0) : 0;
}

void table_unlock(struct session *session)
{
	lock_release(&session->thread, &session->thread.seg->header->table_lock);
}

int table_enter(bp_pool *pool, const char *path, struct session **result)
{
	if (!pool || !path)
		return fail(-EINVAL, "the pool or the path is NULL");
	if (!*path)
		return fail(-ENOENT, "the path is empty");
	int err = session_enter(pool, result);

	return err < 0 ? err : table_lock(*result);
}

int file_lock(struct session *session, uint32_t file)
{
	int err = lock_acquire(&session->thread, &session->thread.seg->files[file].lock);

	return err < 0 ? fail_wait(session, err, "", file) : 0;
}

void file_unlock(struct session *session, uint32_t file)
{
	lock_release(&session->thread, &session->thread.seg->files[file].lock);
}
