/*
 * Creating a pool.
 *
 * The segment gets its name only when it is whole, so nobody attaches to half a pool.
 */
#include "lib/admin/host.h"
#include "lib/base/error.h"
#include "lib/os/memory_limit.h"
#include "lib/os/rights.h"
#include "lib/os/shm_object.h"
#include "lib/store/compress.h"
#include "shm/base/cancel.h"
#include "shm/base/fd.h"
#include "shm/base/futex.h"
#include "shm/base/parts.h"
#include "shm/base/random.h"
#include "shm/policy/policy.h"
#include "shm/pool/format.h"
#include "shm/pool/occupy.h"
#include "shm/table/tier.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* The size of struct bp_config in release 1.0. */
#define FIRST_CONFIG_SIZE (offsetof(struct bp_config, compress_bytes) + sizeof(uint64_t))
#define DIRECTORY_WAIT_MS 2000

struct plan {
	struct preamble preamble;
	const char *name;
	uint64_t tier_bytes;
	uint32_t buffers;
	uint32_t policy;
	mode_t mode;
};

/* A newer caller's larger struct is fine as long as it asks for nothing new. */
static int read_config(const struct bp_config *given, struct bp_config *config)
{
	const char *bytes = (const char *)given;

	if (given->struct_size < FIRST_CONFIG_SIZE || given->struct_size > MIN_PAGE_SIZE)
		return fail(-EINVAL, "set bp_config's struct_size to sizeof(struct bp_config)");
	for (size_t at = sizeof(*config); at < given->struct_size; at++)
		if (bytes[at])
			return fail(-EINVAL, "bp_config has a field that this release lacks");
	memset(config, 0, sizeof(*config));
	memcpy(config, given,
	       given->struct_size < sizeof(*config) ? given->struct_size : sizeof(*config));
	return 0;
}

static int plan_sizes(const struct bp_config *config, struct plan *plan)
{
	struct geometry *geometry = &plan->preamble.geometry;
	uint32_t page = config->page_size ? config->page_size : 8192;
	uint64_t size = config->size_bytes;
	uint64_t max = config->max_size_bytes;

	if (page < MIN_PAGE_SIZE || page > MAX_PAGE_SIZE || page & (page - 1))
		return fail(-EINVAL, "bad page size %u: use a power of two from 4 to 64 KiB", page);
	if (size / page < MIN_BUFFERS || size > MAX_POOL_BYTES)
		return fail(-EINVAL,
			    "bad pool size of %" PRIu64
			    " bytes: use from %d buffers (%u KiB) to 1 TiB",
			    size, MIN_BUFFERS, MIN_BUFFERS * page / 1024);
	if (max == 0) {
		max = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
		/* Every user maps the maximum, and needs most of its address space for itself. */
		max = least(least(max, MAX_POOL_BYTES), address_space_limit() / 4);
		max = max < size ? size : max;
	}
	if (max < size || max > MAX_POOL_BYTES)
		return fail(-EINVAL,
			    "bad maximum size of %" PRIu64
			    " bytes: use from the pool's size, %" PRIu64 ", to 1 TiB",
			    max, size);
	geometry->page_size = page;
	geometry->max_buffers = (uint32_t)(max / page);
	plan->buffers = (uint32_t)(size / page);
	plan->tier_bytes = config->compress_bytes;
	return compress_check_size(geometry, &plan->tier_bytes);
}

static int plan_pool(const struct bp_config *config, struct plan *plan)
{
	struct geometry *geometry = &plan->preamble.geometry;
	int policy = policy_by_name(config->policy);

	*plan = (struct plan){
		.preamble = {.magic = SEGMENT_MAGIC, .format = SEGMENT_FORMAT},
		.policy = (uint32_t)policy,
		.mode = config->mode ? config->mode : 0600,
	};
	plan->preamble.pool_id = random_word();
	geometry->max_slots = config->max_threads ? config->max_threads : 1024;
	geometry->max_files = config->max_files ? config->max_files : 4096;
	if (policy < 0)
		return fail(-EINVAL, "unknown policy \"%s\": use " POLICY_NAMES, config->policy);
	if (geometry->max_slots > MAX_SLOTS)
		return fail(-EINVAL, "a pool has at most %d threads", MAX_SLOTS);
	if (geometry->max_files > MAX_FILES)
		return fail(-EINVAL, "a pool has at most %d files", MAX_FILES);
	if (plan->mode != 0600 && plan->mode != 0660)
		return fail(-EINVAL, "bad mode %04o: use 0600, or 0660 to share with the group",
			    plan->mode);
	return plan_sizes(config, plan);
}

/* Formats an empty object as a pool. `seg` takes over the fd; a failure closes it. */
static int format(struct segment *seg, int fd, const struct plan *plan)
{
	off_t length = (off_t)segment_length(&plan->preamble.geometry, plan->buffers);
	int err = fchmod(fd, plan->mode) < 0 || ftruncate(fd, length) < 0
			  ? last_error()
			  : segment_map(seg, fd, &plan->preamble);

	if (err < 0) {
		close(fd);
		return err;
	}
	err = segment_format(seg, &plan->preamble, plan->buffers, plan->policy);
	if (err == 0)
		err = tier_format(seg, plan->tier_bytes);
	if (err == 0)
		err = process_occupy(seg, &seg->liveness, false);
	if (err == 0)
		err = object_check_locks(seg, plan->name);
	process_release(seg);
	if (err < 0)
		segment_unmap(seg);
	return err;
}

/*
 * Builds the pool where O_TMPFILE is missing. A death leaves the object behind, so its temporary
 * name is one that an operator can list and remove.
 */
static int build_by_renaming(const struct object *object, const struct plan *plan)
{
	struct segment seg = {0};
	char path[sizeof(object->path)];

	(void)snprintf(path, sizeof(path),
		       OBJECT_DIRECTORY "/" OBJECT_PREFIX "unfinished-%016" PRIx64,
		       plan->preamble.pool_id);

	int fd = fd_open(AT_FDCWD, path, O_CREAT | O_EXCL | O_RDWR, 0600);

	if (fd < 0)
		return fd;
	int err = format(&seg, fd, plan);

	if (err == 0) {
		if (renameat2(AT_FDCWD, path, AT_FDCWD, object->path, RENAME_NOREPLACE) < 0)
			err = last_error();
		segment_unmap(&seg);
	}
	if (err < 0)
		unlink(path);
	return err;
}

/* The object gets its name only when it is whole, so a death leaves nothing behind. */
static int build(const struct object *object, const struct plan *plan)
{
	struct segment seg = {0};

	if (segment_length(&plan->preamble.geometry, plan->buffers) > file_size_limit())
		return -EFBIG;
	int fd = fd_open(AT_FDCWD, OBJECT_DIRECTORY, O_TMPFILE | O_RDWR, 0600);
	int err = fd < 0 ? fd : format(&seg, fd, plan);

	if (fd < 0 && lacks_tmpfile(err))
		return build_by_renaming(object, plan);
	if (err < 0)
		return err;
	err = fd_link(fd, object->path);
	segment_unmap(&seg);
	return err;
}

/*
 * Makes creators take turns, since together they might fill the memory and all fail. Creation goes
 * on if the lock cannot be had in time. Returns the directory's fd, or an error.
 */
static int lock_directory(void)
{
	int fd = fd_open(AT_FDCWD, OBJECT_DIRECTORY, O_RDONLY | O_DIRECTORY, 0);

	for (int waited = 0; fd >= 0 && waited < DIRECTORY_WAIT_MS; waited++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			break;
		sleep_ns(MILLISECOND_NS);
	}
	return fd;
}

static int create(const struct object *object, const struct plan *plan)
{
	struct stat st;
	uint64_t bytes = (uint64_t)plan->buffers * plan->preamble.geometry.page_size;
	uint64_t needed =
		segment_footprint(&plan->preamble.geometry, plan->buffers) + plan->tier_bytes;
	int err = lstat(object->path, &st) == 0 ? -EEXIST
						: memory_limit_check(object->name, bytes, needed);

	if (err < 0)
		return err;
	err = build(object, plan);
	if (err == -ENOSPC)
		return memory_limit_fail_full(object->name, bytes, needed);
	if (err == -ENOMEM)
		return object_fail_map(err, object->name, &plan->preamble.geometry);
	if (err == -EFBIG)
		return fail(err,
			    "pool %s is larger than `ulimit -f` allows a file to be; raise that",
			    object->name);
	if (err == -EOPNOTSUPP)
		return err;
	return err < 0 ? fail_errno(err, "cannot create pool %s", object->name) : 0;
}

/* Returns 1 if the existing pool is usable, as BP_IF_MISSING requires, or an error. */
static int adopt(const struct object *object)
{
	struct preamble preamble;
	struct stat st;
	int fd = object_open(object, &st, &preamble);

	if (fd < 0)
		return fd;
	segment_close_fd(fd);
	if (geteuid() == 0 && st.st_uid != 0)
		return fail(-EPERM, "refusing to adopt pool %s: it belongs to user %u",
			    object->name, st.st_uid);
	return 1;
}

int bp_create(const char *name, const struct bp_config *config, unsigned flags)
{
	NO_CANCEL();
	struct object object;
	struct bp_config known;
	struct plan plan;

	if (!config)
		return fail_null();
	if (flags & ~BP_IF_MISSING)
		return fail(-EINVAL, "bp_create: unknown flags %#x", flags);
	int err = host_set_up();

	if (err >= 0)
		err = object_locate(name, &object);
	if (err >= 0)
		err = read_config(config, &known);
	if (err >= 0)
		err = plan_pool(&known, &plan);
	if (err < 0)
		return err;

	int directory = lock_directory();

	plan.name = object.name;
	err = create(&object, &plan);
	if (directory >= 0) {
		flock(directory, LOCK_UN);
		close(directory);
	}
	if (err != -EEXIST)
		return err;
	return flags & BP_IF_MISSING ? adopt(&object)
				     : fail(err, "pool %s exists already", object.name);
}
