/*
 * The fixture for shm/: a segment without lib/ around it. One thread plays several actors, and an
 * actor can die between any two steps. Afterwards the segment must pass check_segment().
 */
#ifndef TESTS_SUPPORT_SEGMENT_H
#define TESTS_SUPPORT_SEGMENT_H

#include "tests/support/support.h"

#include "shm/dirty.h"
#include "shm/filetable.h"
#include "shm/freelist.h"
#include "shm/hash.h"
#include "shm/lock.h"
#include "shm/pagelock.h"
#include "shm/policy.h"
#include "shm/repair.h"
#include "shm/undo.h"

#define BARE_BUFFERS 64U
#define BARE_SLOTS 40U /* This exceeds SLOT_GROUPS, so that some share a group. */
#define BARE_FILES 4U  /* Entries 1 and 2 are in use from the start. */

extern struct segment *bare;
/* These actors have slots 1 and 2. Like every new actor they never wait, but fail with EAGAIN. */
extern struct actor *first;
extern struct actor *second;

/* A suite calls this before it adds tests. */
void use_bare_segment(TCase *tests);

struct actor *new_actor(void);
/* Drops the actor's liveness lock, and leaves its slot as it is. */
void actor_die(struct actor *actor);

/* Gives the tag a free buffer, and returns that. The actor is its writer, in hold 0. */
uint32_t tag_buffer(struct actor *actor, uint64_t tag);
/* Returns a valid buffer that nobody holds, with the ORIGINAL pattern of offset 0. */
uint32_t load_buffer(uint64_t tag);
/* Frees a clean buffer that nobody holds. */
void drop_buffer(uint32_t id);

/* These use holds 0 and 1, which every new actor has allocated. */
int lock_to_read(struct actor *actor, uint32_t hold, uint32_t id, enum hold_kind kind);
int lock_to_write(struct actor *actor, uint32_t hold, uint32_t id);
void make_dirty(uint32_t id);

#endif
