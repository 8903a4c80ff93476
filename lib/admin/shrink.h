/* Emptying the buffers that a shrink gives up. */
#ifndef LIB_ADMIN_SHRINK_H
#define LIB_ADMIN_SHRINK_H

#include "lib/admin/resize_progress.h"

/*
 * Empties every buffer above the new size, keeping the most valuable pages wherever they lie. The
 * caller holds resize_lock.
 */
int shrink_empty_buffers(const struct resize *resize);

#endif
