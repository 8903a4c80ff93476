/*
 * The fixture for shm/: a segment without lib/ around it. One thread plays several actors, and an
 * thread can die between any two steps. Afterwards the segment must pass check_segment().
 */
#ifndef TESTS_SUPPORT_SEGMENT_H
#define TESTS_SUPPORT_SEGMENT_H

#include "tests/support/support.h"

#include "shm/lock/filetable.h"
#include "shm/lock/lock.h"
#include "shm/lock/pagelock.h"
#include "shm/lock/repair.h"
#include "shm/lock/undo.h"
#include "shm/policy/policy.h"
#include "shm/table/dirty.h"
#include "shm/table/freelist.h"
#include "shm/table/hash.h"

#define BARE_BUFFERS 64U
#define BARE_SLOTS 40U /* This exceeds SLOT_GROUPS, so that some share a group. */
#define BARE_FILES 4U  /* Entries 1 and 2 are in use from the start. */

extern struct segment *bare;
/* These actors have slots 1 and 2. Like every new thread they never wait, but fail with EAGAIN. */
extern struct thread *first;
extern struct thread *second;

/* A suite calls this before it adds tests. */
void use_bare_segment(TCase *tests);

struct thread *new_actor(void);
uint32_t actor_process(const struct thread *thread);
/* Drops the actor's liveness lock, and leaves its record and its slot as they are. */
void actor_die(struct thread *thread);

/* Gives the tag a free buffer, and returns that. The thread is its writer, in hold 0. */
uint32_t tag_buffer(struct thread *thread, uint64_t tag);
/* Returns a valid buffer that nobody holds, with the ORIGINAL pattern of offset 0. */
uint32_t load_buffer(uint64_t tag);
/* Frees a clean buffer that nobody holds. */
void drop_buffer(uint32_t id);

/* These use holds 0 and 1, which every new thread has allocated. */
int lock_to_read(struct thread *thread, uint32_t hold, uint32_t id, enum hold_kind kind);
int lock_to_write(struct thread *thread, uint32_t hold, uint32_t id);
void make_dirty(uint32_t id);

#endif
