/* Mutexes between the threads of one process. */
#include "shm/base/mutex.h"

/* Guards every segment's fd, and keeps a fork from copying an fd that holds a liveness lock. */
static struct mutex fork_mutex = {.mutex = PTHREAD_MUTEX_INITIALIZER};
static _Thread_local unsigned fork_depth;
static _Thread_local unsigned held;

void mutex_lock(struct mutex *mutex)
{
	held++;
	pthread_mutex_lock(&mutex->mutex);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mutex->cancel_state);
}

void mutex_unlock(struct mutex *mutex)
{
	int state = mutex->cancel_state;

	pthread_mutex_unlock(&mutex->mutex);
	held--;
	pthread_setcancelstate(state, &state);
}

bool mutex_any_held(void)
{
	return held > 0;
}

void fork_lock(void)
{
	if (fork_depth++ == 0)
		mutex_lock(&fork_mutex);
}

void fork_unlock(void)
{
	if (--fork_depth == 0)
		mutex_unlock(&fork_mutex);
}
