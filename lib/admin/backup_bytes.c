/*
 * Copying the bytes of a file itself, past the pool, and telling whether they have changed.
 *
 * A page is listed as dirty from before its change until its write is counted in the entry. So the
 * dirty count and that count together show every change, even one that a later change undoes.
 */
#include "lib/admin/backup.h"
#include "lib/base/error.h"
#include "lib/os/bytes.h"
#include "lib/os/change_detect.h"
#include "lib/os/rights.h"
#include "lib/store/fsync.h"
#include "lib/store/lost_write.h"
#include "shm/base/futex.h"
#include "shm/lock/filetable.h"
#include "shm/lock/journal_ring.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

#define TICK_NS (10 * MILLISECOND_NS) /* The longest tick of the kernel's clock for files. */

static int fail_to_read(const char *path, int err)
{
	return fail_errno(err, "cannot read %s", path);
}

static int fail_to_write(const char *path, int err)
{
	return fail_errno(err, "cannot write the copy of %s", path);
}

static void ask_entry(const struct backup *backup, struct witness *witness)
{
	const struct segment *seg = &backup->pool->seg;
	const struct file_entry *entry = &seg->files[witness->file];
	uint64_t word = atomic_load(&entry->size_word);

	witness->generation = atomic_load(&entry->generation);
	witness->joined = atomic_load(&entry->journal_joined);
	if (backup->journal && atomic_load(&entry->journal) == backup->journal)
		witness->member = atomic_load(&entry->journal_id);
	witness->stored = !atomic_load(&entry->dirty_count) &&
			  !file_being_written(seg, witness->file) &&
			  (word & SIZE_STATE) == SIZE_STEADY;
	/* The pool may not have lengthened the file itself yet. */
	if (word >> SIZE_SHIFT > atomic_load(&entry->disk_size))
		witness->length = word >> SIZE_SHIFT;
	witness->stored &= word == atomic_load(&entry->size_word);
	/* This comes last, so that it counts every write that had ended above. */
	witness->changes = atomic_load(&entry->changes);
}

int witness_take(struct backup *backup, const char *path, int fd, struct witness *witness)
{
	const struct segment *seg = &backup->pool->seg;
	struct inode_state state;
	int err = inode_identify(fd, &state);

	if (err < 0)
		return fail_to_read(path, err);
	/* A file that has lost its name is found only through its handle. */
	*witness = (struct witness){.file = backup->only ? backup->only->id
							 : file_find(seg, &state.identity),
				    .stored = true};
	if (witness->file)
		ask_entry(backup, witness);
	err = inode_stat(fd, &state);
	if (err < 0)
		return fail_to_read(path, err);
	witness->fingerprint = times_fingerprint(&state);
	if (witness->length < state.size)
		witness->length = state.size;
	return 0;
}

bool witness_agrees(const struct witness *before, const struct witness *now)
{
	return before->file == now->file && before->generation == now->generation &&
	       before->changes == now->changes && before->fingerprint == now->fingerprint;
}

int backup_report(struct backup *backup)
{
	/* The creation of the journal's file clears this hint. */
	if (backup->journal)
		POKE(journal_at(&backup->pool->seg, backup->journal)->delayed, 1);
	if (backup->silent || !backup->report ||
	    backup->report(&backup->progress, backup->arg) == 0)
		return 0;
	return fail(-ECANCELED, "the backup was cancelled");
}

int backup_set_length(const char *path, int to, uint64_t length)
{
	int err = length > file_size_limit() ? -EFBIG : bytes_truncate(to, length);

	return err < 0 ? fail_to_write(path, err) : 0;
}

int backup_copy_range(struct backup *backup, const char *path, int from, int to, uint64_t offset,
		      size_t length)
{
	int err = bytes_read(from, backup->chunk, length, offset);

	if (err < 0)
		return fail_to_read(path, err);
	err = offset + length > file_size_limit() ? -EFBIG
						  : bytes_write(to, backup->chunk, length, offset);
	return err < 0 ? fail_to_write(path, err) : 0;
}

/* Finds the first data at or after *at, and where it ends. Both are `length` if there is none. */
static int find_data(int fd, uint64_t length, uint64_t *at, uint64_t *end)
{
	off_t data = lseek(fd, (off_t)*at, SEEK_DATA);
	off_t hole = data < 0 ? data : lseek(fd, data, SEEK_HOLE);

	*end = length;
	if (hole < 0 && errno == ENXIO)
		*at = length;
	if (hole < 0)
		return errno == ENXIO || errno == EINVAL ? 0 : last_error();
	*at = least((uint64_t)data, length);
	*end = least((uint64_t)hole, length);
	return 0;
}

/* An outsider's write shows only in the times, and not even there within the tick of the last. */
static void outlast_tick(int fd)
{
	struct inode_state state;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	if (inode_stat(fd, &state) == 0 &&
	    (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec - state.ctime_ns < TICK_NS)
		sleep_ns(TICK_NS);
}

int backup_copy_all(struct backup *backup, const char *path, int from, int to,
		    struct witness *before)
{
	struct bp_backup_progress *progress = &backup->progress;
	uint64_t start = progress->done_bytes;
	int err = witness_take(backup, path, from, before);

	if (err == 0 && !before->member && !backup->silent)
		outlast_tick(from);
	if (err == 0)
		err = backup_set_length(path, to, 0);
	if (err < 0)
		return err;
	if (progress->total_bytes < start + before->length)
		progress->total_bytes = start + before->length;
	for (uint64_t at = 0, end = 0; err == 0 && at < before->length;) {
		if (at == end && (err = find_data(from, before->length, &at, &end)) < 0)
			return fail_to_read(path, err);
		size_t length = least(end - at, BACKUP_CHUNK);

		err = backup_copy_range(backup, path, from, to, at, length);
		/* The users of such a file want it kept out of the kernel's cache. */
		if (before->file && PEEK(backup->pool->seg.files[before->file].flags) & BP_DIRECT)
			(void)posix_fadvise(from, (off_t)at, (off_t)length, POSIX_FADV_DONTNEED);
		at += length;
		progress->done_bytes = start + at;
		if (err == 0)
			err = backup_report(backup);
	}
	return err < 0 ? err : backup_set_length(path, to, before->length);
}

/* Our fds are too young to hear of every failed write-back, which only a sync makes up for. */
int backup_confirm(struct backup *backup, const struct witness *copied)
{
	const struct file_entry *entry = &backup->pool->seg.files[copied->file];

	if (!copied->file || atomic_load(&entry->generation) != copied->generation)
		return 0;
	session_begin(backup->session, false);

	int err = file_has_unchecked_writes(entry)
			  ? fsync_file(backup->session, copied->file, false)
			  : 0;
	int lost = lost_write_check(&backup->pool->seg, copied->file);

	return lost < 0 ? lost : err;
}
