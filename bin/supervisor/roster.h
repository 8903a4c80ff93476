/* The file in which a supervisor lists its processes, for a successor to adopt if it is killed. */
#ifndef BIN_SUPERVISOR_ROSTER_H
#define BIN_SUPERVISOR_ROSTER_H

#include "process.h"

/*
 * Takes over the roster of a dead supervisor of this pool and command, or makes an empty one.
 * Returns its number of places. A failure is logged, and then nothing is recorded.
 */
uint32_t roster_open(const char *pool, char *const *command);
/* Returns whether the process in `place` still runs, and whether the pool was made anew since. */
bool roster_survivor(uint32_t place, struct process *process, bool *old_pool);
void roster_record(uint32_t place, const struct process *process);
void roster_remove(void);

#endif
