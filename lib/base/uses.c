/* An attachment's record in the segment, and the uses of files that it notes there. */
#include "lib/base/uses.h"

#include "lib/base/error.h"
#include "lib/base/process.h"
#include "shm/base/liveness.h"
#include "shm/lock/file_users.h"
#include "shm/pool/occupy.h"

void uses_note_handles(bp_pool *pool, uint32_t process)
{
	for (const bp_file *file = pool->handles; file; file = file->next)
		file_use_set(&pool->seg, file->id, USE_HANDLE, process, true);
}

int pool_register(bp_pool *pool)
{
	struct segment *seg = &pool->seg;
	int err = 0;

	process_lock();
	if (!own_process(seg) && (err = process_occupy(seg, &seg->liveness, false)) == 0)
		uses_note_handles(pool, own_process(seg));
	process_unlock();
	return err;
}

int pool_need_record(bp_pool *pool)
{
	int err = pool_register(pool);

	if (err == -EUSERS)
		return fail(
			err,
			"pool %s has %u attachments already; create it with a larger --max-threads",
			pool->name, max_processes(&pool->seg.geometry));
	return err < 0 ? fail_errno(err, "cannot join pool %s", pool->name) : 0;
}

void use_add(bp_pool *pool, uint32_t file, enum file_use use)
{
	process_lock();
	if (atomic_fetch_add(&pool->uses[file][use], 1) == 0)
		file_use_set(&pool->seg, file, use, own_process(&pool->seg), true);
	process_unlock();
}

void use_drop(bp_pool *pool, uint32_t file, enum file_use use)
{
	process_lock();
	if (atomic_fetch_sub(&pool->uses[file][use], 1) == 1)
		file_use_set(&pool->seg, file, use, own_process(&pool->seg), false);
	process_unlock();
}

int use_by_others(bp_pool *pool, uint32_t file, enum file_use use)
{
	return use_count(pool, file, use) > 1 ? 1 : file_is_used_by_others(&pool->seg, file, use);
}
