/* The state that all threads of a process share. */
#ifndef LIB_BASE_PROCESS_H
#define LIB_BASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Returns a number that differs between a parent and its forked child. Their process ids may be
 * equal if they are in different PID namespaces.
 */
uint64_t process_generation(void);
/* Locks the one mutex for the process's lists. A fork waits for it. Take it before fork_lock(). */
void process_lock(void);
void process_unlock(void);

/* The fork handlers call these two, which hold the process's mutexes during the fork. */
void process_before_fork(void);
void process_after_fork(bool in_child);

#endif
