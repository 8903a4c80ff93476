/*
 * Replaying a journal's ops into its members.
 *
 * Every byte that an op touches ends with the last op's value, whatever the file held before. So a
 * replay that is interrupted can start again.
 */
#include "lib/journal/replay.h"

#include "lib/base/error.h"
#include "lib/journal/patches.h"
#include "lib/journal/stream.h"
#include "lib/os/bytes.h"
#include "lib/os/deferred_close.h"
#include "lib/os/folder.h"
#include "lib/os/inode.h"
#include "lib/os/rights.h"

#include <fcntl.h>
#include <unistd.h>

#define MOST_OPEN 64

struct replay {
	bp_pool *pool;
	const struct reader *reader;
	uint64_t size_limit;
	struct catalog *catalog;
	struct member *opened[MOST_OPEN];
	uint32_t open_count;
	struct patches patches;
};

static int fail_member(const struct replay *replay, const struct member *member, int err)
{
	return fail_errno(err, "cannot write %s, as %s has it", member->name, replay->reader->path);
}

/* Each is synced first, since a later fd might not hear of an error in its writes. */
static int close_opened(struct replay *replay, int err)
{
	while (replay->open_count) {
		struct member *member = replay->opened[--replay->open_count];

		if (err == 0 && (err = bytes_sync(member->fd)) < 0)
			(void)fail_member(replay, member, err);
		deferred_close_fd(member->fd);
		member->fd = -1;
	}
	return err;
}

static int open_member(struct replay *replay, struct member *member)
{
	char path[PATH_MAX];

	if (member->fd >= 0)
		return 0;
	int result = replay->open_count == MOST_OPEN ? close_opened(replay, 0) : 0;

	if (result < 0)
		return result;
	result = path_beside(replay->reader->path, member->name, path);
	if (result == 0)
		result = rights_open(replay->pool, path, O_RDWR | O_NOFOLLOW | O_NONBLOCK);
	if (result < 0)
		return fail_member(replay, member, result);
	/* This waits for a direct write that a killed process may still have in flight. */
	(void)fallocate(result, FALLOC_FL_KEEP_SIZE, 0, 1);
	member->fd = result;
	replay->opened[replay->open_count++] = member;
	return 0;
}

/* A seek fails beyond the longest file that the file system can have. */
static int check_fits(struct replay *replay, struct member *member)
{
	int err = open_member(replay, member);

	if (err == 0 &&
	    (member->length > replay->size_limit ||
	     (lseek(member->fd, (off_t)member->length, SEEK_SET) < 0 && errno == EINVAL)))
		return fail_member(replay, member, -EFBIG);
	return err;
}

static int write_patches(struct replay *replay)
{
	struct patches *patches = &replay->patches;

	patches_sort(patches);
	for (uint32_t next = 0; next < patches->count;) {
		struct member *member = catalog_find(replay->catalog, patches->list[next].file);
		int err = reader_check_signal(replay->reader);

		if (err < 0 || (err = open_member(replay, member)) < 0)
			return err;
		err = patches_write(patches, &next, member->fd);
		if (err < 0)
			return fail_member(replay, member, err);
	}
	patches->count = patches->used = 0;
	return 0;
}

static int shorten(int fd, uint64_t length)
{
	struct inode_state state;
	int err = inode_stat_size(fd, &state);

	return err < 0 || state.size <= length ? err : bytes_truncate(fd, length);
}

static int visit(const struct op *op, void *arg)
{
	struct replay *replay = arg;
	bool writes = op->type == OP_WRITE || op->type == OP_ZERO;
	struct member *member = writes || op->type == OP_CUT || op->type == OP_FILE
					? catalog_find(replay->catalog, op->id)
					: NULL;

	if (!member || member->skip)
		return 0;
	int err = writes && patches_have_room(&replay->patches) ? 0 : write_patches(replay);

	if (err == 0 && writes && op->offset < member->length)
		patches_add(&replay->patches, op->id, op->offset,
			    op->type == OP_ZERO ? journal_zeros() : op->bytes,
			    least(op->length, member->length - op->offset));
	if (err < 0 || writes || (err = open_member(replay, member)) < 0)
		return err;
	/* All that the file has had beyond this length since is in later ops. */
	err = shorten(member->fd, op->offset);
	return err < 0 ? fail_member(replay, member, err) : 0;
}

/*
 * This also gives the file a new time, by which a pool that still has pages of it will doubt them.
 */
static int finish_member(struct replay *replay, struct member *member)
{
	bool own = member->fd < 0;
	int err = open_member(replay, member);

	if (err < 0)
		return err;
	err = bytes_truncate(member->fd, member->length);
	if (err == 0 && !own)
		err = bytes_sync(member->fd);
	return err < 0 ? fail_member(replay, member, err) : 0;
}

int journal_replay(bp_pool *pool, struct reader *reader, struct catalog *catalog)
{
	struct replay replay = {.pool = pool,
				.reader = reader,
				.size_limit = file_size_limit(),
				.catalog = catalog};
	uint64_t end = reader->end;
	int err = patches_init(&replay.patches);

	if (err < 0)
		error_set_errno(err, "cannot replay %s", reader->path);
	for (uint32_t i = 0; i < catalog->count && err == 0; i++)
		if (!catalog->members[i].skip)
			err = check_fits(&replay, &catalog->members[i]);
	if (err == 0)
		err = reader_visit(reader, visit, &replay);
	if (err == 0)
		err = write_patches(&replay);
	patches_free(&replay.patches);
	if (err == 0 && reader->end != end)
		err = fail(-EIO, "%s has changed while it was read", reader->path);
	for (uint32_t i = 0; i < catalog->count && err == 0; i++)
		if (!catalog->members[i].skip)
			err = finish_member(&replay, &catalog->members[i]);
	return close_opened(&replay, err);
}
