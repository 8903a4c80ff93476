/*
 * Noticing that a file was changed while no process had it open in the pool. After a close its
 * times are known exactly. After a death they are not, but they cannot be later than the end of
 * the pool's last write.
 */
#ifndef LIB_OS_CHANGE_DETECT_H
#define LIB_OS_CHANGE_DETECT_H

#include "lib/os/inode.h"
#include "shm/base/slot.h"

enum outside_change {
	OUTSIDE_NONE,
	OUTSIDE_TOUCHED, /* Perhaps only its mode or links: clean pages are not to be trusted. */
	OUTSIDE_REWRITTEN,
};

enum outside_change change_detect(const struct segment *seg, uint32_t file,
				  const struct inode_state *state);
/* Under the file's lock. `closing`: make sure that any later change gets another time. */
int times_record(struct segment *seg, uint32_t file, int fd, bool closing);

/* Stands for the file's identity, times and length. Never 0. */
uint64_t times_fingerprint(const struct inode_state *state);
/* Whether any change from now on will show in the times that `state` has. */
bool times_are_settled(int fd, const struct inode_state *state);
/* Makes that so, while nobody can write to the file, and renews `state`. False if it cannot. */
bool times_settle(int fd, struct inode_state *state);

/* These bracket each change that the pool makes to a file. */
void own_write_begin(struct thread *thread, uint32_t file);
void own_write_end(struct thread *thread, uint32_t file);

#endif
