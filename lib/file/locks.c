/* Taking the locks of names, files and the file table, with a message on failure. */
#include "lib/file/locks.h"

#include "lib/base/checksum.h"
#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/folder.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <string.h>

int table_lock(struct session *session)
{
	int err = lock_acquire(&session->thread, &session->thread.seg->header->table_lock);

	return err < 0 ? fail_wait(session, err, "the file table", 0) : 0;
}

void table_unlock(struct session *session)
{
	lock_release(&session->thread, &session->thread.seg->header->table_lock);
}

int path_enter(bp_pool *pool, const char *path, struct session **result)
{
	if (!pool || !path)
		return fail(-EINVAL, "the pool or the path is NULL");
	return *path ? session_enter(pool, result) : fail(-ENOENT, "the path is empty");
}

/* Many paths lead to one name, and they share only its last part. */
static struct lock *lock_of_path(const struct session *session, const char *path)
{
	const char *name = path_name(path);

	return &session->thread.seg->header
			->name_locks[checksum_bytes(name, strlen(name), 0) % NAME_LOCKS];
}

int paths_lock(struct session *session, const char *one, const char *other)
{
	struct lock *a = lock_of_path(session, one);
	struct lock *b = lock_of_path(session, other);
	int err = lock_acquire(&session->thread, a < b ? a : b);

	if (err >= 0 && a != b && (err = lock_acquire(&session->thread, a < b ? b : a)) < 0)
		lock_release(&session->thread, a < b ? a : b);
	return err < 0 ? fail_wait(session, err, "another change of that name", 0) : 0;
}

void paths_unlock(struct session *session, const char *one, const char *other)
{
	struct lock *a = lock_of_path(session, one);
	struct lock *b = lock_of_path(session, other);

	if (a != b)
		lock_release(&session->thread, a < b ? b : a);
	lock_release(&session->thread, a < b ? a : b);
}

int name_lock(struct session *session, uint32_t file)
{
	int err = lock_acquire(&session->thread, &session->thread.seg->files[file].name_lock);

	return err < 0 ? fail_wait(session, err, "the name of ", file) : 0;
}

void name_unlock(struct session *session, uint32_t file)
{
	lock_release(&session->thread, &session->thread.seg->files[file].name_lock);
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
