/*
 * Liveness locks: kernel locks that last exactly as long as an address space.
 *
 * Each attachment has a process record, and an open-file-description lock on that record's byte of
 * the segment. A mapping rather than an fd keeps the description, so the lock survives closefrom()
 * and SIGSTOP, and ends at exec and at exit. Process ids play no part. Slots, opens and roles are
 * records that name their process, so the kernel's list of locks has one for each process.
 *
 * A child that is forked after setuid() or chroot() may be unable to open the segment again. It
 * takes a POSIX lock through the inherited fd, and so must leave that fd open.
 */
#ifndef SHM_BASE_LIVENESS_H
#define SHM_BASE_LIVENESS_H

#include "shm/base/parts.h"
#include "shm/base/segment.h"

/*
 * Locks a free record, and puts it in use. Returns -EUSERS if none is free. With `for_child`, the
 * next fork() inherits the lock, and it is -EACCES if that cannot be.
 */
int liveness_take(struct segment *seg, struct liveness *liveness, bool for_child);
/* In a forked child, keeps the lock that it inherited from its own children. */
int liveness_keep_from_children(const struct liveness *liveness);
/* Drops the lock. A record that is still in use then counts as dead. */
void liveness_drop(struct segment *seg, struct liveness *liveness);

/* Returns 1 if the record is in use by a live process, else 0 or an error. */
int process_lives(struct segment *seg, uint32_t process);
/* Returns 1 if anybody has the record's lock, else 0 or an error. `fd` is of any segment. */
int liveness_test(int fd, uint32_t process);
/* Keeps other repairers from a record. Returns -EAGAIN if one has it. Needs fork_lock(). */
int liveness_lock_repair(int fd, uint32_t process, bool lock);

/*
 * An io_uring goes on reading and writing after its process's liveness lock has gone. So each ring
 * keeps an I/O lock of its own, which the kernel drops only after the ring's last request.
 */

/* Locks a new byte through the fd, which the caller then registers with its ring. */
int liveness_lock_io(int fd, uint64_t *byte);
/* Whether the I/O lock on that byte may still be held. Byte 0 stands for no lock. */
bool io_may_be_in_flight(struct segment *seg, uint64_t byte);

static inline uint32_t own_process(const struct segment *seg)
{
	return PEEK(seg->liveness.process);
}

static inline uint32_t process_top(const struct segment *seg)
{
	return (uint32_t)least(atomic_load(&seg->header->process_top),
			       max_processes(&seg->geometry));
}

#endif
