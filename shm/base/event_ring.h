/* The ring of events, which any death leaves readable. */
#ifndef SHM_BASE_EVENT_RING_H
#define SHM_BASE_EVENT_RING_H

#include "shm/base/event_layout.h"

#include <stdbool.h>

/* Adds the event, and never waits. */
void event_ring_add(struct event_ring *ring, struct event *event);
/*
 * Reads the oldest event that the ring still has after number `after`. Returns its number, which
 * counts from 1, or 0 if there is none.
 */
uint64_t event_ring_next(const struct event_ring *ring, uint64_t after, struct event *event);

#endif
