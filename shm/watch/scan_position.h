/* The positions of the running scans. A dead scan's just grows old, and two scans may share one. */
#ifndef SHM_WATCH_SCAN_POSITION_H
#define SHM_WATCH_SCAN_POSITION_H

#include "shm/base/segment.h"

/* Takes a free position, or else the one that has been idle longest. */
struct scan_position *scan_position_take(struct segment *seg, uint64_t tag);
/* Returns the tag of the scan that moved last among those from `first` up to `end`, or 0. */
uint64_t scan_position_to_join(const struct segment *seg, uint64_t first, uint64_t end);
/*
 * Whether an active scan, other than `own`, will reach the tag within `reach` pages. The file has
 * `pages`, after which scans may wrap around.
 */
bool scan_position_follows(const struct segment *seg, const struct scan_position *own, uint64_t tag,
			   uint64_t reach, uint64_t pages);

#endif
