/* Mutexes between the threads of one process. */
#ifndef SHM_BASE_MUTEX_H
#define SHM_BASE_MUTEX_H

#include <pthread.h>

/* A mutex whose owner cannot be cancelled, as it would be in open() or close(). */
struct mutex {
	pthread_mutex_t mutex;
	int cancel_state;
};

void mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex *mutex);

/* Keeps other threads from forking, as is needed while a liveness lock is being taken. */
void fork_lock(void);
void fork_unlock(void);

#endif
