/*
 * Keeping a data file in one pool at a time.
 *
 * Other segments are read with pread(), so that a damaged one cannot crash this process.
 */
#include "lib/os/pool_lock.h"

#include "lib/os/folder.h"
#include "lib/os/shm_object.h"
#include "shm/base/fd.h"
#include "shm/base/liveness.h"
#include "shm/base/mutex.h"
#include "shm/lock/filetable.h"
#include "shm/pool/foreign.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define POOL_BITS 22
#define INODE_MASK ((UINT64_C(1) << 40) - 1)
#define MOST_POOL_LOCKS 32 /* For one attachment, since each takes an fd. */

/* Each file has 2^POOL_BITS bytes of its folder, and each pool one of those. */
static uint64_t first_byte(uint64_t inode)
{
	return ((inode ^ inode >> 40) & INODE_MASK) << POOL_BITS;
}

static uint64_t own_byte(const bp_pool *pool, uint64_t inode)
{
	return first_byte(inode) + 1 + pool->seg.pool_id % ((1U << POOL_BITS) - 2);
}

/* The kernel walks all of a folder's locks at each call, so a pool has only so many. */
static bool claim_place(bp_file *file)
{
	struct segment *seg = &file->pool->seg;

	for (file->pool_lock = 0; file->pool_lock < POOL_LOCKS; file->pool_lock++) {
		_Atomic uint32_t *owner = &seg->header->pool_locks[file->pool_lock];
		uint32_t none = 0;

		if (!PEEK(*owner) && atomic_compare_exchange_strong(owner, &none, own_process(seg)))
			return true;
	}
	return false;
}

static void give_up_place(const bp_file *file)
{
	atomic_store(&file->pool->seg.header->pool_locks[file->pool_lock], 0);
}

void pool_lock_take(bp_file *file, const char *path)
{
	bp_pool *pool = file->pool;
	struct flock lock = {
		.l_type = F_RDLCK,
		.l_start = (off_t)own_byte(pool, atomic_load(&file->entry->inode)),
		.l_len = 1,
	};

	if (file->folder_cookie || PEEK(pool->pool_locks) >= MOST_POOL_LOCKS || !claim_place(file))
		return;
	int fd = folder_open(pool, path, O_RDONLY);

	if (fd < 0 || fd_set_cookie(fd, &file->folder_cookie) < 0 ||
	    fcntl(fd, F_OFD_SETLK, &lock) < 0) {
		file->folder_cookie = 0;
		if (fd >= 0)
			close(fd);
		give_up_place(file);
		return;
	}
	file->folder_fd = fd;
	atomic_fetch_add(&pool->pool_locks, 1);
}

void pool_lock_forget(bp_file *file)
{
	if (file->folder_cookie)
		fd_close_own(file->folder_fd, file->folder_cookie);
	file->folder_cookie = 0;
}

void pool_lock_drop(bp_file *file)
{
	struct flock unlock = {.l_type = F_UNLCK};

	if (!file->folder_cookie)
		return;
	/* A child that is just being forked shares the description, and would keep the lock. */
	if (fd_has_cookie(file->folder_fd, file->folder_cookie))
		(void)fcntl(file->folder_fd, F_OFD_SETLK, &unlock);
	pool_lock_forget(file);
	give_up_place(file);
	atomic_fetch_sub(&file->pool->pool_locks, 1);
}

static bool is_locked_by_other(bp_pool *pool, const char *path, uint64_t inode)
{
	uint64_t first = first_byte(inode);
	uint64_t end = first + (1U << POOL_BITS);
	uint64_t own = pool ? own_byte(pool, inode) : end - 1;
	int fd = folder_open(pool, path, O_RDONLY);

	if (fd < 0)
		return false;
	bool locked = fd_test_lock(fd, first, own - first) > 0 ||
		      (pool && fd_test_lock(fd, own + 1, end - own - 1) > 0);

	close(fd);
	return locked;
}

/* A stranger could plant a segment that claims our files. */
static bool is_trusted(const bp_pool *pool, const struct stat *st)
{
	return S_ISREG(st->st_mode) && !(st->st_mode & S_IRWXO) &&
	       (!pool || geteuid() != 0 || st->st_uid == 0 || st->st_uid == pool->owner);
}

static bool is_open_in(const bp_pool *pool, int fd, const struct file_identity *identity)
{
	struct stat st;

	return fstat(fd, &st) == 0 && is_trusted(pool, &st) &&
	       !(pool && st.st_ino == pool->seg.inode) && foreign_has_open(fd, identity);
}

static bool segment_has_open(const bp_pool *pool, int folder, const struct dirent *item,
			     const struct file_identity *identity)
{
	if (strncmp(item->d_name, OBJECT_PREFIX, strlen(OBJECT_PREFIX)) != 0 ||
	    (pool && item->d_ino == pool->seg.inode))
		return false;
	/* A second fd of a segment in which we hold a POSIX lock could never be closed. */
	fork_lock();

	int fd = segment_posix_fd(item->d_ino);
	bool found = fd >= 0 && is_open_in(pool, fd, identity);

	fork_unlock();
	if (fd >= 0)
		return found;
	fd = fd_open(folder, item->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
	if (fd < 0)
		return false;
	found = is_open_in(pool, fd, identity);
	segment_close_fd(fd);
	return found;
}

int pool_lock_check(bp_pool *pool, const char *path, const struct file_identity *identity)
{
	if (is_locked_by_other(pool, path, identity->inode))
		return -EBUSY;
	DIR *folder = fd_opendir(OBJECT_DIRECTORY);
	bool found = false;

	/* A process that has changed its root sees no pools. */
	if (!folder)
		return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? last_error() : 0;
	for (const struct dirent *item; !found && (item = readdir(folder));)
		found = segment_has_open(pool, dirfd(folder), item, identity);
	closedir(folder);
	return found ? -EBUSY : 0;
}

int pool_lock_check_entry(bp_pool *pool, uint32_t file)
{
	struct file_identity identity;

	file_identity(&pool->seg.files[file], &identity);
	return pool_lock_check(pool, path_of(&pool->seg, file).text, &identity);
}
