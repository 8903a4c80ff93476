/* Old bytes, kept in the slot's undo space until the change is committed. */
#ifndef SHM_UNDO_H
#define SHM_UNDO_H

#include "slot.h"

/* An unused undo area, with memory behind it. -ENOBUFS if all are in use. */
int undo_alloc(struct actor *actor);

static inline void undo_free(struct actor *actor, uint32_t area)
{
	actor->undos_used &= ~(1U << area);
}

/* The caller is the buffer's writer. An empty buffer becomes valid by the commit. */
void undo_begin(struct actor *actor, uint32_t area, uint32_t buffer);
/* Call before changing that range of a valid buffer. */
void undo_save(struct actor *actor, uint32_t area, size_t offset, size_t length);
/* Commits the areas in the mask, all by one store. */
void undo_commit(struct actor *actor, uint32_t areas);
void undo_rollback(struct segment *seg, uint32_t slot, uint32_t area);

/* Rolls back or completes what a dead slot had begun, while it is still the buffers' writer. */
void undo_repair(struct segment *seg, uint32_t slot);

#endif
