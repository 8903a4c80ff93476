/*
 * Keeping a data file in one pool at a time.
 *
 * Other segments are read with pread(), so that a damaged one cannot crash this process.
 */
#include "lib/os/pool_lock.h"

#include "lib/base/process.h"
#include "lib/base/uses.h"
#include "lib/os/folder.h"
#include "lib/os/shm_object.h"
#include "shm/base/fd.h"
#include "shm/base/liveness.h"
#include "shm/base/mutex.h"
#include "shm/lock/filetable.h"
#include "shm/pool/foreign.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each pool has a strip of a folder's bytes, in which a file's byte follows from its inode. */
#define INODE_BITS 40
#define STRIPS ((UINT64_C(1) << 22) - 1)
#define MOST_SEEN 256
/* A pool with a segment of format 1 locks one of these bytes of the data file itself. */
#define FORMAT_1_BYTES (INT64_C(6) << 60)
#define FORMAT_1_SPAN (INT64_C(1) << 60)

/* An attachment's fd of a folder, through which it holds all its pool locks there. */
struct locked_folder {
	struct folder_identity identity;
	int fd;
	uint32_t cookie;
	uint32_t files;
	/* One lock spans these bytes, for the files that got no place. `last` is 0 without one. */
	uint64_t first;
	uint64_t last;
	struct locked_folder *next;
};

/* The strips of the pools whose segments were read, and so need no lock to speak for them. */
struct seen {
	uint32_t count;
	uint32_t strips[MOST_SEEN];
};

static uint32_t strip_of(uint64_t pool_id)
{
	return (uint32_t)(pool_id % (STRIPS - 1)) + 1;
}

static uint64_t byte_of(uint64_t strip, uint64_t inode)
{
	return strip << INODE_BITS |
	       ((inode ^ inode >> INODE_BITS) & ((UINT64_C(1) << INODE_BITS) - 1));
}

static int set_lock(const struct locked_folder *folder, short type, uint64_t first, uint64_t last)
{
	struct flock lock = {
		.l_type = type, .l_start = (off_t)first, .l_len = (off_t)(last - first + 1)};

	return errno_or(fcntl(folder->fd, F_OFD_SETLK, &lock));
}

/* Returns a place plus 1, or 0 if the pool has as many single locks as it may. */
static uint32_t claim_place(struct segment *seg)
{
	for (uint32_t place = 0; place < POOL_LOCKS; place++) {
		_Atomic uint32_t *owner = &seg->header->pool_locks[place];
		uint32_t none = 0;

		if (!PEEK(*owner) && atomic_compare_exchange_strong(owner, &none, own_process(seg)))
			return place + 1;
	}
	return 0;
}

/* Returns the record of the folder that *fd leads to, or NULL. A new record takes over the fd. */
static struct locked_folder *find_folder(bp_pool *pool, int *fd, struct folder_identity identity)
{
	struct locked_folder *folder = pool->folders;

	while (folder && !(folder->identity.inode == identity.inode &&
			   folder->identity.device == identity.device &&
			   fd_has_cookie(folder->fd, folder->cookie)))
		folder = folder->next;
	if (folder || !(folder = malloc(sizeof(*folder))))
		return folder;
	*folder = (struct locked_folder){.identity = identity, .fd = *fd, .next = pool->folders};
	if (fd_set_cookie(*fd, &folder->cookie) < 0) {
		free(folder);
		return NULL;
	}
	pool->folders = folder;
	*fd = -1;
	return folder;
}

/* This and the next two functions need process_lock(). */
static void free_folder(bp_pool *pool, struct locked_folder *folder)
{
	struct locked_folder **link = &pool->folders;

	while (*link != folder)
		link = &(*link)->next;
	*link = folder->next;
	fd_close_own(folder->fd, folder->cookie);
	free(folder);
}

static void lock_file(bp_pool *pool, struct pool_lock *lock)
{
	struct locked_folder *folder = lock->folder;

	folder->files++;
	lock->place = claim_place(&pool->seg);
	if (lock->place) {
		(void)set_lock(folder, F_RDLCK, lock->byte, lock->byte);
		return;
	}
	folder->first = folder->last ? least(folder->first, lock->byte) : lock->byte;
	folder->last = folder->last > lock->byte ? folder->last : lock->byte;
	(void)set_lock(folder, F_RDLCK, folder->first, folder->last);
}

static void unlock_file(bp_pool *pool, struct pool_lock *lock)
{
	struct locked_folder *folder = lock->folder;
	bool last = --folder->files == 0;

	/* A child that is just being forked shares the description, so a close is not enough. */
	if ((last || lock->byte < folder->first || lock->byte > folder->last) &&
	    fd_has_cookie(folder->fd, folder->cookie))
		(void)set_lock(folder, F_UNLCK, last ? 0 : lock->byte,
			       last ? INT64_MAX - 1 : lock->byte);
	if (lock->place)
		atomic_store(&pool->seg.header->pool_locks[lock->place - 1], 0);
	if (last)
		free_folder(pool, folder);
	lock->folder = NULL;
}

/* Gives the file a lock in the folder of `path`, in place of any that it has. */
static int move_lock(bp_pool *pool, uint32_t file, const char *path)
{
	struct pool_lock *lock = &pool->pool_locks[file];
	int fd = folder_open(pool, path, O_RDONLY);
	struct stat st;
	int err = fd < 0 ? fd : errno_or(fstat(fd, &st));

	process_lock();
	if (err == 0 && lock->handles) {
		struct pool_lock old = *lock;
		struct locked_folder *folder =
			find_folder(pool, &fd, (struct folder_identity){st.st_dev, st.st_ino});

		err = folder ? 0 : last_error();
		if (folder && folder != old.folder) {
			lock->folder = folder;
			lock->byte = byte_of(strip_of(pool->seg.pool_id),
					     atomic_load(&pool->seg.files[file].inode));
			lock_file(pool, lock);
			if (old.folder)
				unlock_file(pool, &old);
		}
	}
	process_unlock();
	if (fd >= 0)
		close(fd);
	return err;
}

/* A folder that cannot be reached has no locks to offer, but a passing shortage hides them. */
static int if_shortage(int err)
{
	return err == -EMFILE || err == -ENFILE || err == -ENOMEM ? err : 0;
}

int pool_lock_take(bp_file *file, const char *path)
{
	struct pool_lock *lock = &file->pool->pool_locks[file->id];

	process_lock();
	lock->handles += !file->has_pool_lock;
	file->has_pool_lock = true;

	/* A program that has closed the folder's fd has ended the lock. */
	bool locked = lock->folder && fd_has_cookie(lock->folder->fd, lock->folder->cookie);

	process_unlock();
	return locked ? 0 : if_shortage(move_lock(file->pool, file->id, path));
}

void pool_lock_follow(bp_pool *pool, uint32_t file, const char *path)
{
	if (use_count(pool, file, USE_OPEN))
		(void)move_lock(pool, file, path);
}

void pool_lock_drop(bp_file *file)
{
	struct pool_lock *lock = &file->pool->pool_locks[file->id];

	if (!file->has_pool_lock)
		return;
	process_lock();
	file->has_pool_lock = false;
	if (--lock->handles == 0 && lock->folder)
		unlock_file(file->pool, lock);
	process_unlock();
}

void pool_locks_forget(bp_pool *pool)
{
	for (bp_file *file = pool->handles; file; file = file->next)
		file->has_pool_lock = false;
	memset(pool->pool_locks, 0, (file_top(&pool->seg) + 1) * sizeof(*pool->pool_locks));
	while (pool->folders)
		free_folder(pool, pool->folders);
}

/* Returns the lowest strip from `first` on that is seen, or else STRIPS. */
static uint64_t next_seen(const struct seen *seen, uint64_t first)
{
	uint64_t next = STRIPS;

	for (uint32_t i = 0; i < seen->count; i++)
		if (seen->strips[i] >= first)
			next = least(next, seen->strips[i]);
	return next;
}

/* Whether a pool that is not seen locks the inode's byte. The kernel names one lock at a call. */
static bool is_locked_by_unseen(int fd, const struct seen *seen, uint64_t inode)
{
	for (uint64_t first = 1, end = next_seen(seen, first); first < STRIPS;) {
		struct flock lock = {.l_type = F_WRLCK,
				     .l_start = (off_t)(first << INODE_BITS),
				     .l_len = (off_t)((end - first) << INODE_BITS)};

		if (first < end && fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK) {
			/* A lock that is no pool's hides all others. */
			if ((uint64_t)lock.l_start >> INODE_BITS < first || lock.l_len == 0)
				return false;
			end = (uint64_t)lock.l_start >> INODE_BITS;
			if (fd_test_lock(fd, byte_of(end, inode), 1) > 0)
				return true;
		} else {
			first = end + 1;
			end = next_seen(seen, first);
		}
	}
	return false;
}

/* A stranger could plant a segment that claims our files. */
static bool is_trusted(const bp_pool *pool, const struct stat *st)
{
	return S_ISREG(st->st_mode) && !(st->st_mode & S_IRWXO) &&
	       (!pool || geteuid() != 0 || st->st_uid == 0 || st->st_uid == pool->owner);
}

static bool is_open_in(const bp_pool *pool, int fd, const struct file_identity *identity,
		       struct seen *seen)
{
	struct stat st;
	uint64_t pool_id;

	if (fstat(fd, &st) < 0 || !is_trusted(pool, &st) || (pool && st.st_ino == pool->seg.inode))
		return false;
	int open = foreign_has_open(fd, identity, &pool_id);

	if (open == 0 && seen->count < MOST_SEEN)
		seen->strips[seen->count++] = strip_of(pool_id);
	return open > 0;
}

static bool segment_has_open(const bp_pool *pool, int folder, const struct dirent *item,
			     const struct file_identity *identity, struct seen *seen)
{
	if (strncmp(item->d_name, OBJECT_PREFIX, strlen(OBJECT_PREFIX)) != 0 ||
	    (pool && item->d_ino == pool->seg.inode))
		return false;
	/* A second fd of a segment in which we hold a POSIX lock could never be closed. */
	fork_lock();

	int fd = segment_posix_fd(item->d_ino);
	bool found = fd >= 0 && is_open_in(pool, fd, identity, seen);

	fork_unlock();
	if (fd >= 0)
		return found;
	fd = fd_open(folder, item->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
	if (fd < 0)
		return false;
	found = is_open_in(pool, fd, identity, seen);
	segment_close_fd(fd);
	return found;
}

static int check_segments(const bp_pool *pool, const struct file_identity *identity,
			  struct seen *seen)
{
	DIR *folder = fd_opendir(OBJECT_DIRECTORY);
	bool found = false;

	/* A process that has changed its root sees no pools. */
	if (!folder)
		return if_shortage(last_error());
	for (const struct dirent *item; !found && (item = readdir(folder));)
		found = segment_has_open(pool, dirfd(folder), item, identity, seen);
	closedir(folder);
	return found ? -EBUSY : 0;
}

int pool_lock_check(bp_pool *pool, const char *path, const struct file_identity *identity)
{
	struct seen seen = {.count = pool != NULL,
			    .strips = {pool ? strip_of(pool->seg.pool_id) : 0}};
	int err = check_segments(pool, identity, &seen);

	if (err < 0)
		return err;
	int fd = folder_open(pool, path, O_RDONLY);

	if (fd < 0)
		return if_shortage(fd);
	err = is_locked_by_unseen(fd, &seen, identity->inode) ? -EBUSY : 0;
	close(fd);
	return err;
}

int pool_lock_check_entry(bp_pool *pool, uint32_t file, int fd)
{
	struct flock lock = {.l_type = F_WRLCK, .l_start = FORMAT_1_BYTES, .l_len = FORMAT_1_SPAN};
	struct file_identity identity;

	if (fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK && lock.l_len == 1)
		return -EBUSY;
	file_identity(&pool->seg.files[file], &identity);
	return pool_lock_check(pool, path_of(&pool->seg, file).text, &identity);
}
