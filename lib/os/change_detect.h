/*
 * Change detection: noticing that a file was changed while no process had it open in the pool. A
 * close records the file's exact times. After a death there are no recorded times, but the file's
 * cannot be later than the end of the pool's last write.
 */
#ifndef LIB_OS_CHANGE_DETECT_H
#define LIB_OS_CHANGE_DETECT_H

#include "lib/os/inode.h"
#include "shm/base/slot.h"

enum outside_change {
	OUTSIDE_NONE,
	/* The file's status changed, perhaps only its mode or links. Clean pages are suspect. */
	OUTSIDE_TOUCHED,
	OUTSIDE_REWRITTEN,
};

/*
 * Returns how an outsider has changed the file, judging by `state`. Returns OUTSIDE_NONE while the
 * pool itself is writing to the file.
 */
enum outside_change change_detect(const struct segment *seg, uint32_t file,
				  const struct inode_state *state);
/*
 * Records the file's times in its entry. The caller holds the file's lock. With `closing`, it also
 * makes sure that any later change will show, which may mean waiting out a clock tick.
 */
int times_record(struct segment *seg, uint32_t file, int fd, bool closing);

/* Returns a hash of the file's identity, times and length, which is never 0. */
uint64_t times_fingerprint(const struct inode_state *state);
/* Returns whether the times in `state` are settled: any change from now on will alter them. */
bool times_are_settled(int fd, const struct inode_state *state);
/*
 * Settles the file's times and updates `state`. Returns false if it cannot. Nobody may write to the
 * file meanwhile.
 */
bool times_settle(int fd, struct inode_state *state);

/* These bracket each change that the pool makes to a file. */
void own_write_begin(struct thread *thread, uint32_t file);
void own_write_end(struct thread *thread, uint32_t file);

#endif
