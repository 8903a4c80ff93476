/* The operations on a lock that never wait, which is all that repair may use. */
#ifndef SHM_LOCK_LOCKWORD_H
#define SHM_LOCK_LOCKWORD_H

#include "shm/base/slot.h"

static inline uint32_t lock_offset(const struct thread *thread, const struct lock *lock)
{
	return (uint32_t)((const char *)lock - (const char *)thread->seg->header);
}

/* A lock at this offset or above is part of a file's entry. */
static inline size_t file_table_offset(const struct segment *seg)
{
	return (size_t)((const char *)seg->files - (const char *)seg->header);
}

static inline bool lock_is_held_by(const struct thread *thread, const struct lock *lock)
{
	return (PEEK(lock->word) & LOCK_OWNER) == thread->id;
}

/* Returns 0, 1 if the last owner died, or -EAGAIN if the lock is held. */
int lock_try(struct thread *thread, struct lock *lock);
void lock_release(struct thread *thread, struct lock *lock);
/* Releases without a fence. A thread that falls asleep at that moment wakes when its nap ends. */
void lock_release_lightly(struct thread *thread, struct lock *lock);
/* Frees the locks of a dead slot, as LOCK_DAMAGED. */
void lock_repair(struct segment *seg, uint32_t id);

#endif
