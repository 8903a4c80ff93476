/* The state that all threads of a process share, across a fork too. */
#ifndef LIB_BASE_PROCESS_H
#define LIB_BASE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>

/* Differs in a forked child. A process id need not, in another PID namespace. */
uint64_t process_generation(void);
/* Differs after a fork, in the parent too. */
uint64_t process_forks(void);
/* One mutex for the process's lists. A fork waits for it. Taken before fork_lock(). */
void process_lock(void);
void process_unlock(void);

/* The fork handlers call these two, which hold the process's mutexes during the fork. */
void process_before_fork(void);
void process_after_fork(bool in_child);

#endif
