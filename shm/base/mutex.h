/* Mutexes between the threads of one process. */
#ifndef SHM_BASE_MUTEX_H
#define SHM_BASE_MUTEX_H

#include <pthread.h>
#include <stdbool.h>

/* A mutex whose owner cannot be cancelled, as it would be in open() or close(). */
struct mutex {
	pthread_mutex_t mutex;
	int cancel_state;
};

void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

/* Whether the calling thread holds any of the library's mutexes, as it may in a signal handler. */
bool mutex_any_held(void);

/*
 * Guards the segments' fds, and keeps other threads from forking. Closing any such fd takes it too,
 * since that ends the lock of a repair under way. A thread may take it again while it holds it.
 */
void fork_lock(void);
void fork_unlock(void);

#endif
