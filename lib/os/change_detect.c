/*
 * Change detection: noticing that an outsider has changed a file.
 *
 * No lock guards the recorded times. A writer notes the file in its slot, writes, records the
 * times, counts the change, and only then clears its note. The repair of a slot with that note sets
 * `unrecorded` instead.
 */
#include "lib/os/change_detect.h"

#include "lib/base/checksum.h"
#include "shm/base/clock.h"
#include "shm/base/futex.h"
#include "shm/lock/filetable.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <sys/vfs.h>

#define LONGEST_TICK_MS 16 /* Of a file server's clock, and the longest that we wait. */
#define WHOLE_SECONDS_TICK_MS 2020

/* With `unrecorded`, a change of the pool's own may be missing from the entry. */
static enum outside_change judge(const struct segment *seg, const struct file_entry *entry,
				 const struct inode_state *state, bool unrecorded)
{
	uint64_t word = atomic_load(&entry->size_word);
	uint64_t known = atomic_load(&entry->known_mtime_ns);
	uint64_t known_ctime = atomic_load(&entry->known_ctime_ns);
	uint64_t shortest = atomic_load(&entry->disk_size);
	uint64_t longest =
		unrecorded && word >> SIZE_SHIFT > shortest ? word >> SIZE_SHIFT : shortest;

	if (word & SIZE_FINAL_CUT) {
		uint64_t cut_to = atomic_load(&entry->cut_to);
		uint64_t end = atomic_load(&entry->cut_end) << seg->page_shift;

		/* Without a dirty page to write, the cut is the only change that can be ours. */
		if (state->size != cut_to && state->mtime_ns != known &&
		    !atomic_load(&entry->dirty_count))
			return OUTSIDE_REWRITTEN;
		shortest = least(shortest, cut_to);
		longest = end > longest ? end : longest;
	} else if (unrecorded && (word & SIZE_STATE) == SIZE_EXTENDING) {
		longest = UINT64_MAX;
	}
	if (state->size < shortest || state->size > longest)
		return OUTSIDE_REWRITTEN;
	if (state->mtime_ns == known && state->ctime_ns == known_ctime)
		return OUTSIDE_NONE;
	/*
	 * A backup may have the very same modification time. But making it has read the file, and
	 * putting it back takes that out of the access time again.
	 */
	if (state->mtime_ns == known)
		return !unrecorded && atomic_load(&entry->known_as_read) &&
				       state->atime_ns <= known && state->ctime_ns > known_ctime
			       ? OUTSIDE_MODIFIED
			       : OUTSIDE_TOUCHED;
	/*
	 * A write gives both times one value, and a chmod after it leaves a later modification
	 * time. A backup that was put back with its old time shows neither. A known modification
	 * time may have been set in the future, which a ctime cannot be.
	 */
	if (unrecorded &&
	    (state->mtime_ns == state->ctime_ns || state->mtime_ns > least(known, known_ctime)))
		return OUTSIDE_TOUCHED;
	return OUTSIDE_MODIFIED;
}

int change_detect(const struct segment *seg, uint32_t file, int fd, struct inode_state *state)
{
	const struct file_entry *entry = &seg->files[file];

	for (;;) {
		uint64_t changes = atomic_load(&entry->changes);
		uint64_t word = atomic_load(&entry->size_word);
		int err = inode_stat(fd, state);

		if (err < 0)
			return err;
		enum outside_change change =
			judge(seg, entry, state, atomic_load(&entry->unrecorded));

		if (change <= OUTSIDE_TOUCHED)
			return (int)change;
		/* A write of ours that `state` shows is still noted in a slot, or was counted. */
		if (file_being_written(seg, file))
			change = judge(seg, entry, state, true);
		if (change <= OUTSIDE_TOUCHED || (changes == atomic_load(&entry->changes) &&
						  word == atomic_load(&entry->size_word)))
			return (int)change;
	}
}

bool change_is_doubtful(struct file_entry *entry, int change)
{
	bool doubtful = change == OUTSIDE_MODIFIED &&
			(atomic_load(&entry->dirty_count) || file_needs_mend(entry));

	if (PEEK(entry->doubtful) != doubtful)
		atomic_store(&entry->doubtful, doubtful);
	return doubtful;
}

int times_record(struct file_entry *entry, int fd, struct inode_state *state)
{
	uint64_t known = atomic_load(&entry->known_mtime_ns);

	/* The swap fails if another writer has recorded its times, which may be newer than ours. */
	do {
		int err = inode_stat(fd, state);

		if (err < 0)
			return err;
		atomic_store(&entry->known_as_read, state->atime_ns > state->mtime_ns);
		if (state->ctime_ns != PEEK(entry->known_ctime_ns)) {
			POKE(entry->times_seen_ms, coarse_ms());
			PUBLISH(entry->known_ctime_ns, state->ctime_ns);
		}
	} while (!atomic_compare_exchange_strong(&entry->known_mtime_ns, &known, state->mtime_ns));
	return 0;
}

static bool kernel_has_fine_times(void)
{
	struct utsname system;
	char *rest;

	if (uname(&system) < 0)
		return false;
	long major = strtol(system.release, &rest, 10);
	long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;

	return major * 1000 + minor >= 6013;
}

/*
 * Returns for how long after a change another may get the same time, on the clock of coarse_ms().
 */
static uint32_t tick_ms(int fd, const struct inode_state *state)
{
	struct statfs fs;
	int flags = 0;

	if (state->ctime_ns % SECOND_NS == 0)
		return WHOLE_SECONDS_TICK_MS;
	if (fstatfs(fd, &fs) < 0)
		return LONGEST_TICK_MS;
	/* Since Linux 6.13 four file systems give a new time to any change that follows a stat. */
	switch (fs.f_type) {
	case EXT4_SUPER_MAGIC:
		/* ext2 and ext3 do not, and have ext4's magic number. They have no extents. */
		return !(kernel_has_fine_times() && ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 &&
			 flags & FS_EXTENT_FL);
	case XFS_SUPER_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case TMPFS_MAGIC:
		return !kernel_has_fine_times();
	case OVERLAYFS_SUPER_MAGIC:
		return 1;
	default:
		return LONGEST_TICK_MS;
	}
}

bool times_settle(const struct file_entry *entry, int fd, const struct inode_state *state,
		  bool wait)
{
	/* The file's own times may show that the tick of its last write is over. */
	if (state->mtime_ns != state->ctime_ns || state->atime_ns > state->ctime_ns)
		return true;
	uint32_t tick = tick_ms(fd, state);
	uint32_t seen_ms = PEEK(entry->times_seen_ms);

	while (coarse_ms() - seen_ms < tick) {
		if (!wait || tick > LONGEST_TICK_MS)
			return false;
		sleep_ns(MILLISECOND_NS / 4);
	}
	return true;
}

uint64_t times_fingerprint(const struct inode_state *state)
{
	const uint64_t facts[] = {state->identity.device, state->identity.inode, state->size,
				  state->mtime_ns, state->ctime_ns};

	return checksum_bytes(facts, sizeof(facts), 0) | 1;
}

bool change_outdates_pages(const struct file_entry *entry, int change,
			   const struct inode_state *state)
{
	return change > OUTSIDE_TOUCHED ||
	       (atomic_load(&entry->flags) & BP_WRITE_THROUGH &&
		times_fingerprint(state) != atomic_load(&entry->vouched));
}
