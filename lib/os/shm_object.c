/*
 * Finding the shared-memory object behind a pool. Anyone can create files in /dev/shm, so an
 * object's owner, mode and format are checked before it is used.
 */
#include "lib/os/shm_object.h"

#include "lib/base/error.h"
#include "shm/base/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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
	if ((uint64_t)st->st_size != segment_length(&preamble->geometry))
		return fail(-EPROTO, "pool %s is cut short or damaged: it has the wrong length; %s",
			    object->name, cure);
	return 0;
}

int object_open(const struct object *object, struct stat *st, struct preamble *preamble)
{
	int fd = open(object->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
	int err = fd < 0 || fstat(fd, st) < 0 ? last_error() : 0;

	if (err == -ENOENT)
		return fail(err, "no pool is named %s; `bufctl create` makes one", object->name);
	if (err < 0)
		error_set_errno(err, "cannot open pool %s", object->name);
	if (err == 0)
		err = check_trust(object, st);
	if (err == 0)
		err = check_format(object, fd, st, preamble);
	if (err < 0 && fd >= 0)
		close(fd);
	return err < 0 ? err : fd;
}
