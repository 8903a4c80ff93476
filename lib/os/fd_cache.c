#include "lib/os/fd_cache.h"

#include "lib/base/process.h"
#include "lib/os/deferred_close.h"
#include "lib/os/inode.h"
#include "lib/os/pool_lock.h"
#include "lib/os/rights.h"
#include "shm/base/fd.h"
#include "shm/base/slot.h"
#include "shm/lock/filetable.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* Under the process lock. */
static void destroy(struct descriptor *descriptor)
{
	bp_pool *pool = descriptor->pool;
	int fd = descriptor->fd;

	mark_drop(descriptor->claim);
	if (!descriptor->spare_locks) {
		tagged_close(fd, descriptor->tag);
	} else if (tagged_is_ours(fd, descriptor->tag)) {
		bool shared = descriptor->forks != process_forks();

		/* The claim would stay with it. But a forked relative's handle may rest on it. */
		if (descriptor->claim &&
		    (!shared || mark_test(&pool->seg, file_mark(descriptor->file)) == 0))
			mark_drop_fd(fd, claim_byte(pool));
		parking_close(&(struct parked){fd, descriptor->tag, descriptor->forks,
					       pool->seg.pool_id, descriptor->identity,
					       descriptor->access});
	}
	free(descriptor);
}

static void leave_cache(bp_pool *pool, const struct descriptor *descriptor)
{
	for (uint32_t i = 0; i < IDLE_DESCRIPTORS; i++)
		if (pool->idle[i] == descriptor)
			pool->idle[i] = NULL;
}

/* Under the process lock. Its last user closes it. */
static void retire(bp_pool *pool, struct descriptor *descriptor)
{
	struct descriptor **link = &pool->descriptors[descriptor->file];

	while (*link != descriptor)
		link = &(*link)->next;
	*link = descriptor->next;
	leave_cache(pool, descriptor);
	descriptor->retired = true;
	if (descriptor->users == 0)
		destroy(descriptor);
}

static bool has_handles(const bp_pool *pool, uint32_t file)
{
	for (const struct descriptor *other = pool->descriptors[file]; other; other = other->next)
		if (PEEK(other->handles))
			return true;
	return false;
}

int descriptor_check_ours(bp_pool *pool, uint32_t file, int fd)
{
	int result = descriptor_claimed(pool, fd);

	if (result <= 0)
		return result;
	process_lock();
	bool open_here = has_handles(pool, file);

	process_unlock();
	/* While it is open in this pool, another's claim is an attempt that is about to fail. */
	if (open_here)
		return 0;
	result = mark_test(&pool->seg, file_mark(file));
	if (result != 0)
		return result < 0 ? result : 0;
	return -EBUSY;
}

/* Under the process lock. */
static void empty_cache_place(bp_pool *pool, uint32_t place)
{
	struct descriptor *descriptor = pool->idle[place];

	pool->idle[place] = NULL;
	if (descriptor && !has_handles(pool, descriptor->file))
		retire(pool, descriptor);
}

static void empty_cache(bp_pool *pool, bool all)
{
	process_lock();
	for (uint32_t i = 0; i < IDLE_DESCRIPTORS; i++) {
		const struct file_entry *entry =
			pool->idle[i] ? &pool->seg.files[pool->idle[i]->file] : NULL;

		if (entry && (all || PEEK(entry->name) == NAME_DELETED ||
			      (!PEEK(entry->dirty_count) && !file_needs_sync(entry))))
			empty_cache_place(pool, i);
	}
	process_unlock();
}

void descriptors_trim(bp_pool *pool)
{
	empty_cache(pool, false);
}

void descriptors_close_all(bp_pool *pool)
{
	process_lock();
	for (uint32_t file = file_top(&pool->seg); file > 0; file--)
		while (pool->descriptors[file]) {
			/* Any users left are threads of the process that forked us. */
			pool->descriptors[file]->users = 0;
			retire(pool, pool->descriptors[file]);
		}
	process_unlock();
}

/* A file without a name can be reached only through a process that has it open. */
static int find_by_holder(bp_pool *pool, const struct descriptor *descriptor)
{
	int fd = -ESTALE;

	for (uint32_t id = slot_top(&pool->seg); id > 0 && fd == -ESTALE; id--)
		if (slot_in_use(&pool->seg.slots[id]))
			fd = inode_find_unlinked(pool, PEEK(pool->seg.slots[id].pid),
						 &descriptor->identity);
	return fd;
}

/* A rename may be under way or interrupted, so the file may be at either of its paths. */
static int find_by_path(bp_pool *pool, const struct descriptor *descriptor)
{
	const struct file_entry *entry = &pool->seg.files[descriptor->file];
	char path[PATH_MAX];
	uint32_t index;
	int fd;

	do {
		index = atomic_load(&entry->path_index);
		file_path(&pool->seg, descriptor->file, path);
		fd = inode_find(pool, path, &descriptor->identity);
		if (fd == -ESTALE && atomic_load(&entry->doubt) & DOUBT_MOVING) {
			file_spare_path(&pool->seg, descriptor->file, path);
			fd = inode_find(pool, path, &descriptor->identity);
		}
	} while (fd == -ESTALE && index != atomic_load(&entry->path_index));
	if (fd == -ESTALE &&
	    (atomic_load(&entry->doubt) || atomic_load(&entry->name) != NAME_LINKED))
		return find_by_holder(pool, descriptor);
	return fd;
}

static int open_once(bp_pool *pool, const struct descriptor *descriptor, int path_fd)
{
	int found = path_fd >= 0 ? path_fd : find_by_path(pool, descriptor);
	int fd = found < 0 ? found : inode_reopen(pool, found, descriptor->access);

	if (found >= 0 && found != path_fd)
		close(found);
	return fd;
}

static int open_file(bp_pool *pool, const struct descriptor *descriptor, int path_fd)
{
	int fd = open_once(pool, descriptor, path_fd);

	if (fd == -EMFILE || fd == -ENFILE) {
		empty_cache(pool, true);
		fd = open_once(pool, descriptor, path_fd);
	}
	return fd;
}

static bool serves(const struct descriptor *descriptor, uint64_t generation, int access)
{
	return descriptor->generation == generation &&
	       (descriptor->access == access || descriptor->access == (access | O_RDWR));
}

static struct descriptor *find_cached(bp_pool *pool, uint32_t file, int access)
{
	uint64_t generation = atomic_load(&pool->seg.files[file].generation);

	process_lock();
	struct descriptor *descriptor = pool->descriptors[file];

	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): one that was freed is not listed. */
	while (descriptor && !serves(descriptor, generation, access))
		descriptor = descriptor->next;
	if (descriptor)
		descriptor->users++;
	process_unlock();
	return descriptor;
}

static int give_number(struct descriptor *descriptor, int path_fd)
{
	struct parked parked = {
		.forks = process_forks(),
		.pool_id = descriptor->pool->seg.pool_id,
		.identity = descriptor->identity,
		.access = descriptor->access,
	};

	if (!parking_take(&parked)) {
		parked.fd = open_file(descriptor->pool, descriptor, path_fd);

		int err = parked.fd < 0 ? parked.fd : tagged_adopt(parked.fd, &parked.tag);

		if (err < 0 && parked.fd >= 0)
			close(parked.fd);
		if (err < 0)
			return err;
	}
	descriptor->fd = parked.fd;
	descriptor->tag = parked.tag;
	descriptor->forks = parked.forks;
	return 0;
}

static int obtain(bp_pool *pool, uint32_t file, int path_fd, int access, struct descriptor **result)
{
	*result = find_cached(pool, file, access);
	if (*result)
		return 0;

	struct descriptor *descriptor = malloc(sizeof(*descriptor));

	if (!descriptor)
		return -ENOMEM;
	*descriptor = (struct descriptor){
		.file = file,
		.access = access,
		.users = 1,
		.spare_locks = atomic_load(&pool->seg.files[file].flags) & BP_WRITE_THROUGH,
		.pool = pool,
	};
	descriptor->generation = file_identity(&pool->seg.files[file], &descriptor->identity);

	int err = descriptor->generation ? give_number(descriptor, path_fd) : -ESTALE;

	if (err < 0) {
		free(descriptor);
		return err;
	}
	process_lock();
	descriptor->next = pool->descriptors[file];
	pool->descriptors[file] = descriptor;
	if (path_fd < 0) {
		uint32_t place = pool->idle_hand++ % IDLE_DESCRIPTORS;

		empty_cache_place(pool, place);
		pool->idle[place] = descriptor;
	}
	process_unlock();
	*result = descriptor;
	return 0;
}

int descriptor_get(bp_pool *pool, uint32_t file, int access, struct descriptor **result)
{
	return obtain(pool, file, -1, access, result);
}

void descriptor_put(struct descriptor *descriptor)
{
	process_lock();
	if (--descriptor->users == 0 && descriptor->retired)
		destroy(descriptor);
	process_unlock();
}

int descriptor_fd(bp_pool *pool, struct descriptor *descriptor)
{
	int lost = PEEK(descriptor->fd);

	if (tagged_is_ours(lost, descriptor->tag))
		return lost;
	int fd = open_file(pool, descriptor, -1);

	if (fd < 0)
		return fd;
	if (lseek(fd, descriptor->tag, SEEK_SET) < 0) {
		int err = last_error();

		close(fd);
		return err;
	}
	if (atomic_compare_exchange_strong(&descriptor->fd, &lost, fd))
		return fd;
	close(fd);
	return lost;
}

/* Mark first and look second, so that of two pools at least one sees the other. */
static int claim(bp_pool *pool, struct descriptor *descriptor)
{
	int fd = descriptor_fd(pool, descriptor);
	int err = fd < 0 ? fd : 0;

	process_lock();
	if (err == 0 && !descriptor->claim)
		err = mark_take_fd(fd, claim_byte(pool), &descriptor->claim);
	process_unlock();
	if (err == 0)
		err = descriptor_claimed(pool, fd);
	return err > 0 || err == -EAGAIN ? -EBUSY : err;
}

int descriptor_attach(bp_pool *pool, uint32_t file, int path_fd, int access, bool spare_locks,
		      struct descriptor **result)
{
	struct descriptor *descriptor;

	for (bool retired = true; retired;) {
		int err = obtain(pool, file, path_fd, access, &descriptor);

		if (err < 0)
			return err;
		/* Another thread may have closed the file's last handle meanwhile. */
		process_lock();
		retired = descriptor->retired;
		descriptor->handles += !retired;
		descriptor->spare_locks |= spare_locks;
		process_unlock();
		if (retired)
			descriptor_put(descriptor);
	}

	int err = access & O_DIRECT ? 0 : claim(pool, descriptor);

	if (err < 0)
		descriptor_detach(pool, descriptor);
	else
		*result = descriptor;
	return err;
}

void descriptor_detach(bp_pool *pool, struct descriptor *descriptor)
{
	uint32_t file = descriptor->file;

	process_lock();
	descriptor->handles--;
	descriptor->users--;
	while (pool->descriptors[file] && !has_handles(pool, file))
		retire(pool, pool->descriptors[file]);
	process_unlock();
}
