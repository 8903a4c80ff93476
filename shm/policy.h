/*
 * Replacement. All of a policy's state is hints: whatever a death or a race leaves in it, a victim
 * is still proposed. A proposal may be held or dirty; the evictor then asks again.
 */
#ifndef SHM_POLICY_H
#define SHM_POLICY_H

#include "segment.h"

#define POLICY_NAMES "clock"

/* The policy's number, or -1. NULL names the default. */
int policy_by_name(const char *name);
/* NULL past the last. */
const char *policy_name(uint32_t kind);
void policy_select(struct segment *seg, uint32_t kind);

void policy_record_use(struct segment *seg, struct buffer *buffer);

/* A hit stores to its buffer's history only when that changes something. */
static inline void policy_touch(struct segment *seg, struct buffer *buffer)
{
	if (__builtin_expect((uint32_t)PEEK(buffer->history) != PEEK(seg->header->policy.settled),
			     0))
		policy_record_use(seg, buffer);
}

/* The buffer was just given to a page. */
void policy_admit(struct segment *seg, uint32_t id);
uint32_t policy_victim(struct segment *seg);
/* Lists buffers that are likely to be among the next `wanted` victims, and changes nothing. */
uint32_t policy_upcoming(const struct segment *seg, uint32_t *ids, uint32_t wanted);

#endif
