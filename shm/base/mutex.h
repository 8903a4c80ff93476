/* Mutexes between the threads of one process. */
#ifndef SHM_BASE_MUTEX_H
#define SHM_BASE_MUTEX_H

#include <pthread.h>

/* A mutex whose owner cannot be cancelled, as it would be in open() or close(). */
struct guard {
	pthread_mutex_t mutex;
	int cancel_state;
};

void guard_lock(struct guard *guard);
void guard_unlock(struct guard *guard);

/* No fork may happen while a mark is being taken. */
void life_lock(void);
void life_unlock(void);

#endif
