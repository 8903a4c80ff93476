/*
 * Hearing of a failed write-back without a sync, and keeping readers from what it has left.
 *
 * The kernel may drop a page that it could not write, and then reads the older one. So reads of a
 * file with unchecked writes ask their fd for an error afterwards, even during another's fsync.
 * That takes the error from a description which threads and forked relatives share. So it is taken
 * and recorded under ask_lock, and a sync takes that lock before it believes its own result.
 */
#include "lib/store/lost_write.h"

#include "lib/base/describe.h"
#include "lib/base/error.h"
#include "lib/os/kernel_cache.h"
#include "shm/base/clock.h"
#include "shm/lock/events.h"
#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/lockword.h"

#include <fcntl.h>
#include <string.h>

/*
 * An fd's answer is reused for this long, which is too short for a write to fail and for its page
 * to be dropped and read from the disk again.
 */
#define ANSWER_LASTS_NS 50000

/* The floor is a new change, so that only a later syncfs can reach it. */
void lost_write_distrust_fds(struct file_entry *entry)
{
	if (file_has_unchecked_writes(entry))
		atomic_raise(&entry->witness_floor, atomic_fetch_add(&entry->changes, 1) + 1);
}

static int ask_lock(struct session *session, uint32_t file)
{
	struct file_entry *entry = &session->thread.seg->files[file];
	/* Its holder waits for nothing, so even a caller without patience waits a little. */
	int damaged = spin_acquire(&session->thread, &entry->ask_lock);

	if (damaged > 0)
		lost_write_distrust_fds(entry);
	return damaged < 0 ? fail_wait(session, damaged, "the write-back errors of ", file) : 0;
}

/* Returns the positive errno of a failed write-back, or 0. */
static int take_error(int fd, off_t offset, off_t length, unsigned flags)
{
	if (sync_file_range(fd, offset, length, flags) == 0)
		return 0;
	/* These mean that a sandbox or the file system does not offer the call. */
	return errno == ENOSYS || errno == EPERM || errno == EINVAL || errno == ESPIPE ? 0 : errno;
}

int lost_write_provoke(int fd)
{
	return take_error(fd, 0, 0,
			  SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
				  SYNC_FILE_RANGE_WAIT_AFTER);
}

int lost_write_ask(struct session *session, struct cached_fd *cached_fd, int fd)
{
	struct file_entry *entry = &session->thread.seg->files[cached_fd->file];
	int err = ask_lock(session, cached_fd->file);

	if (err < 0)
		return err;
	/* An error that stands, or that was cleared and is still in this fd, must not come back. */
	if (!atomic_load(&entry->sync_error) &&
	    PEEK(cached_fd->errors_cleared) == atomic_load(&entry->errors_cleared)) {
		uint64_t now = monotonic_ns();

		/* The range has no write to wait for. */
		if ((err = take_error(fd, FAR_OFFSET, 1, SYNC_FILE_RANGE_WAIT_BEFORE)))
			event_sync_error(&session->thread, cached_fd->file, err);
		PUBLISH(cached_fd->asked_ns, now);
	}
	lock_release(&session->thread, &entry->ask_lock);
	return 0;
}

bool lost_write_ask_is_due(const struct file_entry *entry, const struct cached_fd *cached_fd)
{
	return file_has_unchecked_writes(entry) &&
	       monotonic_ns() > atomic_load(&cached_fd->asked_ns) + ANSWER_LASTS_NS;
}

int lost_write_await_askers(struct session *session, uint32_t file)
{
	int err = ask_lock(session, file);

	if (err == 0)
		lock_release(&session->thread, &session->thread.seg->files[file].ask_lock);
	return err;
}

int lost_write_check(const struct segment *seg, uint32_t file)
{
	int err = atomic_load(&seg->files[file].sync_error);
	char cause[128];

	if (likely(!err))
		return 0;
	return fail(
		-EIO,
		"cannot read %s: a write-back of it failed (%s), so it may have older bytes than "
		"were put; " LOST_WRITE_CURE,
		path_of(seg, file).text, strerror_r(err, cause, sizeof(cause)));
}

int lost_write_fail_suspected(const struct segment *seg, uint32_t file, int err)
{
	char cause[128];

	return fail(-EIO,
		    "cannot read %s: a write-back to its file system failed (%s), so it may have "
		    "older bytes than were put; its next sync or checkpoint will tell",
		    path_of(seg, file).text, strerror_r(err, cause, sizeof(cause)));
}

/* A clearing raises the count before it takes the error away, so one of the two shows. */
int lost_write_check_read(const struct segment *seg, uint32_t file, uint32_t errors_cleared)
{
	int err = lost_write_check(seg, file);

	if (err < 0 || likely(atomic_load(&seg->files[file].errors_cleared) == errors_cleared))
		return err;
	return fail(-EIO, "cannot read %s: a failed write-back of it was being cleared; try again",
		    path_of(seg, file).text);
}
