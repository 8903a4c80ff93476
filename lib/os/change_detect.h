/*
 * Change detection: noticing that an outsider has changed a file.
 *
 * The entry records the file's length and times after each change that the pool makes. They are
 * only ever compared with the same file's, since a file server has a clock of its own, and any
 * clock may step.
 */
#ifndef LIB_OS_CHANGE_DETECT_H
#define LIB_OS_CHANGE_DETECT_H

#include "lib/os/inode.h"

enum outside_change {
	OUTSIDE_NONE,
	/*
	 * The status changed, or the pool could not record its own write. Dirty pages still belong.
	 */
	OUTSIDE_TOUCHED,
	/* The modification time changed and the length did not. It may be a rewrite, or a touch. */
	OUTSIDE_MODIFIED,
	OUTSIDE_REWRITTEN, /* The length changed. */
};

/*
 * Examines the file into `state`, and returns an enum outside_change or an error. It is exact only
 * while nobody has the file open.
 */
int change_detect(const struct segment *seg, uint32_t file, int fd, struct inode_state *state);
/*
 * Whether that change leaves dirty pages in doubt. It notes the answer in the entry, for display.
 */
bool change_is_doubtful(struct file_entry *entry, int change);

/*
 * Whether the clean pages may be outdated. The pool's own writes to a write-through file hide an
 * outsider's from the recorded times, so there only a fingerprint proves that they are not.
 */
bool change_outdates_pages(const struct file_entry *entry, int change,
			   const struct inode_state *state);

/* Examines the file into `state`, and records its times as the ones that the pool knows. */
int times_record(struct file_entry *entry, int fd, struct inode_state *state);
/*
 * Returns whether any change from now on will alter the times that times_record() has just put in
 * `state`. With `wait`, it may wait out one tick of the clock for that.
 */
bool times_settle(const struct file_entry *entry, int fd, const struct inode_state *state,
		  bool wait);
/* Returns a hash of the file's identity, times and length, which is never 0. */
uint64_t times_fingerprint(const struct inode_state *state);

#endif
