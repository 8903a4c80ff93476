/* Reading the ops in a journal's file, in bounded memory, whatever the file holds. */
#include "lib/journal/reader.h"

#include "lib/base/error.h"
#include "lib/journal/stream.h"
#include "lib/os/bytes.h"
#include "lib/os/inode.h"
#include "shm/lock/wait.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CURE "`bufctl recover --force` on its folder saves what it can, and sets it aside"

static int fail_to_read(const struct reader *reader, int err)
{
	if (err == -EIO)
		return fail(err, "cannot read %s: its disk reports an error; " CURE, reader->path);
	return fail_errno(err, "cannot read %s", reader->path);
}

int reader_check_signal(const struct reader *reader)
{
	return wait_ends_io() ? fail(-ETIMEDOUT, "a signal has ended the work on %s", reader->path)
			      : 0;
}

int reader_open(struct reader *reader, int fd, const char *path)
{
	char sector[JOURNAL_SECTOR];
	struct inode_state state;
	int err = inode_stat_size(fd, &state);

	*reader = (struct reader){.fd = fd, .path = path, .end = UINT64_MAX};
	if (err == 0)
		err = bytes_read(fd, sector, sizeof(sector), 0);
	if (err < 0)
		return fail_to_read(reader, err);
	if (state.size <= JOURNAL_SECTOR && memcmp(sector, journal_zeros(), sizeof(sector)) == 0)
		return 1;
	err = header_decode(sector, &reader->header);
	if (err == -EPROTO)
		return fail(err,
			    "%s is a journal of another version than %d; recover it with the "
			    "release that wrote it",
			    path, JOURNAL_VERSION);
	return err < 0 ? fail(-EBADMSG, "%s %s; " CURE, path,
			      err == -ENOEXEC ? "is not a journal" : "has a damaged header")
		       : 0;
}

/* A frame is checked whole before any of it is visited, so that no commit is visited in part. */
static int visit_frame(const struct reader *reader, const char *body, uint32_t length,
		       int (*visit)(const struct op *, void *), void *arg)
{
	struct op op;
	int result = reader_check_signal(reader);

	for (size_t at = 0, size; at < length; at += size)
		if (!(size = op_decode(body + at, length - at, &op)))
			return fail(-EBADMSG, "%s has a record that makes no sense; " CURE,
				    reader->path);
	for (size_t at = 0; at < length && result == 0;) {
		at += op_decode(body + at, length - at, &op);
		result = visit(&op, arg);
	}
	return result;
}

int reader_visit(struct reader *reader, int (*visit)(const struct op *op, void *arg), void *arg)
{
	size_t capacity = frame_size(LONGEST_FRAME_BODY);
	char *space = malloc(capacity);
	uint64_t position = reader->header.position;
	int result = space ? 0 : fail_to_read(reader, -ENOMEM);

	for (uint64_t lap = 0; lap < 2 && result == 0; lap++)
		for (uint64_t offset = 0; position < reader->end && result == 0;) {
			struct frame frame;

			result = stream_read_frame(reader->fd, reader->header.salt,
						   reader->header.epoch + lap, offset, space,
						   capacity, &frame);
			if (result <= 0 || frame.position != position) {
				result = result < 0 ? fail_to_read(reader, result) : 0;
				break;
			}
			result = visit_frame(reader, space + FRAME_HEAD, frame.length, visit, arg);
			position += result == 0 ? frame.length : 0;
			offset += frame_size(frame.length);
		}
	reader->end = position;
	free(space);
	return result;
}

int reader_check_end(const struct reader *reader)
{
	char *block = malloc(JOURNAL_BLOCK);
	int err = block ? 0 : fail_to_read(reader, -ENOMEM);
	bool damaged = false;

	/* Holes are passed over, so that a sparse file of any length takes no time. */
	for (off_t at = JOURNAL_START;
	     err == 0 && !damaged && (at = lseek(reader->fd, at, SEEK_DATA)) >= 0;
	     at += JOURNAL_BLOCK) {
		at -= at % JOURNAL_SECTOR;
		if ((err = reader_check_signal(reader)) < 0)
			break;
		if ((err = bytes_read(reader->fd, block, JOURNAL_BLOCK, (uint64_t)at)) < 0)
			(void)fail_to_read(reader, err);
		for (size_t sector = 0; err == 0 && sector < JOURNAL_BLOCK;
		     sector += JOURNAL_SECTOR) {
			struct frame frame;

			damaged |= frame_decode(block + sector, reader->header.salt, &frame) &&
				   frame.synced > reader->end;
		}
	}
	free(block);
	if (err < 0)
		return err;
	return damaged ? fail(-EBADMSG,
			      "%s is damaged after %" PRIu64
			      " bytes of records, in a part that had been synced; " CURE,
			      reader->path, reader->end - reader->header.position)
		       : 0;
}
