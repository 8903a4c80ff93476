/* Mutexes between the threads of one process. */
#include "shm/base/mutex.h"

/* Guards every segment's fd, and keeps a fork from copying a descriptor that holds a mark. */
static struct guard life_guard = {.mutex = PTHREAD_MUTEX_INITIALIZER};

void guard_lock(struct guard *guard)
{
	pthread_mutex_lock(&guard->mutex);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &guard->cancel_state);
}

void guard_unlock(struct guard *guard)
{
	int state = guard->cancel_state;

	pthread_mutex_unlock(&guard->mutex);
	pthread_setcancelstate(state, &state);
}

void life_lock(void)
{
	guard_lock(&life_guard);
}

void life_unlock(void)
{
	guard_unlock(&life_guard);
}
