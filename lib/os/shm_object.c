/*
 * Finding the shared-memory object behind a pool. Anyone can create files in /dev/shm, so an
 * object's owner, mode and format are checked before it is used.
 */
#include "lib/os/shm_object.h"

#include "lib/base/error.h"
#include "shm/base/fd.h"
#include "shm/base/liveness.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define MAX_NAME 200
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

bool object_name_is_valid(const char *name)
{
	size_t length = strlen(name);

	return length > 0 && length <= MAX_NAME && strspn(name, NAME_CHARACTERS) == length &&
	       name[0] != '-' && name[0] != '.';
}

int object_locate(const char *name, struct object *object)
{
	static const char lead[] = OBJECT_DIRECTORY "/" OBJECT_PREFIX;

	if (!name)
		name = secure_getenv("BUFPOOL_NAME");
	if (!name)
		return fail(-EINVAL, "no pool name was given, and BUFPOOL_NAME is not set");
	if (!object_name_is_valid(name))
		return fail(
			-EINVAL,
			"bad pool name \"%.*s\": use 1 to %d letters, digits, '_', '.' and '-', "
			"not starting with '.' or '-'",
			MAX_NAME + 1, name, MAX_NAME);
	(void)snprintf(object->path, sizeof(object->path), "%s%s", lead, name);
	object->name = object->path + strlen(lead);
	return 0;
}

/*
 * Refuses an object that a stranger may have planted or could change. Only a member of a group can
 * give a file to that group, so a pool that is shared with one of our groups is no stranger's.
 */
static int check_trust(const struct object *object, const struct stat *st)
{
	uid_t user = geteuid();
	bool shared_with_us =
		st->st_mode & S_IWGRP && (st->st_gid == getegid() || group_member(st->st_gid));

	if (!S_ISREG(st->st_mode) || st->st_nlink > 1)
		return fail(-EPERM, "refusing pool %s: %s is not a plain file with one name",
			    object->name, object->path);
	if (st->st_mode & S_IRWXO)
		return fail(
			-EPERM,
			"refusing pool %s: its mode %04o lets any user in; remove it and create "
			"it again",
			object->name, st->st_mode & 07777);
	if (user != 0 && st->st_uid != user && st->st_uid != 0 && !shared_with_us)
		return fail(-EPERM,
			    "refusing pool %s: it belongs to user %u, who does not share it with a "
			    "group of ours",
			    object->name, st->st_uid);
	return 0;
}

static int check_format(const struct object *object, int fd, const struct stat *st,
			struct preamble *preamble)
{
	static const char cure[] = "`bufctl remove --force` removes it";
	ssize_t got = pread(fd, preamble, sizeof(*preamble), 0);

	if (got < 0) {
		int err = last_error();

		return fail_errno(err, "cannot read pool %s", object->name);
	}
	if (got != sizeof(*preamble) ||
	    memcmp(preamble->magic, SEGMENT_MAGIC, sizeof(preamble->magic)) != 0)
		return fail(-EPROTO, "%s is not a bufpool segment; %s", object->path, cure);
	if (preamble->format != SEGMENT_FORMAT)
		return fail(
			-EPROTO,
			"pool %s has segment format %u, and this library has format %d; stop its "
			"users, run `bufctl remove` of the release that made it, which stores its "
			"pages, and create it again",
			object->name, preamble->format, SEGMENT_FORMAT);
	if (preamble->ready != 1 || !geometry_is_valid(&preamble->geometry))
		return fail(-EPROTO, "pool %s has a damaged header; %s", object->name, cure);
	if ((uint64_t)st->st_size < segment_length(&preamble->geometry, MIN_BUFFERS) ||
	    (uint64_t)st->st_size >
		    segment_length(&preamble->geometry, preamble->geometry.max_buffers))
		return fail(-EPROTO, "pool %s is cut short or damaged: it has the wrong length; %s",
			    object->name, cure);
	return 0;
}

int object_open(const struct object *object, struct stat *st, struct preamble *preamble)
{
	int fd = fd_open(AT_FDCWD, object->path, O_RDWR | O_NOFOLLOW | O_NONBLOCK, 0);
	int err = fd < 0 ? fd : errno_or(fstat(fd, st));

	if (err == -ENOENT)
		return fail(err, "no pool is named %s; `bufctl create` makes one", object->name);
	if (err < 0)
		error_set_errno(err, "cannot open pool %s", object->name);
	if (err == 0)
		err = check_trust(object, st);
	if (err == 0)
		err = check_format(object, fd, st, preamble);
	if (err < 0 && fd >= 0)
		segment_close_fd(fd);
	return err < 0 ? err : fd;
}

int object_check_locks(struct segment *seg, const char *name)
{
	int fd = segment_fd(seg);
	int held = fd < 0 ? fd : liveness_test(fd, own_process(seg));

	if (held == 0)
		return fail(-EOPNOTSUPP,
			    "cannot use pool %s: locks on " OBJECT_DIRECTORY
			    " do not last, as on an overlay, so the living would pass for dead; "
			    "mount a tmpfs there",
			    name);
	return held < 0 ? fail_errno(held, "cannot test the locks of pool %s", name) : 0;
}

uint64_t address_space_limit(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_AS, &limit) < 0 ? RLIM_INFINITY : limit.rlim_cur;
}

int object_fail_map(int err, const char *name, const struct geometry *geometry)
{
	uint64_t limit = address_space_limit();

	if (err != -ENOMEM || limit == RLIM_INFINITY)
		return fail_errno(err, "cannot map pool %s", name);
	return fail(err,
		    "pool %s needs %" PRIu64
		    " MiB of address space, and `ulimit -v` allows %" PRIu64
		    " MiB in all; raise that, or create the pool with a smaller --max-size",
		    name, segment_address_space(geometry) >> 20, limit >> 20);
}
