/*
 * Change detection: noticing from a file's length and times that an outsider has written to it.
 *
 * The pool's own writes take no lock here. A thread notes the file in its slot while it writes, so
 * that repair can count the file as changed if the thread dies.
 */
#include "lib/os/change_detect.h"

#include "lib/base/checksum.h"
#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/base/random.h"
#include "shm/lock/filetable.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <time.h>
#include <unistd.h>

#define LONGEST_TICK_MS 20

static enum outside_change compare_with_entry(const struct file_entry *entry,
					      const struct inode_state *state)
{
	if (atomic_load(&entry->times_state) == TIMES_RECORDED) {
		uint64_t word = atomic_load(&entry->size_word);
		bool resized = !(word & SIZE_CUT) && state->size != word >> SIZE_SHIFT;

		if (resized || state->mtime_ns != atomic_load(&entry->known_mtime_ns))
			return OUTSIDE_REWRITTEN;
		return state->ctime_ns != atomic_load(&entry->known_ctime_ns) ? OUTSIDE_TOUCHED
									      : OUTSIDE_NONE;
	}
	uint64_t written = atomic_load(&entry->written_ns);

	/* A file is never shorter than its entry says, but a death may leave it longer. */
	if (state->size < file_size(entry) ||
	    (state->mtime_ns > written && state->mtime_ns != atomic_load(&entry->known_mtime_ns)))
		return OUTSIDE_REWRITTEN;
	return state->ctime_ns > written ? OUTSIDE_TOUCHED : OUTSIDE_NONE;
}

enum outside_change change_detect(const struct segment *seg, uint32_t file,
				  const struct inode_state *state)
{
	/*
	 * If `state` shows a write by the pool, that write is either still noted in a slot or
	 * recorded in the entry by now. So we look at the slots, and then compare again.
	 */
	if (compare_with_entry(&seg->files[file], state) == OUTSIDE_NONE ||
	    file_being_written(seg, file))
		return OUTSIDE_NONE;
	return compare_with_entry(&seg->files[file], state);
}

/* Since Linux 6.13 these file systems give a new time to any change that follows a stat. */
static bool has_fine_times(int fd)
{
	struct utsname system;
	struct statfs fs;
	char *rest;

	if (uname(&system) < 0 || fstatfs(fd, &fs) < 0)
		return false;
	long major = strtol(system.release, &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
	int flags = 0;

	if (major * 1000 + minor < 6013)
		return false;
	/* ext2 and ext3 lack fine times but share ext4's magic number. Only ext4 has extents. */
	if (fs.f_type == EXT4_SUPER_MAGIC)
		return ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && flags & FS_EXTENT_FL;
	return fs.f_type == XFS_SUPER_MAGIC || fs.f_type == BTRFS_SUPER_MAGIC ||
	       fs.f_type == TMPFS_MAGIC;
}

static bool has_whole_seconds(const struct inode_state *state)
{
	return state->ctime_ns % SECOND_NS == 0;
}

bool times_are_settled(int fd, const struct inode_state *state)
{
	uint64_t grain = has_whole_seconds(state) ? 2 * SECOND_NS : 0;
	struct timespec now;

	clock_gettime(CLOCK_REALTIME_COARSE, &now);
	return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec > state->ctime_ns + grain ||
	       (!grain && has_fine_times(fd));
}

/* Waits out the clock tick of the file's last change. Returns false if that would take too long. */
static bool wait_out_tick(int fd, const struct inode_state *state)
{
	for (int waited = 0; !times_are_settled(fd, state); waited++) {
		if (waited == LONGEST_TICK_MS || has_whole_seconds(state))
			return false;
		sleep_ns(MILLISECOND_NS);
	}
	return true;
}

/*
 * A write sets the modification time to the current tick's. So we set that time back to just before
 * the tick, where any later write will change it.
 */
bool times_settle(int fd, struct inode_state *state)
{
	if (times_are_settled(fd, state))
		return true;

	uint64_t earlier = state->mtime_ns - 1 - random_word() % 1000;
	struct timespec times[] = {
		{.tv_nsec = UTIME_OMIT},
		{.tv_sec = (time_t)(earlier / SECOND_NS), .tv_nsec = (long)(earlier % SECOND_NS)},
	};

	/* Only the file's owner may set its times, so futimens() may fail. */
	if (state->mtime_ns == state->ctime_ns && futimens(fd, times) == 0)
		return inode_stat(fd, state) == 0 && state->mtime_ns < state->ctime_ns;
	return state->mtime_ns < state->ctime_ns || wait_out_tick(fd, state);
}

uint64_t times_fingerprint(const struct inode_state *state)
{
	const uint64_t facts[] = {state->identity.device, state->identity.inode, state->size,
				  state->mtime_ns, state->ctime_ns};

	return checksum_bytes(facts, sizeof(facts), 0) | 1;
}

int times_record(struct segment *seg, uint32_t file, int fd, bool closing)
{
	struct file_entry *entry = &seg->files[file];
	struct inode_state state;
	uint32_t recording = TIMES_RECORDING;

	/*
	 * A write that begins after we look at the slots resets times_state, so the exchange below
	 * fails and the times do not count as recorded.
	 */
	atomic_store(&entry->times_state, TIMES_RECORDING);
	if (file_being_written(seg, file))
		return 0;
	int err = inode_stat(fd, &state);

	if (err < 0)
		return err;
	atomic_store(&entry->known_mtime_ns, state.mtime_ns);
	/* A ctime of 0 never matches, so it makes the next open distrust the clean pages. */
	atomic_store(&entry->known_ctime_ns,
		     !closing || wait_out_tick(fd, &state) ? state.ctime_ns : 0);
	if (state.size == file_size(entry))
		atomic_compare_exchange_strong(&entry->times_state, &recording, TIMES_RECORDED);
	return 0;
}

void own_write_begin(struct thread *thread, uint32_t file)
{
	struct file_entry *entry = &thread->seg->files[file];

	atomic_store(&thread->slot->writing, file);
	if (atomic_load(&entry->times_state) != TIMES_UNKNOWN)
		atomic_store(&entry->times_state, TIMES_UNKNOWN);
}

void own_write_end(struct thread *thread, uint32_t file)
{
	file_changed(&thread->seg->files[file]);
	PUBLISH(thread->slot->writing, 0);
}
